// The Tools section: the searchable list, and the page of one tool.

import { read } from "./api.js";
import { callPanel } from "./call.js";
import {
  badge,
  button,
  codeBlock,
  contextSize,
  count,
  el,
  figures,
  fill,
  prose,
  size,
} from "./dom.js";
import { coloured } from "./json.js";
import { addressOf, grouped, markOpen, twoPanes } from "./panes.js";
import { failureOf, signInPage } from "./session.js";

const PAGE = 50;
const TYPING_PAUSE = 120;
const MODES = {
  direct: "An agent is given every tool by name.",
  search: "An agent is given a few tools, and finds the other operations with search_operations.",
  docs: "An agent is given the documentation tools. It does not call the API.",
};
// A script tool's description teaches an agent how to call it, and is under Definition.
const FOR_PEOPLE = {
  run_script: `Write Python that calls this server's reads with call and items. The value of its
    last line is the result.`,
  preview_script: `Write Python that reads and writes with call and items. Preview shows its
    changes, and makes none until you say so.`,
};
FOR_PEOPLE.run_write_script = FOR_PEOPLE.preview_script;

export function toolsSection(app) {
  if (!app.catalog) return { element: signInPage(app, "tools"), show() {} };
  const detailOf = async (name) => (name ? toolPage(app, name) : overview(app.catalog));
  const section = twoPanes(app, "tools", catalogIndex(app), detailOf);
  return { ...section, refresh: () => section.replaceIndex(catalogIndex(app)) };
}

function overview({ tools, mode, listBytes }) {
  const having = (effect) => String(tools.filter((tool) => tool.effect === effect).length);
  return [
    el("h1", {}, "Tools"),
    el("p.lead", {}, `${MODES[mode]} Choose one to see what it takes, and to try it.`),
    figures(".card", {
      Read: having("read"),
      Write: having("write"),
      Delete: having("delete"),
      "Tool list": size(listBytes),
    }),
    el("div.groups", {}, [...Map.groupBy(inGroups(tools), (tool) => tool.group)].map(groupCard)),
  ];
}

/** A group's name and what it can do. It leads to the group's first tool. */
function groupCard([group, tools]) {
  const effects = ["read", "write", "delete"].map((effect) => {
    const { length } = tools.filter((tool) => tool.effect === effect);
    return length > 0 && badge(effect, count(length, effect));
  });
  const href = addressOf("tools", tools[0].name);
  return group && el("a.card", { href }, el("h2", {}, group), el("div.row", {}, effects));
}

async function toolPage(app, name) {
  const { panels } = app.session;
  const tool = await read("tool", { name });
  const { definition, about, bytes } = tool;
  const version = JSON.stringify(definition);
  // A panel is kept, so that leaving a tool loses no form or answer.
  if (!panels.has(version)) panels.set(version, callPanel(app, tool));
  return [
    el(
      "div.row",
      {},
      el("h1.mono", {}, name),
      badge(tool.effect),
      tool.confirm && badge("plain", "asks first"),
    ),
    tool.builtin && FOR_PEOPLE[name] ? el("p", {}, FOR_PEOPLE[name]) : prose(about),
    figures("", {
      Scope: el("code", {}, tool.scope),
      "Context size": contextSize(bytes),
      "An agent finds it": tool.listed ? "In the tool list" : "By search",
    }),
    panels.get(version),
    el(
      "details",
      {},
      el("summary", {}, "Definition, as an agent gets it"),
      codeBlock("JSON", coloured(version)),
    ),
  ];
}

function catalogIndex(app) {
  const tools = inGroups(app.catalog.tools);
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
  const trouble = el("div.stack.tight");
  const list = el("nav", { "aria-label": "Tools" });

  const entry = (tool) =>
    el(
      "a",
      { href: addressOf("tools", tool.name) },
      el("div.entry", {}, el("code", {}, tool.name), badge(tool.effect)),
      el("div.entry.small", {}, el("span", {}, tool.summary)),
      el("div.entry.facts", {}, el("span", {}, `Scope ${tool.scope}`), sizes.get(tool.name)),
    );

  let found = tools;
  let searching;

  /** Shows at once the tools that hold what was typed, and then what the server finds. */
  const find = async () => {
    const [query, wanted] = [search.value.trim(), effect.value];
    const isCurrent = () => query === search.value.trim() && wanted === effect.value;
    const candidates = tools.filter((tool) => [tool.effect, ""].includes(wanted));
    found = matching(candidates, query, []);
    draw(PAGE);
    fill(trouble);
    if (!query) return;
    status.textContent = "Searching…";
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
    if (!isCurrent()) return;
    const ranked = await read("search", { query, effect: wanted }).catch((error) => error);
    if (!isCurrent()) return;
    if (ranked instanceof Error) {
      status.textContent = "The search failed. Only tools with these very words are listed.";
      fill(trouble, failureOf(app, ranked, find));
    } else {
      found = matching(candidates, query, ranked);
      draw(PAGE);
    }
  };

  const draw = (limit) => {
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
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
      grouped(shown, (tool) => (search.value.trim() ? "" : tool.group), entry),
      found.length > limit && button("", "Show more", showMore),
    );
    markOpen(list);
    [...list.querySelectorAll("a")].find(({ hash }) => hash === focused)?.focus();
    const part = found.length < tools.length ? `${found.length} of ` : "";
    const none = tools.length ? "No tool matches." : "There are no tools to show.";
    status.textContent = found.length ? part + count(tools.length, "tool") : none;
  };

  const filters = el("div.row", { oninput: () => (searching = find()) }, search, effect);
  const onkeydown = async (event) => {
    moveFocus(event, [search, ...list.querySelectorAll("a")]);
    if (event.key !== "Enter" || event.target !== search) return;
    await searching;
    list.querySelector("a")?.click();
  };
  draw(PAGE);
  const top = el("div.filters.stack.tight", {}, filters, status, trouble);
  return el("div.index", { onkeydown }, top, list);
}

/** Lists tools by group. Tools without a group get a heading of their own. */
function inGroups(tools) {
  const other = tools.some((tool) => tool.group) ? "General" : "";
  const named = tools.map((tool) => ({ ...tool, group: tool.group || other }));
  return [...Map.groupBy(named, (tool) => tool.group).values()].flat();
}

/**
 * The tools that the server `ranked`, then any other that has every word, such as one of transom's
 * own. A name that is being typed comes first.
 */
function matching(tools, query, ranked) {
  if (!query) return tools;
  const words = query.toLowerCase().split(/\s+/);
  const hasEveryWord = ({ name, summary, group }) =>
    words.every((word) => `${name} ${summary} ${group}`.toLowerCase().includes(word));
  const isTyped = ({ name }) => name.toLowerCase().startsWith(query.toLowerCase());
  const hits = ranked.flatMap((name) => tools.filter((tool) => tool.name === name));
  const all = new Set([...hits, ...tools.filter(hasEveryWord)]);
  return [...all].sort((a, b) => isTyped(b) - isTyped(a));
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
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}
