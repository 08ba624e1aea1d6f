"""The searches that a test needs for 80% power at 5%: esltr's draft, classic team draft, and an A/B test.

BM25 meets a model that `esltr run` trained on 100,000 simulated searches of MSRD. The test's searchers ask
queries about other films, each as often as any other, and want what the crowd's labels say.
"""

import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msrd
import numpy as np
from scipy.stats import norm

from esltr import Project
from esltr.live import draft
from esltr.sandbox.searchers import browse

SEARCHERS = ("position", "cascade", "trust")
PAGE, VISITS = 10, 10
Z = norm.ppf(0.975) + norm.ppf(0.8)


def visits(searcher, page, wanted, seed):
    """The places that each of a few searchers clicks. Pages that share a seed meet the same searchers."""
    chance, relevance = Random(seed), [wanted.get(doc, 0.0) for doc in page]
    return [[click.place for click in browse(searcher, relevance, chance)] for _ in range(VISITS)]


def interleaved(form, cases, searcher):
    """The searches needed, from wins and losses. Each draft is also shown with its coins reversed."""
    outcomes = Counter()
    for seed, (wanted, a, b) in enumerate(cases):
        coins = Random(f"coins {seed}").choices((0, 1), k=2 * PAGE)
        for tosses in (iter(coins), (1 - coin for coin in coins)):
            placed = dict(islice(form(a, b, tosses).items(), PAGE))
            votes = [{0: -1, 1: 1, None: 0}[team] for team in placed.values()]
            for clicked in visits(searcher, placed, wanted, seed):
                lead = sum(votes[place] for place in clicked)
                outcomes[(lead > 0) - (lead < 0)] += 1
    mean, decided = np.array([outcomes[1] - outcomes[-1], outcomes[1] + outcomes[-1]]) / outcomes.total()
    return Z**2 * (decided - mean**2) / mean**2, mean


def split(cases, searcher):
    """The searches needed, in both arms together, to compare the shares of searches with a click."""
    rates = np.mean(
        [
            [sum(map(bool, visits(searcher, page, wanted, seed))) / VISITS for page in pages]
            for seed, (wanted, *pages) in enumerate(cases)
        ],
        axis=0,
    )
    gain = rates[1] - rates[0]
    return 2 * Z**2 * (rates * (1 - rates)).sum() / gain**2, gain


def main(folder, options):
    where = options.project or msrd.new_project(folder, options.cluster)
    model = None if options.project else msrd.model_from_clicks(where)
    project, truth = Project(where), msrd.queries("test", options.queries)
    a, b = (
        [found.hits for found in project.search(list(truth), ranker, PAGE).results]
        for ranker in ("bm25", f"{model or project.models.promoted}:1024")
    )
    cases, met = list(zip(truth.values(), a, b, strict=True)) * options.drafts, True
    print(f"{len(truth):,} queries; {len(cases) * VISITS * 2:,} simulated searches a design")
    print(
        f"{'Searchers':10}{'pairs':>9}{'classic':>9}{'A/B':>9}"
        "   classic / pairs (target 3)   A/B / pairs (target 10)"
    )
    for searcher in SEARCHERS:
        needed, effects = zip(
            interleaved(draft.by_pairs, cases, searcher),
            interleaved(draft.classic, cases, searcher),
            split(cases * 2, searcher),
            strict=True,
        )
        pairs, classic, ab = needed
        print(
            f"{searcher:10}{pairs:9,.0f}{classic:9,.0f}{ab:9,.0f}{classic / pairs:28.1f}x{ab / pairs:25.1f}x",
            flush=True,
        )
        if min(effects) <= 0:
            print("  Not every design finds the model the better ranker")
        met &= classic >= 3 * pairs and ab >= 10 * pairs and effects[0] > 0
    return met


if __name__ == "__main__":
    parser = msrd.parser(__doc__)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--drafts", type=int, default=20, help="for each query")
    parser.add_argument(
        "--project", type=Path, help="an MSRD project with a promoted model, to skip training"
    )
    with TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), parser.parse_args()) else "A target was missed")
