"""A simulated test as a real site would log it, and the verdicts of a look at the end of each day.

Each look reads the gateway's files of the days so far, and cleans and judges them as `esltr report` does.
"""

import shutil
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from experiment_logs import START, Site

from esltr.logs.read import open_log
from esltr.reports.counting import Scope, count_log
from esltr.stats.verdict import judge

DAYS = 21
ROBOT_SHARE = 0.02
DOUBLED_DAY, OUTAGE = 1, (3.4, 4.4)


@dataclass(frozen=True, eq=False)
class Trial:
    """`ltr` meets `bm25`. All the dirt favours `bm25`."""

    groups: dict
    searches_a_day: int
    quality: float
    """That of `ltr` where it is the better, chosen so that a clean test takes about ten days."""

    def verdicts(self, seed, better, dirt=None, days=DAYS):
        """Yield each day's verdict. `dirt` is the robots' kind. A seed gives the same people with any."""
        site = Site(self.groups, {"ltr": self.quality if better else 1}, days=days, marked=False)
        searches = site.searches(self.searches_a_day * days, 3 * seed)
        searches = dirty(site, searches, dirt, seed) if dirt else searches
        day = np.floor(_days(searches))
        with TemporaryDirectory() as scratch:
            for today in range(days):
                file = site.write_gateway_log(Path(scratch, f"{today}.jsonl"), searches.filter(day == today))
                if dirt and today == DOUBLED_DAY:
                    shutil.copy(file, Path(scratch, "again.jsonl"))
                with open_log([scratch]) as log:
                    yield judge(count_log(log, scope := Scope()), scope.settings)[0]

    def names_a_false_winner(self, seed, dirt):
        return any(each.ranker for each in self.verdicts(seed, False, dirt))

    @cache  # noqa: B019
    def days_to_ship(self, seed, dirt, most=2 * DAYS):
        """A test that names no ranker counts for `most` days, and one that names the wrong one for ever."""
        named = (
            (day, each.ranker)
            for day, each in enumerate(self.verdicts(seed, True, dirt, most), 1)
            if each.ranker
        )
        day, ranker = next(named, (most, "ltr"))
        return day if ranker == "ltr" else np.inf


TRIALS = {
    "interleaved": Trial({"bm25-vs-ltr": ("bm25", "ltr")}, 600, 1.19),
    "A/B": Trial({"bm25": ("bm25",), "ltr": ("ltr",)}, 600, 1.16),
}


def dirty(site, people, kind, seed):
    """Add robots and a rehearsal, and lose a day's clicks in the last group, which has `ltr`."""
    lost = (OUTAGE[0] <= _days(people)) & (_days(people) < OUTAGE[1])
    lost &= people["group"].to_numpy() == [*site.groups][-1]
    rows = people.select(["clicks", "dwell"]).to_pydict()
    for name, lists in rows.items():
        people = _with(people, name, [[] if gone else each for gone, each in zip(lost, lists, strict=True)])
    rehearsal = replace(site, quality={"bm25": 2}, days=1).searches(1000, 3 * seed + 1)
    rehearsal = _with(rehearsal, "source", ["esltr-simulation"] * len(rehearsal))
    count = round(ROBOT_SHARE * len(people["session"].unique()))
    return pa.concat_tables([people, rehearsal, _robots(site, count, kind, 3 * seed + 2)])


def _robots(site, count, kind, seed):
    """Each takes a new session, and clicks the first result of `bm25` if it is shown one.

    Of `mechanical` ones, half run all the time over all queries and click at once. The others come in a
    burst each week, with one query and a person's timing. `patient` ones are like those, but never pause.
    """
    robots, random = replace(site, searches_a_session=1).searches(count, seed), np.random.default_rng(seed)
    steady = (random.random(count) < 0.5) & (kind == "mechanical")
    rows = robots.select(["query", "hits", "teams", "group"]).to_pylist()
    for row, anywhere in zip(rows, steady, strict=True):
        liked = [at for at, team in enumerate(row["teams"]) if (team or row["group"]) == "bm25"][:1]
        if not anywhere:
            row |= {
                "query": "film 700",
                "hits": ["wanted" if at in liked else doc for at, doc in enumerate(row["hits"])],
            }
        row |= {"clicks": [row["hits"][at] for at in liked], "dwell": [30.0] * len(liked)}
    for name in ("query", "hits", "clicks", "dwell"):
        robots = _with(robots, name, [row[name] for row in rows])
    if kind == "mechanical":
        days = np.where(steady, _days(robots), _days(robots) // 7 * 7 + 2.5 + np.arange(count) * 2 / 86_400)
        robots = _with(robots, "time", [START.replace(tzinfo=None) + timedelta(each) for each in days])
    return _with(robots, "seconds_to_click", np.where(steady, 0.05, random.uniform(2, 9, count)))


def _days(searches):
    return (searches["time"].to_numpy() - np.datetime64(START.replace(tzinfo=None))) / np.timedelta64(1, "D")


def _with(table, name, values):
    field = table.schema.field(name)
    return table.set_column(table.schema.get_field_index(name), field, pa.array(values, field.type))
