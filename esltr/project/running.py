"""`run`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from esltr.project.deploying import Deploying, DeployResult
from esltr.project.evaluating import Evaluating, Evaluation
from esltr.project.labelling import Labelling
from esltr.project.training import Training, TrainResult

if TYPE_CHECKING:
    from esltr.calibration.calibration import Calibration
    from esltr.clicks.labels import LabelResult
    from esltr.project.features import LogResult


@dataclass(frozen=True)
class RunResult:
    """A step's result is None if the step was up to date."""

    scorer: str
    model: str
    promoted: bool
    held_back: str | None
    """Why the model was not promoted."""
    label: LabelResult | None
    calibrate: Calibration | None
    """Only in a project with both clicks and judgments."""
    log: LogResult | None
    train: TrainResult | None
    deploy: DeployResult | None
    evaluate: Evaluation | None


class Running(Labelling, Training, Evaluating, Deploying):
    def run(self, scheduler: str | None = None) -> RunResult:
        """Label, log, train, deploy and evaluate, but for what is up to date.

        The model is promoted unless it loses to BM25 or to the promoted one, or was rolled back.
        """
        # Faults in the feature set or the cluster show before any long work is done.
        self.features()
        scorer = self.scorer.name
        labelled, calibrated = None, None
        if not self._judgments_alone():
            labelled = None if self.labels_are_current() else self.label(scheduler=scheduler)
            if self.config.judgments and not self.calibration_is_current():
                calibrated = self.calibrate()
        logged = None if self.features_are_current() else self.log(scheduler)
        trained = None if self.model_is_current() else self.train(scheduler=scheduler)
        state = self.models.state
        model = str(state.trained)
        deployed = None if self._is_deployed(model) else self.deploy(model, promote=False)
        evaluated, held_back = None, None
        if model in state.withdrawn:
            held_back = "it lost or was rolled back before"
        elif model != self.models.promoted:
            evaluated = self.evaluate(model)
            if evaluated.loses_to:
                held_back = f"it loses to {evaluated.loses_to} on held-out queries"
                self.models.withdraw(model)
            else:
                self.models.promote(model)
        return RunResult(
            scorer,
            model,
            not held_back,
            held_back,
            labelled,
            calibrated,
            logged,
            trained,
            deployed,
            evaluated,
        )
