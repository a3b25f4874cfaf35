// Elements from the server's tree of Markdown. Only links carry anything but text.

import { el } from "./dom.js";

const OUTSIDE = /^(https?:\/\/|mailto:)/i;

/** `locate` gives the console's own address for a relative link, if it has one. */
export function prose(nodes, locate = () => null) {
  const build = (node) => {
    if (typeof node === "string") return node;
    const children = node.children.map(build);
    if (node.tag !== "a") return el(node.tag, { start: node.start }, children);
    if (OUTSIDE.test(node.href)) {
      return el("a", { href: node.href, target: "_blank", rel: "noopener noreferrer" }, children);
    }
    const href = locate(node.href);
    return href ? el("a", { href }, children) : children;
  };
  return el("div.prose", {}, nodes.map(build));
}
