// The dialog for a question that the server asks during a call.

import { InputError } from "./controls.js";
import { confirm, el } from "./dom.js";
import { objectFields, showInputError } from "./form.js";

/** Asks the person the server's question. An empty answer never counts as yes. */
export async function askFor({ message, requestedSchema = {} }) {
  const properties = Object.entries(requestedSchema.properties ?? {});
  const choices = properties.filter(([, { type }]) => type === "boolean").map(([name]) => name);
  const required = [...(requestedSchema.required ?? []), ...choices];
  // A choice has to be made, so its field must not promise a default.
  const shown = structuredClone({ ...requestedSchema, required });
  for (const name of choices) delete shown.properties[name].default;
  const fields = objectFields(shown, { usesTitles: true });
  const defaults = properties.filter(([name]) => !choices.includes(name));
  fields.write(JSON.stringify(Object.fromEntries(defaults.map(([name, s]) => [name, s.default]))));
  const isReady = () => {
    try {
      const given = JSON.parse(fields.read());
      const blank = required.find((name) => !(name in given));
      if (blank !== undefined) throw new InputError(`/${blank}`, "Answer this, or cancel.");
      return true;
    } catch (error) {
      showInputError(fields.element, error);
      return false;
    }
  };
  const content = [el("p.lines", {}, message), fields.element];
  const agreed = await confirm({ title: "The server asks", content, action: "Answer", isReady });
  return agreed ? `{"action":"accept","content":${fields.read()}}` : '{"action":"decline"}';
}
