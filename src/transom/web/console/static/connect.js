// The Connect section: the address, and how each client is pointed at it.
// A snippet names a variable, never the pasted key.

import { simplestRevision, request } from "./api.js";
import { attributeFields } from "./attributes.js";
import { codeBlock, contextSize, copyButton, el, figures, fill, prose } from "./dom.js";
import { coloured } from "./json.js";

export function connectSection({ server, catalog }) {
  const [address, details] = [el("code"), el("div.connect")];
  const draw = () => {
    const toolset = choice.value;
    // The tab that is open stays open, so that its snippet is seen to change.
    const client = details.querySelector("[role=tab][aria-selected=true]")?.textContent;
    const served = catalog?.endpoints[toolset];
    fill(address, endpointOf(server, toolset));
    fill(
      details,
      clientTabs(instructions(server, toolset, headers()), client),
      endpointFacts(server, toolset, served),
      served && agentInstructions(served),
    );
  };
  const { fields, headers } = attributeFields(server, draw);
  const choice = el(
    "select",
    { onchange: draw },
    ["", ...server.toolsets].map((value) => el("option", { value }, toolsetLabel(value))),
  );
  draw();
  const hero = el(
    "div.page.stack",
    {},
    el(
      "div.stack.tight",
      {},
      el("h1", {}, `Connect to ${server.title}`),
      el("p.lead", {}, "Give this address to any client that speaks the Model Context Protocol."),
    ),
    el(
      "div.filter",
      {},
      el("div.address", {}, address, copyButton(address)),
      [["Toolset", choice], ...fields].map((field) => el("label", {}, field)),
    ),
  );
  const element = el(
    "div.landing",
    {},
    el("div.hero", {}, hero),
    el("div.page.stack", {}, details, vendorLinks(server)),
  );
  return { element, show() {} };
}

function vendorLinks(server) {
  const links = Object.entries(server.links).map(([label, href]) => el("a", { href }, label));
  return links.length > 0 && el("footer.links", {}, ...links);
}

function toolsetLabel(toolset) {
  const name = toolset.replace(/(^|\/)read-only$/, "");
  return (name || "All tools") + (name === toolset ? "" : ", read-only");
}

/** An endpoint's figures. `served` is given only if the visitor may see it. */
function endpointFacts(server, toolset, served) {
  const { required, oauth } = server.signIn;
  const tools = served && String(served.tools);
  return el(
    "section.card.stack.about",
    {},
    el("h2", {}, "This server"),
    figures("", {
      "Sign-in": oauth ? "OAuth" : required ? "API key" : "None",
      Transport: "Streamable HTTP",
      Tools: served && (toolset ? tools : el("a", { href: "#/tools" }, tools)),
      "Context for the tool list": served && contextSize(served.listBytes),
      Description: el("a", { href: "openapi.json" }, "openapi.json"),
      Version: server.version,
      Website: server.websiteUrl && el("a", { href: server.websiteUrl }, server.title),
      "Your apps": server.signIn.hasConnections && el("a", { href: "connections" }, "Connections"),
    }),
  );
}

const agentInstructions = ({ instructions }) =>
  el(
    "section.card.stack.instructions",
    {},
    el("h2", {}, "What an agent is told"),
    prose(instructions),
  );

/** Colours a command's name, its options and its quoted words. */
function colouredCommand(command) {
  return command.split(/(^\w+|"[^"]*"|'[^']*'|(?<=\s)--?\w+)/).map((part, index) => {
    if (index % 2 === 0) return part;
    const kind = /^["']/.test(part) ? "string" : part.startsWith("-") ? "literal" : "key";
    return el(`span.${kind}`, {}, part);
  });
}

function clientTabs(clients, opened) {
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
      codeBlock(place, place === "Terminal" ? colouredCommand(snippet) : coloured(snippet)),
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
  select(Math.max(0, clients.findIndex(({ name }) => name === opened)));
  const list = el("div.tabs", { role: "tablist", "aria-label": "Clients" }, tabs);
  return el("section.card.stack", {}, el("h2", {}, "Add it to your client"), list, panel);
}

const CLIENTS = {
  "Claude Code": ({ id, url, keyHeaders, variable, signIn }) => {
    const headers = signIn.byKey ? keyHeaders(`$${variable}`) : [];
    const options = headers.map((pair) => ` \\\n  --header "${pair.join(": ")}"`).join("");
    return {
      steps: [
        signIn.byKey && `Put your key in the environment variable ${variable}.`,
        "Run the command below.",
        signIn.oauth
          ? `In Claude Code, run /mcp and choose ${id} to sign in.`
          : "In Claude Code, run /mcp to see that it is connected.",
      ],
      place: "Terminal",
      snippet: `claude mcp add --transport http ${id} ${quoted(url)}${options}`,
    };
  },

  Claude: (target) => ({
    warning: hostedWarning("Claude", target),
    steps: [
      "Open Customize, then Connectors. On a Team or Enterprise plan, an owner adds connectors.",
      "Choose +, then Add custom connector, and paste the address below.",
      target.signIn.oauth ? "Choose Add, then Connect to sign in." : "Choose Add.",
    ],
    place: "Remote MCP server URL",
    snippet: target.url,
  }),

  ChatGPT: (target) => ({
    warning: hostedWarning("ChatGPT", target),
    steps: [
      "Open Settings, Apps, Advanced settings, and turn on Developer mode.",
      "Choose Create app, and paste the address below.",
      `Under Authentication, choose ${target.signIn.required ? "OAuth" : "No authentication"}.`,
    ],
    place: "MCP server URL",
    snippet: target.url,
  }),

  Cursor: ({ id, url, keyHeaders, variable, signIn }) => {
    const key = `\${env:${variable}}`;
    const headers = signIn.byKey ? Object.fromEntries(keyHeaders(key)) : undefined;
    return {
      steps: [
        signIn.byKey && `Put your key in the environment variable ${variable}.`,
        "Add this to .cursor/mcp.json in a project, or to ~/.cursor/mcp.json for all projects.",
        signIn.oauth ? "Restart Cursor, and sign in when it asks." : "Restart Cursor.",
      ],
      place: ".cursor/mcp.json",
      snippet: JSON.stringify({ mcpServers: { [id]: { url, headers } } }, null, 2),
    };
  },

  "VS Code": ({ id, url, keyHeaders, signIn }) => {
    const settings = { servers: { [id]: { type: "http", url } } };
    if (signIn.byKey) {
      const input = {
        type: "promptString",
        id: `${id}-key`,
        description: "API key",
        password: true,
      };
      settings.servers[id].headers = Object.fromEntries(keyHeaders(`\${input:${input.id}}`));
      settings.inputs = [input];
    }
    return {
      steps: [
        "Add this to .vscode/mcp.json in your workspace.",
        "Choose Start, above the server's name in that file.",
        signIn.required &&
          (signIn.oauth ? "Sign in when it asks." : "Paste your key when it asks."),
      ],
      place: ".vscode/mcp.json",
      snippet: JSON.stringify(settings, null, 2),
    };
  },

  curl: ({ url, keyHeaders, variable, signIn, revisions }) => {
    const { headers, body } = request(simplestRevision(revisions), "tools/list");
    const own = signIn.required ? keyHeaders(`$${variable}`) : [];
    const lines = [
      `curl ${quoted(url)}`,
      ...[...own, ...Object.entries(headers)].map((pair) => `-H "${pair.join(": ")}"`),
      `-d ${quoted(body)}`,
    ];
    return {
      steps: [
        signIn.required && `Put your key or token in the environment variable ${variable}.`,
        "Run the command below to list the tools. The server needs no handshake first.",
      ],
      place: "Terminal",
      snippet: lines.join(" \\\n  "),
    };
  },
};

const endpointOf = ({ publicUrl, path }, toolset) =>
  (publicUrl ?? new URL(".", location.href).href).replace(/\/+$/, "") +
  (toolset ? `${path.replace(/\/+$/, "")}/${toolset}` : path);

/** For each client: its name, `steps`, a `snippet`, the snippet's `place`, and any `warning`. */
function instructions(server, toolset, chosen) {
  const { required, oauth, keyHeader, attributes } = server.signIn;
  // What must be chosen, and is not yet, shows as a blank to fill in.
  const blanks = attributes.filter((each) => each.required).map(({ name }) => [name, "<yours>"]);
  const target = {
    // The id has only letters, digits, underscores and hyphens, so it needs no quoting.
    id: toolset ? `${server.name}-${toolset.replace("/", "-")}` : server.name,
    url: endpointOf(server, toolset),
    revisions: server.revisions,
    variable: `${server.name.replace(/-api$/, "").replaceAll("-", "_").toUpperCase()}_API_KEY`,
    keyHeaders: (key) => [
      keyHeader ? [keyHeader, key] : ["Authorization", `Bearer ${key}`],
      ...Object.entries({ ...Object.fromEntries(blanks), ...chosen }),
    ],
    signIn: { required, oauth, byKey: required && !oauth },
  };
  return Object.entries(CLIENTS).map(([name, describe]) => ({ name, ...describe(target) }));
}

function hostedWarning(client, { url, signIn }) {
  const { protocol, hostname } = new URL(url);
  const isPublic = protocol === "https:" && !/^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
  const reasons = [
    !isPublic && `${client} connects from the cloud, so the server needs a public HTTPS address.`,
    signIn.byKey && `${client} signs in with OAuth, and this server takes keys only.`,
  ];
  return reasons.filter(Boolean).join(" ");
}

const quoted = (word) => (/^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
