// The result of a call, shown as the blocks that an agent reads.

import { badge, button, codeBlock, el, failure, size } from "./dom.js";
import { coloured, parse } from "./json.js";

const PICTURES = /^image\/(png|jpeg|gif|webp)$/;

export const problemOf = (result) => (result.isError ? parse(result.content[0]?.text) : undefined);

export function answerOf(result, milliseconds, nextPage) {
  const problem = problemOf(result);
  const { pagination, meta } = { ...result.structuredContent, ...result._meta };
  const bytes = new Blob(result.content.map((block) => block.text ?? block.data ?? "")).size;
  const facts = el(
    "div.row",
    { role: "status" },
    meta?.idempotentReplay && badge("plain", "replayed"),
    meta?.truncated && badge("write", "cut to fit"),
    result.isError ? badge("failure", problem?.code ?? "failed") : badge("success"),
    el("span.muted.small", {}, `${Math.round(milliseconds)} ms, ${size(bytes)}`),
  );
  const cursor = pagination?.nextCursor;
  return [
    el("div.row.apart", {}, el("h2", {}, "Answer"), facts),
    problem?.detail && failure(problem.detail),
    result.content.map(blockOf),
    cursor &&
      el(
        "div",
        {},
        button("", "Next page", () => nextPage(cursor)),
      ),
  ];
}

function blockOf({ type, text, data, mimeType, ...rest }) {
  if (type === "text")
    return codeBlock(parse(text) === undefined ? "Text" : "JSON", coloured(text));
  if (type === "image" && PICTURES.test(mimeType)) {
    return el("img", { src: `data:${mimeType};base64,${data}`, alt: "The picture in the answer" });
  }
  const blob = data ?? rest.resource?.blob;
  if (blob === undefined) return codeBlock(type, coloured(JSON.stringify(rest)));
  // Saved as plain bytes, so that the browser never opens it as a page.
  const link = { href: `data:application/octet-stream;base64,${blob}`, download: "answer" };
  return el("a", link, `Download (${mimeType ?? rest.resource.mimeType ?? "binary"})`);
}
