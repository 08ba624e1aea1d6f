"""`ship`: serve one ranker to all traffic, or go back to the experiment."""

from dataclasses import dataclass

from esltr.commands.context import Context
from esltr.commands.rankers import experiment_ranker, pins, shipped, try_queries
from esltr.core.errors import InputError
from esltr.core.settings.experiment import CONTROL
from esltr.core.workspace import write_record


@dataclass(frozen=True)
class Shipment:
    ranker: str | None
    """None if the experiment runs again."""
    model: str | None
    previous: str | None


def ship(project: Context, ranker: str | None = None, undo: bool = False) -> Shipment:
    experiment, previous = project.config.experiment, shipped(project).get("ranker")
    known = [CONTROL, *experiment.rankers]
    if undo and not ranker:
        project.workspace.shipped.unlink(missing_ok=True)
        return Shipment(None, None, previous)
    if undo or ranker not in known:
        raise InputError(f"name one of the experiment's rankers ({', '.join(known)}), or else give --undo")
    settings = model = None
    if ranker != CONTROL:
        # The model that was tested, even if another has been promoted since.
        model = experiment_ranker(
            project, ranker, pins(project).get("promoted") or project.models.promoted
        ).model
        try_queries(project, [ranker])
        settings = experiment.rankers[ranker].model_dump() | ({"model": model.name} if model else {})
    write_record(
        project.workspace.shipped, {"experiment": experiment.name, "ranker": ranker, "settings": settings}
    )
    return Shipment(ranker, model.name if model else None, previous)
