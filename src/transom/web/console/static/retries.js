// What may follow a call with no final answer: a retry with its key, or a repeat on purpose.
//
// The server alone decides what is a repeat. It answers `possible_duplicate`, and sends the write
// only once the call comes back with that problem's `knownUntil`, after the person was told.

import { problemOf } from "./answer.js";
import { randomId } from "./api.js";
import { codeBlock, confirm, el } from "./dom.js";
import { coloured, objectOf, pairsOf, withMember } from "./json.js";
import { membersOf } from "./script.js";

// These problem codes do not say whether a write, or an earlier try of it, took effect.
const INDEFINITE = `approval_required auth_unavailable confirmation_required
  idempotency_in_progress insufficient_scope job_paused outcome_unknown overloaded
  possible_duplicate rate_limited store_unavailable unauthorized`.split(/\s+/);
const RETRY_LABELS = { approval_required: "Repeat the call", job_paused: "Continue" };
const CHANGED = "You have changed the form since this call was sent.";
const SENDS_EARLIER = `${CHANGED} A retry sends the earlier arguments.`;
const TWICE = "If you go on, it may be done twice.";
const TWICE_IN_SCRIPT = `If you go on, that write and any other that the script repeats may be done
  twice. So check that the script leaves out what is already done.`;
const FORGOTTEN = "This call is so old that the server no longer knows whether it ran.";

/** Whether an attempt's reply leaves something for the person to decide. */
export const isOpen = ({ error, result }) =>
  Boolean(error) || INDEFINITE.includes(problemOf(result)?.code);

export const withNewKey = (args) => withMember(args, "idempotencyKey", `console-${randomId()}`);

/** A call's arguments for a dialog, without the bytes of its files. */
export const argumentsBlock = (args) =>
  codeBlock("Arguments", coloured(args.replace(/("base64":\s*"[^"]{60})[^"]+/g, "$1…")));

/**
 * The notices and buttons below an open reply.
 *
 * `attempt` has the call's `args` with their key, its `knownUntil`, the time `sentAt` of its first
 * try, whether it `writes`, and `isEdited()`, which is true if the form now holds something else.
 */
export function retryControls(app, panel, attempt, { error, result }) {
  const problem = error ? undefined : problemOf(result);
  const { args, writes } = attempt;
  const ask = (title, reason, action) => {
    const shown = problem?.repeated ? membersOf(result).get("repeated") : args;
    const content = [el("p.notice", {}, reason), argumentsBlock(shown)];
    return confirm({ title, content, action, tone: "delete" });
  };
  const agreesToTwice = (reason) => ask("This may be done twice", reason, "Send it again");
  const sendWith = (changes) => panel.attempt({ ...attempt, ...changes });

  const isEdited = attempt.isEdited();

  const retry = async (changes = {}) => {
    if (writes && Date.now() - attempt.sentAt > app.server.keySeconds * 1000) {
      if (!(await agreesToTwice(`${FORGOTTEN} ${TWICE}`))) return;
    } else if (isEdited) {
      if (!(await ask("Repeat the earlier call?", SENDS_EARLIER, "Send these arguments"))) return;
    }
    return sendWith(changes);
  };

  /** Tells the person what the server's refusal says, and sends the call if they still mean it. */
  const repeat = async ({ detail, knownUntil, writes: jobWrites }, changes) => {
    const reason = [detail, jobWrites ? TWICE_IN_SCRIPT : TWICE, isEdited ? SENDS_EARLIER : ""];
    if (await agreesToTwice(reason.join(" "))) await sendWith({ ...changes, knownUntil });
  };

  const sendAsNew = async () => {
    const changes = { args: withNewKey(args), sentAt: Date.now() };
    const refusal = await retry(changes);
    if (refusal?.knownUntil) await repeat(refusal, changes);
  };

  const repeatControls = ({ firstRun, writes: jobWrites }) => {
    const cancelling = withMember(args, "cancelJob", true);
    const toFirstRun = async () => {
      // The stopped job would hold its room in the store until it expired.
      if (jobWrites) await panel.send(cancelling);
      const first = Object.entries(firstRun).map(([name, text]) => [name, JSON.stringify(text)]);
      const rest = pairsOf(args).filter(([name]) => !(name in firstRun));
      await sendWith({ args: objectOf([...rest, ...first]), knownUntil: 0 });
    };
    return [
      firstRun && !isEdited && panel.action("Go back to the first run", toFirstRun, ".primary"),
      jobWrites && panel.action("End this run", () => sendWith({ args: cancelling })),
      panel.action("Send it again…", () => repeat(problem)),
    ];
  };

  if (problem?.knownUntil) return el("div.row", {}, repeatControls(problem));
  if (isEdited && !writes) return el("p.muted.small", {}, CHANGED);
  const label = RETRY_LABELS[problem?.code] ?? "Try again";
  const canSendAsNew = problem?.code === "outcome_unknown" && JSON.parse(args).idempotencyKey;
  return [
    isEdited && el("p.notice", {}, SENDS_EARLIER),
    el(
      "div.row",
      {},
      panel.action(isEdited ? "Repeat the earlier call…" : label, retry),
      canSendAsNew && !isEdited && panel.action("Send as a new write", sendAsNew),
    ),
  ];
}

/** The first answer that a refused repeat quotes, if any. */
export function firstAnswerOf(result) {
  if (!problemOf(result)?.firstAnswer) return null;
  return codeBlock("The first answer", coloured(membersOf(result).get("firstAnswer")));
}
