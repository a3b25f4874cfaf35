// The script tools: a code editor, the writes to allow, and an answer that a person can read.

import { textArea, textual, unquoted } from "./controls.js";
import { badge, codeBlock, count, el, fill } from "./dom.js";
import { coloured, pairsOf, parse } from "./json.js";

const INDENT = "    ";
const EXAMPLE = 'rows = await items("operation_name", {})\nlen(rows)';

export const isScript = ({ name, builtin }) =>
  builtin && ["run_script", "run_write_script"].includes(name);

/** What a call panel shows in place of its usual `controls`, `review` and `answer`. */
export function scriptView(app) {
  const code = codeControl();
  const controls = { "/code": code, "/operations": operationsControl(app, code.input) };
  const answer = (args, result) => {
    const text = result.content[0]?.text;
    if (!text?.startsWith("{") || !parse(text)) return null;
    const envelope = new Map(pairsOf(text));
    const data = envelope.get("data");
    const members = data?.startsWith("{") ? new Map(pairsOf(data)) : envelope;
    const source = String(JSON.parse(args).code);
    code.markLine(source === code.input.value ? parse(members.get("line")) : undefined);
    const parts = summary(members, source).filter(Boolean);
    return parts.length ? parts : null;
  };
  return { controls, answer, review: (args) => review(app, JSON.parse(args)) };
}

function codeControl() {
  const input = textArea({ rows: 12, wrap: "off", placeholder: EXAMPLE });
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
  const keys = "Ctrl+Enter runs it. Tab indents; Escape, then Tab, leaves the editor.";
  markLine();
  return {
    input,
    element: [el("div.editor", {}, gutter, input), el("p.hint", {}, keys)],
    read,
    write(json) {
      write(json);
      markLine();
      input.dispatchEvent(new Event("change"));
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

/** A box to tick for each write that the code names, and a list of the others. */
function operationsControl(app, code) {
  let allowed = new Set();
  const boxes = el("div.stack.tight");
  const draw = () => {
    const named = writesNamedIn(app, code.value).map(({ name }) => name);
    fill(boxes, [...new Set([...named, ...allowed])].map(box));
  };
  const box = (name) => {
    const onchange = ({ target }) => (target.checked ? allowed.add(name) : allowed.delete(name));
    const tick = el("input", { type: "checkbox", checked: allowed.has(name), onchange });
    return el("label.row", {}, tick, operation(app, name));
  };
  const onchange = () => {
    allowed.add(input.value);
    input.value = "";
    draw();
  };
  const options = writesOf(app).map(({ name }) => el("option", {}, name));
  const input = el("select", { onchange }, el("option", { value: "" }, "Allow another…"), options);
  for (const type of ["input", "change"]) code.addEventListener(type, draw);
  return {
    input,
    element: [boxes, input],
    read: () => (allowed.size ? JSON.stringify([...allowed]) : undefined),
    write(json) {
      allowed = new Set(json?.startsWith("[") ? JSON.parse(json).map(String) : []);
      draw();
    },
  };
}

function operation(app, name) {
  const effect = app.catalog.tools.find((tool) => tool.name === name)?.effect;
  return [el("code", {}, name), effect && badge(effect)];
}

function review(app, { code = "", operations = [] }) {
  const allowed = [operations].flat().map(String);
  const others = writesNamedIn(app, String(code)).filter(({ name }) => !allowed.includes(name));
  const refused = `The code also names ${others.map(({ name }) => name).join(", ")}.`;
  return [
    el("p", {}, allowed.length ? "It may make these writes, and no other:" : "No write is allowed."),
    allowed.map((name) => el("div.row", {}, operation(app, name))),
    others.length > 0 && el("p.notice", {}, `${refused} Such a call will be refused.`),
    codeBlock("Code", String(code)),
  ];
}

/** Renders a script's answer. `members` maps the fields of its data or problem to JSON text. */
function summary(members, source) {
  const [line, output, calls, writes] = ["line", "output", "calls", "writes"].map((name) =>
    parse(members.get(name)),
  );
  return [
    line && codeBlock(`Line ${line}`, source.split("\n")[line - 1] ?? ""),
    members.has("result") && codeBlock("Result", coloured(members.get("result"))),
    output && codeBlock("Output", output),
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
