// What a form needs to know of a JSON Schema. A tool's schema comes from form_schema.py.

import { parse } from "./json.js";

/** The schema with its reference followed. A union of one type and `null` is that type. */
export function resolved(schema, definitions = {}) {
  const whole = { ...definitions[schema.$ref?.split("/").at(-1)], ...schema };
  const options = whole.anyOf?.filter((option) => option.type !== "null");
  if (options?.length !== 1) return whole;
  const { anyOf, $ref, ...own } = whole;
  return { ...resolved(options[0], definitions), ...own };
}

export const hasFields = (schema) => Object.keys(schema.properties ?? {}).length > 0;

export const isMap = (schema) => typeof schema.additionalProperties === "object";

/** The JSON text of the only value that the schema allows, if it allows just one. */
export const constantOf = (schema) =>
  schema.enum?.length === 1 ? JSON.stringify(schema.enum[0]) : undefined;

/** The JSON text of each value of the schema that looks like an empty field, and is not one. */
export function blanksOf({ type, format, enum: choices, anyOf, nullable }) {
  const own = { string: format ? undefined : '""', array: "[]", object: "{}" }[type];
  return [!choices && !anyOf && own, nullable && "null"].filter(Boolean);
}

/** The `[name, JSON text]` of each field that has one value, such as `type: "card"`. */
export const tagsOf = (schema) =>
  Object.entries(schema.properties ?? {})
    .map(([name, inner]) => [name, constantOf(inner)])
    .filter(([, text]) => text);

/** The name that a document gives a tag's value, which may be a bare number. */
const meaningOf = ({ properties }, tag) =>
  properties[tag].enumNames?.[0] ? ` (${properties[tag].enumNames[0]})` : "";

/** A name for each variant of a union: its type, or else whatever tells it from the others. */
export function variantNames(variants) {
  const namings = [
    (one) => constantOf(one)?.replace(/^""$/, 'empty ("")') ?? one.type ?? "JSON",
    (one) => tagsOf(one).map(([name, text]) => `${name}: ${text}${meaningOf(one, name)}`)[0],
    (one) => one.title,
    (one) => one.items?.type && `array of ${one.items.type}`,
    (one) => (one.required?.length ? one.required : Object.keys(one.properties ?? {})).join(", "),
    (one) => one.enum?.join(", ") ?? one.format,
    (one) => one.description,
  ].map((naming) => variants.map((one) => naming(one)?.slice(0, 60)));
  const isUnique = (names, at) =>
    names[at] && names.indexOf(names[at]) === names.lastIndexOf(names[at]);
  return variants.map(
    (_, at) => namings.find((names) => isUnique(names, at))?.[at] ?? `${namings[0][at]} ${at + 1}`,
  );
}

/** The indexes of a union's variants, with the likeliest for the JSON `text` first. */
export function likeliestVariants(variants, text) {
  const value = parse(text);
  const type = Array.isArray(value) ? "array" : typeof value;
  const scoreOf = (variant) => {
    if (variant.enum) return variant.enum.includes(value) ? Infinity : -Infinity;
    if (variant.type?.replace("integer", "number") !== type || value === null) return -1e6;
    if (type === "array") return Number(variant.items?.type === typeof value[0]);
    if (type !== "object") return 0;
    const tags = tagsOf(variant).filter(([name]) => name in value);
    const wrongTags = tags.filter(([name, tag]) => JSON.stringify(value[name]) !== tag);
    const known = Object.keys(value).filter((name) => name in (variant.properties ?? {}));
    const missing = (variant.required ?? []).filter((name) => !(name in value));
    return known.length - missing.length / 2 - wrongTags.length * 100;
  };
  const scores = variants.map(scoreOf);
  return [...variants.keys()].sort((a, b) => scores[b] - scores[a] || 0);
}
