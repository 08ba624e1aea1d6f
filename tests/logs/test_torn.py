"""A line that a crash or a full disk has cut short costs only itself, in any layout of JSON Lines."""

import gzip
import json

import pytest

from tests.logs.files import labelled, ledger, results, save, searches, ubi

ROWS = searches()
LAYOUTS = {"searches": ROWS, "results": results(ROWS), "ubi": [row for rows in ubi(ROWS) for row in rows]}
WHOLE = json.dumps({"query": "café", "more": {"a": 1}, "hits": ["1"]}, ensure_ascii=False).encode()
TEARS = {
    "in a letter": WHOLE[: WHOLE.index("é".encode()) + 1],
    "after a brace": WHOLE[: WHOLE.index(b"}") + 1],
    "with the next line joined on": WHOLE[:13] + WHOLE,
    "zeros": b"\0" * 500,
}


@pytest.mark.parametrize("tear", TEARS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_torn_lines_are_skipped_and_counted(layout, tear, tmp_path):
    lines, torn = [json.dumps(row).encode() for row in LAYOUTS[layout]], TEARS[tear]
    clean = labelled(tmp_path, save(tmp_path / "clean.jsonl", b"\n".join(lines)))[1]
    content = gzip.compress(b"\n".join([torn, *lines[:220], torn, *lines[220:], torn]))
    logs = [save(tmp_path / "a.jsonl.gz", content), save(tmp_path / "b.jsonl", torn)]
    result, labels = labelled(tmp_path, logs)
    assert labels == clean
    assert ledger(result)["torn lines", "rows"] == 4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_torn_line_far_into_a_file_is_met_only_by_the_whole_scan(layout, tmp_path):
    lines = [json.dumps(row).encode() for row in LAYOUTS[layout]]
    lines *= 20_000 // len(lines)
    clean = labelled(tmp_path, save(tmp_path / "clean.jsonl", b"\n".join(lines)))
    content = b"\n".join([*lines[:-5], TEARS["with the next line joined on"], *lines[-5:]])
    result, labels = labelled(tmp_path, save(tmp_path / "torn.jsonl", content))
    assert labels == clean[1]
    assert ledger(result) == {**ledger(clean[0]), ("torn lines", "rows"): 1}
