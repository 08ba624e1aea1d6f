"""Whether the report's statistics keep their promises, in seeded simulations with a known truth.

python scripts/bench_verdict.py              # 2,000 runs of each
python scripts/bench_verdict.py --runs 10000
python scripts/bench_verdict.py --dirty      # logs with robots, a rehearsal, doubled rows and an outage
python scripts/bench_verdict.py --shop       # purchases and revenue
"""

import argparse
import sys
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from esltr.core.settings.report import ReportSettings
from esltr.stats import health, sequence
from esltr.stats.amounts import capped, mean
from esltr.stats.counts import HEAVIEST_SESSION, Rows
from esltr.stats.decision import decision_on
from esltr.stats.evidence import Credits, by_click_through
from esltr.stats.plan import Target, plan
from esltr.stats.preference import preferences
from esltr.stats.rates import Gap, rate
from esltr.stats.scores import LOSS, TIE, WIN, Scores
from esltr.stats.split import wrong_sizes

DAYS = 21
SETTINGS = ReportSettings()


@dataclass(frozen=True)
class People:
    searches: float
    """The mean of a session."""
    agreement: float
    """The lower, the more a session's searches go the same way."""

    def clicks(self, random, sessions, share):
        """For each session: its searches with a click, all its searches, and its weight of 1."""
        searches = np.minimum(random.geometric(1 / self.searches, sessions), 50)
        own = random.beta(share * self.agreement, (1 - share) * self.agreement, sessions)
        return random.binomial(searches, own), searches, np.ones(sessions, np.int64)

    def interleaved(self, random, sessions, share_of_a):
        credited = self.clicks(random, sessions, 0.4)[0]
        ties = random.binomial(credited, 0.1)
        own = random.beta(share_of_a * self.agreement, (1 - share_of_a) * self.agreement, sessions)
        wins_a = random.binomial(credited - ties, own)
        wins_b = credited - ties - wins_a
        counts = {"wins_a": wins_a, "wins_b": wins_b, "ties": ties, "outcome": np.sign(wins_a - wins_b)}
        return Rows({**counts, "sessions": np.ones(sessions, np.int64)})


CROWDS = {"one search a session": People(1, 2), "8 correlated searches a session": People(8, 2)}
DRAFTS = {
    "classic": {HEAVIEST_SESSION: 1},
    "pairs": {1: 0.1, 2: 0.25, 3: 0.25, 4: 0.15, 6: 0.12, 8: 0.08, 12: 0.05},
}
"""The weights that sessions with a winner have, each with its share."""


def mix(draft, delta):
    """The share of each kind of session, at this true preference. Heavier sessions lean further."""
    weights, shares = np.array(list(DRAFTS[draft].items())).T
    values, ties = np.repeat([WIN, LOSS, TIE], [len(weights), len(weights), 1]), 0.1
    lean = weights * delta * (shares @ weights + ties / (1 - ties) * weights[0]) / (shares @ weights**2)
    counts = np.r_[(1 - ties) * shares * (0.5 + lean), (1 - ties) * shares * (0.5 - lean), ties]
    return Scores(values, np.r_[weights, weights, weights[0]] / HEAVIEST_SESSION, counts)


def preference_coverage(people, runs, sessions=600):
    """Of the 95% intervals per session and per search, and of the 80% ones."""
    random = np.random.default_rng(1)
    everyone = people.interleaved(random, 2_000_000, 0.55)
    credited = everyone["wins_a"] + everyone["wins_b"] + everyone["ties"] > 0
    truths = everyone["outcome"][credited].mean() / 2, 0.9 * 0.05
    covered = [
        [
            (each.low <= truth <= each.high, each.low80 <= truth <= each.high80)
            for each, truth in zip(
                preferences(people.interleaved(random, sessions, 0.55), run), truths, strict=True
            )
        ]
        for run in range(runs)
    ]
    return np.mean(covered, axis=0).T.ravel()


def rate_coverage(people, runs, share, sessions=1000):
    """Of a rate's interval, and of the gap between two. Dwell's bands are such rates."""
    random, covered = np.random.default_rng(2), []
    for _ in range(runs):
        one, other = (rate(*people.clicks(random, sessions, each)) for each in (share, 0.9 * share))
        gap = Gap.between(one, other)
        covered.append((one.low <= share <= one.high, gap.low <= 0.1 * share <= gap.high))
    return np.mean(covered, axis=0)


TAILS = {
    "lognormal": (lambda random, orders: random.lognormal(0, 1.2, orders), np.exp(0.72)),
    "Pareto 1.5": (lambda random, orders: 1 + random.pareto(1.5, orders), 3),
}
"""How to draw prices, and their true mean."""


def revenue_coverage(tail, runs, sessions, converting=0.03):
    """Of the true revenue a session, which no cap has cut."""
    random, (prices, price), covered = np.random.default_rng(8), TAILS[tail], 0
    for _ in range(runs):
        amounts = np.zeros(sessions)
        orders = random.binomial(sessions, converting)
        amounts[:orders] = prices(random, orders)
        found = mean(amounts, capped(amounts)[1], np.ones(sessions))
        covered += found.low <= converting * price <= found.high
    return covered / runs


def goal_power(goal, design, runs, lift=0.2, converting=0.03):
    """How often a ranker with a fifth more of the goal wins, at the size that `plan` gives."""
    random, spread = np.random.default_rng(9), 0.8 * (goal == "revenue")
    effect, worth = lift / (2 + lift) / 2, np.exp(-(spread**2))
    given = {
        "converting": converting,
        "trials_an_order": worth,
        "credited": converting,
        "trials_a_session": worth,
    }
    found = plan(Target(effect, lift), ReportSettings(goal=goal), given)
    orders = converting * (
        found.interleaving.sessions if design == "interleaved" else (2 + lift) * found.ab.sessions_a_group
    )
    won = 0
    for count in random.poisson(orders, runs):
        for_a = random.random(count) < 0.5 + effect
        credits = Credits(
            random.lognormal(0, spread, count), for_a, ~for_a, random.integers(1000, size=count)
        )
        won += credits.evidence().beyond(0, 1, SETTINGS.alpha)
    return won / runs


def false_winners(draft, runs, a_day, comparisons):
    """Equal rankers, looked at daily: how often the verdict ever names one, and how often a z-test would."""
    random, equal = np.random.default_rng(3), mix(draft, 0)
    counts = random.multinomial(a_day, equal.counts, (runs, comparisons, DAYS)).cumsum(axis=2)
    counts, alpha = counts.reshape(runs, comparisons * DAYS, -1), SETTINGS.alpha / comparisons
    named = [any(replace(equal, counts=look).refute(0, alpha) for look in run) for run in counts]
    ordinary = abs(counts @ equal.leads) > 1.96 * np.sqrt(counts @ equal.leads**2)
    return np.mean(named), ordinary.any(axis=1).mean()


def false_ab_winners(people, runs, a_day=300):
    random, named = np.random.default_rng(4), 0
    for _ in range(runs):
        groups = [people.clicks(random, a_day * DAYS, 0.35) for _ in range(2)]
        looks = (
            _ab([[column[: a_day * day] for column in group] for group in groups])
            for day in range(1, DAYS + 1)
        )
        named += any(look.winner for look in looks)
    return named / runs


def false_alarms(runs, a_day=3000):
    """How often six sound groups are ever said to have the wrong sizes."""
    sizes = np.random.default_rng(5).multinomial(a_day, [1 / 6] * 6, (runs, DAYS)).cumsum(axis=1)
    return np.mean([any(wrong_sizes(day, np.full(6, 1 / 6), health.ALPHA) for day in run) for run in sizes])


def interleaving_power(draft, runs, effect, power, rankers=2):
    """How often the right ranker is the winner at the size that `plan` gives."""
    truth, random = mix(draft, effect), np.random.default_rng(6)
    measured = {"ties": truth.ties, "trials_a_session": truth.trials_a_session}
    found = plan(Target(effect, power=power, rankers=rankers), SETTINGS, measured)
    need, alpha = found.interleaving, SETTINGS.alpha / found.interleaving.comparisons
    sizes = random.binomial(need.sessions_a_group, found.traffic.credited, runs)
    tests = (replace(truth, counts=counts) for counts in random.multinomial(sizes, truth.counts))
    return np.mean([each.delta > 0 and each.refute(0, alpha) for each in tests])


def ab_power(people, runs, lift, power):
    random = np.random.default_rng(7)
    _, searches, _ = sample = people.clicks(random, 500_000, 0.35)
    traffic = {
        "searches_a_session": searches.mean(),
        "trials_a_search": rate(*sample).effective / searches.sum(),
    }
    sessions = plan(
        Target(lift=lift, power=power), SETTINGS, {**traffic, "click_through": 0.35}
    ).ab.sessions_a_group
    runs = [
        [people.clicks(random, sessions, share) for share in (0.35, 0.35 * (1 + lift))] for _ in range(runs)
    ]
    return np.mean([_ab(groups).winner == "b" for groups in runs])


def _ab(groups):
    saw_a, saw_b = (
        Rows(
            {"clicked": clicked, "searches": searches, "sessions": ones, "day": ones, "period": ones}
            | {"query": np.arange(len(ones))}
        )
        for clicked, searches, ones in groups
    )
    return decision_on(
        "a", "b", "click-through", by_click_through(saw_a, saw_b), SETTINGS.alpha, SETTINGS.click_margin
    )


def figures(runs):
    """Each figure's name, its value, and the lowest and highest that meet its target."""
    for crowd, people in CROWDS.items():
        by_session, by_search, *narrow = preference_coverage(people, runs)
        yield f"95% coverage, preference per session, {crowd}", by_session, 0.93, 0.97
        yield f"95% coverage, preference per search, {crowd}", by_search, 0.93, 0.97
        yield f"80% coverage, both, {crowd}", np.mean(narrow), 0.77, 0.83
        for share in (0.35, 0.03):
            alone, gap = rate_coverage(people, runs, share)
            yield f"95% coverage, a rate of {share:.0%}, {crowd}", alone, 0.93, 0.97
            yield f"95% coverage, its gap to another, {crowd}", gap, 0.93, 0.97
        yield (
            f"Power of an A/B test planned for 80%, {crowd}",
            ab_power(people, runs // 2, 0.15, 0.8),
            0.75,
            0.85,
        )
    for draft, (a_day, comparisons) in product(DRAFTS, ((20, 1), (500, 1), (500, 3), (50_000, 3))):
        named, ordinary = false_winners(draft, runs, a_day, comparisons)
        what = f"{draft}, {a_day:,} sessions a day, {comparisons} compared (z-tests: {ordinary:.0%})"
        yield f"False winners in {DAYS} daily looks, {what}", named, 0, 0.05
    yield "False winners in daily looks at an A/B test", false_ab_winners(People(8, 2), runs // 5), 0, 0.05
    yield "False alarms on group sizes in daily looks", false_alarms(runs // 2), 0, 0.005
    goals = (0.01, 0.8, 3), (0.02, 0.8, 2), (0.05, 0.5, 2), (0.15, 0.9, 3)
    for draft, (effect, power, rankers) in product(DRAFTS, goals):
        found = interleaving_power(draft, runs // 2, effect, power, rankers)
        yield (
            f"Power planned for {power:.0%}, {draft}, effect {effect}, {rankers} rankers",
            found,
            power - 0.05,
            power + 0.05,
        )


def dirty_figures(runs):
    from dirty_logs import TRIALS

    for dirt, share, most in (("mechanical", 1, 1.2), ("patient", 2, np.inf)):
        for name, trial in TRIALS.items():
            clean, dirty = (
                [trial.days_to_ship(seed, each) for seed in range(runs // 2 // share)]
                for each in (None, dirt)
            )
            what = f"{dirt} robots, {name}: {np.mean(dirty):.1f} days over {np.mean(clean):.1f}"
            yield (
                f"Sessions to the true winner, dirty over clean, {what}",
                np.mean(dirty) / np.mean(clean),
                0,
                most,
            )
        for name, trial in TRIALS.items():
            named = np.mean([trial.names_a_false_winner(seed, dirt) for seed in range(runs // share)])
            yield f"False winners in {DAYS} daily looks, {dirt} robots, {name}", named, 0, 0.05


def shop_figures(runs, a_day=2000):
    from shop_sessions import Shop

    designs, equal = {"interleaved": [0], "A/B": [1, 2], "both": [0, 1, 2]}, Shop("equal")
    for (goal, forged), design in product(
        (("purchase", 0), ("revenue", 0), ("revenue", 3)), ("interleaved", "A/B")
    ):
        tests = (equal.verdicts(seed, goal, designs[design], a_day, DAYS, forged) for seed in range(runs))
        named = np.mean([any(each.decisions[0].winner for each in test) for test in tests])
        yield f"False winners on {goal}, {forged} forged, {design}", named, 0, 0.05
    for fault, searcher in product(("cheap", "no luxury", None), ("position", "cascade")):
        shop = Shop(fault, searcher)
        change = shop.revenue(shop.rankings[1]) / shop.revenue(shop.rankings[0]) - 1
        for design in ("interleaved", "both"):
            tests = [
                [*shop.verdicts(seed, "clicks", designs[design], a_day, DAYS)]
                for seed in range(runs if fault else runs // 5)
            ]
            wins = np.mean([test[-1].decisions[0].winner == "ltr" for test in tests])
            shipped = np.mean([any(each.ranker == "ltr" for each in test) for test in tests])
            ranker = f"{change:+.0%} revenue ({fault or 'no fault'}; wins clicks in {wins:.0%})"
            what = f"Shipped, with {ranker}, {searcher}, {design}"
            yield what, shipped, *((0, 0.05) if fault else (0.5, 1))
    for goal, design in product(("purchase", "revenue"), ("interleaved", "A/B")):
        yield f"Power planned for 80%, {goal}, {design}", goal_power(goal, design, 5 * runs), 0.75, 0.85
    for tail, sessions in product(TAILS, (2000, 100_000)):
        yield (
            f"95% coverage, revenue, {tail}, {sessions:,} sessions",
            revenue_coverage(tail, 10 * runs, sessions),
            0.93,
            1,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--dirty", action="store_true")
    parser.add_argument("--shop", action="store_true")
    options, missed = parser.parse_args(), 0
    chosen, runs = (
        (dirty_figures, 40) if options.dirty else (shop_figures, 100) if options.shop else (figures, 2000)
    )
    sequence.MOST_GROWTH = 1  # how much longer a test will take is not needed here, and is slow to work out
    for name, value, low, high in chosen(options.runs or runs):
        print(f"{value:6.1%} (target {low:5.1%} to {high:5.1%})  {name}", flush=True)
        missed += not low <= value <= high
    sys.exit("A target was missed" if missed else 0)
