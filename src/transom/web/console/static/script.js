// The script tools: a code editor, the writes to allow, and an answer that a person can read.

import { textArea, textual, unquoted } from "./controls.js";
import { badge, button, codeBlock, count, el, failure, fill } from "./dom.js";
import { coloured, pairsOf, parse } from "./json.js";

const INDENT = "    ";
const STAY_DONE = "The script stopped. The writes that it has made are not undone:";
const EXAMPLE = 'rows = await items("operation_name", {})\nlen(rows)';

export const isReadScript = ({ name, builtin }) => builtin && name === "run_script";

/** What a call panel shows in place of its usual `controls` and `answer`. `type` sets the code. */
export function scriptView(options = {}) {
  const code = codeControl(options);
  const answer = (args, result) => {
    const members = membersOf(result);
    if (!members) return null;
    const source = String(JSON.parse(args).code ?? "");
    code.markLine(source === code.input.value ? parse(members.get("line")) : undefined);
    const parts = summary(members, source, result.isError).filter(Boolean);
    return parts.length ? parts : null;
  };
  const type = (text) => {
    code.input.value = text;
    code.input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return { controls: { "/code": code }, answer, type };
}

/** Maps each field of a script's data or problem to its JSON text. `null` if it is no object. */
export function membersOf(result) {
  const text = result.content[0]?.text;
  if (!text?.startsWith("{") || !parse(text)) return null;
  const envelope = new Map(pairsOf(text));
  const data = envelope.get("data");
  return data?.startsWith("{") ? new Map(pairsOf(data)) : envelope;
}

function codeControl({ placeholder = EXAMPLE, verb = "runs", useExample }) {
  const input = textArea({ rows: 12, wrap: "off", placeholder });
  const gutter = el("div.gutter", { "aria-hidden": "true" });
  const markLine = (failing) => {
    const number = (_, at) => el(at + 1 === failing ? "div.failing" : "div", {}, String(at + 1));
    fill(gutter, input.value.split("\n").map(number)).scrollTop = input.scrollTop;
  };
  let lastKey;
  input.addEventListener("input", () => markLine());
  input.addEventListener("scroll", () => (gutter.scrollTop = input.scrollTop));
  input.addEventListener("keydown", (event) => {
    const text = typedBy(event, input.value.slice(0, input.selectionStart), lastKey);
    lastKey = event.key;
    // Unlike setting the value, this keeps the browser's undo.
    if (text && document.execCommand("insertText", false, text)) event.preventDefault();
  });
  const { read, write } = textual(input, JSON.stringify, unquoted);
  const keys = `Ctrl+Enter ${verb} it. Tab indents; Escape, then Tab, leaves the editor.`;
  const example = useExample && button(".quiet", "Use the example", useExample);
  markLine();
  return {
    input,
    element: [
      el("div.editor", {}, gutter, input),
      el("div.row.apart", {}, el("p.hint", {}, keys), example),
    ],
    read,
    write(json) {
      write(json);
      markLine();
    },
    markLine,
  };
}

/** What Tab and Enter type in Python. */
function typedBy({ key, shiftKey, defaultPrevented, isComposing }, before, lastKey) {
  if (shiftKey || defaultPrevented || isComposing) return "";
  if (key === "Tab") return lastKey === "Escape" ? "" : INDENT;
  if (key !== "Enter") return "";
  const line = before.slice(before.lastIndexOf("\n") + 1);
  return `\n${line.match(/^\s*/)[0]}${line.trimEnd().endsWith(":") ? INDENT : ""}`;
}

const writesOf = (app) => app.catalog.tools.filter((t) => t.effect !== "read" && !t.builtin);

const writesNamedIn = (app, code) => {
  const quoted = new Set(code.match(/(?<=["'])[\w.-]+(?=["'])/g));
  return writesOf(app).filter(({ name }) => quoted.has(name));
};

/** A box to tick for each write that the code names, a list of the others, and the code. */
export function operationsChoice(app, { code = "", operations = [] }) {
  const allowed = new Set([operations].flat().map(String));
  const named = writesNamedIn(app, String(code)).map(({ name }) => name);
  const boxes = el("div.stack.tight");
  const verdict = el("div", { hidden: true }, failure("Tick each write that it may make."));
  const draw = () => fill(boxes, [...new Set([...named, ...allowed])].map(box));
  const box = (name) => {
    const onchange = ({ target }) => (target.checked ? allowed.add(name) : allowed.delete(name));
    const tick = el("input", { type: "checkbox", checked: allowed.has(name), onchange });
    return el("label.row", {}, tick, operation(app, name));
  };
  const onchange = () => {
    allowed.add(others.value);
    others.value = "";
    draw();
  };
  const others = el(
    "select",
    { onchange, "aria-label": "Allow another write" },
    el("option", { value: "" }, "Allow another…"),
    writesOf(app).map(({ name }) => el("option", {}, name)),
  );
  return {
    element: [el("div.field", {}, draw(), others), verdict, codeBlock("Code", String(code))],
    isReady: () => (verdict.hidden = allowed.size > 0),
    // In one order, so that a repeat finds the key of an unfinished run.
    read: () => [...allowed].sort(),
  };
}

function operation(app, name) {
  const effect = app.catalog.tools.find((tool) => tool.name === name)?.effect;
  return [el("code", {}, name), effect && badge(effect)];
}

/** Renders a script's answer. `members` maps the fields of its data or problem to JSON text. */
function summary(members, source, hasFailed) {
  const [line, output, calls, writes] = ["line", "output", "calls", "writes"].map((name) =>
    parse(members.get(name)),
  );
  return [
    line && source && codeBlock(`Line ${line}`, source.split("\n")[line - 1] ?? ""),
    members.has("result") && codeBlock("Result", coloured(members.get("result"))),
    output && codeBlock("Output", output),
    members.has("failed") && codeBlock("Failures that it caught", coloured(members.get("failed"))),
    hasFailed && writes && el("p", {}, writes.length ? STAY_DONE : "No write was sent."),
    writes?.length > 0 && writesTable(writes),
    calls !== undefined && el("p.muted.small", {}, count(calls, "call")),
  ];
}

function writesTable(writes) {
  const row = (tag, cells) => el("tr", {}, ...cells.map((cell) => el(tag, {}, cell)));
  const alike = Map.groupBy(writes, ({ operation, outcome }) => `${operation} ${outcome}`);
  const rows = [...alike.values()].map(({ 0: { operation, outcome, count: times }, length }) =>
    row("td", [el("code", {}, operation), outcome, String(times ?? length)]),
  );
  return el("div.prose", {}, el("table", {}, row("th", ["Write", "Outcome", "Times"]), rows));
}
