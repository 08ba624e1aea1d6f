"""Which searches of a log are judged, and their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import msgspec

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.progress import task
from esltr.core.settings.experiment import ExperimentSettings
from esltr.core.settings.report import ReportSettings
from esltr.logs.database import in_any_order
from esltr.logs.parts import Parts
from esltr.logs.searchlog import SearchLog, groups_of
from esltr.reports import facts
from esltr.reports.design import design_of
from esltr.reports.tally import tally
from esltr.stats.counts import Counted

LATEST = "latest"
MOST_GROUPS = 100


class _Group(TypedDict):
    """What the report needs to know of each group of an experiment."""

    name: str
    kind: str
    weight: float
    rankers: Annotated[list[str], msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class Scope:
    """What is known of a test besides its log."""

    settings: ReportSettings = field(default_factory=ReportSettings)
    config: ExperimentSettings | None = None
    experiment: str | None = None
    """A fingerprint, a name or `latest`: the part of the gateway's log to read."""
    usual_name: str | None = None
    """Without `experiment`, the experiments of this name are read, if the log has any."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(tzinfo=None))


def count_log(log: SearchLog, scope: Scope) -> Counted:
    return count_and_keep(log, scope)[0]


def count_and_keep(log: SearchLog, scope: Scope) -> tuple[Counted, Parts]:
    """Return the counts, and the searches that the report describes."""
    for line in log.periods:
        groups_of(line, _Group)
    with task("Counting searches"), in_any_order(log.db):
        searches = facts.read_facts(log, scope.settings)
        experiments = _chosen(facts.experiments_in(log.db), log.experiments, scope)
        periods = [each for each in log.periods if each["experiment"] in experiments]
        seen = facts.choose(log, list(experiments))
        if len({name for each in seen for name in each}) > MOST_GROUPS:
            raise InputError(
                f"the log has over {MOST_GROUPS} groups and teams. Those columns should hold names, not ids"
            )
        design = design_of(seen, periods, scope.config, scope.settings.control, log.shuffle_groups)
        log.remove("no group", "searches", sum(seen[kind] for kind in seen if kind not in design.arm_of))
        counts, kept = tally(log, searches, design, list(experiments), scope.settings, scope.now)
    names = list(dict.fromkeys(str(each["name"]) for each in periods))
    return Counted(design, counts, experiments, names), kept


def _chosen(
    searches: dict[str | None, int], described: Sequence[Json], scope: Scope
) -> dict[str | None, int]:
    """Return those of the experiments' counts of `searches` that the scope asks for."""
    if not searches:
        return {each["experiment"]: 0 for each in described[-1:]}
    names = {each["experiment"]: each["name"] for each in described}
    # A ranker that was shipped to everybody is logged as an experiment of one group, but is no test.
    shipped = {
        each["experiment"] for each in described if [len(g["rankers"]) for g in each["groups"] or ()] == [1]
    }
    tests = {key: count for key, count in searches.items() if key not in shipped} or searches
    if scope.experiment == LATEST:
        return dict([*tests.items()][-1:])
    wanted = scope.experiment or scope.usual_name
    among = searches if scope.experiment else tests
    chosen = {key: count for key, count in among.items() if wanted and wanted in (key, names.get(key))}
    if scope.experiment and not chosen:
        known = ", ".join(f"{key} ({names.get(key)})" for key in searches if key) or "none that it names"
        raise InputError(f"the log has no searches of the experiment '{wanted}'. It has {known}")
    return chosen or tests
