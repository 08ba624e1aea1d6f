"""What a scorer does. A scorer is a place where a model can be scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager

from esltr.cluster.batches import Searches
from esltr.cluster.client import Cluster
from esltr.core.config import Config
from esltr.core.errors import InputError
from esltr.core.files import Json
from esltr.scoring.featureset import FeatureSet
from esltr.scoring.loggers import Logger
from esltr.scoring.model import Model
from esltr.scoring.rankers import Ranker
from esltr.scoring.templates import Params


class Scorer(ABC):
    name: str

    @abstractmethod
    def __init__(self, cluster: Cluster, config: Config, example: Params):
        """Refuses a cluster that cannot have this scorer. The parameters are those of any one search."""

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

    def others(self) -> list[str]:
        """The names of the models that the scorer has from elsewhere."""
        return []

    def ranker_of_other(self, model: str, window: int) -> Ranker:
        raise InputError(f"no model '{model}' here. A model in the plugin's store needs `scorer: plugin`")

    def check(self, features: FeatureSet) -> None:  # noqa: B027
        """Raise if a model with these features could not be installed."""

    @staticmethod
    def trial_of_rights(config: Config) -> Json | None:
        """A search whose failure shows whether its sender may use the models. None if anyone may."""
        return None

    @staticmethod
    def missing_right(failure: str) -> str | None:
        """The right that the sender of that search lacks, if it failed for lack of one."""
        return None

    def absent_features(self, searches: Searches) -> str | None:
        """What the scorer's trees do with a feature that does not match, if that can vary."""
        return None
