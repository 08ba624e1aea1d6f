"""The TREC 2013 Session track as a search log, documents for an index, and judgments.

python scripts/convert_trec_session.py FOLDER_OF_THE_TRACK OUTPUT_FOLDER

NIST's grades are for a session's topic, so each query of the session gets them. A document's text is
its title and all the snippets that were shown for it.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree


def convert(source, output):
    grades = defaultdict(dict)
    for topic, _, doc, grade in map(str.split, (source / "qrels.txt").read_text().splitlines()):
        grades[topic][doc] = int(grade)
    searches, docs, judged = [], {}, {}
    for session in ElementTree.parse(source / "sessiontrack2013.xml").iter("session"):
        topic = grades[session.find("topic").get("num")]
        for interaction in session.iter("interaction"):
            query, shown = interaction.findtext("query").strip(), {}
            for result in interaction.iter("result"):
                doc = shown[result.get("rank")] = result.findtext("clueweb12id")
                described = {
                    "id": doc,
                    "title": result.findtext("title") or "",
                    "url": result.findtext("url"),
                }
                docs.setdefault(doc, (described, {}))[1][result.findtext("snippet") or ""] = None
                if doc in topic:
                    judged[query, doc] = topic[doc]
            clicks = [click for click in interaction.iter("click") if click.findtext("rank") in shown]
            searches.append(
                {
                    "session": session.get("num"),
                    "query": query,
                    "hits": list(shown.values()),
                    "clicks": [shown[click.findtext("rank")] for click in clicks],
                    "dwell": [_dwell(click) for click in clicks],
                }
            )
    output.mkdir(parents=True, exist_ok=True)
    _write_lines(output / "searches.jsonl", searches)
    _write_lines(output / "docs.jsonl", [{**doc, "text": " ".join(text)} for doc, text in docs.values()])
    with (output / "judgments.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("query", "doc", "grade"), *((*pair, g) for pair, g in judged.items())])


def _dwell(click):
    end = click.get("endtime")
    return None if end == "NA" else round(float(end) - float(click.get("starttime")), 3)


def _write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(*map(Path, sys.argv[1:]))
