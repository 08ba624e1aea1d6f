"""Make the demo's corpus from the Wikidata films in bokeh-sampledata 2026.3 or later.

    pip install --no-deps "bokeh-sampledata>=2026.3"
    python scripts/extract_films.py

Earlier releases hold other films under other terms, and must not be used.
"""

import gzip
import json
import sqlite3
import sys
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

OUTPUT = Path(__file__).parent.parent / "esltr" / "sandbox" / "data" / "films.jsonl.gz"
FILMS, ACTORS_A_FILM, MAX_BYTES = 12_000, 6, 1_500_000

QUERY = """
    SELECT 'Q' || ID AS id, Title AS title, Year AS year, Genre AS genres, Director AS director,
           "Cast" AS actors, Production AS studio, Reviews AS reviews, tomatoes.Rating AS rating,
           BoxOffice AS box_office, Oscars AS oscars
    FROM omdb JOIN tomatoes USING (ID)
    WHERE Title NOT GLOB 'Q[0-9]*'
    ORDER BY Reviews DESC, ID LIMIT ?
"""


def main() -> None:
    source = distribution("bokeh-sampledata")
    if tuple(map(int, source.version.split(".")[:2])) < (2026, 3):
        sys.exit("This needs bokeh-sampledata 2026.3 or later.")
    database = sqlite3.connect(str(source.locate_file("bokeh_sampledata/_data/movies.db")))
    database.row_factory = sqlite3.Row
    films = [
        {key: value for key, value in dict(row).items() if value} for row in database.execute(QUERY, [FILMS])
    ]
    # The source lists a cast by the alphabet. Those with the most films are the likeliest to be searched for.
    parts = Counter(actor for film in films for actor in film.get("actors", "").split(", "))
    for film in films:
        if "actors" in film:
            best_known = sorted(film["actors"].split(", "), key=lambda actor: -parts[actor])
            film["actors"] = ", ".join(best_known[:ACTORS_A_FILM])
    # By id, so that the order of the index gives BM25 no hint of what is popular.
    lines = sorted(json.dumps(film, ensure_ascii=False, separators=(",", ":")) + "\n" for film in films)
    packed = gzip.compress("".join(lines).encode(), mtime=0)
    if len(packed) > MAX_BYTES:
        sys.exit(f"{len(packed):,} bytes is too much to ship.")
    OUTPUT.write_bytes(packed)
    print(f"{len(films):,} films, {len(packed):,} bytes")


if __name__ == "__main__":
    main()
