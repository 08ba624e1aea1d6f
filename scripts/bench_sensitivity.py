"""The searches that a test needs for 80% power at 5%: esltr's default, classic team draft, and an A/B test.

BM25 meets a model that `esltr run` trained on 100,000 simulated searches of MSRD. The test's searchers ask
queries about other films, each as often as any other, and want what the crowd's labels say. The pages are
the gateway's own, and the report counts their log. With `--purchases`, from 3% to 10% of the clicks end in a
purchase, by the film's relevance, and those decide.
"""

import math
import sys
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msrd
import numpy as np
from experiment_logs import conversion_weights
from scipy.stats import norm

from esltr import Project
from esltr.experiment.experiment import Group
from esltr.gateway.eventlog import line_of
from esltr.logs.read import open_log
from esltr.reports.counting import Scope, count_log
from esltr.sandbox.searchers import browse
from esltr.stats.evidence import by_clicks
from esltr.stats.preference import session_outcomes
from esltr.stats.scores import Scores
from esltr.stats.sequence import fewest

SEARCHERS = ("position", "cascade", "trust")
PAGE, VISITS = 10, 5
ALPHA, POWER = 0.05, 0.8
Z = norm.ppf(1 - ALPHA / 2) + norm.ppf(POWER)
DEFAULT, UNWEIGHTED, CLASSIC, SPLIT = "The default", "Without its weights", "Classic team draft", "A/B test"


def visits(searcher, page, wanted, seed):
    """The documents that each of a few searchers clicks. Pages that share a seed meet the same searchers."""
    chance, relevance = Random(seed), [wanted.get(doc, 0.0) for doc in page]
    return [[page[click.place] for click in browse(searcher, relevance, chance)] for _ in range(VISITS)]


def lines(group, cases, searcher):
    """The gateway's log of the searches that had a click. Each is a session of its own."""
    ids = map(str, count())
    for seed, (wanted, bm25, model) in enumerate(cases):
        shown = group.page({"bm25": bm25, "model": model}, b"%d" % seed, 0, PAGE)
        page = {"query": "", "hits": shown.docs, "teams": shown.teams, "weights": shown.weights}
        for clicks in filter(None, visits(searcher, shown.docs, wanted, seed)):
            search = next(ids)
            yield line_of("search", {"search": search, "session": search, **page})
            yield from (line_of("click", {"search": search, "doc": doc}) for doc in clicks)


def interleaved(folder, cases, searcher, classic):
    """The sessions as the verdict scores them, and as plain wins, losses and ties."""
    group, file = Group("test", "interleaved", ("bm25", "model"), classic=classic), folder / "test.jsonl"
    with file.open("wb") as written:
        written.writelines(lines(group, cases, searcher))
    with open_log([file]) as log:
        counts = count_log(log, Scope()).tally
    plain = counts.sessions["sessions"] @ session_outcomes(counts.sessions)
    return by_clicks(counts.judged[0]).whole, Scores.unweighted(plain)


def for_one_look(scores, searches):
    mean, square = (each @ scores.counts / searches for each in (scores.leads, scores.leads**2))
    return Z**2 * (square - mean**2) / mean**2


def for_the_verdict(scores, searches, runs=1000):
    """Until the report's confidence sequence has left 0, in that share of tests."""

    def enough(size):
        shares = np.append(scores.counts, searches - scores.sessions) / searches
        tests = np.random.default_rng(0).multinomial(round(size), shares, runs)[:, :-1]
        return (
            np.mean([Scores(scores.values, scores.weights, each).refute(0, ALPHA) for each in tests]) >= POWER
        )

    return fewest(enough)


def split(cases, searcher):
    """The searches needed, in both arms together, to compare click-through; and the model's gain in it."""
    rates = np.mean(
        [
            [sum(map(bool, visits(searcher, page, wanted, seed))) / VISITS for page in pages]
            for seed, (wanted, *pages) in enumerate(cases)
        ],
        axis=0,
    )
    gain = rates[1] - rates[0]
    return 2 * Z**2 * (rates * (1 - rates)).sum() / gain**2, gain


def purchases(cases, searcher):
    """Print the searches that a test on purchases needs, interleaved and as A/B on the conversion rate.

    Purchases are too rare to be drawn, so each visit adds the mean and the square that its clicks lead to.
    """
    group, leads, rates = Group("test", "interleaved", ("bm25", "model")), [], []
    for seed, (wanted, bm25, model) in enumerate(cases):
        shown = group.page({"bm25": bm25, "model": model}, b"%d" % seed, 0, PAGE)
        credit = {
            doc: weight * (1 if team == "model" else -1)
            for doc, team, weight in zip(
                shown.docs, shown.teams, conversion_weights(shown.weights).tolist(), strict=True
            )
        }
        buys = {doc: 0.03 + 0.07 * wanted.get(doc, 0.0) for doc in (*bm25, *model)}
        for clicks in visits(searcher, shown.docs, wanted, seed):
            mean = sum(buys[doc] * credit[doc] for doc in clicks)
            leads.append(
                (mean, mean**2 + sum(buys[doc] * (1 - buys[doc]) * credit[doc] ** 2 for doc in clicks))
            )
        both = zip(*(visits(searcher, page, wanted, seed) for page in (bm25, model)), strict=True)
        rates += [[1 - math.prod(1 - buys[doc] for doc in clicks) for clicks in visit] for visit in both]
    (mean, square), rates = np.mean(leads, axis=0), np.mean(rates, axis=0)
    mixed, alone = (
        Z**2 * (square - mean**2) / mean**2,
        2 * Z**2 * (rates * (1 - rates)).sum() / np.diff(rates)[0] ** 2,
    )
    print(
        f"{searcher:9} interleaved {mixed:9,.0f}, A/B {alone:9,.0f}: {alone / mixed:4.1f}x (target 15x). "
        f"Conversion rates {rates[0]:.2%} and {rates[1]:.2%}",
        flush=True,
    )
    return mean > 0 and alone >= 15 * mixed


def compare(folder, cases, searcher):
    """Print the table for one kind of searcher, and say whether it meets the targets."""
    (weighted, plain), (classic, _) = (interleaved(folder, cases, searcher, form) for form in (False, True))
    designs, searches = {DEFAULT: weighted, UNWEIGHTED: plain, CLASSIC: classic}, len(cases) * VISITS
    once = {name: for_one_look(scores, searches) for name, scores in designs.items()}
    once[SPLIT], gain = split(cases, searcher)
    daily = {name: for_the_verdict(scores, searches) for name, scores in designs.items()}
    print(f"\n{searcher:22}{'One look':>16}{'The verdict':>16}   The model's preference")
    for name in once:
        cells = (f"{of[name]:10,.0f}{of[name] / of[DEFAULT]:5.1f}x" for of in (once, daily) if name in of)
        print(f"{name:22}", *cells, f"{-designs[name].delta:+10.3f}" if name in designs else "", sep="")
    if gain <= 0 or any(scores.delta >= 0 for scores in designs.values()):
        print("Not every design finds the model the better ranker")
    print(f"A weighted session is worth {weighted.trials_a_session:.2f} trials", flush=True)
    return weighted.delta < 0 and once[CLASSIC] >= 3 * once[DEFAULT] and once[SPLIT] >= 10 * once[DEFAULT]


def main(folder, options):
    where = options.project or msrd.new_project(folder / "project", options.cluster)
    model = None if options.project else msrd.model_from_clicks(where)
    project, truth = Project(where), msrd.queries(options.split, options.queries)
    a, b = (
        [found.hits for found in project.search(list(truth), ranker, PAGE).results]
        for ranker in ("bm25", f"{model or project.models.promoted}:{options.window}")
    )
    cases = list(zip(truth.values(), a, b, strict=True)) * options.drafts
    print(f"{len(truth):,} queries; {len(cases) * VISITS:,} simulated searches a design")
    if options.purchases:
        met = [purchases(cases, searcher) for searcher in SEARCHERS]
        return all(met)
    print("Targets, for one look: classic team draft 3x, the A/B test 10x")
    met = [compare(folder, cases, searcher) for searcher in SEARCHERS]
    return all(met)


if __name__ == "__main__":
    parser = msrd.parser(__doc__)
    parser.add_argument("--split", choices=("test", "dev"), default="test")
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--drafts", type=int, default=400, help="for each query")
    parser.add_argument("--purchases", action="store_true")
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument(
        "--project", type=Path, help="an MSRD project with a promoted model, to skip training"
    )
    with TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), parser.parse_args()) else "A target was missed")
