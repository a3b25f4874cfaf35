// A preview's answer: its summary, and the first changes with each field before and after.

import { badge, count, el, outsideLink } from "./dom.js";
import { itemsOf, objectOf, pairsOf, parse } from "./json.js";

/** The sentences of a preview's note that only tell an agent what the page already shows. */
const FOR_AGENTS = [
  /Nothing was changed\. To make exactly these changes, .*? to run_write_script\./,
  /`changes` has only the first \d+\./,
  /The script makes no write, so there is nothing to run\./,
];

/** Renders a plan. `members` maps the fields of the preview's data to JSON text. */
export function planOf(members, note) {
  const [summary, total, isComplete, url] = ["summary", "count", "complete", "url"].map((name) =>
    parse(members.get(name)),
  );
  const changes = itemsOf(members.get("changes"));
  const part = changes.length < total ? `The first ${changes.length} of ` : "";
  const extent = isComplete ? "" : " before the preview stopped";
  const warnings = FOR_AGENTS.reduce((text, words) => text.replace(words, ""), note ?? "").trim();
  return el(
    "div.stack.plan",
    {},
    !isComplete && el("p.notice", { role: "alert" }, warnings || "This plan cannot run."),
    el("p.summary", { tabindex: -1 }, summary),
    isComplete && warnings && el("p.notice", { role: "note" }, warnings),
    total > 0 && [
      el(
        "div.row.apart.small",
        {},
        el("span.muted", {}, `${part}${count(total, "change")}${extent}, not made yet`),
        outsideLink(url, "See every change"),
      ),
      el("ol.changes", { "aria-label": "Changes" }, changes.map(changeOf)),
    ],
  );
}

function changeOf(text) {
  const change = new Map(pairsOf(text));
  const [given, fields, record] = ["arguments", "fields", "record"].map((name) =>
    change.get(name)?.startsWith("{") ? pairsOf(change.get(name)) : [],
  );
  // The fields say what the body does.
  const target = given.filter(([name]) => name !== "body" || !fields.length);
  const workspace = parse(change.get("workspace"));
  return el(
    "li",
    {},
    el(
      "div.row",
      {},
      el("code", {}, parse(change.get("operation"))),
      workspace && badge("plain", workspace),
      el("code.muted", {}, objectOf(target)),
    ),
    fields.map(fieldOf),
    change.get("fields") === "{}" && el("div.muted", {}, "No field differs."),
    change.has("record") && el("div", {}, "Deletes ", el("del", {}, objectOf(record))),
  );
}

function fieldOf([name, pair]) {
  // The server cuts a very long change, and may leave less than a pair.
  const [before, after = "…"] = pair.startsWith("[") ? itemsOf(pair) : [pair];
  const values = [el("del", {}, before), " → ", el("ins", {}, after)];
  return el("div", {}, el("bdi", {}, name), " ", values);
}
