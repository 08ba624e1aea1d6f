"""Simulated logs of a live test whose truth is known, for the tests and benchmarks of `report`.

Sessions differ in how readily they click and in which ranker they like, so their searches are correlated.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import orjson
import pyarrow as pa

from esltr.core.settings.experiment import CHECKINS
from esltr.core.workspace import write_record
from esltr.logs.simulations import RECORD
from esltr.stats.counts import CONVERSION_POWER

PAGE = 10
WEIGHTS = np.array(
    [[2, 3, 2, 2, 1, 1, 1, 1, 1, 1], [4, 6, 3, 4, 3, 3, 2, 3, 2, 2], [6, 8, 5, 5, 3, 4, 3, 3, 2, 2]]
)
"""By place, for rankers that differ little, more and much."""
START = datetime(2026, 3, 2, tzinfo=UTC)
SIX = {
    "bm25": ("bm25",),
    "ltr20": ("ltr20",),
    "ltr1024": ("ltr1024",),
    "bm25-vs-ltr20": ("bm25", "ltr20"),
    "bm25-vs-ltr1024": ("bm25", "ltr1024"),
    "ltr20-vs-ltr1024": ("ltr20", "ltr1024"),
}


@dataclass(frozen=True)
class Site:
    groups: dict = field(default_factory=lambda: SIX)
    quality: dict = field(default_factory=lambda: {"ltr20": 1.1, "ltr1024": 1.22})
    """How much more a ranker's results are clicked than usual. An A/A group's second team is `name'`."""
    searches_a_session: float = 1.8
    taste: float = 0.5
    """The most by which a session's own liking raises one team's clicks and lowers the other's."""
    queries: int = 5000
    days: int = 21
    first_day: int = 0
    format: int = 1
    """Of the gateway's log."""
    reloads: float = 0
    """The share of searches with a click whose page is asked for again, as Back does without a cache."""
    fingerprint: str = "5eed00000001"
    marked: bool = True
    """Whether the log says that it is simulated. Rehearsals are exempt from the rules against robots."""
    # Faults.
    shares: tuple | None = None
    """The groups' real shares of sessions, where their weights are equal."""
    first_pick: float = 0.5
    fallback: float = 0.002
    orphans: float = 0.002

    def searches(self, count, seed=0):
        """The search log, with the further columns that `write_gateway_log` needs."""
        random = np.random.default_rng(seed)
        session = np.cumsum(random.random(count) < 1 / self.searches_a_session)
        sessions, turn = session[-1] + 1, np.arange(count) - np.searchsorted(session, session)
        group = random.choice(len(self.groups), sessions, p=self.shares)[session]
        seconds = random.uniform(0, self.days * 86_400 - 3600, sessions)[session] + 40 * turn
        frequency = np.arange(1, self.queries + 1) ** -0.9
        query = random.choice(self.queries, count, p=frequency / frequency.sum())

        rankers = list(dict.fromkeys(name for each in self.groups.values() for name in each))
        sides = np.array(
            [[rankers.index(each[0]), rankers.index(each[-1])] for each in self.groups.values()]
        )[group]
        fell_back = (random.random(count) < self.fallback) & (sides.max(axis=1) > 0)
        drafted = np.array([len(each) == 2 for each in self.groups.values()])[group] & ~fell_back
        second_first = random.random((count, PAGE // 2)) >= self.first_pick
        side = np.stack([second_first, ~second_first], axis=2).reshape(count, PAGE) & drafted[:, None]
        ranker = np.take_along_axis(sides, side.astype(np.int8), axis=1) * ~fell_back[:, None]
        credited = drafted[:, None] & (random.random((count, PAGE // 2)) < 0.7).repeat(2, axis=1)

        quality = np.array([self.quality.get(name, 1.0) for name in rankers])
        liking = (
            random.uniform(-self.taste, self.taste, sessions)[session, None]
            * np.where(side, -1, 1)
            * credited
        )
        eagerness = random.gamma(3, 1 / 3, sessions)[session, None]
        chance = 0.2 * eagerness * quality[ranker] * (1 + liking) / np.arange(1, PAGE + 1)
        shown = np.repeat(random.random((count, 1)) > 0.08, PAGE, axis=1)
        clicked = shown & (random.random((count, PAGE)) < chance)
        dwell = random.lognormal(3.6, 1.4, clicked.sum()) * quality[ranker[clicked]] ** 2
        ids = query[:, None] * PAGE + np.arange(PAGE)
        team = np.where(side & (sides[:, :1] == sides[:, 1:]), ranker + len(rankers), ranker)
        teams = pa.array([*rankers, *(f"{name}'" for name in rankers)]).take(
            pa.array(team[shown], mask=~credited[shown])
        )
        weights = WEIGHTS[query % len(WEIGHTS)] * credited
        micros = (START.timestamp() + self.first_day * 86_400 + seconds) * 1e6
        return pa.table(
            {
                "session": pa.array(session + seed * 10**9).cast(pa.string()),
                "time": pa.array(micros.astype(np.int64), pa.timestamp("us")),
                "group": pa.array(list(self.groups)).take(group),
                "query": pa.array([f"film {number}" for number in range(self.queries)]).take(query),
                "hits": _lists(pa.array(ids[shown]).cast(pa.string()), shown),
                "clicks": _lists(pa.array(ids[clicked]).cast(pa.string()), clicked),
                "dwell": _lists(pa.array(dwell.round(1)), clicked),
                "teams": _lists(teams, shown),
                "search": np.arange(count) + seed * 10**9,
                "source": pa.nulls(count, pa.string()),
                "seconds_to_click": np.full(count, 4.0),
                "fell_back": fell_back,
                "paged": shown[:, 0] & ~clicked.any(axis=1) & (random.random(count) < 0.06),
                "lost": random.random(count) < self.orphans,
                "reloaded": clicked.any(axis=1) & (random.random(count) < self.reloads),
                "drafted": drafted,
                "weights": _lists(pa.array(weights[shown]), shown),
                "weighted": drafted & (sides[:, 0] != sides[:, 1]),
                "a": pa.array(rankers).take(sides[:, 0]),
                "b": pa.array(rankers).take(sides[:, 1]),
                "a_ms": (random.lognormal(2.2, 0.4, count) * (1 + sides[:, 0] ** 2 * 0.4)).round(),
                "b_ms": (random.lognormal(2.2, 0.4, count) * (1 + sides[:, 1] ** 2 * 0.4)).round(),
            }
        )

    def write_search_log(self, path, searches):
        """As JSON Lines or Parquet, by the ending."""
        log = duckdb.connect().from_arrow(searches.select(range(8)))
        log.query(
            "log", f"COPY log TO '{path}' (FORMAT {'parquet' if path.suffix == '.parquet' else 'json'})"
        )
        self._mark(path)
        return path

    def write_gateway_log(self, path, searches):
        """A line for each page and click, and for each visit its last check-in."""
        kinds = {1: "single", 2: "interleaved"}
        described = {
            "esltr": self.format,
            "type": "experiment",
            "time": START + timedelta(self.first_day),
            "experiment": self.fingerprint,
            "name": "default",
            "draft": "pairs",
            "groups": [
                {
                    "name": name,
                    "weight": 1,
                    "kind": "aa" if len(set(each)) < len(each) else kinds[len(each)],
                    "rankers": each,
                }
                for name, each in self.groups.items()
            ],
            "control": "bm25",
            "ranker_order": list(dict.fromkeys(name for each in self.groups.values() for name in each)),
            "models": {},
        }
        log = duckdb.connect().from_arrow(searches)
        lines = log.query(
            "log", _lines(self.fingerprint, self.format, searches["source"].null_count < len(searches))
        )
        with path.open("w") as file:
            file.write(orjson.dumps(described, option=orjson.OPT_UTC_Z).decode() + "\n")
            for batch in lines.to_arrow_reader(50_000):
                file.writelines(f"{line}\n" for line in batch[0].to_pylist())
        self._mark(path)
        return path

    def _mark(self, path):
        if self.marked:
            write_record(path.with_name(RECORD), {"spans": [(START, START + timedelta(self.days + 1))]})


def conversion_weights(weights):
    """What a conversion at each place counts for, given the places' weights along the last axis."""
    weights = np.asarray(weights)
    upper = np.cumsum(weights > 0, axis=-1) % 2 == 1
    return np.where(upper | (weights == 0), weights, np.roll(weights, 1, axis=-1)) ** CONVERSION_POWER


def _lines(fingerprint, format, sourced):
    checkins = [0] * (format > 1) + list(CHECKINS)
    start = f"""'esltr': {format}, 'time': strftime(time, '%Y-%m-%dT%H:%M:%S.%fZ'),
        'search': left(md5(search::VARCHAR), 24)"""
    page = f"""{start}, 'type': 'search', 'session': left(md5(session), 20), 'query': query,
        'params': MAP {{}}, 'experiment': '{fingerprint}', 'group': "group",
        'fallback': if(fell_back, 'timeout', NULL),
        'latency': [{{'ranker': a, 'ms': a_ms}}, {{'ranker': b, 'ms': b_ms}}][:1 + (a <> b)::INTEGER]"""
    page += ", 'source': source" * sourced
    return f"""
        WITH visits AS NOT MATERIALIZED (
            SELECT search, time + to_seconds(seconds_to_click * generate_subscripts(clicks, 1)) AS time,
                unnest(clicks) AS doc, unnest(dwell) AS stay FROM log)
        SELECT to_json({{{page}, 'from': 0, 'hits': hits, 'teams': if(drafted, teams, NULL),
            'weights': if(weighted, weights, NULL)}})
        FROM log, (VALUES (false), (true)) AS lines(again) WHERE NOT lost AND (reloaded OR NOT again)
        UNION ALL SELECT to_json({{{page}, 'from': {PAGE}, 'hits': ['x' || h FOR h IN hits], 'teams': NULL,
            'weights': NULL}})
        FROM log WHERE paged AND NOT lost
        UNION ALL SELECT to_json({{{start}, 'type': 'click', 'doc': doc}}) FROM visits
        UNION ALL SELECT to_json({{{start}, 'type': 'checkin', 'doc': doc,
            'seconds': [due FOR due IN {checkins} IF due <= stay][-1]}})
        FROM visits WHERE stay >= {checkins[0]}"""


def _lists(values, kept):
    return pa.ListArray.from_arrays(
        np.concatenate([[0], np.cumsum(kept.sum(axis=1))]).astype(np.int32), values
    )
