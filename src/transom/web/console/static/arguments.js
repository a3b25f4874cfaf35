// A tool's arguments, as fields or as the JSON that is sent.

import { button, el } from "./dom.js";
import { BadInput, objectFields } from "./fields.js";
import { indented, parse } from "./json.js";

const OWN_ARGUMENTS = ["idempotencyKey", "ifMatch", "pageCursor", "selectFields"];

/** `read` gives the arguments as JSON text. It and the switch may throw `BadInput`. */
export function argumentEditor(schema, guarded) {
  const fields = objectFields(schema, { isRare: (name) => OWN_ARGUMENTS.includes(name) });
  const raw = el("textarea", { rows: 10, "aria-label": "Arguments as JSON", spellcheck: "false" });
  raw.hidden = true;

  const read = () => {
    if (raw.hidden) return fields.read();
    const text = raw.value.trim() || "{}";
    if (text.startsWith("{") && parse(text)) return text;
    throw new BadInput("", "The arguments must be one JSON object.");
  };
  const switchView = () => {
    if (raw.hidden) raw.value = indented(read());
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
