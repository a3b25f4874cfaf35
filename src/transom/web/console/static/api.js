// Requests to the server. The key lives in this module's memory and nowhere else.

import { parse } from "./json.js";

let key = "";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const hasKey = () => key !== "";

export function setKey(value) {
  key = value;
}

/** One of the console's own answers. `query` is a list of pairs, or an object. */
export const read = (name, query = {}) => send(`console/api/${name}?${new URLSearchParams(query)}`);

export async function send(url, { headers, ...options } = {}) {
  const credential = key ? { Authorization: `Bearer ${key}` } : {};
  let response, body;
  try {
    response = await fetch(url, { ...options, headers: { ...headers, ...credential } });
    body = parse(await response.text());
  } catch {
    throw new Refusal("No answer came from the server. Check that it is running.");
  }
  if (response.ok && body !== undefined && !body.error) return body;
  const reason = body?.error?.message ?? body?.detail ?? `The server answered ${response.status}.`;
  throw new Refusal(reason, response.status);
}
