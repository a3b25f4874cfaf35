// A form from a JSON Schema, and the errors that are shown on it. fields.js makes its fields.

import { InputError, textArea, unambiguous } from "./controls.js";
import { button, el } from "./dom.js";
import { field, objectEditor } from "./fields.js";
import { indented, objectOf, pairsOf, parse } from "./json.js";
import { resolved } from "./schemas.js";

const OWN_ARGUMENTS = ["idempotencyKey", "ifMatch", "pageCursor", "selectFields", "returnLink"];
/** The outermost editor of each form, by its element. */
const editors = new WeakMap();
/** The function that takes the errors off each form. */
const erasers = new WeakMap();

/** Edits a tool's arguments as fields or JSON. Reading or switching may throw `InputError`. */
export function argumentEditor({ form, hints }, { controls, schema }, guarded) {
  const fields = objectFields(schema ?? form, { hints: new Map(hints), controls });
  const raw = jsonEditor();
  const read = () => (raw.element.hidden ? fields : raw).read();
  const switchView = () => {
    const [from, to] = raw.element.hidden ? [fields, raw] : [raw, fields];
    to.write(from.read());
    [from.element.hidden, to.element.hidden] = [true, false];
    toggle.textContent = to === raw ? "Edit as fields" : "Edit as JSON";
  };
  const toggle = button(".quiet", "Edit as JSON", () => guarded(switchView));
  const heading = el("div.row.apart", {}, el("h2", {}, "Try it"), toggle);
  return { read, element: [heading, fields.element, raw.element] };
}

/** All the arguments as one JSON object. It is the field of every error. */
function jsonEditor() {
  const input = textArea({ rows: 10, class: "several" });
  const read = () => {
    const text = input.value.trim() || "{}";
    if (text.startsWith("{") && parse(text)) return unambiguous(text);
    throw new InputError("", "The arguments must be one JSON object.");
  };
  const write = (text) => (input.value = indented(text ?? "{}"));
  const made = field("Arguments as JSON", {}, { depth: 0 }, { control: { input, read, write } });
  made.element.hidden = true;
  return registered(made);
}

/**
 * The fields of an object, as `{ element, read, write }` with JSON text for its value. Of
 * `options`, `hints` maps a description to its Markdown tree, `controls` maps a pointer to a
 * control made elsewhere, and `usesTitles` labels fields by title.
 */
export function objectFields(schema, { controls, ...options }) {
  const context = { ...options, definitions: schema.$defs, name: "the arguments", depth: 0 };
  const editor = objectEditor(schema, { ...context, describe() {} }, controls);
  const advanced = [...editor.fields]
    .filter(([name]) => OWN_ARGUMENTS.includes(name))
    .map(([, { element }]) => element);
  const more = el("details", {}, el("summary", {}, "More options"), el("div.stack", {}, advanced));
  if (advanced.length) editor.element.append(more);
  // No call can be made without a required body, even if none of its fields is.
  const isRecord = (name) =>
    editor.fields.get(name)?.open &&
    resolved(schema.properties[name], schema.$defs).type === "object";
  const bodies = (schema.required ?? []).filter(isRecord);
  return registered({
    ...editor,
    read() {
      const given = new Map(pairsOf(editor.read() ?? "{}"));
      for (const name of bodies) if (!given.has(name)) given.set(name, "{}");
      return objectOf([...given]);
    },
    write(text) {
      const given = pairsOf(text);
      editor.write(objectOf(given.filter(([name, is]) => is !== "{}" || !bodies.includes(name))));
      more.open ||= given.some(([name]) => OWN_ARGUMENTS.includes(name));
    },
  });
}

function registered(editor) {
  editor.element.dataset.editor = "";
  editors.set(editor.element, editor);
  return editor;
}

/** Shows each `{ pointer, detail }` at its field, which is unfolded, and clears earlier errors. */
export function markErrors(form, errors) {
  const editor =
    editors.get(form) ?? editors.get(form.querySelector("[data-editor]:not([hidden])"));
  const messages = errors.map(({ field, pointer, detail }) => {
    if (field) return { field, detail };
    const [nearest, rest] = locate(editor, pointer);
    return { field: nearest, detail: rest ? `At ${rest}: ${detail}` : detail };
  });
  erasers.get(form)?.();
  const byField = Map.groupBy(messages, ({ field }) => field);
  const marked = [...byField].filter(([field]) => field.error);
  const undo = marked.map(([field, own]) => mark(field, own.map(({ detail }) => detail).join(" ")));
  erasers.set(form, () => undo.splice(0).forEach((erase) => erase()));
  form.querySelector(".error:not([hidden])")?.scrollIntoView({ block: "nearest" });
}

export function showInputError(form, { field, pointer, message }) {
  markErrors(form, [{ field, pointer, detail: message }]);
  const note = form.querySelector(".error:not([hidden])");
  if (note) inputsOf(form, note).at(-1)?.focus({ preventScroll: true });
}

/** The deepest field on a pointer's way, and the part of the pointer that is left. */
function locate(editor, pointer = "") {
  const steps = pointer.split("/").slice(1);
  while (steps.length) {
    const child = editor.child(steps[0].replaceAll("~1", "/").replaceAll("~0", "~"));
    if (!child) break;
    editor = child;
    steps.shift();
  }
  return [editor, steps.map((step) => `/${step}`).join("")];
}

const inputsOf = (element, note) => [
  ...element.querySelectorAll(`[aria-describedby~="${note.id}"]:not([hidden])`),
];

/** Shows a message at a field, and returns the function that removes it. */
function mark({ element, error, open }, message) {
  open?.();
  for (let above = element; above; above = above.parentElement) {
    if (above.matches("details")) above.open = true;
  }
  const inputs = inputsOf(element, error).filter((input) => !input.matches("button, summary"));
  const show = (text) => {
    Object.assign(error, { textContent: text, hidden: !text });
    for (const input of inputs) input.ariaInvalid = text ? "true" : null;
  };
  show(message);
  return () => show("");
}
