// Starts the console, and shows the section that the address names.

import { read } from "./api.js";
import { connectSection } from "./connect.js";
import { el, fill } from "./dom.js";
import { guidesSection } from "./guides.js";
import { failureOf, loadCatalog, newSession, sessionControls } from "./session.js";
import { toolsSection } from "./tools.js";

const SECTIONS = new Map([
  ["connect", connectSection],
  ["tools", toolsSection],
  ["guides", guidesSection],
]);
const main = document.getElementById("main");
const app = { server: null, catalog: null, session: newSession(), redraw, refresh };
let open = null;
/** The key under which the tab stores this history entry's scroll position. */
let scrollSlot = null;

/** Parses the address, which is `#/section/item#anchor`. */
function route() {
  const decoded = (text) => new URLSearchParams(`=${text}`).get("");
  const [, path = "", anchor = ""] = location.hash.split("#");
  const [, name, ...rest] = path.split("/");
  if (!SECTIONS.has(name)) return { name: "connect", item: "", anchor: "" };
  return { name, item: decoded(rest.join("/")), anchor: decoded(anchor) };
}

function redrawFrame() {
  const { name, item } = route();
  document.getElementById("name").textContent = app.server.title;
  document.title = [item, `${app.server.title} MCP server`].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll("#sections a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    link.hidden = link.hash === "#/guides" && !app.catalog?.guides.length;
  }
  fill(document.getElementById("session"), sessionControls(app));
}

async function show() {
  const { name, item } = route();
  redrawFrame();
  // A section is kept while the catalog is the same, so that a search outlives a click.
  if (open?.name !== name || open.catalog !== app.catalog) {
    open = { name, catalog: app.catalog, ...SECTIONS.get(name)(app) };
    fill(main, open.element);
  }
  await open.show(item);
}

/** Shows the page that the address names, restores its scroll position, and moves the focus. */
async function redraw() {
  scrollSlot = null;
  if (!history.state) history.replaceState(`scroll ${Math.random()}`, "");
  const slot = history.state;
  await show();
  if (slot !== history.state) return;
  const { name, item, anchor } = route();
  const section = anchor && anchored(anchor);
  focus(section || (name === "tools" && !item ? main : heading()));
  if (section && !(slot in sessionStorage)) section.scrollIntoView();
  else scroller().scrollTo(0, Number(sessionStorage[slot] ?? 0));
  scrollSlot = slot;
  for (const link of document.querySelectorAll("#notices a")) {
    if (link.hash === location.hash) link.parentElement.remove();
  }
}

const heading = () => [...main.querySelectorAll("h1")].find((h1) => h1.checkVisibility()) ?? main;

function focus(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** Finds an anchor's element by its letters, since site generators differ in punctuation. */
function anchored(anchor) {
  const letters = (text) => text.normalize("NFKD").replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();
  const marked = [...main.querySelectorAll("[data-anchor]")];
  return marked.find(({ dataset }) => letters(dataset.anchor) === letters(anchor));
}

/** The element that scrolls: a pane on a wide screen, and the whole page on a phone. */
function scroller() {
  const pane = main.querySelector(".detail") ?? main;
  return pane.scrollHeight > pane.clientHeight ? pane : document.scrollingElement;
}

function rememberScroll() {
  if (scrollSlot && scrollSlot === history.state) sessionStorage[scrollSlot] = scroller().scrollTop;
}

/** Applies a new catalog, and leaves the open tool's form as it was filled. */
function refresh() {
  redrawFrame();
  open.catalog = app.catalog;
  open.refresh?.();
}

function focusSearch(event) {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
}

try {
  [app.server, app.catalog] = await Promise.all([read("server"), loadCatalog()]);
  if (app.server.icon) {
    document.querySelector(".brand img").src = app.server.icon;
    document.querySelector("link[rel=icon]").href = app.server.icon;
  }
  addEventListener("hashchange", redraw);
  addEventListener("signedout", redrawFrame);
  // A scroll event fires at the next frame, and a link may be followed before that.
  for (const type of ["scroll", "click"]) addEventListener(type, rememberScroll, { capture: true });
  history.scrollRestoration = "manual";
  addEventListener("keydown", focusSearch);
  document.getElementById("skip").addEventListener("click", () => focus(heading()));
  await redraw();
} catch (error) {
  fill(main, el("div.page.stack", {}, failureOf(app, error, () => location.reload())));
}
