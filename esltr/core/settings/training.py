"""How features are logged and models are trained."""

from pydantic import Field

from esltr.core.settings import Settings


class LoggingSettings(Settings):
    """How hard esltr works the cluster."""

    threads: int = Field(4, ge=1, le=32)
    """Requests in flight at once."""
    batch: int = Field(50, ge=1, le=1000)
    """Searches in one `_msearch`."""
    rate: float | None = Field(None, gt=0)
    """The most searches a second that `log`, `evaluate` and `deploy` send. Set it on a production cluster."""


class TrainingSettings(Settings):
    """Which rows a model learns from, and how."""

    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed and data give the same model."""
    min_searches: int = Field(1, ge=1)
    """Query groups with fewer searches are left out."""
    max_queries: int = Field(20_000, ge=10)
    """With more query groups than this, a sample is taken that covers every band of frequency."""
    deep_samples: int = Field(10, ge=0, le=200)
    """Documents drawn from BM25's first 1024 for each query, and given the lowest grade."""
    holdout: float = Field(0.2, gt=0, le=0.5)
    """The share of query groups that training never sees, for `evaluate`."""
    folds: int = Field(3, ge=2, le=10)
    """Folds for early stopping, tuning and the choice of features."""
    max_trees: int = Field(200, ge=1, le=5000)
    """Early stopping may choose fewer."""
    tune_seconds: float = Field(10, ge=0)
    """The time budget for tuning; 0 turns it off."""
    monotone: bool = True
    """Whether a feature that clearly goes with relevance, or against it, may move the score only that way."""
    memory: bool = True
    """Whether a model remembers what searchers did for each query that three sessions or more have typed."""
    select_features: bool = True
    """Whether features that add nothing are dropped."""
    latency_budget: float | None = Field(None, gt=0)
    """The most milliseconds that the model may add to the median search, at the widest window."""
