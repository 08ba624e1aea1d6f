"""What a scorer does. A scorer is a place where a model can be scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

from esltr.cluster.batches import Searches
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger
from esltr.scoring.model import Model
from esltr.scoring.rankers import Ranker


class Scorer(ABC):
    name: str

    @abstractmethod
    def ranker(self, model: Model, window: int) -> Ranker:
        """A ranker that reorders the first `window` hits by the model."""

    @abstractmethod
    def logger(self, features: FeatureSet, tag: str = "") -> AbstractContextManager[Logger]:
        """A logger of the values that this scorer's rankers see, for use inside the block.

        Workers that log the same features at the same time each give their own `tag`.
        """

    @abstractmethod
    def has(self, model: str) -> bool:
        """Whether rankers can use this model now."""

    @abstractmethod
    def install(self, model: Model, beside: Sequence[Model] = ()) -> None:
        """Make the model usable, while those `beside` it stay in use."""

    @abstractmethod
    def remove(self, model: str) -> None:
        """Undo `install`."""

    def check(self, features: FeatureSet) -> None:  # noqa: B027
        """Raise if a model with these features could not be installed, or the caller could not use it."""

    def trial_of_rights(self) -> Json | None:
        """A search whose failure shows whether its sender may use the models. None if anyone may."""
        return None

    def missing_right(self, failure: str) -> str | None:
        """The right that the sender of that search lacks, if it failed for lack of one."""
        return None

    def absent_features(self, searches: Searches) -> str | None:
        """What the scorer's trees do with a feature that does not match, if that can vary."""
        return None
