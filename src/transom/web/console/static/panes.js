// A section of two panes: an index of links, and the one that is open.

import { el, fill } from "./dom.js";
import { failureOf } from "./session.js";

export const addressOf = (section, name) =>
  `#/${section}/${name.split("/").map(encodeURIComponent).join("/")}`;

/** Links under the headings that `groupOf` gives, in the order of their first appearance. */
export function grouped(items, groupOf, linkOf) {
  return [...Map.groupBy(items, groupOf)].map(([group, members]) => [
    group && el("h2", {}, group),
    el(
      "ul",
      {},
      members.map((item) => el("li", {}, linkOf(item))),
    ),
  ]);
}

export function markOpen(index) {
  for (const link of index.querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#${location.hash.split("#")[1]}` ? "page" : null;
  }
}

/** Builds a two-pane section. `detailOf` resolves the name in the address, if any, to content. */
export function twoPanes(app, section, index, detailOf) {
  const detail = el("div.detail");
  const element = el(`div.split.${section}`, {}, index, detail);
  let latest, shown;
  const show = async (name) => {
    if (name === shown) return; // Only the section of a guide has changed.
    shown = undefined;
    markOpen(element.firstChild);
    detail.inert = true; // The last tool's form must not be mistaken for the next one's.
    const retry = () => {
      shown = undefined;
      return app.redraw();
    };
    const mine = (latest = detailOf(name).catch((error) => failureOf(app, error, retry)));
    const content = await mine;
    if (mine !== latest) return;
    const back = el("a.back", { href: `#/${section}` }, `← All ${section}`);
    fill(detail, el("div.stack", {}, back, content)).scrollTo(0, 0);
    detail.inert = false;
    shown = name;
    element.classList.toggle("open", name !== "");
    element.querySelector(".index [aria-current]")?.scrollIntoView({ block: "nearest" });
  };
  return { element, show, replaceIndex: (other) => element.firstChild.replaceWith(other) };
}
