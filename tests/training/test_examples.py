from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa

from esltr.core.settings.training import TrainingSettings
from esltr.core.tables import EXAMPLES
from esltr.training import examples

START = datetime(2026, 1, 1, tzinfo=UTC)


def table(count, searches=lambda n: 5, day=lambda n: None):
    rows = [
        {
            "query": f"q{n}",
            "params": "{}",
            "doc": doc,
            "searches": searches(n),
            "first_seen": None if day(n) is None else START + timedelta(day(n)),
        }
        for n in range(count)
        for doc in "ab"
    ]
    return pa.Table.from_pylist(rows, EXAMPLES)


def test_the_latest_days_are_held_out():
    held = examples.held_out(table(100, day=lambda n: n // 10), TrainingSettings())
    assert held > {f"q{n}" for n in range(90, 100)}
    assert len(held) == 20
    assert min(int(query[1:]) for query in held) < 80


def test_without_times_a_query_keeps_its_side_as_the_log_grows():
    before, after = (examples.held_out(table(count), TrainingSettings()) for count in (1000, 2000))
    assert len(before) == 200
    assert len(before & after) > 180


def test_a_sample_covers_every_band_of_frequency():
    long_tail = table(5000, searches=lambda n: 1000 if n < 20 else 100 if n < 200 else 3)
    sample = examples.sampled(long_tail, TrainingSettings(max_queries=300))
    assert Counter(sample["searches"].to_pylist()) == {1000: 2 * 20, 100: 2 * 140, 3: 2 * 140}


def test_a_deep_sample_never_replaces_a_label():
    judged = examples.from_judgments(pa.table({"query": ["q", "q"], "doc": ["a", "b"], "grade": [4.0, 1.0]}))
    both = examples.with_deep(judged, examples.searches_of(judged), pa.array([["b", "c"]]))
    assert [(row["doc"], row["relevance"], row["source"]) for row in both.to_pylist()] == [
        ("a", 1, "judgments"),
        ("b", 0.25, "judgments"),
        ("c", 0, "deep"),
    ]


def test_twins_are_held_out_together():
    spellings = ["{} café lamp", "{} Cafe Lamps", "lamp, {} café", "{} café-lamp"]
    rows = [{"query": each.format(f"w{n}"), "searches": 5} for n in range(100) for each in spellings]
    held = examples.held_out(pa.Table.from_pylist(rows, EXAMPLES), TrainingSettings(), "english")
    sides = Counter(sum(each.format(f"w{n}") in held for each in spellings) for n in range(100))
    assert sides == {0: 80, 4: 20}
    assert examples.twins(
        ["note book", "c++", "q21", "ÉTÉ"], ["notebook", "c#", "q12", "ete"], "english"
    ) == {
        "note book",
        "ÉTÉ",
    }
