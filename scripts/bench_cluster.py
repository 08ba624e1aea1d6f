"""What esltr costs a cluster with the plugin, on MSRD: to log features, and to run the default model."""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import bench_ranking
import msrd
import numpy as np
import pyarrow as pa
import requests
import xgboost

from esltr import Project
from esltr.commands.log import feature_values
from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import matrix_of, read_table
from esltr.scoring.latency import latencies
from esltr.training.dataset import Dataset
from esltr.training.metrics import Difference

ROUNDS = 3


def hello_ltr(project, judged):
    """One request a query, for whole documents with the plugin's log."""
    url, rows = f"{project.config.cluster}/{msrd.INDEX}/_search", []
    with requests.Session() as session:
        for query, docs in judged.items():
            sltr = {"_name": "logged", "featureset": msrd.INDEX, "params": {"keywords": query}}
            body = {
                "query": {"bool": {"filter": [{"sltr": sltr}, {"terms": {"_id": list(docs)}}]}},
                "ext": {"ltr_log": {"log_specs": {"name": "log", "named_query": "logged"}}},
                "size": 1000,
            }
            hits = {hit["_id"]: hit for hit in session.post(url, json=body).json()["hits"]["hits"]}
            logs = [hits[doc]["fields"]["_ltrlog"][0]["log"] for doc in docs if doc in hits]
            rows += [[entry.get("value", 0) for entry in log] for log in logs]
    return np.float32(rows)


def ours(project, judged):
    shutil.rmtree(project.workspace.feature_cache, ignore_errors=True)
    pairs = pa.Table.from_pylist([{"query": query, "doc": doc} for query in judged for doc in judged[query]])
    return matrix_of(feature_values(project, pairs).table, project.features().names)


def logging(project):
    judged, seconds, values = msrd.queries("log", 1500), {ours: [], hello_ltr: []}, {}
    project.featureset_push(name=msrd.INDEX)
    for way in [*seconds] * ROUNDS:
        start = time.perf_counter()
        values[way] = way(project, judged)
        seconds[way].append(time.perf_counter() - start)
    fast, slow = (len(judged) / min(each) for each in seconds.values())
    equal = np.array_equal(*values.values())
    print(f"Logging {values[ours].size:,} values, {'all' if equal else 'NOT all'} equal to the plugin's log")
    print(f"  esltr {fast:.0f} queries/s, hello-ltr's way {slow:.0f}: {fast / slow:.1f}x (target 4x)")
    return equal and fast >= 4 * slow


def large_model(project):
    """500 trees of depth 6, on all features and the same rows."""
    rows = Dataset.of(read_table(project.workspace.features, "log"), TrainingSettings())
    grades = np.rint(30 * rows.relevance / rows.relevance.max())
    matrix = xgboost.DMatrix(rows.values, grades, group=rows.sizes, feature_names=rows.features)
    params = {"objective": "rank:ndcg", "ndcg_exp_gain": False, "max_depth": 6, "eta": 0.1}
    xgboost.train(params, matrix, 500).save_model(project.root / "large.json")
    return project.model_import(project.root / "large.json", absent="zero").model


def latency(project):
    names = {"default": msrd.model_from_clicks(project.root), "large": large_model(project)}
    models, truth = (
        {key: project.models.load(name) for key, name in names.items()},
        msrd.queries("test", 1000),
    )
    rankers = {key: project.scorer.ranker(model, 1024) for key, model in models.items()}
    scores = [bench_ranking.ndcg(project.root, f"{name}:1024", truth) for name in names.values()]
    asked = [project.site.params(query) for query in truth]
    timed = [latencies(rankers, asked[turn::10], project.site, project.searches) for turn in range(10)]
    added = {key: np.median([each[key].added for each in timed]) for key in models}
    print("Added to the median search at window 1024; clicks are simulated")
    for (key, model), ndcg in zip(models.items(), scores, strict=True):
        size = f"{len(model.trees) - 1} trees, {len(model.features)} features"
        print(f"  {key:8}{added[key]:6.2f} ms   nDCG@10 {ndcg.mean():.4f}   {size}")
    share, gap = added["default"] / added["large"], Difference.between(*scores)
    print(
        f"  {share:.0%} of the latency (target 50%); nDCG {gap.delta:+.4f} [{gap.low:+.4f}, {gap.high:+.4f}]"
    )
    return share <= 0.5 and gap.high > 0


if __name__ == "__main__":
    options = msrd.parser(__doc__).parse_args()
    with TemporaryDirectory() as scratch:
        opened = Project(msrd.new_project(Path(scratch), options.cluster, "--scorer", "plugin"))
        met = [logging(opened), latency(opened)]
    sys.exit(0 if all(met) else "A target was missed")
