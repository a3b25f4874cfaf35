// The result of a call: first for a person, and then as an agent reads it.

import { badge, codeBlock, el, failure, outsideLink, shortened, size } from "./dom.js";
import { coloured, pairsOf, parse, plainText } from "./json.js";
import { dataView } from "./table.js";

const PICTURES = /^image\/(png|jpeg|gif|webp)$/;
const LONGEST_NOTE = 2000;

export const problemOf = (result) => (result.isError ? parse(result.content[0]?.text) : undefined);

/** With `envelope = false`, the text is the data alone, and the rest is in `_meta`. */
const isBare = (result) => Boolean(result._meta?.meta);

export const envelopeOf = (result) =>
  isBare(result) ? result._meta : (result.structuredContent ?? {});

export const metaOf = (result) => envelopeOf(result).meta;

/** Renders a call's answer. `summaryOf` may return a more readable form, to show in its place. */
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
  const summary = needsApproval ? approvalOf(problem) : summaryOf?.(args, result);
  const body = el("div.stack", {}, summary || dataOf(result), attachmentsOf(result).map(blockOf));
  // A preview words its own note.
  const note = body.querySelector(".plan") ? undefined : (meta ?? problem)?.note;
  const texts = result.content.filter(({ type }) => type === "text");
  const asRead = el("div.stack", {}, texts.map(({ text }) => codeBlock("Text", text)));
  return [
    el("div.row.apart", {}, el("h2", {}, "Answer"), facts),
    problem?.detail && !needsApproval && failure(problem.detail),
    doubtsOf([note, problem?.truncated], envelopeOf(result)).map((text) =>
      el("p.notice", { role: "note" }, shortened(text, LONGEST_NOTE)),
    ),
    restOf(envelopeOf(result).pagination),
    body,
    el("details.as-read", {}, el("summary", {}, "As an agent reads it"), asRead),
  ];
}

/** A sentence for each sign that the data is not whole, not final, or not what was asked for. */
function doubtsOf(notes, { meta = {}, pagination = {} }) {
  const { truncated, pending, fieldsNotFound, kept } = meta;
  const goesOn = truncated?.itemCursor || pagination.nextCursor ? " The next page goes on." : "";
  return [
    ...notes,
    pending?.note,
    truncated && `The answer was cut to fit, at ${truncated.pointer || "its end"}.${goesOn}`,
    fieldsNotFound && `These selectFields matched nothing: ${fieldsNotFound.join(", ")}.`,
    kept && `These fields were kept as they were: ${kept.join(", ")}.`,
    pagination.note ||
      (pagination.hasMore === null && "The API does not say whether there is more."),
  ].filter((text) => text && typeof text === "string");
}

function restOf({ hasMore, total } = {}) {
  const inAll = total === undefined ? "" : ` The list has ${total.toLocaleString("en")} in all.`;
  return hasMore && el("p.notice.plain", { role: "note" }, `There is more than this page.${inAll}`);
}

/** The first block: a problem, or the data of an envelope. */
function dataOf(result) {
  const { text } = result.content[0];
  if (result.isError) return codeBlock("Problem", coloured(text));
  const data = isBare(result) ? text : new Map(pairsOf(text)).get("data");
  if (data === "null" && attachmentsOf(result).length) return null;
  if (data.startsWith('"')) return codeBlock("Text", plainText(JSON.parse(data)));
  return dataView("Data", data);
}

/** The other blocks. With no envelope, the first of them repeats any of these signs in words. */
function attachmentsOf(result) {
  const { meta, pagination } = envelopeOf(result);
  const signs = ["idempotentReplay", "pending", "truncated", "note", "kept", "fieldsNotFound"];
  const hasSign = signs.some((name) => meta?.[name]) || pagination?.nextCursor || pagination?.note;
  return result.content.slice(isBare(result) && hasSign ? 2 : 1);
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
  if (type === "text") return codeBlock("Text", coloured(text));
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
