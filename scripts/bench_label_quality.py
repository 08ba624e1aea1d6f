"""How good the labels are: exactness of the textbook DBN, agreement with real grades, and a known truth.

python scripts/bench_label_quality.py        # ESLTR_DATA names the folder of public data
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import public_logs
import pyarrow.parquet as pq
from click_logs import World

import esltr


def labelled(log, folder, textbook=False):
    pq.write_table(log, folder / "log.parquet")
    result = esltr.label(folder / "log.parquet", folder / "labels.parquet", textbook)
    return result, pq.read_table(result.output)


def fit_of(result):
    dbn, rank = result.held_out.dbn, result.held_out.rank_only
    return (
        f"perseverance {result.model.perseverance:.3f}, held-out log-likelihood {dbn.log_likelihood:.3f} "
        f"(rank only {rank.log_likelihood:.3f}), perplexity {dbn.perplexity:.3f} ({rank.perplexity:.3f})"
    )


def exactness(data, folder):
    log, published = public_logs.sogou(data / "sogou-pscm")
    rows = labelled(log, folder, textbook=True)[1].to_pylist()
    worst = max(abs(row["relevance"] - published[row["query"], row["doc"]]) for row in rows)
    print(f"sogou-pscm: {len(rows):,} textbook values, the worst off by {worst:.1e} (target 1e-9)")
    return worst < 1e-9


def agreement(data, folder):
    log, grades = public_logs.clara2(data / "clara2")
    print("clara2, real clicks: mean Spearman correlation with the grades within a query (target 0.50)")
    print(f"  {'pairs shown':14}10 times, to 10 sessions")

    def line(name, labels, values, more=""):
        found = [public_logs.agreement(log, labels, values, grades, sessions) for sessions in (False, True)]
        print(f"  {name:14}{found[0]:7.3f}{found[1]:7.3f}   {more}")
        return found[0]

    for name in ("textbook", "default"):
        result, labels = labelled(log, folder, name == "textbook")
        found = line(name, labels, labels["relevance"].to_numpy(), fit_of(result))
    line("click-through", labels, labels["clicks"].to_numpy() / labels["views"].to_numpy())
    return found >= 0.5


def recovery(folder):
    """In a grid, clicks show no satisfaction, so there the truth is attractiveness."""
    plain, met = World.graded(2000), True
    print("100,000 simulated searches, 30% of them shuffled: the labels against the truth")
    print(f"  {'':24}{'RMS error':>10}{'correlation':>13}")
    worlds = {"DBN": plain, "DBN with clickbait": plain.with_clickbait(), "grid": plain}
    for searchers, world in worlds.items():
        grid, found = searchers == "grid", {}
        log = world.log(100_000, "grid" if grid else "dbn", shuffled=0.3)
        for name in ("textbook", "default"):
            result, labels = labelled(log, folder, name == "textbook")
            truth = (world.attractiveness if grid else world.relevance)[world.place(labels)]
            relevance = labels["relevance"].to_numpy()
            found[name] = np.sqrt(np.mean((relevance - truth) ** 2)), np.corrcoef(relevance, truth)[0, 1]
            error = "" if grid else f"{found[name][0]:.3f}"
            print(f"  {f'{searchers}, {name}':29}{error:>5}{found[name][1]:13.3f}   {fit_of(result)}")
        met &= (
            found["default"][1] >= found["textbook"][1]
            if grid
            else found["default"][0] <= found["textbook"][0]
        )
    return met


if __name__ == "__main__":
    data = Path(os.environ.get("ESLTR_DATA") or sys.exit("Set ESLTR_DATA to the folder of public data"))
    with TemporaryDirectory() as scratch:
        met = [exactness(data, Path(scratch)), agreement(data, Path(scratch)), recovery(Path(scratch))]
    sys.exit(0 if all(met) else "A target was missed")
