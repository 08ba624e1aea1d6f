"""Models for the plugin's tests. They are trained once and kept, so no recording depends on how XGBoost
trains.

To train one anew, delete its file from `models/`, and record again.
"""

import json
from pathlib import Path

from esltr.core.files import digest
from esltr.scoring.model import Model
from esltr.training.train import Trained, train

FOLDER = Path(__file__).parent / "models"


def kept(name, write):
    """The file of this name, which `write` makes if it is not there yet."""
    if not (FOLDER / name).exists():
        write(FOLDER / name)
    return FOLDER / name


def stored_training(trainer, features, added_ms):
    """Stands in for training, with the model that these features and this seed once gave."""
    settings = trainer.data.settings

    def write(file):
        trained = train(trainer, features, added_ms)
        file.write_text(json.dumps({**vars(trained), "model": trained.model.to_record()}))

    record = json.loads(kept(f"{digest(features.names)}-{settings.seed}.json", write).read_text())
    model = Model.from_record(record["model"])
    return Trained(**record | {"model": model, "added_ms": settings.latency_budget and added_ms(model)})
