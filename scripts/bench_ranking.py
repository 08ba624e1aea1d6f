"""The gain in nDCG@10 over BM25 on MSRD: esltr's defaults, MjoLniR's recipe, and the crowd's own labels.

Each trial simulates 100,000 searches without dwell, and runs `esltr run` on them. All three train on the
features from `init`, and are ranked by the cluster on queries about films that no logged query is about.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import msrd
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xgboost
from msrd import esltr

from esltr import Project
from esltr.commands.log import feature_values
from esltr.core.tables import matrix_of
from esltr.sandbox.collection import write_truth
from esltr.training.metrics import Difference, Judged

SEARCHERS, WINDOWS = ("position", "cascade", "trust"), (20, 1024)
PEER_DEPTHS = (5, 3)
"""The target is against 100 untuned trees of depth 5. Depth 3 suits the recipe better, and is shown too."""


def ndcg(project, ranker, truth):
    """For each query."""
    (project / "queries.txt").write_text("\n".join(truth))
    found = esltr(project, "search", "--queries", "queries.txt", "--ranker", ranker)["results"]
    return np.array([Judged(truth[each["query"]]).ndcg(each["hits"]) for each in found])


def simulate(project, searcher, seed):
    options = "--searches", 100_000, "--searcher", searcher, "--seed", seed, "-o", "simulated.jsonl"
    esltr(project, "simulate", "--judgments", "crowd.jsonl", *options)
    searches = [json.loads(line) for line in (project / "simulated.jsonl").read_text().splitlines()]
    lines = [json.dumps({**search, "dwell": None}) + "\n" for search in searches]
    (project / "logs").mkdir(exist_ok=True)
    (project / "logs" / "clicks.jsonl").write_text("".join(lines))
    clicked = [line for line, search in zip(lines, searches, strict=True) if search["clicks"]]
    (project / "clicked.jsonl").write_text("".join(clicked))


def mjolnir(project, seed):
    """Searches with a click, the flat prior, queries with 10 searches, shown documents, grade 10 a s."""
    esltr(project, "label", "clicked.jsonl", "--textbook", "-o", "textbook.parquet")
    labels = pq.read_table(project / "textbook.parquet").filter(pc.field("searches") >= 10)
    opened = Project(project)
    table, names = feature_values(opened, labels).table.sort_by("query"), opened.features().names
    rows = xgboost.DMatrix(
        matrix_of(table, names),
        np.rint(10 * table["relevance"].to_numpy()),
        qid=table["query"].combine_chunks().dictionary_encode().indices.to_numpy(),
        feature_names=names,
    )
    for depth in PEER_DEPTHS:
        params = {"objective": "rank:ndcg", "max_depth": depth, "eta": 0.1, "seed": seed, "nthread": 1}
        xgboost.train(params, rows, 100).save_model(project / "peer.json")
        yield esltr(project, "model", "import", "peer.json", "--absent", "zero")["model"]


def from_crowd(project):
    other = shutil.copytree(project, project.with_name("crowd"))
    msrd.learn_from_crowd(other)
    return other, esltr(other, "run")["model"]


def main(folder, options):
    project = msrd.new_project(folder / "clicks", options.cluster)
    write_truth(project / "crowd.jsonl", msrd.queries("log"))
    truth = msrd.queries(options.split, options.queries)
    bm25 = ndcg(project, "bm25", truth)

    def gains(where, model):
        return np.array([ndcg(where, f"{model}:{window}", truth) - bm25 for window in WINDOWS])

    def line(name, *columns):
        print(f"{name:14}" + "".join(f"{column:+10.4f}" for column in np.hstack(columns)), flush=True)

    print(
        f"{len(truth):,} {options.split} queries; BM25 has nDCG@10 {bm25.mean():.4f}. Clicks are simulated."
    )
    print(f"{'':14}{'esltr 20':>10}{'1024':>10}{'MjoLniR 20':>11}{'1024':>9}{'depth 3 20':>11}{'1024':>9}")
    ceiling = gains(*from_crowd(project)).mean(axis=1)
    line("crowd labels", ceiling)
    ours, peers, held_back = [], [], 0
    for searcher in options.searchers:
        for seed in range(options.seeds):
            shutil.rmtree(project / "workspace" / "models", ignore_errors=True)
            simulate(project, searcher, seed)
            ran = esltr(project, "run")
            held_back += not ran["promoted"]
            ours.append(gains(project, ran["model"]))
            peers.append([gains(project, each).mean(axis=1) for each in mjolnir(project, seed)])
            line(f"{searcher} {seed}", ours[-1].mean(axis=1), *peers[-1])
    narrow, wide = np.mean(ours, axis=0)
    gain, (peer, shallow) = wide.mean(), np.max(peers, axis=2).mean(axis=0)
    line("mean", narrow.mean(), gain, *np.mean(peers, axis=0))
    worse = sum(Difference.between(each[1], each[0]).high < 0 for each in ours)
    print(f"Gain at window 1024: {gain:+.4f}; MjoLniR's at its better window: {peer:+.4f} (target: 2x)")
    print(f"MjoLniR's with trees of depth 3: {shallow:+.4f}")
    print(f"Share of the gain from the crowd's labels: {gain / ceiling.max():.0%} (target 90%)")
    print(f"Trials in which window 1024 is worse than 20 beyond noise: {worse} (target 0)")
    print(f"Models that `run` held back: {held_back}")
    return gain >= 2 * peer and gain >= 0.9 * ceiling.max() and not worse


if __name__ == "__main__":
    parser = msrd.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--searchers", nargs="+", choices=SEARCHERS, default=SEARCHERS)
    parser.add_argument("--split", choices=["test", "dev"], default="test")
    parser.add_argument("--queries", type=int, default=1000)
    with TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), parser.parse_args()) else "A target was missed")
