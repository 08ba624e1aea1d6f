// esltr's tracker: clicks on results, and the time for which the clicked page is visible. It sets no cookie.
//   <ol data-esltr-search="ID"> <li data-esltr-doc="ID"> <a href="...">
(() => {
  "use strict";
  if (window.esltr || navigator.doNotTrack === "1" || navigator.globalPrivacyControl) return;
  window.esltr = true;

  const EVENTS = new URL("events", document.currentScript.src);
  const CHECKINS = [5, 10, 20, 30, 40, 50, 60, 90, 120, 150, 180, 210, 240, 300, 360, 420];
  const STORE = "esltr-opening";
  const OPENING_MS = 60_000;
  const TICK_MS = 250;

  function send(event, tries = 3) {
    const again = () => tries > 1 && setTimeout(send, 2000, event, tries - 1);
    // A text body needs no preflight, and keepalive outlasts the page.
    const options = { method: "POST", body: JSON.stringify(event), keepalive: true, credentials: "omit" };
    fetch(EVENTS, options).then((reply) => reply.status >= 500 && again(), again);
  }

  // Results that are being opened wait in localStorage, where the page that opens finds its own.
  function changeOpening(change) {
    try {
      const fresh = JSON.parse(localStorage[STORE] ?? "[]").filter(({ at }) => Date.now() - at < OPENING_MS);
      const kept = change(fresh);
      if (kept.length) localStorage[STORE] = JSON.stringify(kept);
      else localStorage.removeItem(STORE);
    } catch {
      // Without storage there are still clicks.
    }
  }

  const pageOf = (url) => url.origin + url.pathname + url.search + (/^#[!/]/.test(url.hash) ? url.hash : "");

  function onResult(event) {
    const link = event.target.closest?.("a[href], [data-esltr-click]");
    const doc = link?.closest("[data-esltr-doc]")?.dataset.esltrDoc;
    const search = link?.closest("[data-esltr-search]")?.dataset.esltrSearch;
    if (!doc || !search || (event.type === "auxclick" && event.button !== 1)) return;
    // A context menu is a click only if the page then opens.
    const sent = event.type !== "contextmenu";
    if (sent) send({ search, doc, type: "click" });
    const opening = { search, doc, sent, page: link.href && pageOf(new URL(link.href)), at: Date.now() };
    changeOpening((all) => [opening, ...all.filter((each) => each.doc !== doc)]);
  }

  let page, named, visit, lastTick;

  function arrive() {
    visit = null;
    changeOpening((all) => {
      const found = all.find((each) => each.page === page || each.doc === named);
      if (found) visit = { search: found.search, doc: found.doc, ms: 0, next: 0 };
      if (found && !found.sent) send({ search: found.search, doc: found.doc, type: "click" });
      return all.filter((each) => each !== found);
    });
  }

  function tick() {
    // Looking each time also follows a single-page application from view to view.
    const here = [pageOf(location), document.querySelector("[data-esltr-page]")?.dataset.esltrPage];
    const now = performance.now();
    if (here[0] !== page || (here[1] !== named && !visit)) {
      [page, named] = here;
      arrive();
    } else if (visit && document.visibilityState === "visible") {
      // A long gap is a sleeping machine or a hidden tab, not reading.
      visit.ms += Math.min(now - lastTick, 4 * TICK_MS);
      if (visit.ms >= CHECKINS[visit.next] * 1000) {
        send({ search: visit.search, doc: visit.doc, type: "checkin", seconds: CHECKINS[visit.next++] });
      }
    }
    lastTick = now;
  }

  for (const type of ["click", "auxclick", "contextmenu"]) addEventListener(type, onResult, true);
  addEventListener("pageshow", (event) => event.persisted && !visit && arrive());
  tick();
  setInterval(tick, TICK_MS);
})();
