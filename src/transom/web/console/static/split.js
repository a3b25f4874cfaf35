// A section of two panes: an index of links, and the one that is open.

import { el, failure, fill } from "./dom.js";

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
    link.ariaCurrent = link.hash === location.hash ? "page" : null;
  }
}

/** `detailOf` takes the name in the address, which may be empty, and resolves to the content. */
export function splitSection(section, index, detailOf) {
  const detail = el("div.detail");
  const element = el(`div.split.${section}`, {}, index, detail);
  let latest;
  const show = async (name) => {
    markOpen(element.firstChild);
    detail.inert = true; // The form of the last tool must not pass for that of the next.
    const mine = (latest = detailOf(name).catch((error) => failure(error.message)));
    const content = await mine;
    if (mine !== latest) return;
    const back = el("a.back", { href: `#/${section}` }, `← All ${section}`);
    fill(detail, el("div.stack", {}, back, content)).scrollTo(0, 0);
    detail.inert = false;
    element.classList.toggle("open", name !== "");
  };
  return { element, show, replaceIndex: (other) => element.firstChild.replaceWith(other) };
}
