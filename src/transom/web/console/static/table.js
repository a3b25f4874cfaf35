// JSON data as a person reads it: a list as a table, and anything else as a tree that folds.

import { button, codeBlock, count, el, fill, shortened } from "./dom.js";
import { coloured, itemsOf, pairsOf, valueSpan } from "./json.js";

const ROWS_AT_ONCE = 50;
const LONGEST_CELL = 60;
const LONGEST_NAME = 40;
const LONGEST_UNBROKEN = 32;
const MOST_COLUMNS = 7;
const MOST_NAMED = 12;
const DEEPEST_LIST = 3;
const BLANK = /^(null|""|\[\]|\{\})$/;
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
  const recordOf = (text) => new Map(isObject(text) ? pairsOf(text) : [["(value)", text]]);
  const records = items.map(recordOf);
  const names = rankedNames(records);
  const columns = names.slice(0, MOST_COLUMNS);
  const headOf = (name) => el("th", { scope: "col" }, el("bdi", {}, shortened(name, LONGEST_NAME)));
  const first = el("th", { scope: "col" }, el("span.visually-hidden", {}, "Whole row"));
  const body = el("tbody");
  const table = el("table", {}, el("thead", {}, el("tr", {}, first, columns.map(headOf))), body);
  const frame = el("div.table.syntax", {}, table);
  const leftOut = el("p.hint");

  /** Shows as many columns as there is room for, and names the fields that have none. */
  const fit = () => {
    let fitting = columns.length + 1;
    do {
      fitting -= 1;
      for (const { cells } of table.rows) {
        for (const [at, cell] of [...cells].entries()) cell.hidden = at > fitting;
      }
    } while (fitting > 1 && frame.scrollWidth > frame.clientWidth);
    leftOut.textContent = fitting < names.length ? leftOutNote(names.slice(fitting)) : "";
  };
  // The ruler has no height, so only a change of width calls `fit`.
  const ruler = el("div");
  new ResizeObserver(fit).observe(ruler);

  let shown = 0;
  const showMore = () => {
    const end = Math.min(shown + ROWS_AT_ONCE, items.length);
    for (; shown < end; shown++) body.append(rowOf(items[shown], records[shown], shown, columns));
    extent.textContent = `The first ${shown.toLocaleString("en")} of ${count(items.length, "row")}`;
    pager.hidden = shown === items.length;
    fit();
  };
  const extent = el("span");
  const pager = el("div.pager", {}, extent, button(".small", "Show more rows", showMore));
  showMore();

  const factOf = ([name, text]) =>
    el("div", {}, el("dt", {}, shortened(name, LONGEST_NAME)), el("dd", {}, cellOf(text, 200)));
  const facts = beside.length > 0 && el("dl.figures.syntax", {}, beside.map(factOf));
  return el("div.stack.tight", {}, facts, el("div", {}, ruler, frame), pager, leftOut);
}

/** Every field's name, with the best columns first: those that name a row, or tell rows apart. */
function rankedNames(records) {
  const values = new Map();
  for (const record of records) {
    for (const [name, text] of record) {
      if (!values.has(name)) values.set(name, []);
      if (!BLANK.test(text)) values.get(name).push(text);
    }
  }
  const rankOf = (name, texts) => {
    const isSparse = texts.length < records.length / 2;
    const isNested = texts.some((text) => /^[[{]/.test(text));
    const telling = TELLING.findIndex((names) => names.test(name));
    if (telling >= 0 && !isSparse && !isNested) return telling - TELLING.length;
    const isConstant = texts.length > 1 && texts.every((text) => text === texts[0]);
    const isLong = texts.some((text) => text.length > LONGEST_CELL);
    return isSparse * 8 + isNested * 4 + isConstant * 2 + isLong;
  };
  const ranks = new Map([...values].map(([name, texts]) => [name, rankOf(name, texts)]));
  return [...ranks.keys()].sort((a, b) => ranks.get(a) - ranks.get(b));
}

function leftOutNote(names) {
  const listed = names.slice(0, MOST_NAMED).map((name) => shortened(name, LONGEST_NAME));
  if (names.length > MOST_NAMED) listed.push("…");
  return `Open a row to see ${count(names.length, "more field")}: ${listed.join(", ")}`;
}

function rowOf(text, record, at, columns) {
  const cell = (name) => {
    const label = { "data-label": shortened(name, LONGEST_NAME) };
    return el("td", label, cellOf(record.get(name), LONGEST_CELL));
  };
  let whole;
  const toggle = button(".quiet", el("span", {}, `Row ${at + 1}`), () => {
    const span = { colspan: columns.length + 1 };
    whole ??= el("tr.whole", {}, el("td", span, codeBlock(`Row ${at + 1}`, coloured(text))));
    if (whole.isConnected) whole.remove();
    else row.after(whole);
    toggle.ariaExpanded = String(whole.isConnected);
  });
  toggle.ariaExpanded = "false";
  const row = el("tr", {}, el("td.toggle", {}, toggle), columns.map(cell));
  return row;
}

/** A string has no quotes unless it is blank, so every other type has a colour and a font. */
function cellOf(text, most) {
  if (text === undefined) return "";
  const words = text.startsWith('"') && JSON.parse(text);
  const wraps = { class: text.length > LONGEST_UNBROKEN && "wraps" };
  if (words && words.trim()) return el("bdi", wraps, shortened(words, most));
  return el("code", wraps, valueSpan(text, shortened(text, most)));
}
