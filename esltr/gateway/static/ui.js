// The search page. Its whole state is in the URL, and all text enters it through text nodes.
const PAGE = 10;
const COMPARED = 100;
const asked = new URLSearchParams(location.search);
const q = asked.get("q") ?? "";
const form = document.querySelector("form");
const main = document.querySelector("main");
let about;

function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

const to = (query) => `?${new URLSearchParams(query)}`;
const note = (...content) => el("p", { class: "note" }, ...content);

async function get(path, query = {}) {
  const reply = await fetch(path + to(query), { headers: { "X-Esltr-Rehearsal": "ui" } });
  const content = await reply.json();
  if (!reply.ok) throw new Error(content.error.reason);
  return content;
}

function session(fresh) {
  if (fresh || !sessionStorage.session) sessionStorage.session = crypto.getRandomValues(new Uint32Array(3)).join("");
  return sessionStorage.session;
}

// Each field that has a value, by its dotted name, in the order of gateway.fields.
function fieldsOf(hit) {
  const flat = (value, name) =>
    value?.constructor === Object
      ? Object.entries(value).flatMap(([key, inner]) => flat(inner, name ? `${name}.${key}` : key))
      : [[name, [value ?? []].flat().map((each) => (typeof each === "object" ? JSON.stringify(each) : each)).join(", ")]];
  const place = ([name]) => (about.fields.includes(name) ? about.fields.indexOf(name) : about.fields.length);
  return flat(hit.fields, "").filter(([, text]) => text).sort((one, other) => place(one) - place(other));
}

function result(hit, rank, { link, mark }) {
  const [title, ...rest] = fieldsOf(hit).map(([, text]) => text);
  return el(
    "li",
    { "data-esltr-doc": hit.id },
    el("span", { class: "rank" }, String(rank)),
    el(
      "div",
      {},
      el(link ? "a" : "span", { class: "title", href: link, dir: "auto" }, title ?? hit.id),
      rest.length && el("p", { dir: "auto" }, rest.join(" · ")),
    ),
    mark,
  );
}

async function showSearch() {
  const from = Number(asked.get("from")) || 0;
  const page = await get("search", { q, from, size: PAGE, session: session() });
  const hits = page.hits.map((hit, place) => {
    const link = to({ q, from, doc: hit.id });
    return result(hit, from + place + 1, { link });
  });
  const renew = el("button", { class: "quiet" }, "New session");
  renew.onclick = () => session(true) && location.reload();
  const logged = page.search ? "Your searches and clicks are logged as a rehearsal." : "This search is outside the experiment.";
  return [
    note(`${page.total.toLocaleString("en")} result${page.total === 1 ? "" : "s"}. ${logged} `, renew),
    el("ol", { "data-esltr-search": page.search }, ...hits),
    el(
      "nav",
      { class: "pages" },
      from && el("a", { href: to({ q, from: Math.max(0, from - PAGE) }) }, "← Previous"),
      from + PAGE < page.total && el("a", { href: to({ q, from: from + PAGE }), class: "next" }, "Next →"),
    ),
  ];
}

// The page that a result opens, on which the tracker times the visit.
async function showDocument() {
  const hit = (await get("ui/document", { q, doc: asked.get("doc") })).hits[0];
  const back = el("a", { href: to({ q, from: asked.get("from") ?? 0 }) }, "← Results");
  if (!hit) return [note("This document is no longer among the results. ", back)];
  const fields = fieldsOf(hit);
  const rows = [...fields.slice(1), ["id", hit.id]].flatMap(([name, text]) => [el("dt", {}, name), el("dd", { dir: "auto" }, text)]);
  return [note(back), el("h2", { dir: "auto" }, fields[0]?.[1] ?? hit.id), el("dl", {}, ...rows)];
}

async function showComparison() {
  const names = [form.a.value, form.b.value];
  const [a, b] = await Promise.all(names.map((ranker) => get("ui/ranking", { q, ranker, size: COMPARED })));
  const rankIn = (ranking, hit) => ranking.hits.findIndex(({ id }) => id === hit.id) + 1 || Infinity;
  const rankText = (rank) => (rank === Infinity ? `beyond ${COMPARED}` : String(rank));
  const mark = (kind, text) => el("span", { class: `mark ${kind}` }, text);
  const left = (hit) => rankIn(b, hit) > PAGE && mark("down", `▼ to ${rankText(rankIn(b, hit))}`);
  const right = (hit, rank) => {
    const was = rankIn(a, hit);
    return was !== rank && mark(was > rank ? "up" : "down", `${was > rank ? "▲" : "▼"} from ${rankText(was)}`);
  };
  const column = (name, ranking, marked) => {
    const hits = ranking.hits.slice(0, PAGE).map((hit, place) => result(hit, place + 1, { mark: marked(hit, place + 1) }));
    return el("section", {}, el("h2", {}, name), el("ol", {}, ...hits), !hits.length && note("No results."));
  };
  return [note("Nothing here is logged."), el("div", { class: "columns" }, column(names[0], a, left), column(names[1], b, right))];
}

async function start() {
  about = await get("ui/experiment");
  const comparing = asked.has("a");
  document.title = q ? `${q} · esltr` : "esltr";
  document.body.classList.toggle("wide", comparing);
  document.querySelector("#index").textContent = about.index;
  document.querySelector("#to-search").href = to({ q });
  document.querySelector("#to-compare").href = to({ q, a: about.rankers[0], b: about.rankers.at(-1) });
  document.querySelector(comparing ? "#to-compare" : "#to-search").ariaCurrent = "page";
  form.q.defaultValue = q;
  for (const side of comparing ? ["a", "b"] : []) {
    form[side].append(...about.rankers.map((name) => new Option(name, name, name === asked.get(side), name === asked.get(side))));
    form[side].onchange = () => form.submit();
  }
  const rankers = form.querySelector("fieldset");
  rankers.hidden = rankers.disabled = !comparing;
  if (!q.trim()) return [];
  const content = await (comparing ? showComparison() : asked.has("doc") ? showDocument() : showSearch());
  return about.fields.length ? content : [...content, note("To see more than ids, list fields under gateway.fields in esltr.yaml.")];
}

// Back may bring the page as it was left, with the choices that led away from it.
addEventListener("pageshow", (event) => event.persisted && form.reset());
main.replaceChildren(...(await start().catch((error) => [el("p", { role: "alert" }, `The search failed: ${error.message}`)])));
main.ariaBusy = "false";
