// Elements and the small parts made of them. A string is only ever a text node.

/** `el("a.back", { href }, "text")`. An `on…` attribute is a listener. Empty children are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

export const button = (classes, label, onclick) =>
  el(`button${classes}`, { type: "button", onclick }, label);

export const badge = (tone, label = tone) => el(`span.badge.${tone}`, {}, label);

export const failure = (text) => el("p.notice.failure", { role: "alert" }, text);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const size = (bytes) => (bytes < 1000 ? `${bytes} B` : `${(bytes / 1000).toFixed(1)} KB`);

/** Four bytes a token is a rule of thumb: each model counts in its own way. */
export const contextSize = (bytes) =>
  `${size(bytes)}, about ${count(Number((bytes / 4).toPrecision(2)), "token")}`;

export function figures(classes, pairs) {
  const figure = ([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el(`dl.figures${classes}`, {}, Object.entries(pairs).map(figure));
}

export function copyButton(source) {
  const copy = button(".quiet", "Copy", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      copy.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(source);
      copy.textContent = "Selected";
    }
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  copy.setAttribute("aria-live", "polite");
  return copy;
}

export function codeBlock(caption, content) {
  const pre = el("pre", { tabindex: 0 }, content);
  return el("figure.code", {}, el("figcaption.row.apart", {}, caption, copyButton(pre)), pre);
}
