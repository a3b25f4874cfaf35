// A form's fields: a caption around an editor, and the editors of objects, arrays, maps and unions.
//
// An editor is `{ element, read, write }`. A value is JSON text, or `undefined` if left empty.
// `write` returns whether the editor now shows exactly that value. An editor that holds other
// fields has `child(step)`, which finds the one that a step of a JSON pointer names.
//
// A `context` has the form's `definitions`, `hints` and `usesTitles`, and the `name` and `depth`
// of the nearest field. That field's `label` and `describe` tie an input to its caption and notes.

import { InputError, announceChange, controlFor, fileControl, isFile, peek } from "./controls.js";
import { button, el, fill, prose, shortened } from "./dom.js";
import { itemsOf, objectOf, pairsOf } from "./json.js";
import {
  blanksOf,
  constantOf,
  hasFields,
  isMap,
  likeliestVariants,
  resolved,
  tagsOf,
  variantNames,
} from "./schemas.js";

/** A longer array or map is kept as JSON, since so many fields would stall the page. */
const MOST_ROWS = 200;
/** A required object is unfolded at first, down to this depth. */
const DEEPEST_OPEN = 2;
let fieldsMade = 0;

/**
 * An editor with its caption, hint and error. `control` replaces the schema's editor and hint.
 * An `InputError` from `read` names the field that has the mistake.
 */
export function field(name, given, outer, { isRequired = false, control } = {}) {
  const schema = resolved(given, outer.definitions);
  const id = `field-${++fieldsMade}`;
  const describe = (input) => {
    const own = input.getAttribute("aria-describedby") ?? "";
    input.setAttribute("aria-describedby", `${id}-hint ${id}-error ${own}`.trim());
    return input;
  };
  const label = (input) => {
    input.setAttribute("aria-labelledby", `${id}-caption`);
    return describe(Object.assign(input, { id, ariaRequired: String(isRequired) }));
  };
  const context = { ...outer, name, depth: outer.depth + 1, describe, label };

  const title = el("bdi", {}, (outer.usesTitles && schema.title) || name);
  const kind = el("span.kind", {}, control ? "" : kindOf(schema, context));
  const need = isRequired && [" ", el("span.kind.required", {}, "required")];
  const words = el("span", { id: `${id}-caption` }, title, " ", kind, need);
  const tree = outer.hints?.get(schema.description);
  const description = tree ? prose(tree) : schema.description;
  const hint = description && !control && el("div.hint", { id: `${id}-hint` }, description);
  const error = el("p.error", { id: `${id}-error`, hidden: true });

  const make = () => lossless(control ? labelled(control, context) : editorFor(schema, context));
  const folds = !control && variantsOf(schema, context).some(isRecord);
  const blanks = blankButtons(control ? [] : blanksOf(schema), name, () => editor);
  const editor = folds ? folded(words, [blanks.element, hint, error], make, context) : make();
  const caption = !folds && [el("label", { for: id }, words), blanks.element, hint];
  const element = folds ? editor.element : el("div.field", {}, caption, editor.element, error);
  element.addEventListener("input", blanks.refresh);
  const isNeeded = isRequired || (name === "body" && context.depth === 1);
  if (folds && isNeeded && context.depth <= DEEPEST_OPEN) editor.open();

  const made = {
    ...editor,
    element,
    error,
    rename: (text) => (title.textContent = text),
    write(text) {
      editor.write(text);
      blanks.refresh();
    },
    read() {
      try {
        return editor.read();
      } catch (mistake) {
        mistake.field ??= made;
        throw mistake;
      }
    },
  };
  return made;
}

/** Buttons for values that cannot be typed, such as `null`. Only an empty field offers them. */
function blankButtons(blanks, name, editorOf) {
  const buttonOf = (text) => {
    const send = button(".quiet", el("code", {}, text), () => {
      const { write, element: shown } = editorOf();
      write(text);
      const clear = shown.querySelector(".kept:not([hidden]) button");
      (clear ?? shown.querySelector("textarea")).focus();
      announceChange(element);
    });
    return Object.assign(send, { ariaLabel: `Send ${text} as ${name}` });
  };
  // Safari gives a clicked button no focus, so the buttons would vanish before the click.
  const onmousedown = (event) => event.preventDefault();
  const element =
    blanks.length > 0 && el("div.blanks", { onmousedown }, "Send", blanks.map(buttonOf));
  return { element, refresh: () => element && (element.hidden = peek(editorOf().read) !== undefined) };
}

const variantsOf = (schema, { definitions }) =>
  schema.anyOf?.map((variant) => resolved(variant, definitions)) ?? [schema];

const isRecord = (schema) => hasFields(schema) && !isFile(schema);

const itemSchemaOf = (schema, { definitions }) =>
  schema.items && resolved(schema.items, definitions);

function kindOf(schema, context) {
  if (isFile(itemSchemaOf(schema, context) ?? schema)) return "file";
  const kinds = variantsOf(schema, context).map((one) =>
    schema.anyOf && constantOf(one) === '""' ? '""' : one.type,
  );
  if (!kinds.every(Boolean)) return "";
  const itemType = itemSchemaOf(schema, context)?.type;
  const detail = itemType ? ` of ${itemType}s` : schema.format ? `, ${schema.format}` : "";
  return [...new Set(kinds)].join(" or ") + detail;
}

function editorFor(schema, context) {
  const items = itemSchemaOf(schema, context);
  const isBytes = schema.format === "byte" || schema.contentEncoding === "base64";
  if (schema.anyOf) return unionEditor(variantsOf(schema, context), context);
  if (isBytes || isFile(items ?? schema)) return fileEditor({ ...schema, items }, context);
  if (hasFields(schema) || isMap(schema)) return objectEditor(schema, context);
  if (items?.type || items?.anyOf || items?.enum) return arrayEditor(items, context);
  return labelled(controlFor(schema, context.name), context);
}

function labelled(control, { label }) {
  label(control.input);
  return { element: control.input, ...control };
}

/** Keeps a value that an editor cannot show, such as `null` or `""`, until the person edits it. */
function lossless(editor) {
  let kept;
  const note = el("p.kept.row", { hidden: true });
  const inputs = el("div.stack.tight", { oninput: () => keep(undefined) }, editor.element);
  const clear = () => {
    announceChange(inputs);
    inputs.querySelector("input, select, textarea, button")?.focus();
  };
  const keep = (text) => {
    kept = text;
    const shown = text && el("code", {}, shortened(text, 80));
    fill(note, text && ["Sent as ", shown, button(".quiet", "Clear", clear)]).hidden = !text;
    // One keystroke must not replace a whole object or array.
    inputs.hidden = /^[[{]../.test(text ?? "");
  };
  return {
    element: el("div.stack.tight", {}, inputs, note),
    read: () => kept ?? editor.read(),
    write(text) {
      const isShown = editor.write(text) || text === undefined;
      if (!isShown) editor.write(undefined);
      keep(isShown ? undefined : text);
    },
    child: (step) => (kept ? undefined : editor.child?.(step)),
  };
}

/** An editor that is made when it is first opened, so a large or recursive schema costs nothing. */
function folded(caption, notes, make, { describe }) {
  let editor, waiting;
  const read = () => (editor ? editor.read() : waiting);
  const preview = el("code.preview");
  const showPreview = () => {
    const text = peek(read);
    preview.textContent = text === null ? "has a mistake" : shortened(text ?? "", 120);
  };
  const open = () => {
    element.open = true;
    if (editor) return;
    editor = make();
    editor.write(waiting);
    contents.append(editor.element);
  };
  const contents = el("div.field", {}, notes);
  const ontoggle = () => (element.open ? open() : showPreview());
  const summary = describe(el("summary", {}, caption, preview));
  const element = el("details.group", { ontoggle }, summary, contents);
  return {
    element,
    open,
    read,
    write(text) {
      waiting = text;
      editor?.write(text);
      if (!element.open) showPreview();
    },
    child(step) {
      open();
      return editor.child(step);
    },
  };
}

/**
 * The listed fields of an object, and rows for any others. `controls` maps a field's pointer to a
 * control made elsewhere. `fields` maps each listed name to its field.
 */
export function objectEditor(schema, context, controls = {}) {
  const required = schema.required ?? [];
  const fieldOf = ([name, inner]) => {
    const options = { isRequired: required.includes(name), control: controls[`/${name}`] };
    return [name, field(name, inner, context, options)];
  };
  const listed = Object.entries(schema.properties ?? {});
  listed.sort(([a], [b]) => required.includes(b) - required.includes(a));
  const fields = new Map(listed.map(fieldOf));
  const valueSchema = isMap(schema) ? schema.additionalProperties : {};
  const entries = rowsOf("entry", () => entryOf(valueSchema, context), context);
  entries.allowAdding(Boolean(schema.additionalProperties));

  const read = () => {
    const pairs = new Map([...fields].map(([name, one]) => [name, one.read()]));
    for (const entry of entries.rows) entry.addTo(pairs);
    const given = [...pairs].filter(([, text]) => text !== undefined);
    return given.length ? objectOf(given) : undefined;
  };
  const write = (text) => {
    const [own, others] = [new Map(), []];
    for (const [name, value] of text?.startsWith("{") ? pairsOf(text) : []) {
      if (fields.has(name) && !own.has(name)) own.set(name, value);
      else others.push([name, value]);
    }
    if (others.length > MOST_ROWS && context.depth > 0) return false;
    for (const [name, one] of fields) one.write(own.get(name));
    entries.write(others);
    return own.size + others.length > 0;
  };
  const elements = [...fields.values()].map(({ element }) => element);
  return {
    element: el("div.stack", {}, elements, entries.element),
    fields,
    read,
    write,
    child: (step) => entries.rows.find((entry) => entry.hasKey(step))?.value ?? fields.get(step),
  };
}

/** One key and value of a map. */
function entryOf(valueSchema, context) {
  const control = controlFor({ type: "string" }, "key");
  const key = field("key", {}, context, { control });
  const value = field("value", valueSchema, context);
  return {
    element: el("div.pair", {}, key.element, value.element),
    value,
    open: value.open,
    hasKey: (name) => key.read() === JSON.stringify(name),
    write([name, text]) {
      key.write(JSON.stringify(name));
      value.write(text);
    },
    addTo(pairs) {
      const [name, text] = [key.read(), value.read()];
      if (!name && !text) return;
      if (!name) throw mistakeAt(key, "Give a key, or remove this entry.");
      if (!text) throw mistakeAt(value, "Give a value, or remove this entry.");
      if (pairs.get(JSON.parse(name))) throw mistakeAt(key, "This key is given twice.");
      pairs.set(JSON.parse(name), text);
    },
  };
}

const mistakeAt = (field, message) => Object.assign(new InputError("", message), { field });

function arrayEditor(itemSchema, context) {
  const items = rowsOf("item", () => field("item", itemSchema, context), context);
  // Leaving an empty item out would move the later ones to other places.
  const textOf = (item) => {
    const text = item.read();
    if (!text) throw mistakeAt(item, "Fill this item in, or remove it.");
    return text;
  };
  return {
    element: items.element,
    read: () => (items.rows.length ? `[${items.rows.map(textOf).join(",")}]` : undefined),
    write(text) {
      const texts = text?.startsWith("[") ? itemsOf(text) : [];
      items.write(texts.length > MOST_ROWS ? [] : texts);
      return items.rows.length > 0;
    },
    child: (step) => items.rows[Number(step)],
  };
}

/** Rows that a person adds and removes: the items of an array, or the entries of a map. */
function rowsOf(noun, makeRow, { name, describe }) {
  const rows = [];
  const list = el("div.rows");
  let canAdd = true;

  const refresh = () => {
    for (const [at, row] of rows.entries()) {
      row.rename?.(`${name}[${at}]`);
      row.remove.ariaLabel = `Remove ${noun} ${at} of ${name}`;
    }
    list.hidden = !rows.length;
    add.hidden = !canAdd;
    element.hidden = list.hidden && add.hidden;
  };
  const append = () => {
    const row = makeRow();
    row.remove = button(".quiet.remove", "Remove", () => {
      rows.splice(rows.indexOf(row), 1);
      row.remove.parentElement.remove();
      refresh();
      add.focus();
      announceChange(element);
    });
    rows.push(row);
    list.append(el("div", {}, row.element, row.remove));
    return row;
  };
  const add = button(".small.add", `Add ${noun} to ${name}`, () => {
    const row = append();
    refresh();
    row.open?.();
    (row.element.querySelector("input, select, textarea") ?? row.remove).focus();
    announceChange(element);
  });
  const element = el("div.stack.tight", {}, list, el("div", {}, add));
  describe(add);
  refresh();
  return {
    element,
    rows,
    allowAdding(isAllowed) {
      canAdd = isAllowed;
      refresh();
    },
    write(values) {
      rows.length = 0;
      fill(list);
      for (const value of values) append().write(value);
      refresh();
    },
  };
}

/** A choice of variant, and that variant's editor. One that is not chosen keeps what was typed. */
function unionEditor(variants, context) {
  const editors = new Map();
  let chosen;
  // With several kinds of record, showing the first would pass for advice.
  const isOpenChoice = variants.filter(isRecord).length > 1;
  const usual = isOpenChoice ? -1 : variants.findIndex((variant) => !constantOf(variant));
  const holder = el("div");

  const choose = (at) => {
    if (at >= 0 && !editors.has(at)) editors.set(at, variantEditor(variants[at], context));
    chosen = editors.get(at);
    select.value = at;
    fill(holder, chosen?.element).hidden = !chosen?.element;
  };
  const oninput = () => {
    const at = Number(select.value);
    const isNew = !editors.has(at);
    choose(at);
    // Choosing `type: "card"` has said what the field `type` is.
    const variant = variants[at] ?? {};
    const tags = tagsOf(variant).filter(([name]) => variant.required?.includes(name));
    if (isNew && tags.length) chosen.write(objectOf(tags));
  };
  const select = el(
    "select.variant",
    { oninput, "aria-label": `Type of ${context.name}` },
    usual < 0 && el("option", { value: -1 }, "Choose…"),
    variantNames(variants).map((name, at) => el("option", { value: at }, name)),
  );
  choose(usual);
  return {
    element: el("div.union", {}, context.describe(select), holder),
    read: () => chosen?.read(),
    write(text) {
      for (const at of text === undefined ? [] : likeliestVariants(variants, text)) {
        editors.clear();
        choose(at);
        if (chosen.write(text)) return true;
      }
      editors.clear();
      choose(usual);
      return false;
    },
    child: (step) => chosen?.child?.(step),
  };
}

function variantEditor(schema, context) {
  const constant = constantOf(schema);
  if (!constant) return editorFor(schema, context);
  return { read: () => constant, write: (text) => text === constant };
}

/** A file to choose, with its content as fields for whoever would rather type it. */
function fileEditor(schema, context) {
  const chosen = labelled(fileControl(schema), context);
  const control = controlFor({ type: schema.type }, "content");
  const typed = hasFields(schema)
    ? objectEditor(schema, context)
    : field(schema.items ? "Files as JSON" : "Base64", {}, context, { control });
  return {
    element: [chosen.element, el("details", {}, el("summary", {}, "Or type it"), typed.element)],
    read() {
      const [file, text] = [chosen.read(), typed.read()];
      if (file && text) throw new InputError("", "Choose a file or type it, but not both.");
      return file ?? text;
    },
    write(text) {
      typed.write(undefined);
      return chosen.write(text);
    },
    child: (step) => (peek(typed.read) ? typed.child(step) : undefined),
  };
}
