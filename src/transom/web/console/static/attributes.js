// The attributes that a caller with a key chooses, such as a region. Each is sent as a header.

import { el } from "./dom.js";

const DNS_LABEL = "[A-Za-z0-9]([A-Za-z0-9\\-]{0,61}[A-Za-z0-9])?";

/**
 * A labelled field for each of the server's attributes, which starts at its header in `chosen`.
 * `headers()` gives the headers that the fields now stand for.
 */
export function attributeFields(server, chosen, onchange) {
  const attributes = server.signIn.attributes;
  const inputs = attributes.map((attribute) => {
    const input = inputFor(attribute, onchange);
    input.value = chosen[attribute.name] ?? attribute.default ?? "";
    return input;
  });
  const headers = () =>
    Object.fromEntries(
      inputs
        .map((input, index) => [attributes[index].name, input.validity.valid && input.value])
        .filter(([, value]) => value),
    );
  const fields = attributes.map(({ label }, index) => [el("span", {}, label), inputs[index]]);
  return { fields, headers };
}

function inputFor({ choices, required, default: usual, description }, onchange) {
  const common = { required, title: description, ...(onchange && { oninput: onchange }) };
  if (!choices.length) {
    return el("input", { ...common, pattern: DNS_LABEL, autocapitalize: "off", spellcheck: "false" });
  }
  const blank = !usual && el("option", { value: "" }, required ? "Choose one" : "Not chosen");
  const options = choices.map((value) => el("option", { value }, value));
  return el("select", common, blank, options);
}
