"""An experiment: its rankers and groups, who goes to which group, and the order that each group sees."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice

from esltr.core.files import Json, digest
from esltr.core.settings.experiment import CONTROL, ExperimentSettings, GroupSettings, Kind
from esltr.experiment import draft
from esltr.experiment.keys import Keys, coins
from esltr.experiment.weights import weights_of

_DRAWS = 2**64
"""A session gets two draws below this number: one for the sample, and one for its group."""


@dataclass(slots=True)
class Shown[Doc]:
    """The documents of one page, in the order shown."""

    docs: Sequence[Doc]
    teams: list[str | None] | None = None
    """The ranker that each place is credited to, if the group interleaves."""
    weights: list[int] | None = None
    """What a click on each place counts for, if the group interleaves by competitive pairs."""


@dataclass(frozen=True)
class Group:
    name: str
    kind: Kind
    rankers: tuple[str, ...]
    weight: float = 1
    shuffled: int = 0
    classic: bool = False

    @classmethod
    def of(cls, settings: GroupSettings, form: str) -> Group:
        # Competitive pairs would credit no place at all in an A/A group.
        classic = form == "classic" or settings.kind == "aa"
        return cls(
            settings.label, settings.kind, settings.rankers, settings.weight, settings.shuffle or 0, classic
        )

    @property
    def is_control(self) -> bool:
        return self.kind == "single" and self.rankers[0] == CONTROL

    def depth(self, places: int) -> int:
        """How many hits each ranker has to give, for the first `places` to be settled."""
        return draft.depth_for(places) if self.classic else max(places, self.shuffled)

    def page(
        self,
        rankings: Mapping[str, Sequence[int]],
        seed: bytes,
        start: int,
        end: int,
        tiers: Sequence[int] = (),
        pinned: Container[int] = (),
    ) -> Shown[int]:
        """The places from `start` to `end`. No document leaves its tier, and no pinned one has a team."""
        a, b = rankings[self.rankers[0]], rankings[self.rankers[-1]]
        if self.kind == "single":
            return Shown(a[start:end])
        if self.kind == "shuffle":
            order = sorted(
                range(min(len(a), self.shuffled)),
                key=lambda place: (tiers and tiers[a[place]], blake2b(b"%d" % place, key=seed).digest()),
            )
            return Shown([*(a[place] for place in order), *a[self.shuffled :]][start:end])
        # Both rankings have the same documents in each tier, so a draft keeps the tiers by itself.
        placed = (draft.classic if self.classic else draft.by_pairs)(a, b, coins(seed))
        first = self.rankers[0]
        names = {None: None, 0: first, 1: f"{first}'" if self.kind == "aa" else self.rankers[1]}
        docs = list(islice(placed, start, end))
        weights = None if self.classic else weights_of(placed, a, b)[start:end]
        return Shown(docs, [None if doc in pinned else names[placed[doc]] for doc in docs], weights)


class Experiment:
    def __init__(
        self,
        settings: ExperimentSettings,
        models: Mapping[str, str],
        keys: Keys,
        rules: Sequence[object] = (),
    ):
        """`models` has the name of each ranker's model, and `rules` what they may not overrule."""
        self.name, self.keys = settings.name, keys
        self.groups = [Group.of(group, settings.draft) for group in settings.all_groups]
        self.description: Json = {
            "name": settings.name,
            "draft": settings.draft,
            "groups": [
                {"name": group.name, "weight": group.weight, "kind": group.kind, "rankers": group.rankers}
                for group in self.groups
            ],
            "control": CONTROL,
            "ranker_order": [CONTROL, *settings.used_rankers],
            "models": dict(models),
        }
        defined = (
            [settings.rankers[name] for name in settings.used_rankers],
            [group.shuffled for group in self.groups],
            *rules,
        )
        even = {
            **self.description,
            "groups": [{**group, "weight": 1} for group in self.description["groups"]],
        }
        self.fingerprint = keys.hash(b"experiment", digest(even, defined).encode()).hex()[:12]
        """This changes with all that changes what a group sees. Weights and the sample are no part of it."""
        self.description |= {"experiment": self.fingerprint, "sample": settings.sample}
        self._sample = settings.sample * _DRAWS
        self._even = len({group.weight for group in self.groups}) == 1

    def assign(self, session: str) -> tuple[Group, str] | None:
        """The session's group and its name in the log; None if it is outside the sample."""
        known = (self.fingerprint + session).encode(errors="surrogateescape")
        draws = self.keys.hash(b"lot", known)
        if int.from_bytes(draws[:8]) >= self._sample:
            return None
        favourite = int.from_bytes(draws[8:]) * len(self.groups) // _DRAWS
        group = self.groups[favourite] if self._even else self._by_weight(known, favourite)
        return group, self.keys.hash(b"session", known)[:10].hex()

    def _by_weight(self, session: bytes, favourite: int) -> Group:
        """Weighted rendezvous hashing: the session waits a random time for each group, and the first wins.

        A weight divides its group's time, so a change of weights moves sessions only to groups that have
        gained on their own. The shortest time goes to the group that the session has under even weights.
        """
        draws = (self.keys.hash(b"wait", b"%d %b" % (number, session)) for number in range(len(self.groups)))
        waits = [-math.log((int.from_bytes(draw[:8]) + 1) / _DRAWS) for draw in draws]
        shortest = waits.index(min(waits))
        waits[favourite], waits[shortest] = waits[shortest], waits[favourite]
        open_groups = (
            (wait / each.weight, each) for wait, each in zip(waits, self.groups, strict=True) if each.weight
        )
        return min(open_groups, key=lambda pair: pair[0])[1]
