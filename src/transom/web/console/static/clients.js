// How each client is pointed at this server. A snippet names a variable, never the pasted key.

import { plainest, request } from "./mcp.js";

const CLIENTS = {
  "Claude Code": ({ id, url, header, variable, signIn }) => {
    const option = signIn.byKey ? ` \\\n  --header "${header(`$${variable}`).join(": ")}"` : "";
    return {
      steps: [
        signIn.byKey && `Put your key in the environment variable ${variable}.`,
        "Run the command below.",
        signIn.oauth
          ? `In Claude Code, run /mcp and choose ${id} to sign in.`
          : "In Claude Code, run /mcp to see that it is connected.",
      ],
      place: "Terminal",
      snippet: `claude mcp add --transport http ${id} ${quoted(url)}${option}`,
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

  Cursor: ({ id, url, header, variable, signIn }) => {
    const headers = signIn.byKey ? Object.fromEntries([header(`\${env:${variable}}`)]) : undefined;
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

  "VS Code": ({ id, url, header, signIn }) => {
    const settings = { servers: { [id]: { type: "http", url } } };
    if (signIn.byKey) {
      const input = {
        type: "promptString",
        id: `${id}-key`,
        description: "API key",
        password: true,
      };
      settings.servers[id].headers = Object.fromEntries([header(`\${input:${input.id}}`)]);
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

  curl: ({ url, header, variable, signIn, revisions }) => {
    const { headers, body } = request(plainest(revisions), "tools/list");
    const lines = [
      `curl ${quoted(url)}`,
      signIn.required && `-H "${header(`$${variable}`).join(": ")}"`,
      ...Object.entries(headers).map((pair) => `-H "${pair.join(": ")}"`),
      `-d ${quoted(body)}`,
    ];
    return {
      steps: [
        signIn.required && `Put your key or token in the environment variable ${variable}.`,
        "Run the command below to list the tools. The server needs no handshake first.",
      ],
      place: "Terminal",
      snippet: lines.filter(Boolean).join(" \\\n  "),
    };
  },
};

export const endpointOf = ({ publicUrl, path }) =>
  (publicUrl ?? new URL(".", location.href).href).replace(/\/+$/, "") + path;

/** For each client: its name, `steps`, a `snippet`, the snippet's `place`, and any `warning`. */
export function instructions(server) {
  const { required, oauth, keyHeader } = server.signIn;
  const id = server.name; // Lower-case letters, digits and hyphens, so it needs no quoting.
  const target = {
    id,
    url: endpointOf(server),
    revisions: server.revisions,
    variable: `${id.replace(/-api$/, "").replaceAll("-", "_").toUpperCase()}_API_KEY`,
    header: (key) => (keyHeader ? [keyHeader, key] : ["Authorization", `Bearer ${key}`]),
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
