// Form fields from a JSON Schema. The server checks the values: a field only has to make JSON.
//
// A field is `{ element, read, write }`, where a value is JSON text, or `undefined` if left empty.

import { el } from "./dom.js";
import { indented, objectOf, pairsOf, parse } from "./json.js";

const DEEPEST_GROUP = 2;
const PLAIN = ["string", "integer", "number", "boolean"];
let fieldsMade = 0;

export class BadInput extends Error {
  constructor(pointer, message) {
    super(message);
    this.pointer = pointer;
  }
}

/** The fields of an object. Those for which `isRare` holds are folded away. */
export function objectFields(schema, { pointer = "", isRare = () => false } = {}) {
  const required = schema.required ?? [];
  const fields = Object.entries(schema.properties ?? {})
    .sort(([a], [b]) => required.includes(b) - required.includes(a))
    .map(([name, inner]) => {
      const place = `${pointer}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      return { name, ...field(name, withoutNull(inner), place, required.includes(name)) };
    });
  const elements = (rare) =>
    fields.filter(({ name }) => isRare(name) === rare).map((f) => f.element);
  const more = el(
    "details",
    {},
    el("summary", {}, "More options"),
    el("div.stack", {}, elements(true)),
  );
  return {
    element: el("div.stack", {}, elements(false), elements(true).length > 0 && more),
    read: () => objectOf(fields.map(({ name, read }) => [name, read()]).filter(([, text]) => text)),
    write(text) {
      const given = new Map(text?.startsWith("{") ? pairsOf(text) : []);
      for (const { name, write } of fields) write(given.get(name));
    },
  };
}

/** Shows each `{ pointer, detail }` at its field, and takes earlier ones away. */
export function markErrors(form, errors) {
  for (const control of form.querySelectorAll("[data-pointer]")) {
    const own = errors.filter(({ pointer }) =>
      `${pointer}/`.startsWith(`${control.dataset.pointer}/`),
    );
    const note = control.parentElement.querySelector(".error");
    note.textContent = own.map(({ detail }) => detail).join(" ");
    note.hidden = !own.length;
    control.ariaInvalid = own.length ? "true" : null;
    if (own.length) control.closest("details")?.setAttribute("open", "");
  }
}

function withoutNull(schema) {
  const options = schema.anyOf?.filter((option) => option.type !== "null");
  return options?.length === 1 ? { ...schema, ...options[0] } : schema;
}

function field(name, schema, pointer, isRequired) {
  const kind = [schema.type, isRequired && "required"].filter(Boolean).join(", ");
  const caption = [name, " ", el("span.kind", {}, kind)];
  const hasFields = Object.keys(schema.properties ?? {}).length > 0 && !schema.anyOf;
  if (hasFields && pointer.split("/").length <= DEEPEST_GROUP + 1) {
    const group = objectFields(schema, { pointer });
    const read = () => (isRequired || group.read() !== "{}" ? group.read() : undefined);
    return {
      ...group,
      read,
      element: el("fieldset", {}, el("legend", {}, caption), group.element),
    };
  }
  const { control, read, write } = controlFor(schema, pointer);
  control.id = `field-${++fieldsMade}`;
  control.dataset.pointer = pointer;
  control.ariaRequired = String(isRequired);
  control.setAttribute("aria-describedby", `${control.id}-hint ${control.id}-error`);
  const element = el(
    "div.field",
    {},
    el("label", { for: control.id }, caption),
    control,
    el("p.error", { id: `${control.id}-error`, hidden: true }),
    schema.description && el("p.hint", { id: `${control.id}-hint` }, schema.description),
  );
  return { element, write, read: () => (control.value === "" ? undefined : read(control.value)) };
}

function controlFor(schema, pointer) {
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const option = (value) => el("option", { value: JSON.stringify(value) }, String(value));
    const control = el("select", {}, el("option"), choices.map(option));
    return { control, read: (text) => text, write: (text) => (control.value = text ?? "") };
  }
  return PLAIN.includes(schema.type) ? plainControl(schema) : jsonControl(schema, pointer);
}

function plainControl({ type, format, default: usual }) {
  const control = el("input", {
    placeholder: usual ?? format,
    autocapitalize: "off",
    spellcheck: "false",
  });
  const isNumber = (text) => type !== "string" && typeof parse(text) === "number";
  return {
    control,
    read: (text) => (isNumber(text) ? text.trim() : JSON.stringify(text)),
    write: (text = '""') => (control.value = text.startsWith('"') ? JSON.parse(text) : text),
  };
}

function jsonControl(schema, pointer) {
  const placeholder = JSON.stringify(outline(schema));
  const control = el("textarea", { rows: 2, placeholder, spellcheck: "false" });
  const read = (text) => {
    if (parse(text) !== undefined) return text;
    // With no type to go by, a bare word is meant as a string.
    if (!schema.type && !/^\s*[[{]/.test(text)) return JSON.stringify(text);
    throw new BadInput(pointer, `This needs JSON, such as ${placeholder}`);
  };
  return { control, read, write: (text) => (control.value = text ? indented(text) : "") };
}

/** A small value of the schema, as a hint. */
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
