// The Connect section: the address, and a tab for each client.

import { endpointOf, instructions } from "./clients.js";
import { codeBlock, contextSize, copyButton, el, figures, fill } from "./dom.js";
import { coloured } from "./json.js";
import { prose } from "./prose.js";

export function connectSection({ server, catalog }) {
  const address = el("code", {}, endpointOf(server));
  const { required, oauth } = server.signIn;
  const element = el(
    "div.page.stack",
    {},
    el(
      "div.stack.tight",
      {},
      el("h1", {}, `Connect to ${server.name}`),
      el("p.muted", {}, "Give this address to any client that speaks the Model Context Protocol."),
    ),
    el("div.card.address.row.apart", {}, address, copyButton(address)),
    figures("", {
      "Sign-in": oauth ? "OAuth" : required ? "API key" : "None",
      Transport: "Streamable HTTP",
      Tools: catalog && el("a", { href: "#/tools" }, String(catalog.tools.length)),
      "Context for the tool list": catalog && contextSize(catalog.listBytes),
      Description: el("a", { href: "openapi.json" }, "openapi.json"),
    }),
    clientTabs(instructions(server)),
    catalog &&
      el(
        "section.card.stack.instructions",
        {},
        el("h2", {}, "What an agent is told"),
        prose(catalog.instructions),
      ),
  );
  return { element, show() {} };
}

function clientTabs(clients) {
  const panel = el("div.stack", { role: "tabpanel" });
  const select = (chosen) => {
    tabs.forEach((tab, index) => {
      tab.setAttribute("aria-selected", index === chosen);
      tab.tabIndex = index === chosen ? 0 : -1;
    });
    const { name, warning, steps, place, snippet } = clients[chosen];
    panel.setAttribute("aria-label", name);
    fill(
      panel,
      warning && el("p.notice", {}, warning),
      el(
        "ol.steps",
        {},
        steps.map((step) => step && el("li", {}, step)),
      ),
      codeBlock(place, coloured(snippet)),
    );
  };
  const tabs = clients.map(({ name }, index) => {
    const onkeydown = ({ key }) => {
      const next = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[key];
      if (next !== undefined) tabs.at(next % tabs.length).focus();
    };
    const choose = () => select(index);
    return el("button", { role: "tab", onclick: choose, onfocus: choose, onkeydown }, name);
  });
  select(0);
  const list = el("div.tabs", { role: "tablist", "aria-label": "Clients" }, tabs);
  return el("section.card.stack", {}, list, panel);
}
