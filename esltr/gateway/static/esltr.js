// esltr's tracker: clicks on results, the time for which the clicked page is visible, and conversions.
// It sets no cookie.
//   <ol data-esltr-search="ID"> <li data-esltr-doc="ID"> <a href="...">
//   (window.esltrEvents ??= []).push({type: "purchase", doc: "ID", value: 59.9, order: "1001"})
(() => {
  "use strict";
  const RUNNING = Symbol.for("esltr");
  if (window[RUNNING] || navigator.doNotTrack === "1" || navigator.globalPrivacyControl) return;
  window[RUNNING] = true;

  const EVENTS = new URL(document.currentScript.dataset.events ?? "events", document.currentScript.src);
  const CHECKINS = [0, 5, 10, 20, 30, 40, 50, 60, 90, 120, 150, 180, 210, 240, 300, 360, 420];
  const LINKS = "a[href], [role=link], [data-esltr-click]";
  const TICK_MS = 250;
  const [ARRIVING_MS, FOLLOWING_MS, OPENING_MS, RETRY_MS, TRIES, DAY_MS] = [3e3, 10e3, 60e3, 2e3, 8, 864e5];

  function attempt(action) {
    try {
      return action();
    } catch {
      return undefined;
    }
  }

  // A list that outlasts the page. Where storage is denied, it lasts as long as the page.
  function list(name, lifetime, storage = "localStorage") {
    let text = "[]";
    return (change = (all) => all) => {
      const before = attempt(() => window[storage][name] ?? "[]") ?? text;
      const kept = change(attempt(() => JSON.parse(before).filter(({ at }) => Date.now() - at < lifetime)) ?? []);
      text = JSON.stringify(kept);
      if (text !== before) attempt(() => (kept.length ? (window[storage][name] = text) : delete window[storage][name]));
      return kept;
    };
  }
  const outbox = list("esltr-outbox", DAY_MS); // events that the gateway has not acknowledged
  const openings = list("esltr-opening", OPENING_MS); // results that wait for their page
  const latest = list("esltr-search", DAY_MS); // the search that tells the gateway whose conversion it is
  const reloaded = list("esltr-visit", FOLLOWING_MS, "sessionStorage"); // the visit of this tab's last page

  function send(event) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    flush({ event: { ...event, id }, at: Date.now(), due: 0, tries: 0 });
  }

  function flush(...more) {
    outbox((all) =>
      [...all.slice(-100), ...more].filter((each) => {
        if (each.due > Date.now()) return true;
        each.due = Date.now() + RETRY_MS * 2 ** each.tries;
        // A text body needs no preflight, and keepalive outlasts the page.
        const options = { method: "POST", body: JSON.stringify(each.event), keepalive: true, credentials: "omit" };
        const done = () => outbox((now) => now.filter(({ event }) => event.id !== each.event.id));
        fetch(EVENTS, options).then((reply) => reply.status < 500 && done(), () => {});
        return ++each.tries < TRIES;
      }),
    );
  }

  function pageOf(address) {
    const url = new URL(address, document.baseURI);
    return url.origin + url.pathname + url.search + (/^#[!/]/.test(url.hash) ? url.hash : "");
  }

  function onAction(event) {
    if ((event.type === "auxclick" && event.button !== 1) || (event.type === "keydown" && event.key !== "Enter")) return;
    // The path also leads through shadow DOM.
    const path = event.composedPath().filter((each) => each instanceof Element);
    const link = path.find((each) => each.matches(LINKS));
    const around = (name) => path.slice(path.indexOf(link)).find((each) => each.dataset?.[name])?.dataset[name];
    const [doc, search, href] = link ? [around("esltrDoc"), around("esltrSearch"), link.getAttribute("href")] : [];
    // Whatever page opens next is no longer the work of an earlier click.
    if (event.isTrusted) openings((all) => all.map((each) => ({ ...each, next: false })));
    if (!doc || !search || (event.type === "keydown" && href !== null)) return;
    // A context menu is a click only if the page then opens.
    const sent = event.type !== "contextmenu";
    if (sent) send({ search, doc, type: "click" });
    // The result opens the page at its address, or whichever comes next, or a quick view that names it.
    const target = href && !/^javascript:/i.test(href) && attempt(() => pageOf(href));
    const opening = { search, doc, sent, page: target !== page && target, next: sent, from: page, at: Date.now() };
    openings((all) => [opening, ...all.filter((each) => each.doc !== doc)]);
    latest(() => [{ search, at: Date.now() }]);
  }

  const loaded = performance.getEntriesByType("navigation")[0];
  // The view: its address, those that it had before, since when it is shown, and whether a link led to it.
  let page, aliases, since, followed, named;
  let lastTick = performance.now();
  let visit = reloaded().find((each) => each.page === pageOf(location.href));
  reloaded(() => []);

  function arrive(byLink, ...earlier) {
    [page, since, followed] = [pageOf(location.href), performance.now(), byLink];
    aliases = [page, ...earlier];
  }

  function claim() {
    const arriving = performance.now() - since < ARRIVING_MS;
    const recent = (each) => each.next && each.from !== page && Date.now() - each.at < FOLLOWING_MS;
    // A list of results that changes its address as it scrolls is not what a link has opened.
    const follows = (each) => followed && recent(each) && !(each.page && document.querySelector("[data-esltr-search]"));
    const here = (each) => arriving && (aliases.includes(each.page) || follows(each));
    const found = openings().find((each) => here(each) || each.doc === named);
    if (!found) return;
    const { search, doc } = found;
    openings((all) => all.filter((each) => each.doc !== doc));
    if (!found.sent) send({ search, doc, type: "click" });
    visit = { search, doc, ms: 0, next: 0, whileNamed: !here(found) };
  }

  function tick() {
    if (document.prerendering) return;
    const marks = [...document.querySelectorAll("[data-esltr-page]")];
    named = marks.find((each) => each.checkVisibility?.() ?? true)?.dataset.esltrPage;
    leave(true);
    if (visit?.whileNamed && named !== visit.doc) visit = null;
    if (!visit) claim();
    const now = performance.now();
    if (visit && document.visibilityState === "visible") {
      // A long gap is a sleeping machine or a hidden tab, not reading.
      if (visit.next) visit.ms += Math.min(now - lastTick, 4 * TICK_MS);
      if (visit.ms >= CHECKINS[visit.next] * 1000) {
        send({ search: visit.search, doc: visit.doc, type: "checkin", seconds: CHECKINS[visit.next++] });
      }
    }
    lastTick = now;
    flush();
  }

  function leave(byLink) {
    if (pageOf(location.href) === page) return;
    visit = null;
    arrive(byLink);
  }

  function convert(event) {
    const search = latest()[0]?.search;
    if (search) send({ ...event, search });
  }

  // A router's new entry is another view. A replaced entry is the same view under another address.
  const { pushState, replaceState } = history;
  history.pushState = function (...given) {
    pushState.apply(this, given);
    tick();
  };
  history.replaceState = function (...given) {
    replaceState.apply(this, given);
    if (pageOf(location.href) !== page && !visit) arrive(true, ...(performance.now() - since < ARRIVING_MS ? aliases : []));
    page = pageOf(location.href);
  };
  addEventListener("popstate", () => leave(location.hash.length > 1));
  addEventListener("pageshow", (event) => event.persisted && arrive(false));
  addEventListener("pagehide", () => reloaded(() => (visit ? [{ ...visit, page, at: Date.now() }] : [])));
  document.addEventListener("prerenderingchange", () => arrive(true, ...aliases));
  for (const type of ["click", "auxclick", "contextmenu", "keydown"]) addEventListener(type, onAction, true);

  // The page may have changed its address before this script came.
  arrive(loaded?.type !== "back_forward" && document.referrer.startsWith(location.origin), pageOf(loaded?.name ?? ""));
  if (Array.isArray(window.esltrEvents)) window.esltrEvents.forEach(convert);
  window.esltrEvents = { push: (...events) => events.forEach(convert) };
  tick();
  setInterval(tick, TICK_MS);
})();
