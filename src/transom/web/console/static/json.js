// JSON handled and shown as text, because parsing it would round an id past 2^53.

import { button, count, el, shortened } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const NESTING = new Map(Object.entries({ "{": 1, "[": 1, "}": -1, "]": -1 }));
/** About how many lines of a tree are unfolded at first, and by one click. */
const FIRST_LINES = 200;
const UNFOLDED_LINES = 30;
const MEMBERS_AT_ONCE = 100;
const LONGEST_TEXT = 2000;
const LONGEST_PLAIN = 20_000;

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
  for (const token of tokensOf(text)) {
    if (depth === 1 && (token === "," || nesting(token) < 0)) {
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
  tokensOf(text)
    .map((token) => (token[0] === '"' ? JSON.stringify(JSON.parse(token)) : token))
    .join("");

/** The first key, as JSON text, that one object of `text` has twice. */
export function repeatedKeyIn(text) {
  const keysByDepth = [];
  const tokens = tokensOf(text);
  for (const [at, token] of tokens.entries()) {
    if (nesting(token) > 0) keysByDepth.push(new Set());
    if (nesting(token) < 0) keysByDepth.pop();
    if (tokens[at + 1] !== ":") continue;
    const [keys, key] = [keysByDepth.at(-1), JSON.parse(token)];
    if (keys.has(key)) return token;
    keys.add(key);
  }
}

export function indented(text) {
  let depth = 0;
  const laidOut = (token) => {
    const step = nesting(token);
    depth += step;
    if (token === ":") return ": ";
    if (!step && token !== ",") return token;
    const newLine = `\n${"  ".repeat(depth)}`;
    return step < 0 ? newLine + token : token + newLine;
  };
  return tokensOf(text).map(laidOut).join("");
}

/** JSON as a tree that is coloured and folds, for a code block. Other text stays plain. */
export function coloured(text) {
  if (parse(text) === undefined) return plainText(text);
  const tree = el("span.json", {}, nodeOf(undefined, text.trim(), "", { lines: FIRST_LINES }));
  return Object.assign(tree, { exactText: text });
}

/** Text for a code block. A long one shows its start, and the rest on request. */
export const plainText = (text) =>
  Object.assign(el("span", {}, bounded(el("span"), text, LONGEST_PLAIN)), { exactText: text });

/** A scalar, or a short stand-in for an object or array, in the colour of its type. */
export const valueSpan = (text, shown = text) =>
  el(text[0] === '"' ? "span.string" : /^[[{]/.test(text) ? "span" : "span.literal", {}, shown);

/**
 * One value of the tree. An object or array is made when it is unfolded, which it is at once if
 * `room` has lines left.
 */
function nodeOf(name, text, comma, room) {
  const key = name !== undefined && [el("span.key", {}, shortened(name, LONGEST_TEXT)), ": "];
  room.lines -= 1;
  if (!/^[[{]\s*[^\s\]}]/.test(text)) return el("span.line", {}, key, scalarOf(text), comma);

  const isObject = text[0] === "{";
  const parts = partsOf(text);
  const end = `${isObject ? "}" : "]"}${comma}`;
  const members = el("span.members");
  let made = 0;
  const showMore = (room) => {
    const next = parts.slice(made, made + MEMBERS_AT_ONCE).map((tokens) => {
      const [inner, value] = isObject ? [tokens[0], tokens.slice(2)] : [undefined, tokens];
      return nodeOf(inner, value.join(""), ++made < parts.length ? "," : "", room);
    });
    members.append(...next);
    more.hidden = made === parts.length;
    more.textContent = more.hidden ? "" : `Show more (${count(parts.length - made, noun)} left)`;
  };
  const noun = isObject ? "field" : "item";
  const more = button(".quiet", "", () => showMore({ lines: 0 }));
  const ontoggle = () => node.open && !made && showMore({ lines: UNFOLDED_LINES });
  // The stylesheet draws this, so that it is no part of the text that a person selects.
  const rest = { "data-rest": ` ${count(parts.length, noun)} ${end}` };
  const summary = el("summary.line", rest, key, text[0]);
  const node = el("details", { ontoggle }, summary, members, more, el("span.line", {}, end));
  node.open = room.lines > 0;
  if (node.open) showMore(room);
  return node;
}

const scalarOf = (text) => bounded(valueSpan(text, ""), text, LONGEST_TEXT);

/** Fills `shown` with at most `most` characters of `text`, and adds a button for the rest. */
function bounded(shown, text, most) {
  shown.textContent = shortened(text, most);
  if (text.length <= most) return shown;
  const showAll = button(".quiet", `Show all ${count(text.length, "character")}`, () => {
    shown.textContent = text;
    showAll.remove();
  });
  return [shown, showAll];
}

const nesting = (token) => (token.length === 1 && NESTING.get(token)) || 0;

/** An empty object or array is one token, without the spaces in it. */
const tokensOf = (text) =>
  (text.match(TOKEN) ?? []).map((token) =>
    token.length > 2 && "[{".includes(token[0]) ? token[0] + token.at(-1) : token,
  );
