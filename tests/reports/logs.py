"""Small search logs, written out search by search."""

import json

import esltr

HITS = ["1", "2", "3", "4", "5", "6"]
TEAMS = ["a", "b", "b", "a", None, None]


def search(session=None, clicks=(), **more):
    return {"query": "lamp", "session": session, "hits": HITS, "clicks": list(clicks), **more}


def drafted(session=None, clicks=(), a="a", b="b", **more):
    """`a` has the documents 1 and 4 and `b` has 2 and 3. The session's name says which is on top."""
    order = [1, 0, 2, 3, 4, 5] if sum(str(session).encode()) % 2 else range(6)
    teams = [{"a": a, "b": b}.get(TEAMS[at]) for at in order]
    return search(session, clicks, **{"hits": [HITS[at] for at in order], "teams": teams, **more})


def contest(wins_a, wins_b, a="a", b="b", **more):
    """So many sessions won by each."""
    clicks = ["1"] * wins_a + ["2"] * wins_b
    return [drafted(f"{a}{b}{number}", [doc], a, b, **more) for number, doc in enumerate(clicks)]


def line(kind, search, second, **fields):
    """One of the gateway's."""
    return {"esltr": 1, "type": kind, "time": f"2026-01-01T00:00:{second:02}Z", "search": search, **fields}


def page(search, second, start, hits, teams=None, weights=None, session="s"):
    shown = {"from": start, "hits": list(hits), "teams": teams and list(teams), "weights": weights}
    return line("search", search, second, query=search, session=session, group="g", **shown)


def write(folder, rows, name="log.jsonl"):
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


def report_of(folder, rows, **options):
    return esltr.report(write(folder, rows), folder / "report.html", **options)


def failed(report):
    return [check.name for check in report.health if check.passed is False]
