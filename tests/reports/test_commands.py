"""`esltr report` and `esltr plan`, as they are typed."""

import csv
import json
import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

import esltr
from esltr.cli import main
from esltr.core.yamlfile import to_yaml
from scripts.experiment_logs import Site
from tests.gateway import shop
from tests.gateway.shop import HOSTILE
from tests.reports.logs import contest, report_of, search, write


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def result(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def project(folder, **config):
    keys = {"cluster": "http://localhost:9200", "index": "x", "query": shop.QUERY, "featureset": "none.yaml"}
    (folder / "esltr.yaml").write_text(to_yaml({**keys, **config}))
    return esltr.Project(folder)


def test_the_first_line_is_the_verdict_and_the_json_has_its_shape(tmp_path):
    log = write(tmp_path, contest(100, 220, "bm25", "new"))
    lines = run("report", log).stdout.splitlines()
    assert lines[0] == "Ship new: searchers prefer it to bm25."
    assert " ".join(lines[5].split()).startswith("new against bm25 220 100 0 68.8% (63.")
    (pair,) = result("report", log)["comparisons"]
    assert (pair["a"], pair["b"], pair["winner"]) == ("bm25", "new", "new")
    for found in (pair["per_session"], pair["per_search"]):
        assert (found["wins_a"], found["wins_b"], found["ties"], found["delta"]) == (100, 220, 0, -0.1875)
        assert found["low"] < found["low80"] < found["delta"] < found["high80"] < found["high"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["log.jsonl", "report.html"]


def test_a_project_gives_the_order_the_weights_and_the_margin(tmp_path):
    groups = [{"rankers": ["bm25"], "weight": 3}, {"rankers": ["z", "a"], "name": "mix"}]
    rankers = {"z": {"window": 5}, "a": {"window": 9}}
    project(tmp_path, experiment={"rankers": rankers, "groups": groups}, report={"margin": 0.1})
    rows = contest(150, 150, "a", "z", group="mix") + [search(clicks=["1"], group="bm25")] * 900
    found = result("report", write(tmp_path, rows))
    assert (found["comparisons"][0]["a"], found["verdict"]["state"]) == ("z", "alike")
    assert result("report", "log.jsonl", "--margin", 0.01)["verdict"]["state"] == "keep going"
    assert "on group sizes" in result("report", write(tmp_path, rows[:600]))["verdict"]["headline"]


def test_a_project_that_has_served_nothing_has_a_report_and_a_plan(tmp_path):
    project(tmp_path, clicks="logs/*.jsonl")
    assert run("report").stdout.startswith("No verdict: the log has no searches")
    found = result("plan")
    assert (found["configured"]["groups"], found["configured"]["comparisons"]) == (6, 3)
    assert found["configured"]["searches"] == pytest.approx(2 * found["interleaving"]["searches"], abs=2)


def test_a_project_reads_the_experiment_that_its_config_names(tmp_path):
    (folder := project(tmp_path, experiment={"name": "second"}).workspace.gateway_log).mkdir(parents=True)
    for seed, name in enumerate(("first", "second")):
        site = Site(fingerprint=f"id{seed}", orphans=0)
        log = site.write_gateway_log(folder / f"{name}.jsonl", site.searches(1000 + seed, seed))
        log.write_text(log.read_text().replace('"default"', f'"{name}"'))
    assert (result("report")["searches"], result("report", "--experiment", "first")["searches"]) == (
        1001,
        1000,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report", "no project here"),
        ("report missing.jsonl -o x.html", "no click log there"),
        ("report log.jsonl", "not an earlier report"),
        ("report log.jsonl -o log.jsonl", "should end in .html"),
        ("report log.jsonl -o x.html --queries q.xlsx", "should end in .csv or .tsv"),
        ("report log.csv -o x.html --queries log.csv", "one of the logs"),
        ("report log.jsonl -o x.html --margin 2", "--margin: this should be less than 0.5"),
        ("report log.jsonl -o x.html --experiment x", "no searches of the experiment"),
        ("plan --effect 2", "the effect should be"),
        ("plan --effect nan", "the effect should be"),
        ("plan --power 80", "the power should be"),
        ("plan --lift 5", "the lift should be"),
        ("plan --click-through 0", "the click-through should be"),
        ("plan --trials-a-session 0", "a session should be worth"),
        ("plan --rankers 1", "from 2 to 20 rankers"),
        ("plan --searches-a-day 0", "searches a day should be"),
    ],
)
def test_bad_input_is_one_message_and_nothing_is_lost(tmp_path, arguments, message):
    write(tmp_path, contest(1, 1))
    (tmp_path / "log.csv").write_text("query,hits,clicks\nlamp,1,1\n")
    (tmp_path / "report.html").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    ran = run(*arguments.split())
    assert (ran.exit_code, message in ran.stderr) == (1, True), ran.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_plan_measures_what_it_is_not_given(tmp_path):
    site = Site(days=10, searches_a_session=2.5)
    log = site.write_search_log(tmp_path / "log.parquet", site.searches(20_000))
    found = result("plan", log, "--ties", 0.2, "--effect", 0.04)
    assert found["traffic"]["searches_a_day"] == pytest.approx(2000, rel=0.02)
    assert found["traffic"]["searches_a_session"] == pytest.approx(2.5, rel=0.03)
    assert found["sources"] == dict.fromkeys(found["traffic"], "measured") | {"ties": "given"}
    need = found["interleaving"]
    assert need["days"] == -(-need["searches"] // found["traffic"]["searches_a_day"])
    assert (
        f"plan for {need['searches']:,} searches" in run("plan", log, "--ties", 0.2, "--effect", 0.04).stdout
    )


def test_one_look_is_the_textbooks_sample_size():
    """Telling 55% from 50% with a power of 80% takes 778 tosses, by the variance under the alternative."""
    tosses = {"ties": 0, "credited": 1, "searches_a_session": 1, "trials_a_session": 1}
    assert esltr.plan(effect=0.05, **tosses).interleaving.one_look_searches == 778


def test_queries_stay_text_in_the_csv(tmp_path):
    texts = ["=1+1", "@SUM(A1)", 'a "quoted",\nline', "007"]
    rows = [row | {"query": text} for text, row in zip(texts, contest(2, 2), strict=True)]
    report_of(tmp_path, rows, queries=tmp_path / "q.csv")
    with (tmp_path / "q.csv").open(newline="") as file:
        found = {row["query"]: row["wins_a"] for row in csv.DictReader(file)}
    assert found == {"'=1+1": "1", "'@SUM(A1)": "1", texts[2]: "0", "007": "0"}


def test_in_a_browser_text_stays_text_nothing_is_fetched_and_the_page_fits(tmp_path):
    ranker, query = f"</title></style>{HOSTILE}'", f"</svg></table>{HOSTILE}"
    site = Site()
    rows = site.searches(3000).select(range(8)).to_pylist()
    rows = [row | {"time": row["time"].isoformat()} for row in rows]
    rows += contest(0, 200, "bm25", ranker, query=query, group="<b>mix", dwell=[30])
    rows += contest(0, 1, "bm25", ranker, query="w" * 5000, group="<b>mix")
    found = report_of(tmp_path, [*rows, search(group=HOSTILE)])
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=installed).new_page(bypass_csp=True), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(found.output.as_uri())
        assert page.inner_text("h1") == page.title() == f"Ship {ranker}: searchers prefer it to bm25."
        assert query in page.locator("td").all_inner_texts()
        assert (page.locator("script, img").count(), asked) == (0, [found.output.as_uri()])
        for width in (1200, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
