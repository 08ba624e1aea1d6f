"""The whole loop from nothing: an engine, documents, a click log, a model, a live test and its report."""

import hashlib
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from esltr.cluster.client import Cluster, path_of
from esltr.cluster.endpoint import Endpoint
from esltr.commands.context import Context, File
from esltr.commands.evaluate import Evaluation, evaluate
from esltr.commands.init import init
from esltr.commands.model import model_promote
from esltr.commands.report import report
from esltr.commands.run import run
from esltr.commands.serve import serve
from esltr.commands.simulate import simulate
from esltr.core import progress
from esltr.core.errors import InputError
from esltr.logs.judgments import read_judgments
from esltr.reports.results import ReportResult
from esltr.sandbox import collection, engine, films
from esltr.sandbox.simulate import Truth, truth_of

FOLDER = "esltr-demo"
TEST_SHARE = 0.2
MAX_TEST_QUERIES = 400
FEWEST_QUERIES = 20


@dataclass(frozen=True)
class DemoResult:
    project: Path
    cluster: str
    server: str
    scorer: str
    documents: int
    logged_searches: int
    model: str
    evaluation: Evaluation
    """By the simulator's truth, on the test's queries."""
    report: ReportResult
    example: str
    """A query that the model serves better than BM25."""


def run_demo(
    folder: File | None = None,
    docs: File | None = None,
    judgments: File | None = None,
    cluster: str | None = None,
    scorer: str | None = None,
    searches: int = 30_000,
    live_searches: int = 4_000,
    seed: int = 0,
) -> DemoResult:
    """Make a project in `folder` and take it from clicks to a verdict, with simulated searchers.

    What they want comes from `judgments`, or for the default corpus from the films themselves. The model
    sees only their clicks, and the live test uses queries about other documents than the click log does.
    """
    if bool(docs) != bool(judgments):
        raise InputError("documents and judgments go together: give both, or neither")
    root, corpus = _fresh(folder), Path(docs or films.FILMS)
    past, future = _split(truth_of(read_judgments(Path(judgments))) if judgments else films.wishes(seed))
    with corpus.open("rb") as content:
        index = f"{FOLDER}-{hashlib.file_digest(content, 'sha256').hexdigest()[:8]}"
    url = cluster or str(engine.up().url)

    client = Cluster(Endpoint.from_environment(url, None))
    documents = len({doc for doc, _ in collection.read_docs(corpus)})
    # The name comes from the documents, so a whole index is an earlier demo's, and may be in use.
    if (client.request("GET", path_of(index, "_count"), allow=(404,)) or {}).get("count") != documents:
        collection.load(client, index, corpus)
    started = init(url, index, root, scorer=scorer)
    project = Context(root)
    past_file, future_file = (
        collection.write_truth(root / "truth" / name, truth)
        for name, truth in (("past.jsonl", past), ("test.jsonl", future))
    )
    simulate(project, past_file, searches, seed=seed, output=root / "logs" / "simulated.jsonl")

    ran = run(project)
    if ran.held_back:
        progress.note(f"{ran.model} goes to the live test, though {ran.held_back}")
        model_promote(project, ran.model)
    evaluation = evaluate(project, ran.model, future_file)

    with serve(project, port=0) as served:
        simulate(project, future_file, live_searches, seed=seed + 1, gateway=served.url)
    example = next((mover.query for mover in evaluation.rankers[-1].gained), min(future))
    return DemoResult(
        root,
        url,
        started.server,
        ran.scorer,
        documents,
        searches,
        ran.model,
        evaluation,
        report(project),
        example,
    )


def _fresh(folder: File | None) -> Path:
    """An earlier demo may have become someone's project, so no folder is written over."""
    names = [folder] if folder else (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    for root in map(Path, names):
        if not root.exists() or not any(root.iterdir()):
            return root
    raise InputError("this folder is not empty. Name a new one", folder)


def _split(truth: Truth) -> tuple[Truth, Truth]:
    """The queries of the click log, and those of the test."""
    if len(truth) < FEWEST_QUERIES:
        raise InputError(f"the demo needs judgments for {FEWEST_QUERIES} queries or more, not {len(truth)}")
    topic = collection.topics(truth)
    ordered = sorted(topic.values())
    cut = ordered[min(round(len(truth) * TEST_SHARE), MAX_TEST_QUERIES)]
    if cut == ordered[0]:
        raise InputError("most queries want one and the same document, so none can be set aside for a test")
    past = {query: docs for query, docs in truth.items() if topic[query] >= cut}
    return past, {query: docs for query, docs in truth.items() if query not in past}
