// The control that edits one value. The server checks values: a control only has to make JSON.
//
// A control is `{ input, read, write }`, and `element` if there is more to it than its input.
// A value is JSON text, or `undefined` if left empty.

import { el } from "./dom.js";
import { indented, parse } from "./json.js";
import { standIn } from "./uploads.js";

const PROSE = /body|comment|content|description|markdown|message|notes?$|text/i;

export class InputError extends Error {
  constructor(pointer, message) {
    super(message);
    this.pointer = pointer;
  }
}

export const isFile = ({ properties: fields = {} }) =>
  ["filename", "text", "base64"].every((name) => name in fields);

export function controlFor(schema, pointer) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) return choiceControl(choices);
  if (schema.type === "string") return textControl(schema, pointer);
  if (["integer", "number"].includes(schema.type)) return numberControl(schema);
  return jsonControl(schema, pointer);
}

/** A control whose input holds text. `toJson` and `toText` never see an empty value. */
export const textual = (input, toJson, toText) => ({
  input,
  read: () => (input.value === "" ? undefined : toJson(input.value)),
  write: (json) => (input.value = json === undefined ? "" : toText(json)),
});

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

function choiceControl(choices) {
  const option = (value) => el("option", { value: JSON.stringify(value) }, String(value));
  return textual(el("select", {}, el("option"), choices.map(option)), String, String);
}

/** The control for a string. It is a text area, since an `<input>` would join several lines. */
function textControl({ format, default: usual }, pointer) {
  const isProse = !format && PROSE.test(pointer.split("/").at(-1));
  const input = textArea(
    { class: isProse ? "text several" : "text", rows: 1, placeholder: usual ?? format },
    () => !isProse && !input.value.includes("\n"),
  );
  return textual(input, JSON.stringify, unquoted);
}

function numberControl({ format, default: usual }) {
  const toJson = (text) => (typeof parse(text) === "number" ? text.trim() : JSON.stringify(text));
  return textual(el("input", { placeholder: usual ?? format }), toJson, unquoted);
}

function jsonControl(schema, pointer) {
  const placeholder = JSON.stringify(outline(schema));
  const toJson = (text) => {
    if (parse(text) !== undefined) return text;
    // With no type to go by, a bare word is meant as a string.
    if (!schema.type && !/^\s*[[{]/.test(text)) return JSON.stringify(text);
    throw new InputError(pointer, `This needs JSON, such as ${placeholder}`);
  };
  return textual(textArea({ class: "several", rows: 2, placeholder }), toJson, indented);
}

/** Chooses a file, or several for an array. A string gets the file's bytes in base64. */
export function fileControl(schema, pointer) {
  const { type } = schema;
  const valueOf = (schema.items ?? schema).properties?.upload ? standIn : fileValue;
  let json, fault;
  const onchange = async () => {
    const files = [...input.files];
    fault = "The file is still being read. Try again in a moment.";
    const values = await Promise.all(files.map(valueOf)).catch(() => null);
    if (files[0] !== input.files[0]) return;
    fault = values ? null : "The file cannot be read. Choose it again.";
    json = JSON.stringify({ array: values, string: values?.[0]?.base64 }[type] ?? values?.[0]);
  };
  const input = el("input", { type: "file", multiple: type === "array", onchange });
  const read = () => {
    if (input.files.length && fault) throw new InputError(pointer, fault);
    return input.files.length ? json : undefined;
  };
  return { input, read, write: () => (input.value = "") };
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

/** A small example value for the schema, shown as a hint. */
function outline(schema) {
  if (schema.anyOf && !schema.properties) return outline(schema.anyOf[0]);
  if (schema.enum) return schema.enum[0];
  if (schema.type === "array") return [outline(schema.items ?? {})];
  if (schema.type !== "object")
    return { integer: 0, number: 0, boolean: false }[schema.type] ?? "…";
  const member = (name) => [name, outline(schema.properties?.[name] ?? {})];
  return Object.fromEntries(
    (schema.required ?? Object.keys(schema.properties ?? {}).slice(0, 2)).map(member),
  );
}
