// JSON data as a person reads it: a list as a table, and anything else as a tree that folds.

import { button, codeBlock, count, el, fill, shortened } from "./dom.js";
import { coloured, itemsOf, pairsOf, valueSpan } from "./json.js";

const ROWS_AT_ONCE = 50;
const LONGEST_CELL = 60;
const LONGEST_NAME = 40;
/** The columns are chosen to fit in about this many characters. */
const TABLE_WIDTH = 64;
const MOST_COLUMNS = 6;
const MOST_NAMED = 12;
const DEEPEST_LIST = 3;
const ID = /^(_?id|uu?id|sid)$/i;
/** The names that say most about a record, in the order of their columns. */
const TELLING = [
  ID,
  /^(display_?|full_?|user_?)?name$|^(title|subject|login|label|number|key|slug)$/i,
  /^(status|state)$/i,
  /^(amount|total|price|email)$/i,
  /^currency$/i,
];

/** Shows JSON `text` under a caption. If it is or wraps a list, the table comes first. */
export function dataView(caption, text) {
  const asJson = () => codeBlock(caption, coloured(text));
  const list = listIn(text);
  if (!list) return asJson();
  const views = new Map();
  const holder = el("div");
  const choose = (name) => {
    if (!views.has(name)) views.set(name, name === "Table" ? tableOf(list) : asJson());
    fill(holder, views.get(name));
    for (const one of choices) one.ariaPressed = String(one.textContent === name);
  };
  const choices = ["Table", "JSON"].map((name) => button("", name, () => choose(name)));
  choose("Table");
  const where = list.path && [" in ", el("code", {}, shortened(list.path, LONGEST_NAME))];
  const title = el("span.muted.small", {}, `${caption}: ${count(list.items.length, "row")}`, where);
  const heading = el("div.row.apart", {}, title, el("div.segments", {}, choices));
  return el("div.stack.tight.records", {}, heading, holder);
}

/**
 * The list that `text` is or wraps: its `items`, its `path`, and the wrapper's other members as
 * `beside`. An object with an id is a record, and a list in it is only one of its fields.
 */
function listIn(text, path = []) {
  if (text.startsWith("[")) {
    const items = itemsOf(text);
    const isList = items.length > 0 && (!path.length || items.some(isObject));
    return isList ? { items, path: path.join("."), beside: [], size: text.length } : undefined;
  }
  if (!isObject(text) || path.length === DEEPEST_LIST) return undefined;
  const members = pairsOf(text);
  if (members.length > MOST_NAMED || members.some(([name]) => ID.test(name))) return undefined;
  const lists = members.map(([name, value]) => listIn(value, [...path, name]));
  const [longest] = lists.filter(Boolean).sort((a, b) => b.size - a.size);
  const others = members
    .filter((_, at) => lists[at] !== longest)
    .map(([name, value]) => [[...path, name].join("."), value]);
  return longest && { ...longest, beside: [...others, ...longest.beside] };
}

const isObject = (text) => text.startsWith("{");

function tableOf({ items, beside }) {
  const records = items.map((text) => new Map(isObject(text) ? pairsOf(text) : [["(value)", text]]));
  const [columns, leftOut] = columnsOf(records);
  const body = el("tbody");
  const extent = el("span");
  let shown = 0;
  const showMore = () => {
    const end = Math.min(shown + ROWS_AT_ONCE, items.length);
    for (; shown < end; shown++) body.append(rowOf(items[shown], records[shown], shown, columns));
    extent.textContent = `The first ${shown.toLocaleString("en")} of ${count(items.length, "row")}`;
    pager.hidden = shown === items.length;
  };
  const pager = el("div.pager", {}, extent, button(".small", "Show more rows", showMore));
  showMore();

  const headOf = (name) => el("th", { scope: "col" }, el("bdi", {}, shortened(name, LONGEST_NAME)));
  const last = el("th", { scope: "col" }, el("span.visually-hidden", {}, "Whole row"));
  const head = el("thead", {}, el("tr", {}, columns.map(headOf), last));
  const factOf = ([name, text]) =>
    el("div", {}, el("dt", {}, shortened(name, LONGEST_NAME)), el("dd", {}, cellOf(text, 200)));
  return el(
    "div.stack.tight",
    {},
    beside.length > 0 && el("dl.figures.syntax", {}, beside.map(factOf)),
    el("div.table.syntax", {}, el("table", {}, head, body)),
    pager,
    leftOut.length > 0 && el("p.hint", {}, leftOutNote(leftOut)),
  );
}

/** The names that get a column, and those that do not. A column should tell rows apart. */
function columnsOf(records) {
  const cells = Map.groupBy(records.flatMap((record) => [...record]), ([name]) => name);
  const candidates = [...cells].map(([name, pairs]) => {
    const texts = pairs.map(([, text]) => text).filter((text) => !/^(null|""|\[\]|\{\})$/.test(text));
    const longest = texts.reduce((most, text) => Math.max(most, text.length), 0);
    const isNested = texts.some((text) => /^[[{]/.test(text));
    const isSparse = texts.length < records.length / 2;
    const isConstant = records.length > 1 && new Set(texts).size === 1;
    const telling = isNested || isSparse ? -1 : TELLING.findIndex((names) => names.test(name));
    const dullness = isSparse * 8 + isNested * 4 + isConstant * 2 + (longest > LONGEST_CELL);
    const width = Math.min(Math.max(longest, name.length), 24) + 2;
    return { name, width, rank: telling >= 0 ? telling - TELLING.length : dullness };
  });
  const columns = [];
  let room = TABLE_WIDTH;
  for (const { name, width } of candidates.sort((a, b) => a.rank - b.rank)) {
    if (columns.length === MOST_COLUMNS || (room -= width) < 0) break;
    columns.push(name);
  }
  return [columns, [...cells.keys()].filter((name) => !columns.includes(name))];
}

function leftOutNote(names) {
  const listed = names.slice(0, MOST_NAMED).map((name) => shortened(name, LONGEST_NAME));
  if (names.length > MOST_NAMED) listed.push("…");
  return `Open a row to see ${count(names.length, "more field")}: ${listed.join(", ")}`;
}

function rowOf(text, record, at, columns) {
  const cell = (name) =>
    el("td", { "data-label": shortened(name, LONGEST_NAME) }, cellOf(record.get(name), LONGEST_CELL));
  let whole;
  const toggle = button(".quiet", "Open", () => {
    const span = { colspan: columns.length + 1 };
    whole ??= el("tr.whole", {}, el("td", span, codeBlock(`Row ${at + 1}`, coloured(text))));
    if (whole.isConnected) whole.remove();
    else row.after(whole);
    showState();
  });
  const showState = () => {
    toggle.ariaExpanded = String(Boolean(whole?.isConnected));
    toggle.textContent = whole?.isConnected ? "Close" : "Open";
    toggle.ariaLabel = `${toggle.textContent} row ${at + 1}`;
  };
  const row = el("tr", {}, columns.map(cell), el("td.toggle", {}, toggle));
  showState();
  return row;
}

/** A string has no quotes unless it is blank, so every other type has a colour and a font. */
function cellOf(text, most) {
  if (text === undefined) return "";
  const words = text.startsWith('"') && JSON.parse(text);
  if (words && words.trim()) return el("bdi", {}, shortened(words, most));
  return el("code", {}, valueSpan(text, shortened(text, most)));
}
