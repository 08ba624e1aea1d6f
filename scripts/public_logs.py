"""The public click logs as search logs, with what each is compared with. Each takes its data set's folder."""

import json
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
from scipy.stats import spearmanr


def _rows(path):
    return [line.rstrip().split("\t") for line in path.read_text().splitlines()]


def dbn_reference(folder):
    searches = []
    for _, query, _, _, hits, _, clicked in _rows(folder / "dbn.data"):
        hits = json.loads(hits)
        clicks = [doc for doc, click in zip(hits, json.loads(clicked), strict=True) if click]
        searches.append({"query": query, "hits": hits, "clicks": clicks})
    return pa.Table.from_pylist(searches)


def sogou(folder):
    """A row for each result, and the published relevance of each pair."""
    results = [
        {"search": number, "query": query, "doc": doc, "rank": rank, "clicked": click}
        for number, (query, hits, clicked, *_) in enumerate(_rows(folder / "train_data"))
        for rank, (doc, click) in enumerate(zip(hits.split(), clicked.split(), strict=True), 1)
    ]
    published = {(query, doc): float(value) for query, doc, value in _rows(folder / "_DBN.model.relevance")}
    return pa.Table.from_pylist(results), published


def clara2(folder):
    """The search log, and the grade of each pair. A click belongs to the page before it."""
    searches = []
    for session, _, kind, *rest in _rows(folder / "CLARA2SearchLog_beta"):
        if kind == "Q":
            searches.append({"session": session, "query": rest[0], "hits": rest[2:], "clicks": []})
        else:
            searches[-1]["clicks"].append(rest[0])
    in_log = {row[1]: row[0] for row in _rows(folder / "converted/query_id_map.tsv")[1:]}
    graded = _rows(folder / "CLARA2QueryUrlRelevance_beta")[1:]
    return pa.Table.from_pylist(searches), {(in_log.get(q), doc): int(grade) for q, doc, grade in graded}


def agreement(log, labels, values, grades, sessions=False):
    """The mean over queries of Spearman's correlation of `values` with the grades.

    It is taken over the pairs that the log shows 10 times or more, or with `sessions` to 10 sessions or more.
    """
    shown = Counter((row["query"], doc) for row in log.to_pylist() for doc in row["hits"])
    pairs = defaultdict(list)
    columns = (labels[name].to_pylist() for name in ("query", "doc", "views"))
    for query, doc, views, value in zip(*columns, values, strict=True):
        if (views if sessions else shown[query, doc]) >= 10 and (query, doc) in grades:
            pairs[query].append((value, grades[query, doc]))
    varied = [found for found in map(np.array, pairs.values()) if np.ptp(found, axis=0).all()]
    return float(np.mean([spearmanr(found).statistic for found in varied]))
