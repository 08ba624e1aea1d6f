"""Simulated click logs whose truth is known, for the benchmarks and tests of `label`. Needs no engine."""

from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

PAGE = 10
SEARCHERS = ("position", "cascade", "trust", "dbn", "grid")
GRID = np.array([0.5, 0.8, 0.5, 0.35, 0.25])
"""The chance that each tile of a grid's first row is seen. Each further row has 0.6 times that."""


@dataclass(frozen=True)
class World:
    """Queries with Zipf frequencies. Document `k` of a query is the one that the old ranker puts at `k`."""

    attractiveness: np.ndarray  # queries x documents
    satisfaction: np.ndarray
    relevance: np.ndarray

    @classmethod
    def binary(cls, queries, seed=0, ranker_noise=1.0, documents=PAGE):
        """Documents are relevant or not. The old ranker sees that through noise."""
        random = np.random.default_rng(seed)
        relevant = random.random((queries, 3 * documents)) < random.beta(1.2, 6, (queries, 1))
        order = np.argsort(-(relevant + random.normal(0, ranker_noise, relevant.shape)), axis=1)
        relevant = np.take_along_axis(relevant, order[:, :documents], axis=1)
        return cls(np.where(relevant, 0.65, 0.08), np.where(relevant, 0.7, 0.1), relevant.astype(float))

    @classmethod
    def graded(cls, queries, seed=0, documents=PAGE):
        """Each document has its own attractiveness and satisfaction, as the DBN assumes."""
        random = np.random.default_rng(seed)
        attractiveness = random.beta(1.2, 4, (queries, documents))
        satisfaction = random.beta(3, 3, attractiveness.shape)
        order = np.argsort(-(attractiveness + random.normal(0, 0.2, attractiveness.shape)), axis=1)
        attractiveness = np.take_along_axis(attractiveness, order, axis=1)
        return cls(attractiveness, satisfaction, attractiveness * satisfaction)

    def with_clickbait(self, share=0.15, seed=0):
        """Some documents are clicked by 60% of those who see them, and satisfy 5%."""
        bait = np.random.default_rng([seed, 2]).random(self.relevance.shape) < share
        attractiveness, satisfaction = (
            np.where(bait, 0.6, self.attractiveness),
            np.where(bait, 0.05, self.satisfaction),
        )
        return World(attractiveness, satisfaction, attractiveness * satisfaction)

    def search(self, searches, searcher="position", shuffled=0.0, seed=0):
        """For each search: its query, the documents shown, and which of them were clicked."""
        random = np.random.default_rng([seed, 1])
        queries, documents = self.relevance.shape
        frequency = np.arange(1, queries + 1) ** -0.9
        query = random.choice(queries, searches, p=frequency / frequency.sum())
        shown = np.tile(np.arange(documents), (searches, 1))
        mixed = random.random(searches) < shuffled
        shown[mixed] = random.permuted(shown[mixed], axis=1)
        attractiveness = self.attractiveness[query[:, None], shown]
        rank = np.arange(1, documents + 1)
        if searcher == "trust":
            attractiveness = attractiveness + (1 - attractiveness) * 0.35 / rank
        clicked = random.random(shown.shape) < attractiveness
        if searcher in ("position", "trust"):
            return query, shown, clicked & (random.random(shown.shape) < 1 / rank)
        if searcher == "grid":
            row, column = np.divmod(rank - 1, len(GRID))
            return query, shown, clicked & (random.random(shown.shape) < GRID[column] * 0.6**row)
        satisfied = clicked & (random.random(shown.shape) < self.satisfaction[query[:, None], shown])
        stops = satisfied | (random.random(shown.shape) > (0.9 if searcher == "cascade" else 0.75))
        return query, shown, clicked & (np.cumsum(stops, axis=1) - stops == 0)

    def log(self, searches, searcher="position", shuffled=0.0, seed=0):
        return self.table(*self.search(searches, searcher, shuffled, seed))

    def table(self, query, shown, clicked):
        """The search log. Query 7 is `film 7`, and its document 3 is `73`."""
        ids = query[:, None] * shown.shape[1] + shown
        return pa.table(
            {
                "query": pa.array([f"film {number}" for number in range(len(self.relevance))]).take(query),
                "hits": _lists(ids, np.ones_like(clicked)),
                "clicks": _lists(ids, clicked),
            }
        )

    def place(self, labels):
        """The query and the document of each label, to index the truth by."""
        return np.divmod(labels["doc"].cast(pa.int64()).to_numpy(), self.relevance.shape[1])


def write(log, layout, path, first=0):
    """Write a search log, whose first search has the number `first`, in the format that the ending names.

    All layouts but `searches` add times and sessions of three searches; `sessions` and `results` add dwell.
    `shop` is a search log in which one click in twenty ends in a purchase. `files`, `joined` and `ga4` are
    the same as separate files with search ids, as such files without, and as Google Analytics exports it.
    """
    with duckdb.connect() as db:
        db.register("log", log.append_column("number", pa.array(np.arange(len(log)) + first)))
        db.execute("""CREATE VIEW visits AS SELECT *, concat('s', number // 3) AS session,
            strftime(TIMESTAMP '2025-03-01' + to_milliseconds(number * 50), '%Y-%m-%dT%H:%M:%S.%gZ') AS time,
            [(hash(number, doc) % 90)::INTEGER FOR doc IN clicks] AS dwell,
            [doc FOR doc IN clicks IF hash(doc, number) % 20 = 0] AS bought FROM log""")
        for name, select in _LAYOUTS[layout].items():
            file = path.with_name(name + path.name)
            db.execute(f"COPY ({select}) TO ?", [str(file)])


def _files(key, more=""):
    """Searches, impressions, clicks and orders. `key` joins the first three."""
    return {
        "searches-": f"SELECT {key}, {more}query FROM visits",
        "impressions-": f"SELECT {key}, unnest(hits) AS doc, unnest(range(len(hits))) AS rank FROM visits",
        "clicks-": f"SELECT {key}, unnest(clicks) AS doc FROM visits",
        "orders-": "SELECT number AS order_id, session, time, unnest(bought) AS doc FROM visits",
    }


def _ga4(name, docs, term="NULL"):
    return f"""SELECT '{name}' AS event_name, epoch_us(time::TIMESTAMP)::VARCHAR AS event_timestamp,
        session AS user_pseudo_id,
        [{{key: 'ga_session_id', value: {{string_value: NULL::VARCHAR, int_value: '1'}}}},
            {{key: 'search_term', value: {{string_value: {term}::VARCHAR, int_value: NULL}}}}]
            AS event_params,
        [{{item_id: doc, item_list_index: list_position(hits, doc)::VARCHAR}} FOR doc IN {docs}] AS items
        FROM visits WHERE len({docs}) > 0 OR {term} IS NOT NULL"""


_LAYOUTS = {
    "searches": {"": "SELECT query, hits, clicks FROM log"},
    "sessions": {"": "SELECT query, hits, clicks, dwell, session, time FROM visits"},
    "shop": {
        "": """SELECT query, hits, clicks, session, time,
            [{doc: doc, type: 'purchase', value: 9.5} FOR doc IN bought] AS conversions FROM visits"""
    },
    "results": {
        "": """SELECT number AS search, query, doc, rank, list_contains(clicks, doc)::INTEGER AS clicked,
            dwell[list_position(clicks, doc)] AS dwell, session, time
        FROM (SELECT *, unnest(hits) AS doc, generate_subscripts(hits, 1) AS rank FROM visits)"""
    },
    "ubi": {
        "": """SELECT md5(number::VARCHAR) AS query_id, session AS client_id, query AS user_query,
            hits AS query_response_hit_ids, time AS timestamp FROM visits""",
        "events-": """SELECT 'click' AS action_name, md5(number::VARCHAR) AS query_id, session AS session_id,
            time AS timestamp, {object: {object_id: doc}, position: {ordinal: list_position(hits, doc)}}
                AS event_attributes FROM (SELECT *, unnest(clicks) AS doc FROM visits)""",
    },
    "files": _files("number AS search", "session, time, "),
    "joined": _files("session, time"),
    "ga4": {
        "": " UNION ALL ".join(
            [
                _ga4("view_search_results", "hits[:0]", "query"),
                _ga4("view_item_list", "hits"),
                _ga4("select_item", "clicks"),
                _ga4("purchase", "bought"),
            ]
        )
    },
}
"""For each layout: what starts the name of each of its files, and their rows."""


def _lists(ids, kept):
    offsets = np.concatenate([[0], np.cumsum(kept.sum(axis=1))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(ids[kept]).cast(pa.string()))
