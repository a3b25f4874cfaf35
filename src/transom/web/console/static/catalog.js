// The searchable list of tools.

import { read } from "./api.js";
import { badge, button, count, el, fill, size } from "./dom.js";
import { addressOf, grouped, markOpen } from "./split.js";

const PAGE = 50;

export function catalogIndex(all) {
  const tools = inGroups(all);
  const sizes = new Map();
  const search = el("input", {
    id: "search",
    type: "search",
    placeholder: "Search tools",
    "aria-label": "Search tools",
    "aria-keyshortcuts": "/",
    autocapitalize: "off",
  });
  const effect = el(
    "select",
    { "aria-label": "Effect" },
    el("option", { value: "" }, "All"),
    ["Read", "Write", "Delete"].map((name) => el("option", { value: name.toLowerCase() }, name)),
  );
  const status = el("p.muted.small", { role: "status" });
  const list = el("nav", { "aria-label": "Tools" });

  const entry = (tool) =>
    el(
      "a",
      { href: addressOf("tools", tool.name) },
      el("div.entry", {}, el("code", {}, tool.name), badge(tool.effect)),
      el("div.entry.small", {}, el("span", {}, tool.summary)),
      el("div.entry.facts", {}, el("span", {}, `Scope ${tool.scope}`), sizes.get(tool.name)),
    );

  const draw = (limit) => {
    const words = search.value.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
    const found = ranked(tools, words).filter((tool) => [tool.effect, ""].includes(effect.value));
    const shown = found.slice(0, limit);
    measure(
      shown.filter(({ name }) => !sizes.has(name)),
      sizes,
    );
    const showMore = () => {
      draw(limit + PAGE);
      list.querySelectorAll("a")[limit].focus();
    };
    fill(
      list,
      grouped(shown, (tool) => (words.length ? "" : tool.group), entry),
      found.length > limit && button("", "Show more", showMore),
    );
    markOpen(list);
    const part = found.length < tools.length ? `${found.length} of ` : "";
    status.textContent = found.length ? part + count(tools.length, "tool") : "No tool matches.";
  };

  const filters = el("div.row", { oninput: () => draw(PAGE) }, search, effect);
  const onkeydown = (event) => moveFocus(event, [search, ...list.querySelectorAll("a")]);
  draw(PAGE);
  return el("div.index", { onkeydown }, el("div.filters.stack.tight", {}, filters, status), list);
}

/** The tools of a group together, and those with none under a heading of their own. */
function inGroups(tools) {
  const other = tools.some((tool) => tool.group) ? "General" : "";
  const named = tools.map((tool) => ({ ...tool, group: tool.group || other }));
  return [...Map.groupBy(named, (tool) => tool.group).values()].flat();
}

/** Those that have every word. A word in the name counts most, and a shorter name is closer. */
function ranked(tools, words) {
  if (!words.length) return tools;
  const score = ({ name }) =>
    words.filter((word) => name.toLowerCase().includes(word)).length + 1 / (1 + name.length);
  const matches = (tool) => {
    const text = `${tool.name} ${tool.summary} ${tool.group}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return tools.filter(matches).sort((a, b) => score(b) - score(a));
}

/** Gives each tool an element in `sizes` at once, and fills it when the server has answered. */
async function measure(tools, sizes) {
  if (!tools.length) return;
  for (const { name } of tools) sizes.set(name, el("span.size"));
  const bytes = await read(
    "sizes",
    tools.map(({ name }) => ["name", name]),
  ).catch(() => ({}));
  for (const [name, value] of Object.entries(bytes)) sizes.get(name).textContent = size(value);
}

function moveFocus(event, stops) {
  const at = stops.indexOf(event.target);
  if (event.key === "Enter" && at === 0) stops[1]?.click();
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}
