"""`simulate`: make up searchers, into a file or through the gateway."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from esltr.commands.context import Context, File
from esltr.commands.search import search
from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.files import replacing
from esltr.core.tables import read_table
from esltr.logs.judgments import read_judgments
from esltr.sandbox.searchers import Kind
from esltr.sandbox.simulate import PAGE, Traffic, Truth, truth_of, without_password


@dataclass(frozen=True)
class SimulateResult:
    searches: int
    sessions: int
    queries: int
    clicks: int
    searcher: str
    output: Path | None
    gateway: str | None


def simulate(
    project: Context,
    judgments: File | None = None,
    searches: int = 10_000,
    searcher: Kind = "position",
    seed: int = 0,
    output: File | None = None,
    gateway: str | None = None,
) -> SimulateResult:
    if output and gateway:
        raise InputError("give an output file or a gateway, not both: the gateway keeps its own log")
    traffic = Traffic.drawn(_truth(project, judgments), searches, searcher, seed)
    file = None if gateway else Path(output or project.workspace.root / "simulated.jsonl")
    clicks = _write_log(project, traffic, file) if file else traffic.visit(str(gateway).rstrip("/"))
    shown = gateway and without_password(gateway)
    return SimulateResult(
        searches, len(traffic.sessions), len(traffic.queries), clicks, searcher, file, shown
    )


def _truth(project: Context, judgments: File | None) -> Truth:
    if file := judgments or (project.config.judgments and project.root / project.config.judgments):
        return truth_of(read_judgments(file, format=project.config.log_format))
    labels = read_table(project.workspace.labels, "label")
    progress.note("With no judgments, the searchers want what the labels say. That flatters the model")
    return truth_of(labels, "relevance")


def _write_log(project: Context, traffic: Traffic, file: Path) -> int:
    if file.suffix != ".jsonl":
        raise InputError("a simulated log is JSON Lines, so its name should end in .jsonl", file)
    pages = {found.query: found.hits for found in search(project, traffic.queries, "bm25", PAGE).results}
    clicks = 0
    with replacing(file) as draft, draft.open("wb") as lines:
        for row in traffic.search_log(pages):
            lines.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))
            clicks += len(row["clicks"])
    return clicks
