"""A simulated shop whose true revenue is known, and the verdicts of a look at the end of each day.

From 3% to 10% of clicks end in a purchase, and prices have a Pareto tail of index 1.5. Pages come from the
gateway's own draft. Each session is one search, and goes straight into the rows that the verdict takes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from experiment_logs import conversion_weights
from scipy.optimize import bisect

from esltr.core.settings.report import ReportSettings
from esltr.experiment.experiment import Group
from esltr.stats.counts import HEAVIEST_SESSION, Arm, Counted, Design, Orphans, Rows, Tally
from esltr.stats.decision import decide
from esltr.stats.guardrails import check_guardrails
from esltr.stats.verdict import verdict

QUERIES, CANDIDATES, PAGE, DRAFTS = 3000, 30, 10, 4
RANKERS = ("bm25", "ltr")
ARMS = [Arm("mix", "interleaved", RANKERS), *(Arm(name, "single", (name,)) for name in RANKERS)]
FREQUENCY = np.arange(1, QUERIES + 1) ** -0.9 / (np.arange(1, QUERIES + 1) ** -0.9).sum()
ROW = np.arange(QUERIES)[:, None]


@dataclass(frozen=True)
class Shop:
    """`ltr` is better than `bm25` at telling what will be clicked. Its `fault` makes it earn 30% less.

    The fault `cheap` favours cheap goods, and `no luxury` buries only the dearest. With `equal`, a coin at
    each search says which ranking has which name. A `position` searcher sees rank k with a chance of 1/k.
    A `cascade` searcher reads down and mostly stops at a click, so that one click takes the place of another.
    """

    fault: str | None = None
    searcher: str = "position"

    @cached_property
    def goods(self):
        """The appeal, the chance of a purchase after a click, the price, and each ranker's score."""
        random, shape = np.random.default_rng(0), (QUERIES, CANDIDATES)
        worth = random.beta(1, 3, shape)
        scores = [worth + random.normal(0, noise, shape) for noise in (0.4, 0.15)]
        return 0.02 + 0.5 * worth, 0.03 + 0.07 * worth, 20 * (1 + random.pareto(1.5, shape)), scores

    def revenue(self, ranking):
        """What a search earns on average, if the ranking runs alone."""
        appeal, buys, price = (each[ROW, ranking] for each in self.goods[:3])
        stays = np.cumprod(np.c_[np.ones(QUERIES), 0.95 * (1 - 0.9 * appeal[:, :-1])], axis=1)
        seen = stays if self.searcher == "cascade" else 1 / np.arange(1, PAGE + 1)
        return FREQUENCY @ (seen * appeal * buys * price).sum(axis=1)

    @cached_property
    def rankings(self):
        price, (bm25, ltr) = self.goods[2:]

        def ranked(scores):
            return np.argsort(-scores)[:, :PAGE]

        def faulty(strength):
            harm = strength * np.log(price) if self.fault == "cheap" else 9 * (price > 20 / strength**2)
            return ranked(ltr - harm)

        if self.fault in (None, "equal"):
            return ranked(bm25), ranked(ltr)
        wanted = 0.7 * self.revenue(ranked(bm25))
        return ranked(bm25), faulty(
            bisect(lambda each: self.revenue(faulty(each)) - wanted, 1e-3, 0.9, xtol=1e-4)
        )

    @cached_property
    def drafts(self):
        """For each query and draft: the documents, each one's team (1 for `bm25`), and its weight."""
        group, side = Group("mix", "interleaved", RANKERS), {"bm25": 1, "ltr": -1, None: 0}
        pages = [
            group.page({"bm25": a, "ltr": b}, b"%d %d" % (query, draft), 0, PAGE)
            for query, (a, b) in enumerate(zip(*(each.tolist() for each in self.rankings), strict=True))
            for draft in range(DRAFTS)
        ]
        pages = np.array([(page.docs, [side[team] for team in page.teams], page.weights) for page in pages])
        return pages.reshape(QUERIES, DRAFTS, 3, PAGE)

    def sessions(self, random, count, arm):
        query = random.choice(QUERIES, count, p=FREQUENCY)
        swapped = (random.random((count, 1)) < 0.5) & (self.fault == "equal")
        docs, team, weight = self.drafts[query, random.integers(DRAFTS, size=count)].transpose(1, 0, 2)
        team = np.where(swapped, -team, team) * (arm == 0)
        if arm:
            docs = np.where(swapped, self.rankings[2 - arm][query], self.rankings[arm - 1][query])
        appeal, buys, price = (each[query[:, None], docs] for each in self.goods[:3])
        if self.searcher == "cascade":
            clicks = random.random(docs.shape) < appeal
            stops = (clicks & (random.random(docs.shape) < 0.9)) | (random.random(docs.shape) > 0.95)
            clicks &= np.cumsum(stops, axis=1) == stops
        else:
            clicks = random.random(docs.shape) < appeal / np.arange(1, PAGE + 1)
        orders, lead = clicks & (random.random(docs.shape) < buys), (clicks * team * weight).sum(axis=1)
        credited, ones = (clicks & (team != 0)).any(axis=1), np.ones(count, int)
        columns = {
            **dict.fromkeys(("sessions", "searches"), ones),
            **dict.fromkeys(("day", "period", "empty"), 0 * ones),
            "query": query,
            "clicked": clicks.any(axis=1) * 1,
            "clicks": clicks.sum(axis=1),
            "lead": (clicks * team).sum(axis=1),
            "outcome": np.sign(lead),
            "weight": credited * abs(lead).clip(1, HEAVIEST_SESSION),
        }
        for name, amounts in (("orders", orders * 1.0), ("revenue", orders * price)):
            columns[name] = amounts.sum(axis=1)
            for letter, side in (("a", 1), ("b", -1)):
                columns[f"{name}_{letter}"] = (amounts * (team == side)).sum(axis=1)
                columns[f"weighted_{name}_{letter}"] = (
                    amounts * conversion_weights(weight) * (team == side)
                ).sum(axis=1)
        return columns

    def verdicts(self, seed, goal, arms, a_day, days, forged=0):
        """Yield each day's verdict. In the first `forged` sessions, `ltr` sells something for a million."""
        random, settings, judged = np.random.default_rng(seed), ReportSettings(goal=goal), []
        for arm in arms:
            columns, sold = (
                self.sessions(random, a_day * days, arm),
                "revenue" if goal == "revenue" else "orders",
            )
            for name in ("revenue", "revenue_b", "weighted_revenue_b") if arm != 1 else ():
                columns[name][:forged] = 1e6
            goals = {f"goal_{letter}": columns[f"weighted_{sold}_{letter}"] for letter in "ab"}
            judged.append(columns | goals | {"goal": columns[sold]})
        design = Design([ARMS[arm] for arm in arms], {}, "bm25")
        for day in range(1, days + 1):
            so_far = [Rows({name: column[: a_day * day] for name, column in each.items()}) for each in judged]
            none = Rows({"day": np.zeros(0)})
            test = Counted(design, Tally(none, so_far, none, {}, [], Orphans(), [], None, 0, 0, 0), {}, [])
            decisions = decide(test, settings)
            yield verdict(decisions, check_guardrails(test, settings, decisions), "bm25")
