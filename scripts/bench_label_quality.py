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
    print("clara2, real clicks: mean Spearman correlation with the grades within a query (target 0.48)")
    for name in ("textbook", "default"):
        result, labels = labelled(log, folder, name == "textbook")
        found = public_logs.agreement(labels, labels["relevance"].to_numpy(), grades)
        print(f"  {name:14}{found:7.3f}   {fit_of(result)}")
    rate = labels["clicks"].to_numpy() / labels["views"].to_numpy()
    print(f"  {'click-through':14}{public_logs.agreement(labels, rate, grades):7.3f}")
    return found >= 0.48


def recovery(folder):
    world, errors = World.graded(2000), {}
    print("100,000 simulated DBN searches, perseverance 0.75: root mean square error of relevance")
    for name in ("textbook", "default"):
        result, labels = labelled(world.log(100_000, "dbn", shuffled=0.3), folder, name == "textbook")
        errors[name] = np.sqrt(
            np.mean((labels["relevance"].to_numpy() - world.relevance[world.place(labels)]) ** 2)
        )
        print(f"  {name:14}{errors[name]:7.3f}   {fit_of(result)}")
    return errors["default"] < errors["textbook"]


if __name__ == "__main__":
    data = Path(os.environ.get("ESLTR_DATA") or sys.exit("Set ESLTR_DATA to the folder of public data"))
    with TemporaryDirectory() as scratch:
        met = [exactness(data, Path(scratch)), agreement(data, Path(scratch)), recovery(Path(scratch))]
    sys.exit(0 if all(met) else "A target was missed")
