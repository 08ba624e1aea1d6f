"""Which spellings are one query."""

import json
import unicodedata

import pyarrow.parquet as pq
import pytest

from esltr.clicks.cleaning import Rules
from esltr.clicks.labels import label_log
from esltr.core.errors import InputError
from esltr.core.settings.labels import LabelSettings
from esltr.logs.read import open_log
from tests.logs.files import labelled, save


@pytest.fixture
def groups(tmp_path):
    """Gives the searches of each group. A search is its text, or its text and its hits."""

    def group(*searches, **options):
        pages = [(each, "abcd") if isinstance(each, str) else each for each in searches]
        rows = [{"query": text, "hits": list(hits), "clicks": [hits[0]]} for text, hits in pages]
        labels = labelled(tmp_path, save(tmp_path / "log.jsonl", rows), **options)[1]
        return {row["query"]: row["searches"] for row in labels.to_pylist()}

    return group


def test_spellings_join_the_commonest_as_it_was_typed(groups):
    together = {
        "Running  Shoes": ["running shoe", " RUN SHOES? ", "running\u00a0shoes", "running\u200b shoes"],
        "iPhone 15": ["IPHONES 15", "ｉｐｈｏｎｅ　１５"],
        "café": [unicodedata.normalize("NFD", "CAFÉ")],
        "東京 ホテル": ["東京ホテル", "東京\u3000ﾎﾃﾙ。"],
        "โรงแรมกรุงเทพ": ["โรงแรม กรุงเทพ"],
        "한국": [unicodedata.normalize("NFD", "한국")],
        "Straße": ["STRASSE"],
        "men's": ["men’s"],
    }
    searches = [text for leader, others in together.items() for text in (*others, leader, leader)]
    assert groups(*searches) == {leader: 2 + len(others) for leader, others in together.items()}


def test_meanings_stay_apart_even_with_equal_results(groups):
    apart = [
        "c",
        "c++",
        "c#",
        ".net",
        "net",
        "1.5",
        "15",
        "dog bites man",
        "man bites dog",
        "résumé",
        "resume",
    ]
    apart += ["東京", "京都", "がき", "かき", "?", "!", "🍕", "🍔", "-red", "red"]
    assert groups(*apart) == dict.fromkeys(apart, 1)


def test_results_must_confirm_a_group(groups):
    searches = [("market", "abcd")] * 3 + [("marketing", "wxyz")] * 2
    searches += [("markets", "abyz"), ("marketed", "wxyq"), ("Market", "amno")]
    assert groups(*searches) == {"market": 4, "marketing": 3, "Market": 1}
    assert groups(*searches, min_overlap=0) == {"market": 8}


def test_the_language_chooses_the_stemmer(groups):
    assert len(groups("häuser", "haus", language="german")) == 1
    assert len(groups("häuser", "haus", language="english")) == 2
    assert groups("Shoes", "shoes", "shoe", language="none") == {"Shoes": 2, "shoe": 1}
    with pytest.raises(InputError, match="no stemmer for the language 'de'"):
        groups("haus", language="de")


def test_the_textbook_groups_nothing(groups):
    assert groups("lamp", "Lamp", textbook=True) == {"lamp": 1, "Lamp": 1}


def labels_with(folder, rows):
    """The searches of each set of parameters that has labels."""
    with open_log([save(folder / "log.jsonl", rows)], params={"colour": "", "user": ""}) as log:
        label_log(log, Rules(LabelSettings(), "english"), folder / "labels.parquet")
    found = pq.read_table(folder / "labels.parquet").to_pylist()
    return {tuple(json.loads(row["params"]).values()): row["searches"] for row in found}


def lamp(hits, **params):
    return {"query": "lamp", "hits": list(hits), "clicks": [hits[0]], **params}


def test_a_parameter_that_changes_no_results_splits_no_query(tmp_path):
    rows = [lamp("abcd" if n % 3 else "bace", user=f"u{n:02}") for n in range(60)]
    assert labels_with(tmp_path, rows) == {("", "u00"): 60}


@pytest.mark.parametrize("red", ["wxyz", "ab", "abcx"], ids=["others", "fewer", "one other"])
def test_a_parameter_that_changes_the_results_does(tmp_path, red):
    rows = [lamp("abcd")] * 30 + [lamp(red, colour="red")] * 20
    assert labels_with(tmp_path, rows) == {("", ""): 30, ("red", ""): 20}


def test_a_filter_splits_a_query_although_each_search_has_another_user(tmp_path):
    rows = [lamp("wxyz" if n % 2 else "abcd", colour="red" * (n % 2), user=f"u{n:02}") for n in range(40)]
    assert labels_with(tmp_path, rows) == {("", "u00"): 20, ("red", "u01"): 20}
