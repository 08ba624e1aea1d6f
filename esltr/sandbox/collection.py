"""A collection of documents with judgments: loading it into an index, and splitting its queries."""

import gzip
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import orjson

from esltr.cluster.client import Cluster, path_of
from esltr.cluster.replies import root_cause
from esltr.core import progress
from esltr.core.errors import InputError
from esltr.core.files import Json, digest, write_text
from esltr.sandbox.simulate import Truth

DOCS_A_REQUEST = 2000
_ID_KEYS = ("_id", "id", "doc_id", "docid", "docno")


def read_docs(path: Path) -> Iterator[tuple[str, Json]]:
    """Each document of a JSON Lines file, plain or gzipped, with its id."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        try:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _document(line, path, number)
        except UnicodeDecodeError, EOFError, gzip.BadGzipFile:
            raise InputError(
                "this should be UTF-8 JSON Lines, gzipped only if it ends in .gz", path
            ) from None


def load(cluster: Cluster, index: str, path: Path, shards: int = 1, keywords: Sequence[str] = ()) -> int:
    """Make `index` anew from the documents, and give their number. Text is stemmed where the server can."""
    probe = {"analyzer": "english", "text": ""}
    text = {"type": "text"} | (
        {"analyzer": "english"} if cluster.request("POST", "/_analyze", probe, allow=(400,)) else {}
    )
    templates = [
        *({name: {"match": name, "mapping": {"type": "keyword"}}} for name in keywords),
        {"text": {"match_mapping_type": "string", "mapping": text}},
        {"number": {"match_mapping_type": "long", "mapping": {"type": "double"}}},
    ]
    # A refresh in mid-load would cut segments by the clock, and so change the order of tied results.
    settings = {"number_of_shards": shards, "number_of_replicas": 0, "refresh_interval": -1}
    cluster.request("DELETE", path_of(index), allow=(404,))
    mappings = {"date_detection": False, "dynamic_templates": templates}
    cluster.request("PUT", path_of(index), {"settings": settings, "mappings": mappings})
    docs, count = read_docs(path), 0
    with progress.task("Indexing documents"):
        for batch in batched(docs, DOCS_A_REQUEST, strict=False):
            lines = [line for doc, source in batch for line in ({"index": {"_id": doc}}, source)]
            wanted = {"filter_path": "items.*.error"}
            if refused := cluster.request("POST", path_of(index, "_bulk"), lines, wanted).get("items"):
                raise InputError(f"the cluster refused a document: {root_cause(refused[0]['index'])}", path)
            count += len(batch)
        if not count:
            raise InputError("there are no documents in this file", path)
        cluster.request("PUT", path_of(index, "_settings"), {"refresh_interval": None})
        cluster.request("POST", path_of(index, "_refresh"))
        cluster.request("POST", path_of(index, "_forcemerge"), params={"max_num_segments": "1"})
        cluster.request("POST", path_of(index, "_refresh"))
    return count


def topics(truth: Truth) -> dict[str, float]:
    """A number in [0, 1) for each query, the same for queries that are about the same document.

    To split by it keeps near-duplicates such as "alien" and "alien film" on one side. A query is taken to be
    about that one of its best documents which the most queries want.
    """
    highest = {query: max(docs.values()) for query, docs in truth.items()}
    best = {query: [doc for doc in docs if docs[doc] == highest[query]] for query, docs in truth.items()}
    wanted = Counter(doc for docs in best.values() for doc in docs)
    about = {query: max(docs, key=lambda doc: (wanted[doc], doc)) for query, docs in best.items()}
    return {query: int(digest(doc), 16) / 16**12 for query, doc in about.items()}


def write_truth(path: Path, truth: Truth) -> Path:
    """As judgments in JSON Lines."""
    rows = (
        {"query": query, "doc": doc, "grade": grade}
        for query, docs in truth.items()
        for doc, grade in docs.items()
    )
    write_text(path, "".join(orjson.dumps(row).decode() + "\n" for row in rows))
    return path


def _document(line: str, path: Path, number: int) -> tuple[str, Json]:
    try:
        source = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"not a JSON object on one line: {error.msg}", path, number) from None
    key = next((key for key in _ID_KEYS if isinstance(source, dict) and source.get(key) is not None), None)
    if key is None:
        raise InputError(f"a document needs an id, under one of the keys {', '.join(_ID_KEYS)}", path, number)
    return str(source.pop(key)), source
