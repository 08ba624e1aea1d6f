"""The tracker and the search page, in headless Chromium. ESLTR_SCREENSHOTS names a folder for pictures."""

import os
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path
from urllib.parse import quote

import platformdirs
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from esltr.gateway.events import CHECKINS
from tests.gateway import shop
from tests.gateway.shop import HOSTILE, STARS, Site, ids
from tests.servers import loopback

INDEX = "test-live-browser"
CLICK = -1
RESULTS = """<p id="esltr"><a id="about" href="/about">About</a><ol data-esltr-search="SEARCH">
    <li data-esltr-doc="001"><a id="lamp" href="/lamp?id=1#top"><b>Lamp</b></a> <i>Text</i>
    <li data-esltr-doc="002"><a id="moved" href="/moved">Moved</a>
    <li data-esltr-doc="003"><a id="tidy" href="/tidy?from=search">Tidies its address</a>
    <li data-esltr-doc="004"><button id="route" data-esltr-click
        onclick="history.pushState(0, '', '/four')">Go</button>
    <li data-esltr-doc="005"><a id="quick" href="#" onclick="view.hidden = false">Quick view</a>
    <li data-esltr-doc="006"><span id="role" role="link" tabindex="0" onclick="location = '/six'">Six</span>
    <li data-esltr-doc="007"><div><template shadowrootmode="open">
        <a id="deep" href="/seven">Seven</a></template></div>
    </ol><div id="view" data-esltr-page="005" hidden onclick="this.hidden = true">A quick view</div>"""


@cache
def router_app():
    """The shop in tests/gateway/router, bundled with React Router."""
    folder = platformdirs.user_cache_path("esltr") / "test-router"
    shutil.copytree(Path(__file__).parent / "router", folder, dirs_exist_ok=True)
    for command in ("install --silent --no-package-lock --no-audit --prefer-offline", "run --silent build"):
        subprocess.run(["npm", *command.split()], cwd=folder, check=True)
    return folder / "bundle.js"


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
            content = RESULTS.replace("SEARCH", search)
        if request.target.startswith("/app"):
            search = site.post({}, request.target).headers["X-Esltr-Search"]
            content = f'<div id="root" data-id="{search}"></div><script src="/bundle.js"></script>'
        if request.target == "/bundle.js":
            return 200, {"content-type": "text/javascript"}, router_app().read_bytes()
        if request.target.startswith("/tidy"):
            content += "<script>history.replaceState(0, '', '/oak-lamp')</script>"
        script = f'<script src="{served.public_url}/esltr.js" async></script>'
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
    page.goto(f"{servers[1]}/results?{quote(request.node.name)}")
    return page


def events(site, page, expected):
    """The events of the newest search, once as many as expected have come and no more follow."""
    search, deadline = site.last()["search"], time.monotonic() + 10
    while True:
        page.wait_for_timeout(150)
        lines = [
            line for line in shop.log_lines(site.project) if line.get("search") == search and "doc" in line
        ]
        # The test's clock may make the tracker try again before the first try is answered.
        found = {(line["doc"], line.get("seconds", CLICK)) for line in lines}
        if len(found) >= expected or time.monotonic() > deadline:
            return sorted(found)


def visit(doc, seconds):
    """A click, and the check-ins of a visit of this length."""
    return [(doc, due) for due in (CLICK, 0, *CHECKINS) if due <= seconds]


def wait(page, seconds):
    """Let the tracker load, and then move the clock."""
    page.wait_for_load_state()
    page.clock.run_for(seconds * 1000)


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
    for _ in range(50):
        wait(results, 10)
    assert events(site, results, 18) == visit("001", 500)
    assert results.evaluate("[Object.keys(localStorage), document.cookie]") == [["esltr-search"], ""]


@pytest.mark.parametrize(
    "how", [{"button": "middle"}, {"modifiers": ["ControlOrMeta"]}], ids=["middle", "control"]
)
def test_a_click_that_opens_a_new_tab_counts(site, results, how):
    with results.context.expect_page() as opened:
        results.click("#lamp", **how)
    opened.value.wait_for_url("**/lamp*#top")
    results.clock.run_for(6000)
    assert events(site, results, 3) == visit("001", 5)


def test_a_context_menu_counts_only_once_the_page_opens(site, results, servers):
    results.dispatch_event("#lamp", "contextmenu")
    assert events(site, results, 0) == []
    results.context.new_page().goto(f"{servers[1]}/lamp?id=1")
    assert events(site, results, 2) == visit("001", 0)


def test_only_visible_time_counts(site, results):
    results.click("#moved")
    results.wait_for_url("**/elsewhere")
    become = "state => Object.defineProperty(document, 'visibilityState', {value: state, configurable: true})"
    for state, seconds in (("visible", 6), ("hidden", 100), ("visible", 6)):
        results.evaluate(become, state)
        results.clock.run_for(seconds * 1000)
    assert events(site, results, 4) == visit("002", 10)


def test_a_single_page_application_is_followed_from_view_to_view(site, results):
    results.evaluate(
        "() => { lamp.onclick = event => { event.preventDefault(); history.pushState(0, '', lamp.href) } }"
    )
    results.click("#lamp")
    results.clock.run_for(6000)
    results.go_back()
    results.clock.run_for(60_000)
    assert events(site, results, 3) == visit("001", 5)


@pytest.mark.parametrize(
    ("link", "doc", "address"),
    [
        ("#tidy", "003", "oak-lamp"),
        ("#route", "004", "four"),
        ("#role", "006", "six"),
        ("#deep", "007", "seven"),
    ],
)
def test_any_way_of_opening_a_result_is_timed_through_a_new_address_and_a_reload(
    site, results, link, doc, address
):
    results.click(link)
    results.wait_for_url(f"**/{address}")
    wait(results, 7)
    results.evaluate("history.replaceState(0, '', '?size=large')")
    wait(results, 7)
    results.reload()
    wait(results, 7)
    assert events(site, results, 5) == visit(doc, 20)


def test_a_quick_view_is_timed_while_it_is_open_and_no_other_page_gets_its_credit(site, results):
    results.click("#quick")
    wait(results, 7)
    results.click("#view")
    wait(results, 30)
    results.click("#about")
    results.wait_for_url("**/about")
    wait(results, 30)
    assert events(site, results, 3) == visit("005", 5)


def test_a_link_to_nowhere_is_a_click_and_times_no_page(site, results):
    results.evaluate("quick.onclick = null")
    results.click("#quick")
    results.reload()
    wait(results, 7)
    results.click("#about")
    results.wait_for_url("**/about")
    wait(results, 7)
    assert events(site, results, 1) == [("005", CLICK)]


def test_a_page_that_was_prerendered_is_timed_from_its_opening(site, results, servers):
    early = results.context.new_page()
    early.add_init_script(
        "Object.defineProperty(document, 'prerendering', {value: true, configurable: true})"
    )
    early.goto(f"{servers[1]}/lamp?id=1")
    wait(early, 30)
    results.evaluate("() => { lamp.onclick = event => event.preventDefault() }")
    results.click("#lamp")
    early.evaluate("delete document.prerendering; document.dispatchEvent(new Event('prerenderingchange'))")
    for _ in range(6):
        wait(early, 1)
    assert events(site, results, 3) == visit("001", 5)


def test_a_click_that_meets_503_is_sent_again_by_the_next_page(site, results):
    results.context.route("**/events", lambda route: route.fulfill(status=503))
    results.click("#lamp")
    results.wait_for_url("**/lamp*#top")
    assert events(site, results, 0) == []
    results.context.unroute("**/events")
    wait(results, 3)
    assert events(site, results, 2) == visit("001", 0)


def test_a_hanging_gateway_does_not_hold_up_the_page(page, servers):
    page.route("**/esltr.js", lambda route: None)
    page.goto(f"{servers[1]}/results?hanging", wait_until="domcontentloaded", timeout=5000)
    page.click("#about", no_wait_after=True)
    page.wait_for_url("**/about", wait_until="domcontentloaded")
    assert 'esltr.js" async' in (Path(__file__).parents[2] / "docs/gateway.md").read_text()


def test_a_purchase_pages_later_is_logged_even_if_the_tracker_comes_after_the_call(site, results, servers):
    results.click("#lamp")
    results.wait_for_url("**/lamp*#top")
    results.add_init_script("(window.esltrEvents ??= []).push({type: 'add_to_cart', doc: '001'})")
    results.goto(f"{servers[1]}/thanks")
    results.evaluate(
        "(window.esltrEvents ??= []).push({type: 'purchase', doc: '001', value: 59.9, order: 7})"
    )
    results.wait_for_timeout(1000)
    search = site.last()["search"]
    assert site.last("add_to_cart")["search"] == search
    assert (
        site.last("purchase").items() >= {"search": search, "doc": "001", "value": 59.9, "order": "7"}.items()
    )


def test_react_router_is_followed_through_links_buttons_and_redirects(site, page, servers):
    router_app()
    page.clock.install()
    page.goto(f"{servers[1]}/app")
    for name, seconds in (("By link", 12), ("By button", 6)):
        page.get_by_text(name).click()
        page.get_by_text("Large").click()
        wait(page, seconds)
        page.go_back()
        wait(page, 30)
    assert events(site, page, 7) == visit("001", 10) + visit("002", 5)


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
    assert events(site, page, 3) == visit(first[2], 5)
    assert site.last()["source"] == "esltr-ui"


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


def test_the_search_page_says_that_it_is_loading_and_its_menus_are_right_after_back(site, page):
    page.goto(f"{site.url}/ui?q=chair&a=bm25&b=ltr1024")
    shown(page)
    held = []
    page.route("**/ui/ranking*", lambda route: held.append(route))
    page.locator("select[name=b]").select_option("bm25")
    expect(page.locator("main")).to_have_text("Loading…")
    page.unroute_all(behavior="ignoreErrors")
    page.go_back()
    expect(page.locator("h2").last).to_have_text("ltr1024")
    expect(page.locator("select[name=b]")).to_have_value("ltr1024")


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
