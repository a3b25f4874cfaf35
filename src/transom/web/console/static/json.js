// JSON handled as text, because parsing it would round an integer past 2^53, such as an id.

import { el } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const MOST_COLOURED = 20_000;

/** The value, or `undefined` if the text is not JSON. */
export function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** An object from `[name, JSON text]` pairs. */
export const objectOf = (pairs) =>
  `{${pairs.map(([name, text]) => `${JSON.stringify(name)}:${text}`).join(",")}}`;

/** The `[name, JSON text]` pairs of an object. */
export const pairsOf = (text) =>
  partsOf(text).map(([name, , ...value]) => [JSON.parse(name), value.join("")]);

/** The JSON text of each item of an array. */
export const itemsOf = (text) => partsOf(text).map((tokens) => tokens.join(""));

/** The tokens of each member of an object, or of each item of an array. */
function partsOf(text) {
  const parts = [];
  let depth = 0;
  let part = [];
  for (const token of text.match(TOKEN)) {
    if (depth === 1 && [",", "}", "]"].includes(token)) {
      parts.push(part);
      part = [];
    } else if (depth) part.push(token);
    depth += nesting(token);
  }
  return parts;
}

/** An object with one member set to a value, or left out for `undefined`. */
export function withMember(text, name, value) {
  const others = pairsOf(text).filter(([other]) => other !== name);
  return objectOf(value === undefined ? others : [...others, [name, JSON.stringify(value)]]);
}

/** Normalizes JSON text, so that spacing and the escapes in strings make no difference. */
export const compact = (text) =>
  (text.match(TOKEN) ?? [])
    .map((token) => (token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token))
    .join("");

export const indented = (text) => layoutTokens(text).join("");

export function coloured(text) {
  if (parse(text) === undefined) return text;
  const parts = layoutTokens(text);
  if (parts.length > MOST_COLOURED) return parts.join("");
  return parts.map((part, index) => {
    if (parts[index + 1] === ": ") return el("span.key", {}, part);
    return /^[-\w]/.test(part) ? el("span.literal", {}, part) : part;
  });
}

const nesting = (token) => ({ "{": 1, "[": 1, "}": -1, "]": -1 })[token] ?? 0;

function layoutTokens(text) {
  let depth = 0;
  return text.match(TOKEN).map((token) => {
    const step = nesting(token);
    depth += step;
    if (token === ":") return ": ";
    if (!step && token !== ",") return token;
    const newLine = `\n${"  ".repeat(depth)}`;
    return step < 0 ? newLine + token : token + newLine;
  });
}
