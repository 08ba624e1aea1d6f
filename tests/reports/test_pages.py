"""The pages as they read, and as Chromium lays them out."""

import html
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import esltr
from tests.calibration.test_calibration import planted
from tests.reports.logs import report_of
from tests.reports.visitors import alone, buying, mixed

LONG = "ltr_window1024_semantic_rerank_with_popularity_v2_2025_06_01_candidate_final"
SPILLS = """() => [...document.querySelectorAll('.row > span, .check > *, td, th, .wide, .figures div, h4')]
    .filter(each => each.scrollWidth > each.clientWidth + 1
        || each.getBoundingClientRect().right > innerWidth)
    .map(each => each.innerText)"""


def text_of(report):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", report.output.read_text())).split())


def plots(report):
    """Each daily chart's dates, its percentages, and its number of unbroken lines."""
    return [
        (re.findall(r">(\d+ \w+)</text>", plot), re.findall(r">(\d+)%</text>", plot), plot.count("<polygon"))
        for plot in re.findall(r'aria-label="[^"]*daily.*?</div>', report.output.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize(("winner", "loser"), [("bm25", "new"), ("new", "bm25")])
def test_the_range_beside_a_winner_is_its_own(tmp_path, winner, loser):
    page = text_of(report_of(tmp_path, mixed(800, **{winner: 0.35, loser: 0.2})))
    assert re.search(rf"{winner} against {loser} {winner} wins [56]\d\.\d% to [67]\d\.\d%", page)
    page = text_of(report_of(tmp_path, alone(winner, 2000, 0.5) + alone(loser, 2000, 0.35)))
    assert re.search(rf"{winner} against {loser} {winner} wins \+[\d.]+ to \+[\d.]+ points", page)


@pytest.mark.parametrize(
    "rows",
    [
        lambda *size, **more: mixed(*size, **more, bm25=0.3, new=0.3),
        lambda count, *days, **more: [
            row for name in ("bm25", "new") for row in alone(name, count, 0.4, *days, **more)
        ],
    ],
    ids=["interleaved", "A/B"],
)
def test_thin_days_and_stray_dates_change_no_daily_chart_and_a_gap_breaks_the_line(tmp_path, rows):
    plain = rows(3000, (0, 5)) + rows(1800, (60, 63))
    before = report_of(tmp_path, plain)
    drawn = plots(before)
    strays = [
        row | {"time": time}
        for time, seed in (("1970-01-01", 1), ("2099-05-05", 2))
        for row in rows(300, seed=seed)
    ]
    after = report_of(tmp_path, plain + strays + rows(4, (63.1, 63.2)) + rows(25, (-30, -29.5)))
    assert plots(after) == drawn != []
    assert all(dates[0] == "2 Jun" and "Aug" in dates[-1] and lines % 2 == 0 for dates, _, lines in drawn)
    assert (after.first_search, after.last_search.month) == (before.first_search, 8)


def test_nothing_spills_on_a_phone_on_a_desktop_or_in_print(tmp_path):
    rows = alone("bm25", 900, 0.4) + alone(LONG, 900, 0.4) + mixed(900, **{"bm25": 0.2, LONG: 0.35})
    rows = buying(rows, {"bm25": 0.2, LONG: 0.2}, {"bm25": 90_000, LONG: 90_000})
    report = report_of(tmp_path, [row | {"dwell": [20] * len(row["clicks"])} for row in rows])
    calibration = esltr.calibrate(*planted(tmp_path), tmp_path / "calibration.html")
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=installed).new_page(bypass_csp=True)
        for found in (report, calibration):
            page.goto(found.output.as_uri())
            for media, width in (("screen", 1200), ("screen", 360), ("print", 680)):
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(SPILLS) == [], (found.output.name, media, width)
                assert min(each.bounding_box()["width"] for each in page.locator(".row > svg").all()) > 250
