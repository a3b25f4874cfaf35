// The Guides section.

import { read } from "./api.js";
import { el } from "./dom.js";
import { prose } from "./prose.js";
import { needsKey, signInPage } from "./session.js";
import { addressOf, grouped, splitSection } from "./split.js";

export function guidesSection(app) {
  if (needsKey(app)) return { element: signInPage(app, "guides"), show() {} };
  const folderOf = ({ slug }) => (slug.includes("/") ? slug.split("/")[0] : "");
  const guides = app.catalog.guides.toSorted((a, b) => folderOf(a).localeCompare(folderOf(b)));
  const link = ({ slug, title }) => el("a", { href: addressOf("guides", slug) }, title);
  const index = el(
    "div.index",
    {},
    el("nav", { "aria-label": "Guides" }, grouped(guides, folderOf, link)),
  );

  return splitSection("guides", index, async (name) => {
    const slug = name || guides[0]?.slug;
    if (!slug) return el("p.muted", {}, "There are no guides to show.");
    const nodes = await read("guide", { slug });
    const title = guides.find((guide) => guide.slug === slug)?.title;
    return [
      nodes[0]?.tag !== "h1" && el("h1", {}, title),
      prose(nodes, (href) => locate(href, slug, guides)),
    ];
  });
}

/** The address of the guide that a relative link names, with or without its extension. */
function locate(href, from, guides) {
  const pathOf = (link, base = "") => URL.parse(link, `guide://host/${base}`)?.pathname;
  const path = pathOf(href, from)?.replace(/(\.\w+|\/)$/, "");
  const target = guides.find(({ slug }) =>
    [path, `${path}/index`, `${path}/_index`].includes(pathOf(slug)),
  );
  return target && target.slug !== from ? addressOf("guides", target.slug) : null;
}
