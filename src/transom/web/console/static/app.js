// Starts the console, and shows the section that the address names.

import { read } from "./api.js";
import { connectSection } from "./connect.js";
import { el, failure, fill } from "./dom.js";
import { guidesSection } from "./guides.js";
import { loadCatalog, sessionControls } from "./session.js";
import { toolsSection } from "./tools.js";

const SECTIONS = new Map([
  ["connect", connectSection],
  ["tools", toolsSection],
  ["guides", guidesSection],
]);
const main = document.getElementById("main");
const app = { server: null, catalog: null, redraw, refresh };
let open = null;

function place() {
  const [, name, ...rest] = location.hash.split("/");
  const item = new URLSearchParams(`=${rest.join("/")}`).get("");
  return SECTIONS.has(name) ? { name, item } : { name: "connect", item: "" };
}

function redrawFrame() {
  const { name, item } = place();
  document.getElementById("name").textContent = app.server.name;
  document.title = [item, `${app.server.name} MCP server`].filter(Boolean).join(" · ");
  for (const link of document.querySelectorAll("#sections a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    link.hidden = link.hash === "#/guides" && !app.catalog?.guides.length;
  }
  fill(document.getElementById("session"), sessionControls(app));
}

async function show() {
  const { name, item } = place();
  redrawFrame();
  // A section is kept while the catalogue is the same, so that a search outlives a click.
  if (open?.name !== name || open.catalog !== app.catalog) {
    open = { name, catalog: app.catalog, ...SECTIONS.get(name)(app) };
    fill(main, open.element);
  }
  await open.show(item);
}

/** Shows the place that the address names, and takes the keyboard there. */
async function redraw() {
  await show();
  const heading = main.querySelector(".open h1");
  if (heading) heading.tabIndex = -1;
  (heading ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Takes in a new catalogue, and leaves the open tool's form as it was filled. */
function refresh() {
  redrawFrame();
  open.catalog = app.catalog;
  open.refresh();
}

function focusSearch(event) {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
}

try {
  [app.server, app.catalog] = await Promise.all([read("server"), loadCatalog()]);
  addEventListener("hashchange", redraw);
  addEventListener("keydown", focusSearch);
  document.getElementById("skip").addEventListener("click", () => main.focus());
  await show();
} catch (error) {
  fill(main, el("div.page", {}, failure(error.message)));
}
