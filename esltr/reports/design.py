"""What was compared: from the experiment's description where there is one, and else from the log itself."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.core.settings.experiment import CONTROL, ExperimentSettings
from esltr.stats.counts import Arm, Design, Period, Seen

NO_GROUP = "(no group)"
USUAL_CONTROLS = (CONTROL, "control", "baseline")


def design_of(
    seen: Iterable[Seen],
    descriptions: Sequence[Json],
    config: ExperimentSettings | None,
    control: str | None,
    shuffled: Iterable[str] = (),
) -> Design:
    """`descriptions` are the gateway's, one for each period, oldest first. Without any, `config` stands in.

    Where other searches have a group or teams, those with neither were outside the test.
    """
    by_group = defaultdict[str | None, list[Seen]](list)
    for each in seen:
        by_group[each[0] if each[0] and each[0].strip() else None].append(each)
    if len(by_group) > 1 and not any(team for each in by_group.get(None, ()) for team in each[1:]):
        by_group.pop(None, None)
    descriptions = descriptions or _described(config, set(by_group))
    declared = {group["name"]: _arm(group) for each in descriptions for group in each.get("groups") or ()}
    order = [name for each in descriptions[::-1] for name in each.get("ranker_order") or ()]
    order += [CONTROL, *config.rankers] if config else []
    found: dict[Seen, Arm] = {}
    for group in sorted(by_group, key=str):
        found |= _arms(group, by_group[group], declared.get(group), order, group in set(shuffled))
    logged = sorted(found.values(), key=lambda arm: _place(arm, order))
    arms = list(dict.fromkeys([*declared.values(), *logged]))
    models = {name: model for each in descriptions for name, model in (each.get("models") or {}).items()}
    arm_of = {key: arms.index(arm) for key, arm in found.items()}
    return Design(arms, arm_of, _control(arms, control), _periods(descriptions), models)


def _described(config: ExperimentSettings | None, logged: set[str | None]) -> list[Json]:
    """Describe a log from elsewhere as the gateway would, if it has the config's groups."""
    groups = config.all_groups if config and logged else ()
    labels = {group.label for group in groups}
    if not config or not groups or not (logged == labels or (config.groups and logged <= labels)):
        return []
    return [{"groups": [{**dict(group), "name": group.label, "kind": group.kind} for group in groups]}]


def _arm(group: Json) -> Arm:
    first, kind = group["rankers"][0], group["kind"]
    return Arm(group["name"], kind, (first, f"{first}'") if kind == "aa" else tuple(group["rankers"]))


def _periods(descriptions: Sequence[Json]) -> list[Period]:
    periods: list[Period] = []
    for each in descriptions or [{}]:
        start = (
            datetime.fromisoformat(each["time"]).replace(tzinfo=None) if periods and each["time"] else None
        )
        if start or not periods:
            periods.append(
                Period(start, {group["name"]: group["weight"] for group in each.get("groups") or ()})
            )
    return periods


def _arms(
    group: str | None, seen: list[Seen], declared: Arm | None, order: list[str], shuffled: bool
) -> dict[Seen, Arm]:
    teams = {team for each in seen for team in each[1:] if team is not None}
    if declared and teams <= set(declared.rankers if declared.is_pair else ()):
        return dict.fromkeys(seen, declared)
    name = group or NO_GROUP
    if not teams:
        return dict.fromkeys(seen, Arm(name, "shuffle" if shuffled else "single", (name,)))
    arms = {}
    for each in seen:
        met = teams if len(teams) == 2 else {team for team in each[1:] if team is not None}
        if len(met) == 2:
            a, b = sorted(met, key=lambda team: _rank(team, order))
            label = group if group and len(teams) == 2 else f"{a}-vs-{b}" + (f" in {group}" if group else "")
            arms[each] = Arm(label, "aa" if b == f"{a}'" else "interleaved", (a, b))
        else:
            arms[each] = Arm(name, "interleaved", ())
    return arms


def _rank(ranker: str, order: list[str]) -> tuple[int, str, str]:
    return order.index(ranker) if ranker in order else len(order), ranker.casefold(), ranker


def _place(arm: Arm, order: list[str]) -> tuple[object, ...]:
    return arm.kind != "single", [_rank(ranker, order) for ranker in arm.rankers], arm.name


def _control(arms: list[Arm], chosen: str | None) -> str | None:
    rankers = {arm.name: arm.rankers[0] for arm in arms if arm.kind == "single"}
    rankers |= {ranker: ranker for arm in arms for ranker in arm.rankers}
    if chosen and rankers and chosen not in rankers:
        raise InputError(f"the control '{chosen}' is not in the log, which has {', '.join(rankers)[:300]}")
    usual = (rankers[name] for wanted in USUAL_CONTROLS for name in rankers if name.casefold() == wanted)
    return rankers.get(chosen) if chosen else next(usual, None)
