"""A small index of real films with judgments, on which a project trains in a second."""

import json
import shutil
from functools import cache
from random import Random

from esltr import Project, init
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.sandbox import collection
from esltr.sandbox.films import FILMS

AWKWARD = [
    'the "dark" knight',
    "back\\slash \\",
    "{{keywords}} love {{",
    "star 🌟 wars",
    "l'été\tman\n",
    "100% %s",
]


@cache
def documents():
    return sorted(collection.read_docs(FILMS), key=lambda film: -film[1].get("reviews", 0))[::10]


def judgments():
    """People search for a word of a title, and want the most reviewed films that have it."""
    having = {}
    for doc, film in documents():
        for word in set(film["title"].lower().split()):
            having.setdefault(word, []).append(doc)
    words = sorted(
        word for word, docs in having.items() if len(docs) >= 3 and word.isalpha() and len(word) > 2
    )
    rows = [(word, doc, max(0, 2 - place)) for word in words for place, doc in enumerate(having[word][:12])]
    return rows + [(query, documents()[at][0], at % 2) for query in AWKWARD for at in range(4)]


def write_judgments(path, rows):
    path.write_text("".join(json.dumps({"query": q, "doc": d, "grade": g}) + "\n" for q, d, g in rows))
    return path


def load(url, index, folder, shards=1):
    films = [{"id": doc, **film} for doc, film in documents()]
    Random(0).shuffle(films)
    file = folder / "films.jsonl"
    file.write_text("".join(json.dumps(film) + "\n" for film in films))
    cluster = Cluster(Endpoint(url))
    collection.load(cluster, index, file, shards)
    return cluster


def new_project(scored, folder, shards=1):
    """An index, an empty store and a project from `init`, which learns from judgments."""
    cluster = load(scored.url, scored.name, folder, shards)
    if scored.scorer == "plugin":
        cluster.request("DELETE", f"/_ltr/{scored.name}", allow=(404,))
    init(scored.url, scored.name, folder, scorer=scored.scorer)
    write_judgments(folder / "judgments.jsonl", judgments())
    training = {"tune_seconds": 0, "max_trees": 20, "deep_samples": 3}
    return configured(folder, clicks=[], judgments="judgments.jsonl", store=scored.name, training=training)


def configured(folder, **keys):
    """The project in `folder`, with these keys of its config changed."""
    config = Project(folder).config.model_dump(mode="json", exclude_unset=True) | keys
    (folder / "esltr.yaml").write_text(json.dumps(config, indent=1))
    return Project(folder)


def copied(project, folder, **keys):
    shutil.copytree(project.root, folder, dirs_exist_ok=True)
    return configured(folder, **keys)


def with_features(project, folder, features, **keys):
    copy = copied(project, folder, featureset="features.json", **keys)
    (folder / "features.json").write_text(json.dumps({"features": features}, indent=1))
    return copy


def match(field):
    return {"match": {field: "{{keywords}}"}}


def number(field):
    return {"function_score": {"field_value_factor": {"field": field, "missing": 0}}}
