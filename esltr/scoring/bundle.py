"""A model as one file: a zip with all that serves and verifies it."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import orjson

from esltr.core.errors import InputError
from esltr.core.files import Json, replacing, to_json
from esltr.scoring.model import PREFIX, Model

FORMAT = 1
RECORDS = ("sample", "training", "queries")
"""What is known of a model and holds anywhere."""


def write_bundle(path: Path, model: Model, records: Mapping[str, Json]) -> None:
    content = {"format": FORMAT, "model": model.to_record(), "records": records}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("model.json", to_json(content))
        bundle.writestr("memory.sqlite", model.memory.content if model.memory else b"")


def is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def read_bundle(path: Path) -> tuple[Model, dict[str, Json]]:
    try:
        with zipfile.ZipFile(path) as bundle:
            content = orjson.loads(bundle.read("model.json"))
            if content["format"] != FORMAT:
                raise InputError(
                    f"written in format {content['format']} by a newer esltr. Upgrade esltr", path
                )
            model = Model.from_record(content["model"], bundle.read("memory.sqlite"))
        if re.fullmatch(f"{PREFIX}[0-9a-f]+", model.name) and content["records"]["sample"]["searches"]:
            return model, {
                topic: content["records"][topic] for topic in RECORDS if topic in content["records"]
            }
    except zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError:
        pass
    raise InputError("this is not a whole file from `esltr model export`. Export or copy it again", path)
