// The result of a call, shown as the blocks that an agent reads.

import { badge, codeBlock, el, failure, outsideLink, size } from "./dom.js";
import { coloured, parse } from "./json.js";

const PICTURES = /^image\/(png|jpeg|gif|webp)$/;

export const problemOf = (result) => (result.isError ? parse(result.content[0]?.text) : undefined);

export const metaOf = (result) => ({ ...result.structuredContent, ...result._meta }).meta;

/** Renders a call's answer. `summaryOf` may return a more readable form, which is shown first. */
export function answerOf({ args, result, milliseconds }, summaryOf) {
  const problem = problemOf(result);
  const meta = metaOf(result);
  const needsApproval = problem?.code === "approval_required";
  const tone = needsApproval ? "write" : "failure";
  const bytes = new Blob(result.content.map((block) => block.text ?? block.data ?? "")).size;
  const facts = el(
    "div.row",
    { role: "status" },
    (meta ?? problem)?.idempotentReplay && badge("plain", "replayed"),
    meta?.truncated && badge("write", "cut to fit"),
    result.isError ? badge(tone, problem?.code ?? "failed") : stateBadge(meta),
    el("span.muted.small", {}, `${Math.round(milliseconds)} ms, ${size(bytes)}`),
  );
  const blocks = result.content.map(blockOf);
  const summary = needsApproval ? approvalOf(problem) : summaryOf?.(args, result);
  const folded = () => el("details", {}, el("summary", {}, "As an agent reads it"), blocks);
  return [
    el("div.row.apart", {}, el("h2", {}, "Answer"), facts),
    problem?.detail && !needsApproval && failure(problem.detail),
    summary ? [summary, folded()] : blocks,
  ];
}

/** The problem's own `detail` speaks to an agent, which must not open the link. */
const approvalOf = ({ summary, url }) => [
  el("p.summary", { tabindex: -1 }, summary),
  el(
    "p.notice",
    { role: "alert" },
    "Nothing was sent: this runs only once you approve it. ",
    outsideLink(url, "Open the approval page"),
    ", and then repeat the call here.",
  ),
];

const stateBadge = (meta) => (meta?.pending ? badge("write", "pending") : badge("success"));

function blockOf({ type, text, data, mimeType, ...rest }) {
  if (type === "text")
    return codeBlock(parse(text) === undefined ? "Text" : "JSON", coloured(text));
  if (type === "image" && PICTURES.test(mimeType)) {
    return el("img", { src: `data:${mimeType};base64,${data}`, alt: "The picture in the answer" });
  }
  if (type === "resource_link" && /^https?:/.test(rest.uri)) {
    return outsideLink(rest.uri, `Download ${rest.name}`);
  }
  const blob = data ?? rest.resource?.blob;
  if (blob === undefined) return codeBlock(type, coloured(JSON.stringify(rest)));
  // Saved as plain bytes, so that the browser never opens it as a page.
  const link = { href: `data:application/octet-stream;base64,${blob}`, download: "answer" };
  return el("a", link, `Download (${mimeType ?? rest.resource.mimeType ?? "binary"})`);
}
