// The attributes that a caller with a key chooses, such as a region. Each is sent as a header.

import { el } from "./dom.js";

const DNS_LABEL = "[A-Za-z0-9]([A-Za-z0-9\\-]{0,61}[A-Za-z0-9])?";

/** The last value of each header's field, so that Connect and the sign-in dialog agree. */
const lastValues = new Map();

/**
 * A labelled field for each of the server's attributes.
 * `headers()` gives the headers that the fields now stand for.
 */
export function attributeFields(server, onchange) {
  const attributes = server.signIn.attributes;
  const inputs = attributes.map((attribute) => {
    const input = inputFor(attribute);
    input.value = lastValues.get(attribute.name) ?? attribute.default ?? "";
    input.addEventListener("input", () => {
      lastValues.set(attribute.name, input.value);
      onchange?.();
    });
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

function inputFor({ choices, required, default: usual, description }) {
  const common = { required, title: description };
  if (!choices.length) {
    return el("input", { ...common, pattern: DNS_LABEL, autocapitalize: "off" });
  }
  const blank = !usual && el("option", { value: "" }, required ? "Choose one" : "Not chosen");
  const options = choices.map((value) => el("option", { value }, value));
  return el("select", common, blank, options);
}
