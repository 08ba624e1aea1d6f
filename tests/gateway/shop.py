"""A small shop with a known model, and the means to search it as a site would."""

import json
import subprocess
import sys
from dataclasses import dataclass
from random import Random
from urllib.parse import quote

import orjson
import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

from esltr import Project
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.commands.serve import setup_of
from esltr.core.yamlfile import to_yaml
from esltr.scoring.featureset import Feature, FeatureSet
from esltr.scoring.model import Model
from esltr.scoring.trees import split

SECRET = "a secret for the tests alone"
HOSTILE = '<img src=x onerror="window.hacked=1"> & <script>window.hacked=1</script> "{{lamp}}" \\ 🦉'
ODD = {"title": "cut \ud83e short", "serial": 2**70 + 1, "stars": 0}
QUERY = {"match": {"title": "{{keywords}}"}}
FEATURES = FeatureSet(
    (
        Feature("title", QUERY),
        Feature("stars", {"function_score": {"field_value_factor": {"field": "stars", "missing": 0}}}),
    )
)
ALONE = [{"rankers": [name]} for name in ("bm25", "ltr20", "ltr1024")]


def products():
    """150 lamps and 50 chairs, no two with the same stars."""
    chance = Random(0)
    stars = chance.sample(range(200), 200)
    for number in range(200):
        words = ["lamp" if number % 4 else "chair"] * chance.randint(1, 3)
        words += chance.choices(["red", "oak", "tall", "desk", "brass", "small"], k=chance.randint(1, 12))
        product = {"title": " ".join(words), "colour": ("red", "green")[number % 3 == 0], "cost": number}
        product |= {"shelf": number % 3, "shape": [1.0 + number % 17, 1 + number / 50]}
        product |= {"series": f"series {number % 70}"} if number % 11 else {}
        yield f"{number:03}", {**product, "stars": stars[number]}
    yield HOSTILE, {"title": f"owl {HOSTILE}", "colour": "red", "stars": 0, "cost": 0}


STARS = {doc: product["stars"] for doc, product in products()}


def model(direction=1):
    """Ranks by stars alone, though it also reads the title, so that a test knows every answer."""

    def tree(low, high):
        if high - low == 1:
            return {"leaf": float(direction * low), "cover": 1.0}
        middle = (low + high) // 2
        return split("stars", float(middle), [tree(low, middle), tree(middle, high)])

    return Model.of([tree(0, 200), split("title", 1.0, [tree(0, 1), tree(0, 1)])], FEATURES)


def stock(endpoint, index, shards=1):
    cluster = Cluster(Endpoint(endpoint) if isinstance(endpoint, str) else endpoint)
    cluster.request("DELETE", f"/{index}", allow=(404,))
    settings = {"number_of_shards": shards, "number_of_replicas": 0}
    types = {"title": "text", "colour": "keyword", "serial": "keyword", "series": "keyword"}
    mappings = {"properties": {name: {"type": kind} for name, kind in types.items()}}
    if cluster.server.engine == "elasticsearch":
        exact = {"dims": 2, "similarity": "l2_norm", "index_options": {"type": "flat"}}
        mappings["properties"]["shape"] = {"type": "dense_vector", **exact}
    cluster.request("PUT", f"/{index}", {"settings": settings, "mappings": mappings})
    lines = [line for doc, product in products() for line in ({"index": {"_id": doc}}, product)]
    lines += [{"index": {"_id": "odd"}}, orjson.Fragment(json.dumps(ODD))]
    cluster.request("POST", f"/{index}/_bulk", lines, {"refresh": "true", "filter_path": "errors"})


def project(folder, url, index, scorer, gateway=(), promote=True, **config):
    settings = {"fields": ["title", "colour"], "model_timeout": 30, **dict(gateway)}
    keys = {"cluster": url, "index": index, "query": QUERY, "featureset": "none.yaml", "scorer": scorer}
    (folder / "esltr.yaml").write_text(to_yaml({**keys, "gateway": settings, **config}))
    opened = Project(folder)
    if promote and not opened.models.promoted:
        opened.models.add(model())
        opened.models.promote(model().name)
    return opened


def sessions_by_group(opened, each=40):
    """Names of sessions that fall in each group."""
    experiment = setup_of(opened).experiment
    found = {group.name: [] for group in experiment.groups}
    for number in range(each * len(found) * 4):
        found[experiment.assign(f"s{number}")[0].name].append(f"s{number}")
    return {group: names[:each] for group, names in found.items()}


def ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


def without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def headers(session, keywords="lamp"):
    return {"X-Esltr-Session": session, "X-Esltr-Keywords": quote(keywords)}


def log_lines(opened, kind=None):
    files = sorted(opened.workspace.gateway_log.glob("*.jsonl"))
    lines = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [line for line in lines if kind in (None, line["type"])]


@dataclass
class Site:
    """A site whose cluster URL now points at the gateway."""

    url: str
    project: Project
    sessions: dict

    def post(self, body=None, session=None, keywords="lamp", params=None, more=()):
        body = {"query": {"match": {"title": keywords}}, **(body or {})}
        sent = {**(headers(session, keywords) if session else {}), **dict(more)}
        target = f"{self.url}/{self.project.config.index}/_search"
        return requests.post(target, json=body, headers=sent, params=params)

    def search(self, group, body=None, keywords="lamp", params=None):
        reply = self.post(body, self.sessions[group][0], keywords, params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def direct(self, body=None, keywords="lamp", params=None):
        url = f"{self.project.cluster.nodes[0]}/{self.project.config.index}/_search"
        body = {"query": {"match": {"title": keywords}}, **(body or {})}
        return requests.post(url, json=body, params=params).json()

    def event(self, search, doc, kind="click", **more):
        return requests.post(f"{self.url}/events", json={"search": search, "doc": doc, "type": kind, **more})

    def counted(self, name, label=None):
        families = text_string_to_metric_families(requests.get(f"{self.url}/metrics").text)
        samples = [
            each for family in families for each in family.samples if each.name == f"esltr_{name}_total"
        ]
        return sum(each.value for each in samples if label in (None, *each.labels.values()))

    def last(self, kind="search"):
        return max(log_lines(self.project, kind), key=lambda line: line["time"])


def serve(project, *arguments, **options):
    """`esltr serve` as a process of its own, and what it says at its start."""
    command = [
        sys.executable,
        "-m",
        "esltr",
        "serve",
        "-C",
        project.root,
        "--port",
        "0",
        "--json",
        *arguments,
    ]
    process = psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True, **options
    )
    return process, json.loads(process.stdout.readline())
