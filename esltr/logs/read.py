"""Open any mix of click logs as one search log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.progress import task
from esltr.core.settings.labels import LogFormat
from esltr.logs import tabular, ubi
from esltr.logs.cells import MACROS
from esltr.logs.database import database
from esltr.logs.faults import located
from esltr.logs.gateway import read_gateway
from esltr.logs.lines import check_json_lines
from esltr.logs.searchlog import REHEARSAL, Params, SearchLog, select_searches
from esltr.logs.simulations import simulated_sql
from esltr.logs.sources import Source, find_files, inspect

if TYPE_CHECKING:
    from esltr.cluster.client import Cluster

type Logs = Sequence[str | PathLike[str]]


@contextmanager
def open_log(
    logs: Logs,
    format: LogFormat | None = None,
    params: Params | None = None,
    root: Path = Path(),
    cluster: Cluster | None = None,
    near: Path | None = None,
) -> Iterator[SearchLog]:
    """The searches of these files, folders and globs under `root`, or of `ubi:` on the cluster.

    Rows are parsed as they are scanned, so bad input is an InputError anywhere inside the block.
    What does not fit in memory goes to a scratch folder in `near`.
    """
    format, params = format or LogFormat(), params or {}
    try:
        format.check_columns(params)
    except ValueError as error:
        raise InputError(str(error)) from None
    files = log_files(logs, root)
    with database(near) as (db, scratch):
        db.execute(MACROS)
        log = SearchLog(db, scratch, format, params)
        files += dict.fromkeys(ubi.download(cluster, name, scratch) for name in indexed(logs))
        shapes = {file: inspect(file, lambda row: bool(_layout(row, log.format))) for file in files}
        sources = {file: source for file, source in shapes.items() if source}
        with located({file: source for file, source in sources.items() if source.kind != "gateway"}):
            with task("Reading the log"):
                selects = list(_read(log, sources)) or [select_searches("(SELECT 1 LIMIT 0)", "")]
            db.execute(f"CREATE VIEW searches AS {' UNION ALL '.join(selects)}")
            yield log


def indexed(logs: Logs) -> list[str]:
    """Those of the logs that are indices and not files."""
    return [str(name) for name in logs if str(name).startswith(ubi.PREFIX)]


def log_files(logs: Logs, root: Path = Path()) -> list[Path]:
    return find_files([name for name in logs if str(name) not in indexed(logs)], root)


def check_not_logs(outputs: Iterable[str | PathLike[str]], logs: Logs, root: Path = Path()) -> None:
    read = {file.resolve() for file in log_files(logs, root)}
    for output in outputs:
        if Path(output).resolve() in read:
            raise InputError("this is one of the logs to be read. Choose another place to write", output)


def _read(log: SearchLog, sources: dict[Path, Source]) -> Iterator[str]:
    """A SELECT for each kind of file. Events of one search may lie in different files of their kind."""
    alike: dict[str | Source, list[Path]] = defaultdict(list)
    for file, source in sources.items():
        kind = "gateway" if source.kind == "gateway" else "ubi" if ubi.is_ubi(source) else source
        alike[source if kind == "ubi" and _layout(source, log.format) else kind].append(file)
    for kind, files in alike.items():
        where = str(files[0]) + (f" (or one of {len(files) - 1} files like it)" if files[1:] else "")
        if kind == "gateway":
            select = read_gateway(log, files, where)
        elif isinstance(kind, str):
            select = ubi.read_ubi(log, [sources[file] for file in files], files, where)
        elif _layout(kind, log.format) == "searches":
            select = tabular.read_searches(log, kind, files, where)
        elif _layout(kind, log.format) == "results":
            select = tabular.read_results(log, kind, files, where)
        else:
            if kind.kind == "json":
                check_json_lines(files[0])
            raise InputError(
                "a click log needs the columns `query` and `hits`, or `query`, `doc`, `rank` and `clicked`. "
                f"This has {', '.join(kind.names)[:300]}. Give its own names in log_format.columns",
                where,
            )
        marked = f"if({simulated_sql(files)}, '{REHEARSAL}simulation', source)"
        yield f"SELECT * REPLACE ({marked} AS source) FROM ({select})"


def _layout(source: Source, format: LogFormat) -> str | None:
    if not tabular.own_name(source, format, "query"):
        return None
    if tabular.own_name(source, format, "doc") and tabular.own_name(source, format, "rank"):
        return "results"
    if tabular.own_name(source, format, "hits"):
        return "searches"
    return "results" if tabular.own_name(source, format, "doc") else None
