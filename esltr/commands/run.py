"""`run`: the whole loop from clicks to a promoted model."""

from dataclasses import dataclass
from typing import Literal

from esltr.calibration.calibration import Calibration
from esltr.clicks.labels import LabelResult
from esltr.commands.calibrate import calibrate, calibration_is_current
from esltr.commands.context import Context
from esltr.commands.deploy import DeployResult, deployment, timed, uploaded
from esltr.commands.evaluate import Evaluation, evaluate
from esltr.commands.label import label, labels_are_current
from esltr.commands.log import LogResult, features_are_current, log
from esltr.commands.train import TrainResult, model_is_current, train


@dataclass(frozen=True)
class RunResult:
    """A step's result is None if the step was up to date."""

    outcome: Literal["promoted", "held_back", "unchanged"]
    """`unchanged` if the promoted model is the one that the clicks give."""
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


def run(project: Context, scheduler: str | None = None) -> RunResult:
    with project.workspace.alone():
        return _run(project, scheduler)


def _run(project: Context, scheduler: str | None) -> RunResult:
    # Faults in the feature set or the cluster show before any long work is done.
    project.features()
    scorer = project.scorer.name
    labelled, calibrated = None, None
    if not project.judgments_alone():
        if project.config.clicks or not project.workspace.labels.exists():
            labelled = None if labels_are_current(project) else label(project, scheduler=scheduler)
        if project.config.judgments and not calibration_is_current(project):
            calibrated = calibrate(project)
    logged = None if features_are_current(project) else log(project, scheduler)
    trained = None if model_is_current(project) else train(project, scheduler=scheduler, routine=True)
    state = project.models.state
    model = str(state.trained)
    record = deployment(project, model)
    deployed = None if record else uploaded(project, model)
    evaluated, held_back = None, None
    if model in state.withdrawn:
        held_back = "it lost or was rolled back before"
    elif model != project.models.promoted:
        evaluated = evaluate(project, model)
        if evaluated.loses_to:
            held_back = f"it loses to {evaluated.loses_to} on held-out queries"
            project.models.withdraw(model)
        elif state.rolled_back:
            held_back = "after a rollback, no model is promoted unasked"
        else:
            held_back = evaluated.lacking
    # Most nights' models lose to the one in use, and to time those would be a fifth of the night's work.
    if not record.get("latency") and not (held_back and state.promoted):
        deployed = timed(project, deployed or uploaded(project, model))
    if evaluated and not held_back:
        project.models.promote(model)
    return RunResult(
        "held_back" if held_back else "promoted" if evaluated else "unchanged",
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
