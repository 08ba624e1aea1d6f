"""One small log, the same in each layout, and what esltr reads or makes of a file."""

import csv
import io
import json
from datetime import datetime, timedelta

import pyarrow.parquet as pq

import esltr
from esltr.core.settings.labels import LabelSettings, LogFormat
from esltr.logs.read import open_log
from scripts.click_logs import World

START = datetime(2025, 3, 13, 9, 30)
AWKWARD = [
    'say "hi", ok; a|b',
    "=1+1",
    "東京 ホテル",
    "it's 100%",
    "back\\slash",
    "007",
    "two\nlines",
    "null",
]


def with_clicks(log):
    return f"""(SELECT *, [e.doc FOR e IN events IF e.type = 'click'] AS clicks,
        [e.value FOR e IN events IF e.type = 'click'] AS dwell,
        [(e.type, e.doc, e.value) FOR e IN events IF e.type <> 'click'] AS conversions
        FROM {log.searches()})"""


def searches(dwell=True):
    rows = World.graded(30, documents=5).log(240, "dbn", shuffled=0.3).to_pylist()
    for number, row in enumerate(rows):
        film = int(row["query"].split()[1])
        row["query"] = AWKWARD[film] if film < len(AWKWARD) else row["query"]
        row["hits"], row["clicks"] = ([doc.zfill(3) for doc in row[name]] for name in ("hits", "clicks"))
        again = any(each["query"] == row["query"] for each in rows[number - number % 3 : number])
        session = f"s{number // 3}" + f"-{number}" * again
        row |= {"session": session, "time": (START + timedelta(minutes=number)).isoformat()}
        if dwell:
            row["dwell"] = [(2.5, 40, None, 7)[(number + int(doc)) % 4] for doc in row["clicks"]]
    return rows


def results(rows, first_rank=1):
    return [
        {
            "search": number,
            "query": row["query"],
            "doc": doc,
            "rank": rank,
            "clicked": int(doc in row["clicks"]),
            "dwell": dict(zip(row["clicks"], row.get("dwell", ()), strict=False)).get(doc),
            "session": row.get("session"),
            "time": row.get("time"),
        }
        for number, row in enumerate(rows)
        for rank, doc in enumerate(row["hits"], first_rank)
    ]


def ubi(rows, impressions=False):
    """The queries and the events."""
    queries, events = [], []
    for number, row in enumerate(rows):
        shared = {"query_id": f"q{number}", "timestamp": row["time"] + ".000Z"}
        listed = {} if impressions else {"query_response_hit_ids": row["hits"]}
        queries.append({**shared, "user_query": row["query"], "client_id": "c", **listed})
        acts = [("click", doc) for doc in row["clicks"]]
        acts += [("impression", doc) for doc in reversed(row["hits"]) if impressions]
        for action, doc in acts:
            about = {"object": {"object_id": doc}, "position": {"ordinal": row["hits"].index(doc)}}
            events.append(
                {**shared, "action_name": action, "session_id": row["session"], "event_attributes": about}
            )
    return queries, events


def gateway(rows):
    lines = []
    for number, row in enumerate(rows):
        shared = {"esltr": 1, "search": f"q{number}", "time": row["time"] + "Z"}
        lines.append({**shared, "type": "search", **{key: row[key] for key in ("query", "hits", "session")}})
        lines += [{**shared, "type": "click", "doc": doc} for doc in row["clicks"]]
    return lines


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(rows, separator=",", newline="\n"):
    text = io.StringIO()
    table = csv.DictWriter(text, list(rows[0]), delimiter=separator, lineterminator=newline)
    table.writeheader()
    table.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in row.items()} for row in rows)
    return text.getvalue()


def save(path, content):
    """Rows are saved as JSON Lines."""
    content = as_lines(content) if isinstance(content, list) else content
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(logs, columns="query, hits, clicks", params=None, /, **format):
    with open_log(logs if isinstance(logs, list) else [logs], LogFormat(**format), params) as log:
        return log.db.sql(f"SELECT {columns} FROM {with_clicks(log)} ORDER BY line").fetchall()


def labelled(folder, logs, format=None, textbook=False, language="english", **settings):
    """The result, and the labels in an order of their own."""
    options = {"format": LogFormat(**format or {}), "settings": LabelSettings(**settings)}
    result = esltr.label(logs, folder / "labels.parquet", textbook, language=language, **options)
    return result, pq.read_table(result.output).sort_by([("query", "ascending"), ("doc", "ascending")])


def ledger(result):
    return {(line.rule, line.unit): line.count for line in result.removed}
