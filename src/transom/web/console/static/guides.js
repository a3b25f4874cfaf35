// The Guides section.

import { read } from "./api.js";
import { codeBlock, el, prose } from "./dom.js";
import { coloured, parse } from "./json.js";
import { addressOf, grouped, twoPanes } from "./panes.js";
import { needsKey, signInPage } from "./session.js";

export function guidesSection(app) {
  if (needsKey(app)) return { element: signInPage(app, "guides"), show() {} };
  if (!app.catalog.guides.length) {
    const element = el("div.page", {}, el("p.empty", {}, "There are no guides to show."));
    return { element, show() {} };
  }
  const folderOf = ({ slug }) => (slug.includes("/") ? slug.split("/")[0] : "");
  const guides = app.catalog.guides.toSorted((a, b) => folderOf(a).localeCompare(folderOf(b)));
  const link = ({ slug, title }) => el("a", { href: addressOf("guides", slug) }, title);
  const index = el(
    "div.index",
    {},
    el("nav", { "aria-label": "Guides" }, grouped(guides, folderOf, link)),
  );

  return twoPanes(app, "guides", index, async (name) => {
    const slug = name || guides[0].slug;
    const nodes = await read("guide", { slug });
    const title = guides.find((guide) => guide.slug === slug)?.title;
    const text = prose(nodes, (href) => locate(href, slug, guides));
    for (const pre of text.querySelectorAll("pre")) pre.replaceWith(example(pre.textContent));
    const heading = nodes[0]?.tag !== "h1" && el("h1", {}, title);
    const article = el("article.stack.loose", {}, heading, text, neighbours(guides, slug));
    return el("div.guide", {}, outline(text, slug), article);
  });
}

const example = (code) => codeBlock(parse(code) === undefined ? "Example" : "JSON", coloured(code));

/** Links to a guide's sections, if it has several. They start folded where they lie above it. */
function outline(text, slug) {
  const link = ({ dataset, textContent }) => {
    const href = `${addressOf("guides", slug)}#${encodeURIComponent(dataset.anchor)}`;
    return el("a", { href }, textContent);
  };
  const links = [...text.querySelectorAll("h2[data-anchor]")].map(link);
  const open = matchMedia("(min-width: 76rem)").matches;
  const label = "On this page";
  const list = el("nav", { "aria-label": label }, links);
  return links.length > 1 && el("details.outline", { open }, el("summary", {}, label), list);
}

function neighbours(guides, slug) {
  const at = guides.findIndex((guide) => guide.slug === slug);
  const link = (guide, rel, label) =>
    guide &&
    el(
      "a.card",
      { href: addressOf("guides", guide.slug), rel },
      el("span.caption", {}, label),
      guide.title,
    );
  const links = [link(guides[at - 1], "prev", "Previous"), link(guides[at + 1], "next", "Next")];
  return guides.length > 1 && el("nav.neighbours", { "aria-label": "Nearby guides" }, links);
}

/** The console's address for a link from one guide to another, or to a section. */
function locate(href, from, guides) {
  const url = (link, base = "") => URL.parse(link, `guide://host/${base}`);
  const pageOf = (link, base) =>
    url(link, base)
      ?.pathname.replace(/\.(mdx?|markdown|html?)$/i, "")
      .replace(/(\/(_?index|readme))?\/?$/i, "")
      .toLowerCase();
  const encoded = (slug) => slug.split("/").map(encodeURIComponent).join("/");
  if (url(href)?.host !== "host") return null;
  const address = (slug) => addressOf("guides", slug) + url(href).hash;
  if (href.startsWith("#")) return address(from);

  const pages = new Map(guides.map(({ slug }) => [pageOf(encoded(slug)), slug]));
  // A link is relative to the source file, or to the folder that a site serves the page as.
  const bases = [encoded(from), `${encoded(from)}/`];
  if (href.split("#")[0].endsWith("/") && !/(^|\/)(_?index|readme)$/i.test(from)) bases.reverse();
  const exact = bases.map((base) => pages.get(pageOf(href, base))).filter(Boolean);
  if (exact.length) return address(exact.find((slug) => slug !== from) ?? from);
  // A site may serve the folder below a prefix, and Hugo's `ref` takes the end of a path.
  const path = pageOf(href);
  const near = [...pages].filter(([page]) => page && (path.endsWith(page) || page.endsWith(path)));
  return path && near.length === 1 ? address(near[0][1]) : null;
}
