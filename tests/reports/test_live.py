"""From a real gateway on a real engine to the report."""

import requests

from esltr.core.workspace import write_manifest
from tests.gateway import shop

INDEX = "test-analysis-live"


def test_searchers_who_like_stars_prefer_the_model_that_ranks_by_them(opensearch, tmp_path):
    shop.stock(opensearch, INDEX)
    experiment = {"rankers": {"ltr": {"window": 1024}}}
    project = shop.project(tmp_path, opensearch, INDEX, "local", experiment=experiment)
    wanted = [f"lamp,{doc},{int(stars > 180)}\n" for doc, stars in shop.STARS.items() if doc.isdigit()]
    (tmp_path / "wanted.csv").write_text("query,docid,rating\n" + "".join(wanted))
    with project.serve(port=0) as served:
        sent = project.simulate(tmp_path / "wanted.csv", 900, gateway=served.url)
    model = project.models.promoted
    project.models.write(
        model, "training", {"result": {"trees": 2, "queries": 7, "importance": {"stars": 0.9}}}
    )
    project.workspace.labels.write_bytes(b"")
    ledger = [{"rule": "reloads", "unit": "rows", "count": 4321}]
    counts = dict.fromkeys(("labels", "queries", "searches", "searches_used"), 9)
    write_manifest(project.workspace.labels, {}, {}, {**counts, "removed": ledger})
    requests.delete(f"{opensearch}/{INDEX}")

    found = project.report()
    assert found.verdict.headline == "Ship ltr: searchers prefer it to bm25."
    assert found.verdict.decisions[0].weighted
    assert (found.simulated, found.sessions, found.unfinished_sessions) == (True, sent.sessions, 0)
    assert [check.passed for check in found.health] == [True, True, True, None, True, True, True]
    control, alone, _ = found.groups
    assert alone.engagement.click_through.over_control.low > 0
    assert alone.dwell.low[5] > control.dwell.high[5]
    assert [each.ranker for each in found.latency] == ["bm25", "ltr"]
    assert all(text in found.output.read_text() for text in (f"The model {model}", "90.0%", "4,321"))
