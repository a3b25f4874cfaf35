// Requests to the server, tool calls among them. The key lives in this module's memory alone.

import { objectOf, parse } from "./json.js";

let key = "";
/** The headers of the attributes that were chosen with the key. */
let attributes = {};

class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => key !== "";

export const chosenAttributes = () => attributes;

export function setKey(value, headers = {}) {
  key = value;
  attributes = headers;
  dispatchEvent(new Event("keychange"));
}

/** Fetches one of the console's JSON routes. `query` is a list of pairs, or an object. */
export const read = (name, query = {}) => send(`console/api/${name}?${new URLSearchParams(query)}`);

/** Sends an upload's bytes to this origin, whatever the public address in its `url` is. */
export const putFile = (url, body) =>
  send(url.split("/").slice(-2).join("/"), { method: "PUT", body });

async function send(url, { headers, ...options } = {}) {
  const sent = key;
  const credential = sent ? { ...attributes, Authorization: `Bearer ${sent}` } : {};
  let response, body;
  try {
    response = await fetch(url, { ...options, headers: { ...headers, ...credential } });
    body = parse(await response.text());
  } catch {
    throw new RequestError("No answer came from the server. Check that it is running.");
  }
  if (response.ok && body !== undefined && !body.error) return body;
  if (response.status === 401 && sent) {
    if (key === sent) setKey("", attributes);
    dispatchEvent(new Event("signedout"));
    throw new RequestError("The server no longer accepts this key. Sign in again.", 401);
  }
  const reason = body?.error?.message ?? body?.detail ?? `The server answered ${response.status}.`;
  throw new RequestError(reason, response.status);
}

const MODERN = "2026-07-28";
const META = {
  "io.modelcontextprotocol/protocolVersion": MODERN,
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
};

/** The headers and body of a request. `params` is `[name, JSON text]` pairs. */
export function request(revision, method, params = [], meta = undefined) {
  const headers = { "Content-Type": "application/json", "MCP-Protocol-Version": revision };
  if (revision === MODERN) {
    headers["Mcp-Method"] = method;
    meta = { ...META, ...meta };
  }
  if (meta) params = [...params, ["_meta", JSON.stringify(meta)]];
  const rest = params.length ? `,"params":${objectOf(params)}` : "";
  return { headers, body: `{"jsonrpc":"2.0","id":1,"method":"${method}"${rest}}` };
}

/** The revision with the shortest requests. */
export const simplestRevision = (revisions) => revisions.find((name) => name !== MODERN) ?? MODERN;

// Not randomUUID, which a page served over plain HTTP lacks.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Calls a tool and resolves to its result. `ask` answers the server's questions, as JSON text.
 * The server refuses a write that repeats one which was made after the time `knownUntil`.
 */
export async function callTool(server, definition, args, ask, knownUntil = 0) {
  const browser = (localStorage["transom browser"] ??= randomId());
  const meta = { "transom/repeatCheck": { browser, knownUntil } };
  const call = [
    ["name", JSON.stringify(definition.name)],
    ["arguments", args],
  ];
  const mirrored = Object.fromEntries([
    ["Mcp-Name", headerValue(definition.name)],
    ...mirrors(definition.inputSchema, JSON.parse(args)),
  ]);
  let answers = [];
  for (;;) {
    const params = [...call, ...answers];
    const { headers, body } = request(server.revisions[0], "tools/call", params, meta);
    const options = { method: "POST", headers: { ...headers, ...mirrored }, body };
    const { result } = await send(`.${server.path}`, options);
    if (result.resultType !== "input_required") return result;
    const responses = [];
    for (const [name, question] of Object.entries(result.inputRequests ?? {})) {
      responses.push([name, await ask(question.params)]);
    }
    answers = [["inputResponses", objectOf(responses)]];
    if (result.requestState) answers.push(["requestState", JSON.stringify(result.requestState)]);
  }
}

function* mirrors(schema, value) {
  if (value == null) return;
  if (schema["x-mcp-header"]) yield [`Mcp-Param-${schema["x-mcp-header"]}`, headerValue(value)];
  for (const [name, inner] of Object.entries(schema.properties ?? {})) {
    yield* mirrors(inner, value[name]);
  }
}

function headerValue(value) {
  const text = String(value);
  if (/^[\w.-]+$/.test(text)) return text;
  return `=?base64?${btoa(String.fromCharCode(...new TextEncoder().encode(text)))}?=`;
}
