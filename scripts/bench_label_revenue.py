"""What a model earns when its labels know of purchases, and what it loses when their pages are rebuilt.

The shop is simulated, and needs no engine. A product has an appeal, which draws clicks, and a worth, which
turns them into purchases. A model sees each through noise. Its revenue is the expectation on new queries.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xgboost
from click_logs import World
from scipy.special import expit

from esltr.clicks.cleaning import Rules
from esltr.clicks.labels import label_log
from esltr.core.settings.labels import LabelSettings
from esltr.logs.read import open_log

QUERIES, PAGE, SEEDS = 3000, 10, 3
BOUGHT = 0.05
"""The share of clicks that end in a purchase, about."""
SHOPS = {"differ": (0, 1), "agree": (1, 0), "nothing": (0, 0)}
"""How much the chance of a purchase goes with appeal, and with worth."""
TREES = {"objective": "rank:ndcg", "ndcg_exp_gain": False, "max_depth": 4, "eta": 0.1, "nthread": 1}


class Shop:
    def __init__(self, kind, seed):
        random = np.random.default_rng(seed)
        appeal, worth = random.normal(size=(2, QUERIES, PAGE))
        self.old = appeal + random.normal(0, 1.5, appeal.shape)
        order = np.argsort(-self.old, axis=1)
        appeal, worth, self.old = (
            np.take_along_axis(each, order, axis=1) for each in (appeal, worth, self.old)
        )
        self.features = np.stack(
            [self.old, *(each + random.normal(0, 0.7, each.shape) for each in (appeal, worth))], 2
        )
        liking = np.exp(0.8 * np.tensordot(SHOPS[kind], [appeal, worth], 1))
        clicked = expit(appeal - 1.2)
        self.bought = np.minimum(BOUGHT * liking * clicked.sum() / (liking * clicked).sum(), 1)
        self.world, self.random = World(clicked, np.full(clicked.shape, 0.5), clicked), random
        self.prices = 20 * random.lognormal(0, 1, appeal.shape)

    def log(self, searches, searcher):
        query, shown, clicked = self.world.search(searches, searcher, seed=int(self.random.integers(99)))
        bought = clicked & (self.random.random(shown.shape) < self.bought[query[:, None], shown])
        docs = self.world.table(query, shown, bought)["clicks"].to_pylist()
        conversions = [[{"doc": doc, "type": "purchase"} for doc in each] for each in docs]
        return self.world.table(query, shown, clicked).append_column("conversions", pa.array(conversions))

    def today(self, drift):
        """Pages for `rebuild`: the old ranker's, with its scores moved by so many standard deviations."""
        order = np.argsort(-self.old - self.random.normal(0, drift * self.old.std(), self.old.shape), axis=1)
        pages = (order + PAGE * np.arange(QUERIES)[:, None]).astype(str).tolist()
        return lambda searches, depth: [pages[int(query.split()[1])] for query, _ in searches]

    def revenue(self, scores):
        """For a search in which rank k is seen with the chance 1 / k."""
        earned = self.world.attractiveness * self.bought * self.prices
        return (
            (np.take_along_axis(earned, np.argsort(-scores, axis=1), axis=1) / np.arange(1, PAGE + 1))
            .sum(1)
            .mean()
        )


def earned(shop, unseen, log, folder, rebuild=None):
    """The revenue of a model that learns from this log, over that of the old ranker."""
    pq.write_table(log, folder / "clicks.parquet")
    with open_log([folder / "clicks.parquet"], rebuild=rebuild) as opened:
        label_log(opened, Rules(LabelSettings(), "none"), folder / "labels.parquet")
    labels = pq.read_table(folder / "labels.parquet").filter(pc.field("searches") >= 3).sort_by("query")
    query, relevance = (
        labels["query"].combine_chunks().dictionary_encode().indices,
        labels["relevance"].to_numpy(),
    )
    weights = (np.bincount(query, labels["confidence"]) / np.bincount(query)) ** 2
    grades = np.rint(30 * relevance / relevance.max())
    rows = xgboost.DMatrix(
        shop.features[shop.world.place(labels)], grades, qid=query.to_numpy(), weight=weights
    )
    scores = xgboost.train(TREES, rows, 60).inplace_predict(unseen.features.reshape(-1, 3))
    return unseen.revenue(scores.reshape(-1, PAGE)) / unseen.revenue(unseen.old) - 1


def clicks_alone(log):
    """A row for each click, with its rank."""
    rows = [
        {"search": number, "query": row["query"], "doc": doc, "rank": row["hits"].index(doc) + 1}
        for number, row in enumerate(log.to_pylist())
        for doc in row["clicks"]
    ]
    return pa.Table.from_pylist(rows)


def conversions(folder):
    print(f"{'Purchases follow':18}{'Searchers':11}{'Searches':>9}{'Clicks':>9}{'With purchases':>16}")
    met = True
    for kind in SHOPS:
        for searcher, searches in ("position", 100_000), ("cascade", 20_000):
            found = []
            for seed in range(SEEDS):
                shop, unseen = Shop(kind, seed), Shop(kind, seed + 100)
                log = shop.log(searches, searcher)
                found.append(
                    [earned(shop, unseen, each, folder) for each in (log.drop_columns("conversions"), log)]
                )
            plain, informed = np.mean(found, axis=0)
            follows = {"differ": "worth", "agree": "appeal"}.get(kind, kind)
            print(f"{follows:18}{searcher:11}{searches:9,}{plain:+9.1%}{informed:+16.1%}", flush=True)
            met &= informed > plain + (0.03 if kind == "differ" else -0.005)
    return met


def rebuilt(folder):
    print(f"\n{'Searchers':11}{'Logged pages':>13}{'Rebuilt':>9}{'Rebuilt after drift':>21}")
    for searcher in "position", "cascade":
        found = []
        for seed in range(SEEDS):
            shop, unseen = Shop("nothing", seed), Shop("nothing", seed + 100)
            log = shop.log(50_000, searcher).drop_columns("conversions")
            guessed = [
                earned(shop, unseen, clicks_alone(log), folder, shop.today(drift)) for drift in (0, 0.5)
            ]
            found.append([earned(shop, unseen, log, folder), *guessed])
        whole, same, drifted = np.mean(found, axis=0)
        print(f"{searcher:11}{whole:+13.1%}{same:+9.1%}{drifted:+21.1%}", flush=True)


if __name__ == "__main__":
    print(f"Simulated revenue over the old ranker's, as the mean of {SEEDS} seeds")
    with TemporaryDirectory() as scratch:
        met = conversions(Path(scratch))
        rebuilt(Path(scratch))
    sys.exit(0 if met else "A target was missed")
