// The script editor: a text area whose own text is invisible, over a coloured copy of it.
//
// The browser thus does the typing, selecting and undoing, and a screen reader meets a plain field.

import { announceChange, textArea, textual, unquoted } from "./controls.js";
import { el } from "./dom.js";

const INDENT = "    ";
const KEYWORDS = `and as assert async await break class continue def del elif else except finally
  for from global if import in is lambda nonlocal not or pass raise return try while with yield`;
/** Each group is named for its colour's class. An unclosed string ends with its line. */
const PYTHON = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>(?:\b[rbfRBF]{1,2})?(?:(?<triple>"""|''')(?:\\[^]|[^\\])*?(?:\k<triple>|\\?$)|(?<quote>["'])(?:\\[^]|(?!\k<quote>)[^\\\n])*\k<quote>?))/,
    /(?<literal>\b(?:True|False|None|\d[\w.]*)\b)/,
    new RegExp(`(?<keyword>\\b(?:${KEYWORDS.split(/\s+/).join("|")})\\b)`),
    /\w+|\s+|[^]/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
const COLOURS = ["comment", "string", "literal", "keyword"];
let editorsMade = 0;

/**
 * A control for Python code. `markLine` marks a failing line until the code changes, and `type`
 * replaces the code in a way that can be undone. `verb` says what Ctrl+Enter does.
 */
export function codeEditor(placeholder, verb) {
  const failure = el("p.failed-line", { id: `editor-${++editorsMade}`, "aria-live": "polite" });
  const keys = {
    "Ctrl+Enter": verb,
    Tab: "indents",
    "Shift+Tab": "outdents",
    "Esc, Tab": "leaves",
  };
  const keyOf = ([key, effect]) => el("span", {}, el("kbd", {}, key), ` ${effect} `);
  const help = el("p.hint.keys", { id: `${failure.id}-keys` }, Object.entries(keys).map(keyOf));
  const notes = `${failure.id} ${help.id}`;
  const input = textArea({ rows: 14, wrap: "off", placeholder, "aria-describedby": notes });
  const gutter = el("div.gutter", { "aria-hidden": "true" });
  const copy = el("div.coloured.syntax", { "aria-hidden": "true" });

  const followScroll = () => {
    gutter.scrollTop = input.scrollTop;
    copy.scrollTo(input.scrollLeft, input.scrollTop);
  };
  const paint = (failing) => {
    const lines = colouredLines(input.value);
    const lineOf = (content, at) => el(at + 1 === failing ? "div.failing" : "div", {}, content);
    update(copy, lines.map(lineOf));
    update(gutter, lines.map((_, at) => lineOf(String(at + 1), at)));
    const marked = copy.querySelector(".failing");
    failure.textContent = marked ? `The script failed at line ${failing}.` : "";
    if (marked) input.scrollTo(0, marked.offsetTop - input.clientHeight / 2);
    followScroll();
  };

  // One edit of several lines fires an event for each.
  let isStale = false;
  input.addEventListener("input", () => {
    if (isStale) return;
    isStale = true;
    queueMicrotask(() => {
      isStale = false;
      paint();
    });
  });
  input.addEventListener("scroll", followScroll);
  handleKeys(input);
  paint();

  const { read, write } = textual(input, JSON.stringify, unquoted);
  const editor = el("div.editor", {}, gutter, el("div.sheet", {}, copy, input));
  return {
    input,
    element: el("div", {}, editor, failure, help),
    read,
    write(json) {
      const before = input.value;
      const isShown = write(json);
      if (input.value !== before) paint();
      return isShown;
    },
    markLine: paint,
    type: (text) => replace(input, 0, input.value.length, text),
  };
}

/** Gives `parent` these children. Equal ones at either end stay, so a long script types quickly. */
function update(parent, children) {
  const [old, fresh] = [[...parent.children], [...children]];
  while (old.length && old.at(-1).isEqualNode(fresh.at(-1))) {
    old.pop();
    fresh.pop();
  }
  const following = parent.children[old.length] ?? null;
  let same = 0;
  while (same < old.length && old[same].isEqualNode(fresh[same])) same += 1;
  for (const child of old.slice(same)) child.remove();
  for (const child of fresh.slice(same)) parent.insertBefore(child, following);
}

/** The nodes of each line of Python. */
export function colouredLines(code) {
  const lines = [[]];
  for (const { 0: token, groups } of code.matchAll(PYTHON)) {
    const colour = COLOURS.find((name) => groups[name]);
    for (const [at, part] of token.split("\n").entries()) {
      if (at > 0) lines.push([]);
      const line = lines.at(-1);
      if (colour) line.push(el(`span.${colour}`, {}, part));
      else line.push(typeof line.at(-1) === "string" ? line.pop() + part : part);
    }
  }
  return lines;
}

function handleKeys(input) {
  let isLeaving = false;
  input.addEventListener("blur", () => (isLeaving = false));
  input.addEventListener("keydown", (event) => {
    const { key, shiftKey, ctrlKey, altKey, metaKey, isComposing } = event;
    if (key === "Shift") return; // Escape, then Shift+Tab, leaves backwards.
    const leaves = isLeaving;
    isLeaving = key === "Escape";
    if (ctrlKey || altKey || metaKey || isComposing) return;
    if (key === "Enter") breakLine(input);
    else if (key !== "Tab" || leaves) return;
    else if (shiftKey) changeLines(input, (line) => line.replace(/^( {1,4}|\t)/, ""));
    else indent(input);
    event.preventDefault();
  });
}

const lineStart = (text, at) => text.slice(0, at).lastIndexOf("\n") + 1;

function indent(input) {
  const { value, selectionStart: start, selectionEnd: end } = input;
  if (start < end) return changeLines(input, (line) => line && INDENT + line);
  replace(input, start, end, INDENT.slice((start - lineStart(value, start)) % INDENT.length));
}

/** Starts a line with the last one's indentation, and with more if that one opens a block. */
function breakLine(input) {
  const { value, selectionStart: start, selectionEnd: end } = input;
  const line = value.slice(lineStart(value, start), start);
  const code = line.replace(PYTHON, (token) => (token[0] === "#" ? "" : token));
  const more = /[:([{]\s*$/.test(code) ? INDENT : "";
  replace(input, start, end, `\n${line.match(/^[ \t]*/)[0]}${more}`);
}

/** Changes the start of each line that the selection touches, and keeps the same text selected. */
function changeLines(input, change) {
  const { value, selectionStart: start, selectionEnd: end, selectionDirection } = input;
  const from = lineStart(value, start);
  // A selection that ends at the start of a line has none of that line.
  const to = `${value}\n`.indexOf("\n", end > start ? end - 1 : end);
  const lines = value.slice(from, to).split("\n");
  const changed = lines.map(change);
  const growth = changed.join("\n").length - (to - from);
  if (!growth) return;
  replace(input, from, to, changed.join("\n"));
  const moved = start === from ? from : Math.max(from, start + changed[0].length - lines[0].length);
  const last = lineStart(input.value, to + growth);
  input.setSelectionRange(moved, Math.max(last, end + growth), selectionDirection);
}

function replace(input, start, end, text) {
  input.focus();
  input.setSelectionRange(start, end);
  // Unlike setting the value, this keeps the browser's undo. It needs the input to be in view.
  if (document.activeElement === input && document.execCommand("insertText", false, text)) return;
  input.setRangeText(text, start, end, "end");
  announceChange(input);
}
