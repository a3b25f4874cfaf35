// Helpers that build elements. A string always becomes a text node, and never markup.

/** `el("a.back", { href }, "text")`. An `on…` attribute is a listener. It skips empty children. */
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

/** A link that opens in a new tab, or nothing if `href` is no web address. */
export const outsideLink = (href, label) =>
  /^https?:/.test(href) && el("a", { href, target: "_blank", rel: "noreferrer" }, label);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** The start of a text that is longer than `most` characters, with an ellipsis. */
export const shortened = (text, most) =>
  text.length > most ? `${text.slice(0, most).replace(/[\ud800-\udbff]$/, "")}…` : text;

export const size = (bytes) => (bytes < 1000 ? `${bytes} B` : `${(bytes / 1000).toFixed(1)} KB`);

/** A size with an estimate in tokens, at four bytes each. Each model counts in its own way. */
export const contextSize = (bytes) =>
  `${size(bytes)}, about ${count(Number((bytes / 4).toPrecision(2)), "token")}`;

export function figures(classes, pairs) {
  const figure = ([name, value]) => value && el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el(`dl.figures${classes}`, {}, Object.entries(pairs).map(figure));
}

/** Copies an element's text, or its `exactText` if it shows only a part, as folded JSON does. */
export function copyButton(source) {
  const copy = button(".quiet", "Copy", async () => {
    const isCopied = await toClipboard(source.exactText ?? source.textContent);
    copy.textContent = isCopied ? "Copied" : "Not copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  copy.setAttribute("aria-live", "polite");
  return copy;
}

async function toClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page served over plain HTTP has only the older way.
    const oncopy = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    addEventListener("copy", oncopy);
    const isCopied = document.execCommand("copy");
    removeEventListener("copy", oncopy);
    return isCopied;
  }
}

export function codeBlock(caption, content) {
  const pre = el("pre", { tabindex: 0 }, content);
  pre.exactText = content?.exactText;
  return el("figure.code", {}, el("figcaption.row.apart", {}, caption, copyButton(pre)), pre);
}

/** Opens a dialog, and resolves to whether the person agreed. Agreeing needs `isReady`. */
export function confirm({ title, content, action, tone = "write", isReady = () => true }) {
  const cancel = button("", "Cancel", () => dialog.close());
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await isReady()) dialog.close("yes");
  };
  const dialog = el(
    "dialog",
    { "aria-label": title },
    el(
      "form.stack",
      { onsubmit },
      el("h2", {}, title),
      content,
      el("div.row", {}, cancel, el(`button.primary.${tone}`, {}, action)),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  // The action never gets the focus: a second Enter must not confirm a write.
  (dialog.querySelector("input, select, textarea") ?? cancel).focus();
  // Back or Forward leaves the page that asked.
  const leave = () => dialog.close();
  addEventListener("hashchange", leave);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      removeEventListener("hashchange", leave);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

const OUTSIDE = /^(https?:\/\/|mailto:)/i;

/** Renders a Markdown tree. `locate` returns the console's address for a relative link, if any. */
export function prose(nodes, locate = () => null) {
  const build = (node) => {
    if (typeof node === "string") return node;
    const children = node.children.map(build);
    const attributes = { start: node.start, "data-anchor": node.anchor };
    if (node.tag !== "a") return el(node.tag, attributes, children);
    if (OUTSIDE.test(node.href)) {
      return el("a", { href: node.href, target: "_blank", rel: "noopener noreferrer" }, children);
    }
    const href = locate(node.href);
    return href ? el("a", { href }, children) : children;
  };
  return el("div.prose", {}, nodes.map(build));
}
