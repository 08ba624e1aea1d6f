"""`calibrate` finds what was planted in simulated clicks, and runs on real ones."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import esltr
from esltr.calibration.mcrank import mcrank
from esltr.cli import main
from esltr.cluster.client import Cluster
from esltr.cluster.endpoint import Endpoint
from esltr.commands.calibrate import calibration_is_current
from esltr.core.errors import InputError
from esltr.core.settings.labels import LabelSettings
from esltr.sandbox import collection
from scripts.convert_trec_session import convert
from tests.commands import films
from tests.logs.files import as_csv, save

CURVE = (0.05, 0.9, -0.55)
PRIORS = np.arange(1, 7) ** -0.7
QUERIES, SEARCHES = 150, 40_000


def planted(folder, threshold=10, curve=CURVE, shuffled=0.3, group="shuffle", bait=0.3, seed=0):
    """Good clicks follow the curve and last `threshold` seconds or more. Bait draws shorter ones."""
    random = np.random.default_rng(seed)
    grades = -np.sort(-random.integers(0, 11, (QUERIES, len(PRIORS))))
    bait = random.random(grades.shape) * bait
    query, mixed = random.integers(QUERIES, size=SEARCHES), random.random(SEARCHES) < shuffled
    shown = np.tile(np.arange(len(PRIORS)), (SEARCHES, 1))
    shown[mixed] = random.permuted(shown[mixed], axis=1)
    good, draw = (
        np.polyval(curve[::-1], grades / 10)[query[:, None], shown],
        random.random(shown.shape) / PRIORS,
    )
    clicked = draw < good + bait[query[:, None], shown]
    dwell = np.where(
        draw < good, threshold + random.exponential(12, draw.shape), threshold * random.random(draw.shape)
    )
    search = np.repeat(np.arange(SEARCHES), len(PRIORS))
    rows = {
        "search": search,
        "session": search // 40,
        "query": np.char.add("film ", query.astype(str))[search],
        "group": np.where(mixed, group, "bm25")[search],
        "doc": shown.ravel(),
        "rank": np.tile(np.arange(len(PRIORS)), SEARCHES),
        "clicked": clicked.ravel(),
        "dwell": dwell.ravel(),
    }
    pq.write_table(pa.table(rows), folder / "log.parquet")
    judged = [
        {"query": f"Film {q}", "doc": doc, "grade": grade} for (q, doc), grade in np.ndenumerate(grades)
    ]
    return folder / "log.parquet", save(folder / "grades.csv", as_csv(judged))


def calibrated(folder, **options):
    return esltr.calibrate(*planted(folder, **options), folder / "calibration.html")


@pytest.mark.parametrize("threshold", [5, 10, 20, 30])
def test_the_planted_threshold_and_curve_are_found(threshold, tmp_path):
    found, relevance = calibrated(tmp_path, threshold=threshold), np.linspace(0, 1, 11)
    assert (found.best.min_dwell, found.curve.order, found.warnings) == (threshold, 2, [])
    assert found.curve(relevance) == pytest.approx(np.polyval(CURVE[::-1], relevance), abs=0.02)
    assert found.curve.r_squared > 0.99 > found.orders[0].r_squared
    assert found.positions.source == "randomised flight"
    assert found.positions.priors == pytest.approx(PRIORS, abs=0.03)


def test_where_dwell_says_nothing_no_change_is_advised(tmp_path):
    """Few visits are short, and by chance alone. So some other signal fits a little better in most logs."""
    lucky = 0
    for seed in range(6):
        log, grades = planted(tmp_path, bait=0, seed=seed)
        rows, random = pq.read_table(log).slice(0, 18_000), np.random.default_rng(seed)
        pq.write_table(rows.set_column(7, "dwell", [random.exponential(400, len(rows))]), log)
        found = esltr.calibrate(log, grades, tmp_path / "calibration.html")
        assert found.advice.endswith("leave labels.min_dwell at 5.")
        lucky += max(found.signals, key=lambda each: each.curve.r_squared_of_pairs) != found.best
    assert lucky >= 3


def test_where_last_clicks_win_the_advice_is_a_setting_that_keeps_only_those(tmp_path):
    """Each searcher first reads a poor result at length, and ends on a good one."""
    random, hits = np.random.default_rng(0), list("012345")
    rows = [
        {"query": f"film {query}", "session": str(number), "hits": hits, "dwell": [60, 60]}
        | {"clicks": [str(random.integers(query % 5 + 1, 6)), str(random.binomial(query % 5, 0.1))]}
        for number, query in enumerate(random.integers(60, size=4000).tolist())
    ]
    judged = [{"query": f"film {q}", "doc": doc, "grade": int(doc == "0")} for q in range(60) for doc in hits]
    files = save(tmp_path / "log.jsonl", rows), save(tmp_path / "grades.csv", as_csv(judged))
    found = esltr.calibrate(*files, tmp_path / "page.html")
    assert found.best.name == "LastClicksOnly"
    assert "set labels.min_dwell to 86400" in found.advice
    settings = LabelSettings(min_dwell=86400)
    again = esltr.calibrate(*files, tmp_path / "page.html", settings=settings)
    assert again.advice.startswith("No signal fits clearly better than LastClicksOnly")


def test_a_straight_line_is_not_bent(tmp_path):
    assert calibrated(tmp_path, curve=(0.05, 0.4)).curve.coefficients == pytest.approx([0.05, 0.4], abs=0.02)


def test_without_a_flight_priors_come_from_documents_that_moved(tmp_path):
    positions = calibrated(tmp_path, group="other").positions
    assert positions.source == "documents seen at several ranks"
    assert positions.priors == pytest.approx(PRIORS, abs=0.03)


def test_priors_that_hold_the_old_ranker_come_with_a_warning(tmp_path):
    found = calibrated(tmp_path, shuffled=0)
    assert found.positions.source == "click-through by rank"
    assert "Add a shuffle group" in found.warnings[0]


def test_the_command_gives_the_paper_s_tables_and_figures(tmp_path):
    (log, grades), page = planted(tmp_path), tmp_path / "page.html"
    words = ["calibrate", str(log), "--judgments", str(grades), "-o", str(page)]
    assert "set labels.min_dwell to 10" in CliRunner().invoke(main, words).stdout
    found = json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)

    clicks = pq.read_table(log, filters=[("clicked", "=", True)]).to_pylist()
    last = {id(row) for row in {row["session"]: row for row in clicks}.values()}
    counts = [
        sum(row["dwell"] >= least or id(row) in last for row in clicks)
        for least in (0, 5, 10, 20, 30, np.inf)
    ]
    shares = [signal["share"] for signal in found["signals"]]
    assert shares == pytest.approx(np.divide(counts, len(clicks)), abs=0.01)  # a repeat weighs less
    assert [curve["order"] for curve in found["orders"]] == [1, 2, 3]
    html = page.read_text()
    assert re.findall(r"<h2>(\w+ \d)", html) == ["Table 1", "Figure 1", "Table 2", "Figure 2"]
    assert html.count('class="plot"') == 2
    assert all(f"{signal['curve']['r_squared']:.4f}" in html for signal in found["signals"])


def test_judgments_of_other_pairs_are_refused_with_examples(tmp_path):
    log = save(tmp_path / "log.jsonl", [{"query": "lamp", "hits": ["sku-1"], "clicks": ["sku-1"]}])
    with pytest.raises(InputError, match="such as 'lamp' and '1'; the log has 'lamp' and 'sku-1'"):
        esltr.calibrate(log, save(tmp_path / "a.csv", "query,doc,grade\nlamp,1,3\n"), tmp_path / "a.html")


def test_mcrank_learns_from_features_and_never_from_a_query_s_own_grades():
    random = np.random.default_rng(0)
    query, feature = np.repeat(np.arange(40), 25), random.random(1000)
    grades = np.where(np.arange(1000) % 5, np.round(feature * 3) / 3, np.nan)
    values = np.column_stack([feature, query]).astype(np.float32)
    relevance = mcrank(values, grades, query, 0)
    assert np.abs(relevance - np.round(feature * 3) / 3).mean() < 0.03
    flipped = mcrank(values, np.where(query == 7, 1 - grades, grades), query, 0)
    assert (flipped[query == 7] == relevance[query == 7]).all()


def test_a_project_s_judgments_go_on_the_scale_of_its_labels(tmp_path):
    log, grades = planted(tmp_path, curve=(0.05, 1.2, -0.9))
    config = {"cluster": "http://localhost:9200", "index": "a", "query": {"match_all": {}}, "featureset": "a"}
    files = {"clicks": log.name, "judgments": grades.name}
    project = esltr.Project(save(tmp_path / "esltr.yaml", json.dumps(config | files)))
    assert not calibration_is_current(project)
    project.calibrate(use_index=False)
    assert calibration_is_current(project)
    graded, labels = pq.read_table(project.workspace.graded), pq.read_table(project.label().output)
    scale = dict(zip(graded["grade"].to_pylist(), graded["relevance"].to_pylist(), strict=True))
    assert (np.diff([scale[grade] for grade in range(11)]) > 0).all(), "though the curve falls at its end"
    assert np.mean(graded["relevance"]) == pytest.approx(np.mean(labels["relevance"]), rel=0.1)


def test_real_clicks_with_mcrank_on_a_real_index(data, opensearch, tmp_path):
    convert(data / "trec-session-2013", tmp_path)
    cluster, index = Cluster(Endpoint(opensearch)), "test-clicks-calibration"
    collection.load(cluster, index, tmp_path / "docs.jsonl", 1)
    esltr.init(opensearch, index, tmp_path, scorer="local")
    found = films.configured(tmp_path, clicks="searches.jsonl", judgments="judgments.csv").calibrate()
    cluster.request("DELETE", f"/{index}")
    assert found.relevance_from.startswith("McRank")
    assert 500 < found.judged_pairs < found.pairs
    assert 0 <= min(found.bands) < max(found.bands) <= 1
    shares = [signal.share for signal in found.signals]
    assert shares[0] == 1 and (np.diff(shares) < 0).all()
