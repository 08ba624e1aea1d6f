"""Open any mix of click logs as one search log."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core.errors import InputError
from esltr.core.progress import task
from esltr.core.settings.labels import Days, LogFormat
from esltr.logs import tabular, ubi
from esltr.logs.cells import MACROS
from esltr.logs.conversions import with_conversions
from esltr.logs.database import database, in_any_order
from esltr.logs.events import select_events
from esltr.logs.faults import BrokenLineError, located
from esltr.logs.finished import read_gateway
from esltr.logs.joining import join_records
from esltr.logs.kinds import GATEWAY, RESULTS, SEARCHES, STREAM, UBI, kinds_of, sources_of
from esltr.logs.lines import readable
from esltr.logs.records import Events, stored_records
from esltr.logs.searchlog import Params, Rebuild, SearchLog, select_searches
from esltr.logs.simulations import marked
from esltr.logs.sources import Source, find_files
from esltr.logs.torn import without_torn_lines

if TYPE_CHECKING:
    from esltr.cluster.client import Cluster

type Logs = Sequence[str | PathLike[str]]
type Opening = Callable[..., AbstractContextManager[SearchLog]]


@contextmanager
def open_log(
    logs: Logs,
    format: LogFormat | None = None,
    params: Params | None = None,
    root: Path = Path(),
    cluster: Cluster | None = None,
    near: Path | None = None,
    days: Days | None = None,
    rebuild: Rebuild | None = None,
    trusted: bool = False,
) -> Iterator[SearchLog]:
    """The searches of these files, folders and globs under `root`, or of `ubi:` on the cluster.

    Rows are parsed as they are scanned, so bad input is an InputError anywhere inside the block.
    What does not fit in memory goes to a scratch folder in `near`. For `trusted`, see `with_log`.
    """
    format, params = format or LogFormat(), params or {}
    try:
        format.check_columns(params)
    except ValueError as error:
        raise InputError(str(error)) from None
    files = log_files(logs, root)
    with database(near) as (db, scratch):
        db.execute(MACROS)
        log = SearchLog(db, scratch, format, params, days or Days(), rebuild)
        files += dict.fromkeys(ubi.download(cluster, name, scratch) for name in indexed(logs))
        sources = sources_of(files, format)
        with located({file: each for file, each in sources.items() if each.kind != "gateway"}, trusted):
            with task("Reading the log"):
                selects = _read(log, sources, trusted) or [select_searches("(SELECT 1 LIMIT 0)", "")]
                log.unsaved = with_conversions(log, f"({' UNION ALL '.join(selects)})")
            yield log


def with_log[Result](opening: Opening, use: Callable[[SearchLog], Result]) -> Result:
    """What `use` makes of the log that `opening`, such as a partial `open_log`, gives.

    To search for torn lines takes a whole pass, and few logs have any. So that is done only after one is met.
    """
    with suppress(BrokenLineError), opening(trusted=True) as log:
        return use(log)
    with opening(trusted=False) as log:
        return use(log)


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


def _read(log: SearchLog, sources: dict[Path, Source], trusted: bool) -> list[str]:
    """A SELECT for each kind of file. The parts of one search may lie in different files."""
    alike: dict[tuple[str, Source | None], list[Path]] = defaultdict(list)
    for file, kind in kinds_of(sources, log.format).items():
        alike[kind, None if kind in (GATEWAY, UBI) else sources[file]].append(file)
    selects, events, joined, served = [], [], [], alike.pop((GATEWAY, None), None)
    mended = partial(readable, scratch=log.scratch) if trusted else partial(without_torn_lines, log)
    for (kind, source), files in alike.items():
        where = _named(files)
        whole = [mended(file) if sources[file].kind == "json" else file for file in files]
        if source and kind in (SEARCHES, RESULTS):
            read = tabular.read_results if kind == RESULTS else tabular.read_searches
            selects.append(marked(read(log, source, whole, where), files))
        elif source:
            events.append(select_events(log, source, whole, where, None if kind == STREAM else kind))
            joined += files
        else:
            events.append(Events(ubi.select_ubi(log, [sources[file] for file in files], whole, where)))
            joined += files
    if events:
        records = stored_records(log, events)
        with in_any_order(log.db):  # records have lines
            selects.append(marked(join_records(log, records, str(joined[0])), joined))
    if served:
        with in_any_order(log.db):  # lines have times
            selects.append(read_gateway(log, served, _named(served), selects))
    return selects


def _named(files: Sequence[Path]) -> str:
    return str(files[0]) + (f" (or one of {len(files) - 1} files like it)" if files[1:] else "")
