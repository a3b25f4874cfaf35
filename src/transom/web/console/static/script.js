// The script tools: their editor, the writes to allow, and an answer that a person can read.

import { badge, button, codeBlock, count, el, failure, fill } from "./dom.js";
import { codeEditor, colouredLines } from "./editor.js";
import { coloured, pairsOf, parse, plainText } from "./json.js";
import { dataView } from "./table.js";

const STAY_DONE = "The script stopped. The writes that it has made are not undone:";
const EXAMPLE = 'rows = await items("operation_name", {})\nlen(rows)';

export const isReadScript = ({ name, builtin }) => builtin && name === "run_script";

/** What a call panel shows in place of its usual `controls` and `answer`. `type` sets the code. */
export function scriptView({ placeholder = EXAMPLE, verb = "runs", useExample } = {}) {
  const code = codeEditor(placeholder, verb);
  const example = useExample && el("div", {}, button(".small", "Use the example", useExample));
  const element = [code.element, example];
  const answer = (args, result) => {
    const members = membersOf(result);
    if (!members) return null;
    const source = String(JSON.parse(args).code ?? "");
    code.markLine(source === code.input.value ? parse(members.get("line")) : undefined);
    const parts = summary(members, source, result.isError).filter(Boolean);
    return parts.length ? parts : null;
  };
  return { controls: { "/code": { ...code, element } }, answer, type: code.type };
}

/** Maps each field of a script's data or problem to its JSON text. `null` if it is no object. */
export function membersOf(result) {
  const text = result.content[0]?.text;
  if (!text?.startsWith("{") || !parse(text)) return null;
  const envelope = new Map(pairsOf(text));
  const data = envelope.get("data");
  return data?.startsWith("{") ? new Map(pairsOf(data)) : envelope;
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
    element: [el("div.field", {}, draw(), others), verdict, pythonBlock("Code", String(code))],
    isReady: () => (verdict.hidden = allowed.size > 0),
    // In one order, so that the server knows a second run for the same call.
    read: () => [...allowed].sort(),
  };
}

function operation(app, name) {
  const effect = app.catalog.tools.find((tool) => tool.name === name)?.effect;
  return [el("code", {}, name), effect && badge(effect)];
}

const pythonBlock = (caption, code) =>
  codeBlock(caption, colouredLines(code).map((line, at) => [at > 0 && "\n", line]));

/** Renders a script's answer. `members` maps the fields of its data or problem to JSON text. */
function summary(members, source, hasFailed) {
  const [line, output, calls, writes] = ["line", "output", "calls", "writes"].map((name) =>
    parse(members.get(name)),
  );
  return [
    line && source && pythonBlock(`Line ${line}`, source.split("\n")[line - 1] ?? ""),
    members.has("result") && dataView("Result", members.get("result")),
    output && codeBlock("Output", plainText(output)),
    members.has("failed") && codeBlock("Failures that it caught", coloured(members.get("failed"))),
    hasFailed && writes && el("p", {}, writes.length ? STAY_DONE : "No write was sent."),
    writes?.length > 0 && writesTable(writes),
    calls !== undefined && el("p.muted.small", {}, count(calls, "call")),
  ];
}

function writesTable(writes) {
  const names = ["Write", "Outcome", "Times"];
  const row = (cells) =>
    el("tr", {}, cells.map((cell, at) => el("td", { "data-label": names[at] }, cell)));
  const alike = Map.groupBy(writes, ({ operation, outcome }) => `${operation} ${outcome}`);
  const rows = [...alike.values()].map(({ 0: { operation, outcome, count: times }, length }) =>
    row([el("code", {}, operation), outcome, String(times ?? length)]),
  );
  const head = el("thead", {}, el("tr", {}, names.map((name) => el("th", {}, name))));
  return el("div.table", {}, el("table", {}, head, el("tbody", {}, rows)));
}
