// The control that edits one value. The server checks values: a control only has to make JSON.
//
// A control is `{ input, read, write }`, and `element` if there is more to it than its input.
// A value is JSON text, or `undefined` if left empty. `write` returns whether the control now
// shows exactly that value.

import { button, el } from "./dom.js";
import { compact, indented, parse, repeatedKeyIn } from "./json.js";
import { standIn } from "./uploads.js";

const PROSE = /(body|comment|content|description|markdown|message|notes?|(?<!con)text)$/i;
const LIKE_A_NUMBER = /^\s*[-+]?[\d.,]+\s*$/;

export class InputError extends Error {
  constructor(pointer, message) {
    super(message);
    this.pointer = pointer;
  }
}

/** What `read` returns, or `null` if what it reads has a mistake. */
export function peek(read) {
  try {
    return read();
  } catch (mistake) {
    if (!(mistake instanceof InputError)) throw mistake;
    return null;
  }
}

/** Tells the form that its value has changed, as typing does. */
export const announceChange = (element) =>
  element.dispatchEvent(new Event("input", { bubbles: true }));

/** Returns the JSON `text`, unless it has a key twice: a server would drop one of the values. */
export function unambiguous(text) {
  const key = repeatedKeyIn(text);
  if (key) throw new InputError("", `The key ${key} is given twice.`);
  return text;
}

export const isFile = ({ properties: fields = {} }) =>
  ["filename", "text", "base64"].every((name) => name in fields);

export function controlFor(schema, name) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) return choiceControl(choices, schema);
  if (schema.type === "string") return textControl(schema, name);
  if (["integer", "number"].includes(schema.type)) return numberControl(schema);
  return jsonControl(schema);
}

/** A control whose input holds text. `toJson` and `toText` never see an empty value. */
export function textual(input, toJson, toText) {
  const read = () => (input.value === "" ? undefined : toJson(input.value));
  const write = (json) => {
    input.value = json === undefined ? "" : toText(json);
    return peek(() => compact(read() ?? "")) === compact(json ?? "");
  };
  return { input, read, write };
}

export const unquoted = (json) => (json.startsWith('"') ? JSON.parse(json) : json);

/** A text area. Ctrl+Enter submits its form, and so does Enter while `enterSends` is true. */
export function textArea(attributes, enterSends = () => false) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    if (!(event.ctrlKey || event.metaKey || enterSends())) return;
    event.preventDefault();
    area.form.requestSubmit();
  };
  const area = el("textarea", {
    spellcheck: "false",
    autocapitalize: "off",
    onkeydown,
    ...attributes,
  });
  return area;
}

/** Words for an empty field. The form never sends a default: the API applies its own. */
const defaultNote = (schema) =>
  schema.default === undefined || schema.default === "" ? undefined : `Default: ${schema.default}`;

function choiceControl(choices, { enumNames: names = [], ...schema }) {
  const option = (value, at) => {
    const text = value === "" ? 'empty ("")' : String(value);
    return el("option", { value: JSON.stringify(value) }, text, names[at] && ` (${names[at]})`);
  };
  const none = el("option", { value: "" }, defaultNote(schema));
  return textual(el("select", {}, none, choices.map(option)), String, String);
}

/** The control for a string. It is a text area, since an `<input>` would join several lines. */
function textControl(schema, name) {
  const isProse = !schema.format && PROSE.test(name);
  const input = textArea(
    { class: isProse ? "text several" : "text", rows: 1, placeholder: defaultNote(schema) },
    () => !isProse && !input.value.includes("\n"),
  );
  return textual(input, JSON.stringify, unquoted);
}

function numberControl(schema) {
  const toJson = (text) => {
    if (typeof parse(text) === "number") return text.trim();
    throw new InputError("", "This needs a number as JSON writes it, such as 1200 or 0.5.");
  };
  return textual(el("input", { placeholder: defaultNote(schema) }), toJson, unquoted);
}

function jsonControl(schema) {
  const placeholder = { object: '{"key": "value"}', array: '["value"]' }[schema.type] ?? '"value"';
  const toJson = (text) => {
    if (parse(text) !== undefined) return unambiguous(text);
    if (schema.type || /^\s*[[{"]/.test(text)) {
      throw new InputError("", `This needs JSON, such as ${placeholder}`);
    }
    if (LIKE_A_NUMBER.test(text)) {
      throw new InputError("", "Write a number as JSON does, such as 0.5, or put text in quotes.");
    }
    // With no type to go by, a bare word is meant as a string.
    return JSON.stringify(text);
  };
  return textual(textArea({ class: "several", rows: 2, placeholder }), toJson, indented);
}

/** Chooses a file, or several for an array. A string gets the file's bytes in base64. */
export function fileControl(schema) {
  const { type } = schema;
  const valueOf = (schema.items ?? schema).properties?.upload ? standIn : fileValue;
  let json, fault;
  const oninput = async () => {
    const files = [...input.files];
    remove.hidden = !files.length;
    input.ariaBusy = "true";
    fault = "The file is still being read. Try again in a moment.";
    const values = await Promise.all(files.map(valueOf)).catch(() => null);
    if (files[0] !== input.files[0]) return;
    input.ariaBusy = null;
    fault = values ? null : "The file cannot be read. Choose it again.";
    const first = values?.[0];
    json = JSON.stringify({ array: values, string: first?.base64 ?? "" }[type] ?? first);
    announceChange(element);
  };
  const input = el("input", { type: "file", multiple: type === "array", oninput });
  const remove = button(".quiet", "Remove", () => {
    write();
    input.focus();
    announceChange(element);
  });
  remove.hidden = true;
  const element = el("div.chooser", {}, input, remove);
  const read = () => {
    if (input.files.length && fault) throw new InputError("", fault);
    return input.files.length ? json : undefined;
  };
  const write = () => {
    input.value = "";
    input.ariaBusy = null;
    remove.hidden = true;
    return false;
  };
  return { input, element, read, write };
}

async function fileValue(file) {
  const reader = new FileReader();
  await new Promise((onload, onerror) =>
    Object.assign(reader, { onload, onerror }).readAsDataURL(file),
  );
  const base64 = reader.result.split(",")[1];
  const content = base64 ? { base64 } : { text: "" };
  return { filename: file.name, mediaType: file.type || undefined, ...content };
}
