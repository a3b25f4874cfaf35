// The Tools section: the catalogue, and the page of one tool.

import { read } from "./api.js";
import { catalogIndex } from "./catalog.js";
import { badge, codeBlock, contextSize, el, figures, size } from "./dom.js";
import { coloured } from "./json.js";
import { prose } from "./prose.js";
import { signInPage } from "./session.js";
import { splitSection } from "./split.js";
import { trial } from "./trial.js";

const MODES = {
  direct: "An agent is given every tool by name.",
  search: "An agent is given a few tools, and finds the other operations with search_operations.",
  docs: "An agent is given the documentation tools. It does not call the API.",
};

export function toolsSection(app) {
  if (!app.catalog) return { element: signInPage(app, "tools"), show() {} };
  const detailOf = async (name) => (name ? toolPage(app, name) : overview(app.catalog));
  const section = splitSection("tools", catalogIndex(app.catalog.tools), detailOf);
  return { ...section, refresh: () => section.replaceIndex(catalogIndex(app.catalog.tools)) };
}

function overview({ tools, mode, listBytes }) {
  const having = (effect) => String(tools.filter((tool) => tool.effect === effect).length);
  return [
    el("h1", {}, "Tools"),
    el("p.muted", {}, `${MODES[mode]} Choose one to see what it takes, and to try it.`),
    figures(".card", {
      Read: having("read"),
      Write: having("write"),
      Delete: having("delete"),
      "Tool list": size(listBytes),
    }),
  ];
}

async function toolPage(app, name) {
  const { definition, about, bytes, ...tool } = await read("tool", { name });
  return [
    el(
      "div.row",
      {},
      el("h1.mono", {}, name),
      badge(tool.effect),
      tool.confirm && badge("plain", "asks first"),
    ),
    prose(about),
    figures("", {
      Scope: el("code", {}, tool.scope),
      "Context size": contextSize(bytes),
      "An agent finds it": tool.listed ? "In the tool list" : "By search",
    }),
    trial(app, tool, definition),
    el(
      "details",
      {},
      el("summary", {}, "Definition, as an agent gets it"),
      codeBlock("JSON", coloured(JSON.stringify(definition))),
    ),
  ];
}
