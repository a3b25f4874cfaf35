// A form from a JSON Schema.
//
// A field is `{ element, read, write }`, where a value is JSON text, or `undefined` if left empty.

import { InputError, controlFor, fileControl, isFile, textArea } from "./controls.js";
import { button, el, fill, prose } from "./dom.js";
import { compact, indented, objectOf, pairsOf, parse } from "./json.js";

const DEEPEST_GROUP = 2;
const OWN_ARGUMENTS = ["idempotencyKey", "ifMatch", "pageCursor", "selectFields", "returnLink"];
let fieldsMade = 0;

/** Edits a tool's arguments as fields or JSON. Reading or switching may throw `InputError`. */
export function argumentEditor({ definition, hints }, { controls, schema }, guarded) {
  const fields = objectFields(schema ?? definition.inputSchema, {
    hints: new Map(hints),
    controls,
  });
  const input = textArea({ rows: 10, "aria-label": "Arguments as JSON", "data-pointer": "" });
  const raw = el("div.field", { hidden: true }, input, el("p.error", { hidden: true }));

  const read = () => {
    if (raw.hidden) return fields.read();
    const text = input.value.trim() || "{}";
    if (text.startsWith("{") && parse(text)) return text;
    throw new InputError("", "The arguments must be one JSON object.");
  };
  const switchView = () => {
    if (raw.hidden) input.value = indented(read());
    else fields.write(read());
    [raw.hidden, fields.element.hidden] = [fields.element.hidden, raw.hidden];
    toggle.textContent = raw.hidden ? "Edit as JSON" : "Edit as fields";
  };
  const toggle = button(".quiet", "Edit as JSON", () => guarded(switchView));
  return {
    read,
    element: [el("div.row.apart", {}, el("h2", {}, "Try it"), toggle), fields.element, raw],
  };
}

/**
 * The fields of an object. Of `options`, `hints` maps a description to its Markdown tree,
 * `controls` maps a pointer to a control made elsewhere, and `usesTitles` labels fields by title.
 */
export function objectFields(schema, options, pointer = "") {
  const required = schema.required ?? [];
  const properties = schema.properties ?? {};
  const fieldOf = (name, inner) => {
    const at = `${pointer}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    return { name, ...field(name, withoutNull(inner), at, required.includes(name), options) };
  };
  const listed = Object.entries(properties)
    .sort(([a], [b]) => required.includes(b) - required.includes(a))
    .map(([name, inner]) => fieldOf(name, inner));
  let fields = listed;
  const isAdvanced = ({ name }) => !pointer && OWN_ARGUMENTS.includes(name);
  const elements = (some) => some.map(({ element }) => element);
  const advanced = elements(listed.filter(isAdvanced));
  const more = el("details", {}, el("summary", {}, "More options"), el("div.stack", {}, advanced));
  const unlisted = el("div.stack", { hidden: true });
  const usual = elements(listed.filter((one) => !isAdvanced(one)));
  return {
    element: el("div.stack", {}, usual, unlisted, advanced.length > 0 && more),
    read: () => objectOf(fields.map(({ name, read }) => [name, read()]).filter(([, text]) => text)),
    write(text) {
      const given = new Map(text?.startsWith("{") ? pairsOf(text) : []);
      const names = [...given.keys()].filter((name) => !Object.hasOwn(properties, name));
      const others = names.map((name) => fieldOf(name, {}));
      fill(unlisted, elements(others)).hidden = !others.length;
      fields = [...listed, ...others];
      for (const { name, write } of fields) write(given.get(name));
      more.open ||= OWN_ARGUMENTS.some((name) => given.has(name));
    },
  };
}

/** Shows each `{ pointer, detail }` at its field, and clears earlier errors. */
export function markErrors(form, errors) {
  for (const input of form.querySelectorAll("[data-pointer]")) {
    const own = errors.filter(({ pointer }) =>
      `${pointer}/`.startsWith(`${input.dataset.pointer}/`),
    );
    const note = input.closest(".field").querySelector(".error");
    note.textContent = own.map(({ detail }) => detail).join(" ");
    note.hidden = !own.length;
    input.ariaInvalid = own.length ? "true" : null;
    if (own.length) input.closest("details")?.setAttribute("open", "");
  }
}

export function showInputError(form, { pointer, message }) {
  markErrors(form, [{ pointer, detail: message }]);
  form.querySelector("[aria-invalid]")?.focus();
}

function withoutNull(schema) {
  const options = schema.anyOf?.filter((option) => option.type !== "null");
  return options?.length === 1 ? { ...schema, anyOf: undefined, ...options[0] } : schema;
}

function field(name, schema, pointer, isRequired, options) {
  const takesFile = isFile(schema.items ?? schema);
  const kind = [takesFile ? "file" : schema.type, isRequired && "required"].filter(Boolean);
  const label = (options.usesTitles && schema.title) || name;
  const caption = [label, " ", el("span.kind", {}, kind.join(", "))];
  const tree = options.hints?.get(schema.description);
  const hint = tree ? prose(tree) : schema.description;
  const hasFields = Object.keys(schema.properties ?? {}).length > 0 && !schema.anyOf;
  if (hasFields && !takesFile && pointer.split("/").length <= DEEPEST_GROUP + 1) {
    const group = objectFields(schema, options, pointer);
    const read = () => (isRequired || group.read() !== "{}" ? group.read() : undefined);
    const element = el("fieldset", {}, el("legend", {}, caption), group.element);
    return lossless({ ...group, read, element }, (text) => text[0] === "{" && read());
  }
  const typed = () => options.controls?.[pointer] ?? controlFor(schema, pointer);
  if (!takesFile && schema.format !== "byte" && schema.contentEncoding !== "base64") {
    return controlField(caption, typed(), pointer, isRequired, hint);
  }
  const chosen = controlField(caption, fileControl(schema, pointer), pointer, isRequired, hint);
  const content = hasFields
    ? objectFields(schema, options, pointer)
    : controlField("Content", typed(), pointer, false);
  const summary = el("summary", {}, "Or type it");
  const readTyped = () => (content.read() === "{}" ? undefined : content.read());
  chosen.element.append(el("details", {}, summary, content.element));
  const write = (text) => {
    content.write(undefined);
    chosen.write(text);
  };
  return { element: chosen.element, read: () => chosen.read() ?? readTyped(), write };
}

function controlField(caption, { input, element = input, read, write }, pointer, isRequired, hint) {
  input.id = `field-${++fieldsMade}`;
  input.dataset.pointer = pointer;
  input.ariaRequired = String(isRequired);
  input.setAttribute("aria-describedby", `${input.id}-hint ${input.id}-error`);
  const labelled = el(
    "div.field",
    {},
    el("label", { for: input.id }, caption),
    element,
    el("p.error", { id: `${input.id}-error`, hidden: true }),
    hint && el("div.hint", { id: `${input.id}-hint` }, hint),
  );
  const isShown = (text) => compact(read() ?? "") === compact(text);
  return lossless({ element: labelled, read, write }, isShown);
}

/** Keeps a value that the field cannot show, such as `null` or `""`, until the field is edited. */
function lossless({ element, read, write }, isShown) {
  let kept;
  const note = el("p.kept.row", { hidden: true });
  const keep = (text) => {
    kept = text;
    const shown = el("code", {}, text?.length > 80 ? `${text.slice(0, 80)}…` : text);
    const clear = button(".quiet", "Clear", () => keep(undefined));
    fill(note, text && ["Sent as ", shown, clear]).hidden = !text;
  };
  element.append(note);
  element.addEventListener("input", () => keep(undefined));
  return {
    element,
    read: () => kept ?? read(),
    write(text) {
      write(text);
      keep(text === undefined || isShown(text) ? undefined : text);
      if (kept) write(undefined);
    },
  };
}
