"""The first line, and the health checks that withhold it."""

import pytest

import esltr
from esltr.core.errors import InputError
from esltr.core.settings.report import ReportSettings
from scripts.experiment_logs import SIX, Site
from tests.reports.logs import contest, failed, report_of, search

SEVEN = {**SIX, "bm25-aa": ("bm25", "bm25")}
WINS, LOSES, LEVEL, EARLY = (100, 220), (220, 100), (700, 700), (20, 22)


@pytest.mark.parametrize(
    ("contests", "state", "headline"),
    [
        ({("bm25", "x"): WINS}, "preferred", "Ship x: searchers prefer it to bm25."),
        ({("bm25", "x"): LOSES}, "control", "Do not ship: searchers prefer bm25 to x."),
        ({("bm25", "x"): LEVEL}, "alike", "No gain from shipping: bm25 and x are alike."),
        ({("bm25", "x"): EARLY}, "keep going", "Keep going: no winner yet. Expect an answer after about "),
        ({("bm25", "x"): (3, 0)}, "keep going", "Keep going: there are too few clicks"),
        ({("bm25", "x"): LOSES, ("bm25", "y"): EARLY}, "keep going", "Keep going"),
        ({("bm25", "x"): LOSES, ("bm25", "y"): LEVEL}, "control", "Do not ship: no ranker does better"),
        ({("bm25", "x"): (50, 220), ("bm25", "y"): WINS}, "preferred", "Ship x"),
        ({("bm25", "x"): (50, 220), ("bm25", "y"): WINS, ("x", "y"): WINS}, "preferred", "Ship y"),
        ({("bm25", "x"): (50, 220), ("bm25", "y"): WINS, ("x", "y"): (12, 25)}, "preferred", "Ship y"),
        ({("x", "y"): WINS}, "preferred", "Choose y: searchers prefer it to x."),
        ({("x", "y"): WINS, ("y", "z"): WINS, ("z", "x"): WINS}, "no test", "No verdict: each ranker"),
    ],
)
def test_the_first_line(tmp_path, contests, state, headline):
    rows = [row for pair, wins in contests.items() for row in contest(*wins, *pair)]
    verdict = report_of(tmp_path, rows, settings=ReportSettings(margin=0.06)).verdict
    assert (verdict.state, verdict.headline[: len(headline)]) == (state, headline)


def test_more_comparisons_ask_for_more_evidence(tmp_path):
    close = contest(100, 155)
    assert report_of(tmp_path, close).comparisons[0].winner == "b"
    others = [row for name in "cdefg" for row in contest(1, 1, "a", name)]
    assert report_of(tmp_path, close + others).comparisons[0].winner is None


def test_the_control_can_be_named(tmp_path):
    assert (
        report_of(tmp_path, contest(*WINS), settings=ReportSettings(control="b")).verdict.state == "control"
    )
    with pytest.raises(InputError, match="the control 'c' is not in the log"):
        report_of(tmp_path, contest(*WINS), settings=ReportSettings(control="c"))


def clicking(group, share):
    return [
        search(f"{group}{number}", ["1"] * (number < 1000 * share), group=group) for number in range(1000)
    ]


def test_without_interleaving_click_through_decides(tmp_path):
    verdict = report_of(tmp_path, clicking("control", 0.3) + clicking("new", 0.45)).verdict
    assert verdict.headline == "Ship new: searchers click it more often than control."
    assert verdict.decisions[0].low < -0.15 < verdict.decisions[0].high < 0
    assert report_of(tmp_path, clicking("control", 0.3) + clicking("new", 0.32)).verdict.state == "keep going"


def served(folder, *sites, seed=0, **options):
    for number, site in enumerate(sites):
        site.write_gateway_log(folder / f"{number}.jsonl", site.searches(20_000, seed + number))
    return esltr.report(folder, folder / "report.html", **options)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"shares": (0.11, 0.15, 0.15, 0.15, 0.15, 0.15, 0.14)}, "Group sizes"),
        ({"shares": (0, 0.2, 0.16, 0.16, 0.16, 0.16, 0.16)}, "Group sizes"),
        ({"groups": SIX, "first_pick": 0.58}, "First pick"),
        ({"orphans": 0.08}, "Orphan clicks"),
        ({"fallback": 0.08}, "Fallbacks"),
    ],
)
def test_a_planted_fault_fails_its_own_check_and_withholds_the_winner(tmp_path, fault, check):
    found = served(tmp_path, Site(**{"groups": SEVEN, "quality": {"ltr1024": 2}, **fault}))
    assert failed(found) == [check]
    assert (found.verdict.state, {each.winner for each in found.comparisons}) == ("withheld", {None})
    assert found.verdict.reasons == [each.detail for each in found.health if each.name == check]


def test_a_ranker_that_beats_itself_withholds_the_winner(tmp_path):
    found = report_of(tmp_path, contest(*WINS, "bm25", "x") + contest(*WINS, "bm25", "bm25'"))
    assert (failed(found), found.verdict.ranker) == (["A/A group"], None)


@pytest.mark.parametrize(("seed", "searches_a_session"), [(1, 1.2), (2, 1.8), (3, 6)])
def test_a_sound_test_passes_every_check(tmp_path, seed, searches_a_session):
    found = served(tmp_path, Site(SEVEN, {"ltr1024": 2}, searches_a_session), seed=seed)
    assert [check.passed for check in found.health] == [True] * 7
    assert found.verdict.ranker == "ltr1024"
    assert [(each.a, each.b, each.aa) for each in found.comparisons[2:]] == [
        ("ltr20", "ltr1024", False),
        ("bm25", "bm25'", True),
    ]


def test_two_experiments_are_not_judged_as_one(tmp_path):
    old, new = (
        Site(quality={"ltr20": 2}, days=5, fingerprint="old"),
        Site(quality={"ltr1024": 2}, fingerprint="new"),
    )
    assert failed(served(tmp_path, old, new)) == ["One experiment"]
    for chosen, winner in (("old", "ltr20"), ("latest", "ltr1024")):
        assert served(tmp_path, experiment=chosen).verdict.ranker == winner
    with pytest.raises(InputError, match=r"It has old \(default\), new \(default\)"):
        served(tmp_path, experiment="other")


def test_a_stray_time_does_not_stretch_the_wait(tmp_path):
    rows = contest(50, 56, time="2026-01-01T00:00:00Z")
    rows[0]["time"], rows[1]["time"] = "1970-01-01T00:00:00Z", "2026-01-02T12:00:00Z"
    (found,) = report_of(tmp_path, rows).verdict.decisions
    assert found.more_days == pytest.approx(found.more_sessions / 106 * 1.5)


def test_a_ranker_that_never_met_the_control_is_named(tmp_path):
    found = report_of(tmp_path, contest(*WINS, "bm25", "x", group="mix") + clicking("y", 0.9))
    assert "The verdict does not compare y with bm25: no group interleaves them." in found.notes


def test_a_ranker_that_runs_only_alone_is_compared_with_the_control_alone(tmp_path):
    rows = contest(*LOSES, "bm25", "x", group="mix") + clicking("bm25", 0.3) + clicking("y", 0.5)
    found = report_of(tmp_path, rows)
    assert found.verdict.headline == "Ship y: searchers click it more often than bm25."
    assert [each.basis for each in found.verdict.decisions] == ["click-through", "preference"]
    assert found.output.read_text().count("hold together") == 2
