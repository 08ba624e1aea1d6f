"""Any text comes through each reader as it was, and any damage ends in labels or in one message."""

from contextlib import suppress

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import esltr
from esltr.core.errors import InputError
from tests.logs import files
from tests.logs.files import as_csv, as_lines, read, save

seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
LETTERS = st.sampled_from("\"',;|\t\n\\[]{}#=%\u2028") | st.characters(exclude_categories=["Cc", "Cs"])
TEXT = st.text(LETTERS, min_size=1, max_size=8).filter(lambda text: text == text.strip())


@st.composite
def searches(draw):
    rows = []
    for number in range(draw(st.integers(1, 4))):
        hits = draw(st.lists(TEXT, min_size=1, max_size=4, unique=True))
        clicks = [doc for doc in hits if draw(st.booleans())]
        visit = {"session": draw(TEXT), "time": f"2025-03-13T09:30:0{number}"}
        rows.append({"query": draw(TEXT), "hits": hits, "clicks": clicks, **visit})
    return rows


@seeded
@given(searches(), st.sampled_from(",;|\t"))
def test_each_reader_gives_back_what_was_written(tmp_path_factory, rows, separator):
    queries, events = files.ubi(rows)
    saved = {
        "searches.jsonl": rows,
        "searches.csv": as_csv(rows, separator),
        "results.csv": as_csv(files.results(rows), separator),
        "ubi.jsonl": events + queries,
    }
    folder, expected = tmp_path_factory.mktemp("log"), [(r["query"], r["hits"], r["clicks"]) for r in rows]
    for name, content in saved.items():
        assert sorted(read(save(folder / name, content))) == sorted(expected), name


ROWS = files.searches()[:4]
SOUND = [
    as_lines(ROWS),
    as_csv(ROWS),
    as_csv(files.results(ROWS)),
    "".join(map(as_lines, files.ubi(ROWS))),
    as_lines(files.gateway(ROWS)),
]
SCRAPS = st.binary(max_size=3) | st.sampled_from(
    [b'"', b"\n", b"\r", b",", b"null", b"-1e999", b"[", b"9" * 30]
)


@settings(seeded, max_examples=25)
@given(st.sampled_from(SOUND), st.integers(0, 999), st.integers(0, 12), SCRAPS)
def test_damage_gives_labels_or_a_message(tmp_path_factory, text, place, cut, scrap):
    folder, sound = tmp_path_factory.mktemp("log"), text.encode()
    at = len(sound) * place // 1000
    with suppress(InputError):
        result = esltr.label(save(folder / "log", sound[:at] + scrap + sound[at + cut :]), folder / "a.csv")
        assert 0 < result.searches_used <= result.searches


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
RECORDS = [ROWS, files.results(ROWS), [r for part in files.ubi(ROWS) for r in part], files.gateway(ROWS)]


@settings(seeded, max_examples=25)
@given(st.sampled_from(RECORDS), st.data(), VALUES)
def test_a_value_of_any_type_gives_labels_or_a_message(tmp_path_factory, rows, data, value):
    folder, odd = tmp_path_factory.mktemp("log"), data.draw(st.sampled_from(rows))
    log = save(folder / "log", [*rows, odd | {data.draw(st.sampled_from(list(odd))): value}])
    with suppress(InputError):
        assert esltr.label(log, folder / "a.csv").searches >= len(ROWS)
