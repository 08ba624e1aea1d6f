"""The whole loop from nothing: an engine, documents, a click log, a model, a live test and its report."""

from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from esltr.core import progress
from esltr.core.errors import InputError
from esltr.project import Project
from esltr.project.starting import init

if TYPE_CHECKING:
    from esltr.project.evaluating import Evaluation
    from esltr.project.reporting import ReportResult
    from esltr.sandbox.simulate import Truth

FOLDER = "esltr-demo"
TEST_SHARE = 0.2
MAX_TEST_QUERIES = 1000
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
    folder: str | PathLike[str] | None = None,
    docs: str | PathLike[str] | None = None,
    judgments: str | PathLike[str] | None = None,
    cluster: str | None = None,
    scorer: str | None = None,
    searches: int = 30_000,
    live_searches: int = 6_000,
    seed: int = 0,
) -> DemoResult:
    """Make a project in `folder` and take it from clicks to a verdict, with simulated searchers.

    What they want comes from `judgments`, or for the default corpus from the films themselves. The model
    sees only their clicks, and the live test uses queries about other documents than the click log does.
    """
    import hashlib

    from esltr.cluster.client import Cluster, path_of
    from esltr.cluster.endpoint import Endpoint
    from esltr.core.config import checked_url
    from esltr.logs.judgments import read_judgments
    from esltr.sandbox import collection, engine, films
    from esltr.sandbox.simulate import truth_of

    if bool(docs) != bool(judgments):
        raise InputError("documents and judgments go together: give both, or neither")
    root, corpus = _fresh(folder), Path(docs or films.FILMS)
    past, future = _split(truth_of(read_judgments(Path(judgments))) if judgments else films.wishes(seed))
    with corpus.open("rb") as content:
        index = f"{FOLDER}-{hashlib.file_digest(content, 'sha256').hexdigest()[:8]}"
    url = checked_url(cluster) if cluster else str(engine.up().url)

    client = Cluster(Endpoint.from_environment(url, None))
    documents = len({doc for doc, _ in collection.read_docs(corpus)})
    # The name comes from the documents, so a whole index is an earlier demo's, and may be in use.
    if (client.request("GET", path_of(index, "_count"), allow=(404,)) or {}).get("count") != documents:
        collection.load(client, index, corpus)
    started = init(url, index, root, scorer=scorer)
    project = Project(root)
    past_file, future_file = (
        collection.write_truth(root / "truth" / name, truth)
        for name, truth in (("past.jsonl", past), ("test.jsonl", future))
    )
    project.simulate(past_file, searches, seed=seed, output=root / "logs" / "simulated.jsonl")

    ran = project.run()
    if ran.held_back:
        progress.note(f"{ran.model} goes to the live test, though {ran.held_back}")
        project.model_promote(ran.model)
    evaluation = project.evaluate(ran.model, future_file)

    with project.serving(port=0) as gateway:
        project.simulate(future_file, live_searches, seed=seed + 1, gateway=gateway)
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
        project.report(),
        example,
    )


def _fresh(folder: str | PathLike[str] | None) -> Path:
    """An earlier demo may have become someone's project, so no folder is written over."""
    names = [folder] if folder else (FOLDER if number == 1 else f"{FOLDER}-{number}" for number in count(1))
    for root in map(Path, names):
        if not root.exists() or not any(root.iterdir()):
            return root
    raise InputError("this folder is not empty. Name a new one", folder)


def _split(truth: Truth) -> tuple[Truth, Truth]:
    """The queries of the click log, and those of the test."""
    from esltr.sandbox.collection import topics

    if len(truth) < FEWEST_QUERIES:
        raise InputError(f"the demo needs judgments for {FEWEST_QUERIES} queries or more, not {len(truth)}")
    topic = topics(truth)
    ordered = sorted(topic.values())
    cut = ordered[min(round(len(truth) * TEST_SHARE), MAX_TEST_QUERIES)]
    if cut == ordered[0]:
        raise InputError("most queries want one and the same document, so none can be set aside for a test")
    past = {query: docs for query, docs in truth.items() if topic[query] >= cut}
    return past, {query: docs for query, docs in truth.items() if query not in past}
