"""The tracker and the search page, in headless Chromium. ESLTR_SCREENSHOTS names a folder for pictures."""

import os
import shutil
import time
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from esltr.gateway.events import CHECKINS
from tests.gateway import shop
from tests.gateway.shop import HOSTILE, STARS, Site, ids
from tests.servers import loopback

INDEX = "test-live-browser"


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1100, "height": 900}) as context:
        errors = []
        context.on("weberror", lambda fault: errors.append(fault.error))
        yield context.new_page()
    assert not errors


@pytest.fixture(scope="module")
def servers(opensearch, tmp_path_factory):
    """The gateway, and on another origin a shop that has added the script to its pages."""

    def answer(request):
        content = "<h1>A lamp</h1>"
        if request.target == "/moved":
            return 302, {"location": "/elsewhere"}, b""
        if request.target == "/elsewhere":
            content = '<h1 data-esltr-page="002">A lamp that has moved</h1>'
        if request.target.startswith("/results"):
            search = site.post({}, request.target).headers["X-Esltr-Search"]
            content = f"""<a id="about" href="/about">About</a><ol data-esltr-search="{search}">
                <li data-esltr-doc="001"><a id="lamp" href="/lamp?id=1#top"><b>Lamp</b></a> <i>Text</i>
                <li data-esltr-doc="002"><a id="moved" href="/moved">Moved</a></ol>"""
        script = f'<script src="{served.public_url}/esltr.js" defer></script>'
        return 200, {"content-type": "text/html"}, f"<!doctype html>{script}{content}".encode()

    shop.stock(opensearch, INDEX)
    with loopback.serving(answer) as origin:
        experiment = {"groups": [{"rankers": ["bm25", "ltr1024"]}]}
        folder = tmp_path_factory.mktemp("shop")
        project = shop.project(
            folder, opensearch, INDEX, "local", {"origins": [origin]}, experiment=experiment
        )
        with project.serve(port=0, public_port=0) as served:
            site = Site(served.url, project, {})
            yield site, origin


@pytest.fixture
def site(servers):
    return servers[0]


@pytest.fixture
def results(page, servers, request):
    """The shop's results page, on a clock that the test moves."""
    page.clock.install()
    page.goto(f"{servers[1]}/results?{request.node.name}")
    return page


def events(site, page, expected):
    """The events of the newest search, once as many as expected have come and no more follow."""
    search, deadline = site.last()["search"], time.monotonic() + 10
    while True:
        page.wait_for_timeout(150)
        lines = [
            line for line in shop.log_lines(site.project) if line.get("search") == search and "doc" in line
        ]
        if len(lines) >= expected or time.monotonic() > deadline:
            return sorted((line["doc"], line.get("seconds", 0)) for line in lines)


def picture(page, name):
    if folder := os.getenv("ESLTR_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def shown(page, within="main"):
    page.locator(f"{within} li").first.wait_for()
    return page.locator(f"{within} li").evaluate_all("all => all.map(each => each.dataset.esltrDoc)")


def test_a_click_is_followed_by_the_whole_schedule_of_checkins(site, results):
    results.click("i")
    results.click("#lamp b")
    results.wait_for_url("**/lamp*#top")
    results.clock.run_for(500_000)
    assert events(site, results, 17) == [("001", seconds) for seconds in (0, *CHECKINS)]
    assert results.evaluate("[localStorage.length, document.cookie]") == [0, ""]


@pytest.mark.parametrize(
    "how", [{"button": "middle"}, {"modifiers": ["ControlOrMeta"]}], ids=["middle", "control"]
)
def test_a_click_that_opens_a_new_tab_counts(site, results, how):
    with results.context.expect_page() as opened:
        results.click("#lamp", **how)
    opened.value.wait_for_url("**/lamp*#top")
    results.clock.run_for(6000)
    assert events(site, results, 2) == [("001", 0), ("001", 5)]


def test_a_context_menu_counts_only_once_the_page_opens(site, results, servers):
    results.dispatch_event("#lamp", "contextmenu")
    assert events(site, results, 0) == []
    results.context.new_page().goto(f"{servers[1]}/lamp?id=1")
    assert events(site, results, 1) == [("001", 0)]


def test_only_visible_time_counts(site, results):
    results.click("#moved")
    results.wait_for_url("**/elsewhere")
    become = "state => Object.defineProperty(document, 'visibilityState', {value: state, configurable: true})"
    for state, seconds in (("visible", 6), ("hidden", 100), ("visible", 6)):
        results.evaluate(become, state)
        results.clock.run_for(seconds * 1000)
    assert events(site, results, 3) == [("002", 0), ("002", 5), ("002", 10)]


def test_a_single_page_application_is_followed_from_view_to_view(site, results):
    results.evaluate(
        "() => { lamp.onclick = event => { event.preventDefault(); history.pushState(0, '', lamp.href) } }"
    )
    results.click("#lamp")
    results.clock.run_for(6000)
    results.go_back()
    results.clock.run_for(60_000)
    assert events(site, results, 2) == [("001", 0), ("001", 5)]


def test_other_links_and_those_who_opt_out_are_not_tracked(site, results):
    results.click("#about")
    results.wait_for_url("**/about")
    results.add_init_script("Object.defineProperty(navigator, 'globalPrivacyControl', {value: true})")
    results.go_back()
    results.reload()
    results.click("#lamp")
    results.clock.run_for(20_000)
    assert events(site, results, 0) == []


def test_the_search_page_pages_and_reports_a_visit(site, page):
    page.clock.install()
    page.goto(f"{site.url}/ui")
    page.get_by_role("searchbox").fill("lamp")
    page.keyboard.press("Enter")
    first = shown(page)
    assert first == site.last()["hits"]
    picture(page, "search")
    page.get_by_text("Next").click()
    page.wait_for_url("**from=10")
    assert len({*first, *shown(page)}) == 20
    page.go_back()
    assert shown(page) == first
    assert not any(word in page.locator("main").inner_html() for word in ("bm25", "ltr1024"))

    page.locator("a.title").nth(2).click()
    expect(page.locator("dd").last).to_have_text(first[2])
    picture(page, "document")
    page.clock.run_for(6000)
    assert events(site, page, 2) == [(first[2], 0), (first[2], 5)]


def test_two_rankers_side_by_side_have_their_changes_marked(site, page):
    lines, bm25 = len(shop.log_lines(site.project)), ids(site.direct({"size": 200}, "chair"))
    best = sorted(bm25, key=STARS.get, reverse=True)
    page.goto(f"{site.url}/ui?q=chair")
    page.get_by_text("Side by side").click()
    assert (shown(page, "section:first-child"), shown(page, "section:last-child")) == (bm25[:10], best[:10])
    expect(page.locator("section:last-child .mark").first).to_have_text(f"▲ from {bm25.index(best[0]) + 1}")
    assert len(shop.log_lines(site.project)) <= lines + 2
    picture(page, "compare")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    picture(page, "compare-narrow")


def test_queries_and_documents_stay_text(site, page):
    for more in ({"a": "bm25", "b": "bm25"}, {"doc": HOSTILE}, {}):
        page.goto(requests.Request("GET", f"{site.url}/ui", params={"q": HOSTILE, **more}).prepare().url)
        expect(page.locator("main")).to_contain_text(f"owl {HOSTILE}")
        expect(page.get_by_role("searchbox")).to_have_value(HOSTILE)
        assert page.evaluate("[window.hacked, document.querySelectorAll('img, main script').length]") == [
            None,
            0,
        ]
    picture(page, "hostile")
