"""`deploy`, and the commands that check a model on the cluster or change which is promoted."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import EsltrError, InputError
from esltr.core.files import Json
from esltr.project.base import ProjectBase

if TYPE_CHECKING:
    from esltr.scoring.latency import Latency
    from esltr.scoring.model import Model
    from esltr.scoring.verify import Verification


@dataclass(frozen=True)
class DeployResult:
    model: str
    scorer: str
    features: list[str]
    """Those that the trees use. No other is uploaded."""
    verified_rows: int
    latency: dict[str, Latency]
    feature_ms: dict[str, float | None]
    """What each feature takes at window 1024; None for one that cannot run alone."""
    promoted: bool


@dataclass(frozen=True)
class VerifyResult:
    model: str
    scorer: str
    server: str
    scores: Verification
    absent_features: str | None
    """What the plugin's trees do with a feature that does not match. esltr's models never depend on it."""
    problem: str | None
    ok: bool


@dataclass(frozen=True)
class Promotion:
    model: str
    previous: str | None
    scorer: str


class Deploying(ProjectBase):
    def deploy(self, model: str | None = None, promote: bool = True) -> DeployResult:
        """Upload a model, by default the newest; check its scores; time it; and only then promote it."""
        from esltr.scoring.latency import feature_costs, latencies
        from esltr.scoring.rankers import WINDOWS

        loaded = self.models.load(model or self.models.candidate())
        checked = self._verified(loaded)
        if problem := checked.fault or checked.drift:
            raise EsltrError(f"{loaded.name} was not promoted: {problem}")
        asked = [self.site.params(search["query"], search["params"]) for search in self._sample(loaded)]
        rankers = {f"ltr{window}": self.scorer.ranker(loaded, window) for window in WINDOWS}
        result = DeployResult(
            loaded.name,
            self.scorer.name,
            loaded.features.names,
            checked.rows,
            latencies(rankers, asked, self.site, self.searches),
            feature_costs(loaded.features, asked, self.site, self.searches),
            promote or self.models.promoted == loaded.name,
        )
        self.models.write(loaded.name, "deployment", {**asdict(result), "target": self._target()})
        if promote:
            self.models.promote(loaded.name)
        return result

    def model_verify(self, model: str | None = None) -> VerifyResult:
        """Repeat `deploy`'s check of feature values and scores, by default for the promoted model."""
        from esltr.scoring.probe import absent_behaviour
        from esltr.scoring.scorers import PluginScorer

        name, scorer = model or self.models.promoted or self.models.candidate(), self.scorer
        loaded = self.models.load(name)
        if not scorer.has(name):
            raise InputError(f"the cluster does not have {name}. `esltr deploy {name}` uploads it")
        checked = self._verified(loaded)
        absent = absent_behaviour(scorer.store, self.searches) if isinstance(scorer, PluginScorer) else None
        problem = checked.fault or checked.drift
        return VerifyResult(
            name, scorer.name, str(self.cluster.server), checked, absent, problem, not problem
        )

    def model_promote(self, model: str) -> Promotion:
        """Make this the model of `ltr20` and `ltr1024`, once the cluster is seen to score it rightly."""
        previous = self.models.promoted
        self._ready(self.models.load(model))
        self.models.promote(model)
        return Promotion(model, previous, self.scorer.name)

    def _is_deployed(self, model: str) -> bool:
        record = self.models.read(model, "deployment")
        return bool(record and record["target"] == self._target() and self.scorer.has(model))

    def _target(self) -> list[str | None]:
        config = self.config
        return [config.cluster, str(self.cluster.server), config.index, self.scorer.name, config.store]

    def _ready(self, model: Model) -> None:
        """An older model that is asked for by name is promoted even if the index has moved on."""
        checked = self._verified(model)
        if checked.fault:
            raise EsltrError(f"{model.name} was not promoted: {checked.fault}")
        if checked.drift:
            progress.note(f"{model.name} is scored rightly, but {checked.drift}")

    def _verified(self, model: Model) -> Verification:
        from esltr.scoring.verify import verify

        self._install(model)
        return verify(model, self._sample(model), self.scorer, self.site, self.searches)

    def _sample(self, model: Model) -> list[Json]:
        if not (record := self.models.read(model.name, "sample")):
            raise InputError(
                "sample.json is missing. Train or import the model again", self.models.folder / model.name
            )
        searches: list[Json] = record["searches"]
        return searches
