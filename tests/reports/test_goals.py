"""Verdicts on what a shop earns."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import esltr
from esltr.cli import main
from esltr.core.settings.report import ReportSettings
from tests.reports.logs import drafted, line, page, report_of, write
from tests.reports.visitors import alone, buying, mixed

CLICKED_MORE = mixed(6000, bm25=0.3, new=0.38)
ALIKE, PRICES = {"bm25": 0.3, "new": 0.3}, {"bm25": 50, "new": 50}


def judged(folder, rows, **settings):
    return report_of(folder, rows, settings=ReportSettings(**settings))


def states(report):
    return {each.name: each.state for each in report.verdict.guardrails}


def sold(doc, value=None, type="purchase"):
    return {"doc": doc, "type": type, "value": value}


def test_a_conversion_goes_to_the_team_of_its_document(tmp_path):
    """`a` has the documents 1 and 4, `b` has 2 and 3, and neither has 5."""
    rows = [
        drafted("x", ["1", "2"], conversions=[sold("1", 30), sold("2", 10), sold("2", 999, "add_to_cart")]),
        drafted("y", ["4"], conversions=[sold("4", 40)]),
        drafted("z", ["3", "5"], conversions=[sold("5", 40), sold("3", 20, "add_to_cart")]),
        drafted("none", ["3"]),
    ]
    found = judged(tmp_path, rows, goal="revenue")
    assert [tuple(vars(each).values()) for each in found.comparisons[0].sales] == [
        ("a", 2, 70),
        ("b", 1, 10),
        (None, 1, 40),
    ]
    (decision,), sales = found.verdict.decisions, found.groups[0].sales
    assert (decision.sessions, decision.delta) == (2, pytest.approx(70 / 80 - 0.5))
    assert (sales.conversion_rate.value, sales.revenue.value) == (3 / 4, 120 / 4)
    assert found.conversions == {"purchase": 4, "add_to_cart": 2}
    assert judged(tmp_path, rows, goal="add_to_cart").verdict.decisions[0].delta == -0.5


def test_a_conversion_weighs_the_square_of_its_pairs_upper_place(tmp_path):
    lines = [
        each
        for search, doc in zip("wxyz", "AABb", strict=True)
        for each in (
            page(search, 0, 0, "ABab", "abab", [3, 4, 1, 2], search),
            line("click", search, 9, doc=doc),
            line("purchase", search, 30, doc=doc, session=search),
        )
    ]
    assert judged(tmp_path, lines, goal="purchase").verdict.decisions[0].delta == pytest.approx(18 / 28 - 0.5)


@pytest.mark.parametrize(
    "rows", [CLICKED_MORE, alone("bm25", 6000, 0.4) + alone("new", 6000, 0.5)], ids=["interleaved", "A/B"]
)
def test_the_goal_decides(tmp_path, rows):
    """`new` is clicked more and fills more carts, but sells as much for half the price."""
    rows = buying(
        buying(rows, ALIKE, type="add_to_cart"), {"bm25": 0.3, "new": 0.24}, {"bm25": 80, "new": 40}
    )
    headlines = {
        goal: judged(tmp_path, rows, goal=goal).verdict.headline
        for goal in ("revenue", "add_to_cart", "purchase")
    }
    assert headlines["revenue"] == "Do not ship: bm25 earns more than new."
    assert headlines["add_to_cart"] == "Do not ship: new beats bm25 on add_to_cart, but it earns less."
    assert headlines["purchase"] == "Do not ship: beside bm25, new earns less."
    assert judged(tmp_path, rows).verdict.headline.endswith("but it earns less.")
    assert judged(tmp_path, rows, max_loss=1).verdict.ranker == "new"


def test_a_ranker_may_trade_clicks_for_the_goal(tmp_path):
    rows = alone("bm25", 3000, 0.45) + alone("new", 3000, 0.35) + mixed(4000, bm25=0.36, new=0.3)
    found = judged(tmp_path, buying(rows, {"bm25": 0.1, "new": 0.25}, PRICES), goal="revenue")
    assert found.verdict.headline == "Ship new: it earns more than bm25."


def test_ship_waits_until_a_large_loss_is_ruled_out_and_says_for_how_long(tmp_path):
    early = judged(tmp_path, buying(CLICKED_MORE, {"bm25": 0.03, "new": 0.03}, PRICES)).verdict
    assert early.headline.startswith(
        "Keep going: searchers prefer new to bm25, but it is still open whether it "
    )
    assert "earns less. Expect an answer after about " in early.headline
    assert (early.state, early.ranker, early.decisions[0].winner) == ("keep going", None, "new")
    assert early.reasons[-1].endswith("A loss of 20% is not yet ruled out.")
    later = judged(tmp_path, buying(CLICKED_MORE, {"bm25": 0.5, "new": 0.5}, PRICES))
    assert (later.verdict.ranker, states(later)) == ("new", {"Orders": "passed", "Revenue": "passed"})


def test_orders_without_amounts_are_guarded_too(tmp_path):
    found = judged(tmp_path, buying(CLICKED_MORE, {"bm25": 0.3, "new": 0.12}, type="signup"))
    assert (states(found), found.groups[0].sales.revenue) == ({"Orders": "failed"}, None)


def test_sales_that_only_take_the_place_of_better_ones_are_no_gain(tmp_path):
    """Everybody clicks once, mostly on `new`, whose goods cost two thirds. Alone it earns a third less."""
    rows = [
        row | {"clicks": [f"{'new' if number % 5 < 3 else 'bm25'} 0"]}
        for number, row in enumerate(mixed(6000, **ALIKE))
    ]
    found = judged(tmp_path, buying(rows, {"bm25": 0.9, "new": 0.9}, {"bm25": 60, "new": 40}))
    assert states(found)["Revenue"] == "open"
    assert found.verdict.reasons[-1].endswith("only a group for each ranker alone would settle it.")


@pytest.mark.parametrize("amount", [1e7, 1e300, -1e7])
@pytest.mark.parametrize("ranker", ALIKE)
def test_a_few_forged_amounts_change_little(tmp_path, ranker, amount):
    rows = buying(mixed(4000, **ALIKE), ALIKE, PRICES)
    doc = f"{ranker} 0"
    forged = [
        row | {"clicks": [doc], "conversions": [sold(doc, amount)]} for row in mixed(3, seed=1, **ALIKE)
    ]
    before, after = (judged(tmp_path, each, goal="revenue") for each in (rows, rows + forged))
    assert after.verdict.state == before.verdict.state == "keep going"
    assert after.verdict.decisions[0].delta == pytest.approx(before.verdict.decisions[0].delta, abs=0.015)
    assert after.groups[0].sales.revenue.value == pytest.approx(
        before.groups[0].sales.revenue.value, rel=0.04
    )


def test_a_ramp_up_gives_no_false_gain_in_revenue(tmp_path):
    quiet = buying(
        alone("new", 500, 0.4, (0, 5)) + alone("bm25", 7000, 0.4, (0, 5)), {"bm25": 0.1, "new": 0.1}, PRICES
    )
    sale = buying(alone("new", 4000, 0.4, (5, 10)) + alone("bm25", 4000, 0.4, (5, 10)), ALIKE, PRICES)
    found = judged(tmp_path, quiet + sale, goal="revenue")
    gap = found.groups[1].sales.revenue.over_control
    assert (found.verdict.ranker, gap.low < 0 < gap.high) == (None, True)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (CLICKED_MORE[:200], "It has no conversions at all."),
        (buying(CLICKED_MORE[:200], ALIKE), "are purchase ("),
    ],
)
def test_a_goal_that_the_log_lacks_is_named(tmp_path, rows, reason):
    verdict = judged(tmp_path, rows, goal="purchases").verdict
    assert verdict.headline == "No verdict: the log has no purchases in a finished session."
    assert reason in verdict.reasons[0]


def test_the_page_shows_conversion_rate_and_revenue_and_keeps_types_as_text(tmp_path):
    rows = buying(
        alone("bm25", 900, 0.4) + alone("new", 900, 0.4) + CLICKED_MORE[:900], ALIKE, PRICES, "<b>x"
    )
    found = judged(tmp_path, rows, goal="<b>x")
    shown, sales = found.output.read_text(), found.groups[0].sales
    assert all(text in shown for text in (f"{sales.conversion_rate.value:.2%}", f"{sales.revenue.value:.2f}"))
    assert "<b>x" not in shown


def test_a_plan_measures_how_the_site_sells(tmp_path):
    log = write(tmp_path, buying(CLICKED_MORE, {"bm25": 0.1, "new": 0.1}, PRICES))
    clicks, orders, revenue = (
        esltr.plan(log, settings=ReportSettings(goal=goal)) for goal in ("clicks", "purchase", "revenue")
    )
    assert {*revenue.sources.values()} == {"measured"}
    assert revenue.buying.trials_an_order == pytest.approx(np.exp(-0.64), abs=0.07)
    assert (
        4 * clicks.interleaving.searches < orders.interleaving.searches < revenue.interleaving.searches / 1.5
    )
    assert clicks.no_large_loss == revenue.no_large_loss is not None
    guessed = esltr.plan(converting=0.04, settings=ReportSettings(goal="purchase"))
    assert guessed.buying == replace(guessed.buying, converting=0.04, ordering=0.04)
    assert esltr.plan().no_large_loss is None


def test_the_commands_take_a_goal_and_print_the_sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = str(write(tmp_path, buying(CLICKED_MORE, ALIKE, PRICES)))
    report, plan = (
        CliRunner().invoke(main, [name, log, "--goal", "revenue"]).stdout for name in ("report", "plan")
    )
    assert report.startswith("Ship new: it earns more than bm25.")
    assert "Revenue a session" in report
    assert plan.startswith("To find a preference of 52 to 48 on revenue")
