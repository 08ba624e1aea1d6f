"""`simulate`."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.simulations import simulating
from esltr.project.searching import Searching

if TYPE_CHECKING:
    from esltr.sandbox.searchers import Kind
    from esltr.sandbox.simulate import Traffic, Truth


@dataclass(frozen=True)
class SimulateResult:
    searches: int
    sessions: int
    queries: int
    clicks: int
    searcher: str
    output: Path | None
    gateway: str | None


class Simulating(Searching):
    def simulate(
        self,
        judgments: str | PathLike[str] | None = None,
        searches: int = 10_000,
        searcher: Kind = "position",
        seed: int = 0,
        output: str | PathLike[str] | None = None,
        gateway: str | None = None,
    ) -> SimulateResult:
        """Simulate searchers who want what `judgments` say: by default the config's, or else the labels.

        They use the `gateway` at that URL if one is given. Otherwise they see BM25's results, and their
        search log goes to `output`, by default in the workspace.
        """
        import asyncio

        from esltr.sandbox.simulate import Traffic

        if output and gateway:
            raise InputError("give an output file or a gateway, not both: the gateway keeps its own log")
        traffic = Traffic.drawn(self._truth(judgments), searches, searcher, seed)
        file = None if gateway else Path(output or self.workspace.root / "simulated.jsonl")
        if file:
            clicks = self._write_log(traffic, file)
        else:
            with simulating(self.workspace.gateway_log):
                clicks = asyncio.run(traffic.visit(str(gateway).rstrip("/")))
        return SimulateResult(
            searches, len(traffic.sessions), len(traffic.queries), clicks, searcher, file, gateway
        )

    def _truth(self, judgments: str | PathLike[str] | None) -> Truth:
        from esltr.core.tables import read_table
        from esltr.logs.judgments import read_judgments
        from esltr.sandbox.simulate import truth_of

        if file := judgments or (self.config.judgments and self.root / self.config.judgments):
            return truth_of(read_judgments(Path(file)))
        labels = read_table(self.workspace.labels, "label")
        progress.note("With no judgments, the searchers want what the labels say. That flatters the model")
        return truth_of(labels, "relevance")

    def _write_log(self, traffic: Traffic, file: Path) -> int:
        import orjson

        from esltr.core.files import replacing
        from esltr.sandbox.simulate import PAGE

        if file.suffix != ".jsonl":
            raise InputError("a simulated log is JSON Lines, so its name should end in .jsonl", file)
        pages = {found.query: found.hits for found in self.search(traffic.queries, "bm25", PAGE).results}
        clicks = 0
        with replacing(file) as draft, draft.open("wb") as lines:
            for row in traffic.search_log(pages):
                lines.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))
                clicks += len(row["clicks"])
        return clicks
