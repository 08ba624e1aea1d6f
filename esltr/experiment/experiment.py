"""An experiment: its rankers and groups, who goes to which group, and the order that each group sees."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate, islice

from esltr.core.files import Json, digest
from esltr.core.settings.experiment import CONTROL, ExperimentSettings, GroupSettings, Kind
from esltr.experiment import draft
from esltr.experiment.keys import Keys, coins
from esltr.experiment.weights import weights_of
from esltr.scoring.rankers import Ranker

_LOTS = 2**64


@dataclass(slots=True)
class Shown[Doc]:
    docs: Sequence[Doc]
    teams: list[str | None] | None = None
    """If the group interleaves."""
    weights: list[int] | None = None
    """If it does so by competitive pairs."""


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

    def page[Doc](
        self, rankings: Mapping[str, Sequence[Doc]], seed: bytes, start: int, end: int
    ) -> Shown[Doc]:
        a, b = rankings[self.rankers[0]], rankings[self.rankers[-1]]
        if self.kind == "single":
            return Shown(a[start:end])
        if self.kind == "shuffle":
            top = range(min(len(a), self.shuffled))
            order = sorted(top, key=lambda place: blake2b(b"%d" % place, key=seed).digest())
            return Shown([*(a[place] for place in order), *a[self.shuffled :]][start:end])
        placed = (draft.classic if self.classic else draft.by_pairs)(a, b, coins(seed))
        first = self.rankers[0]
        names = {None: None, 0: first, 1: f"{first}'" if self.kind == "aa" else self.rankers[1]}
        docs = list(islice(placed, start, end))
        weights = None if self.classic else weights_of(placed, a, b)[start:end]
        return Shown(docs, [names[placed[doc]] for doc in docs], weights)


class Experiment:
    def __init__(self, settings: ExperimentSettings, rankers: Mapping[str, Ranker], keys: Keys):
        """`rankers` are those that the groups name, with their models pinned."""
        self.name, self.rankers, self.keys = settings.name, {CONTROL: Ranker(), **rankers}, keys
        self.groups = [Group.of(group, settings.draft) for group in settings.all_groups]
        self.models = {name: ranker.model for name, ranker in rankers.items() if ranker.model}
        self.description: Json = {
            "name": settings.name,
            "draft": settings.draft,
            "groups": [
                {"name": group.name, "weight": group.weight, "kind": group.kind, "rankers": group.rankers}
                for group in self.groups
            ],
            "control": CONTROL,
            "ranker_order": list(self.rankers),
            "models": {name: model.name for name, model in self.models.items()},
        }
        defined = [settings.rankers[name] for name in rankers], [group.shuffled for group in self.groups]
        self.fingerprint = keys.hash(b"experiment", digest(self.description, defined).encode()).hex()[:12]
        """Changes with all that changes what a session sees. The sample may grow without changing it."""
        weights = list(accumulate(group.weight for group in self.groups))
        self._edges = [weight / weights[-1] * _LOTS for weight in weights[:-1]]
        self._sample = settings.sample * _LOTS

    def assign(self, session: str) -> tuple[Group, str] | None:
        """The session's group and its name in the log; None if it is outside the sample."""
        known = (self.fingerprint + session).encode(errors="surrogateescape")
        lot = self.keys.hash(b"lot", known)
        if int.from_bytes(lot[:8]) >= self._sample:
            return None
        group = self.groups[bisect(self._edges, int.from_bytes(lot[8:]))]
        return group, self.keys.hash(b"session", known)[:10].hex()
