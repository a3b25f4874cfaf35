// Calling a tool: its form, the question before a write, the call, and the pages of its answer.

import { answerOf, envelopeOf, problemOf } from "./answer.js";
import { callTool } from "./api.js";
import { InputError, peek } from "./controls.js";
import { button, confirm, el, failure, fill } from "./dom.js";
import { argumentEditor, markErrors, showInputError } from "./form.js";
import { compact, withMember } from "./json.js";
import { addressOf } from "./panes.js";
import { isWriteScript, writeScriptView } from "./plan.js";
import { askFor } from "./questions.js";
import { argumentsBlock, firstAnswerOf, isOpen, retryControls, withNewKey } from "./retries.js";
import { isReadScript, scriptView } from "./script.js";
import { needsKey, signIn } from "./session.js";
import { forgetUploads, withUploads } from "./uploads.js";

const WARNINGS = {
  read: "This tool asks to be confirmed before it runs.",
  write: "This is a real call, and it changes data.",
  delete: "This is a real call, and what it removes may not come back.",
};
const MAY_HAVE_RUN = `The call may have run. A retry is safe: the server sends it only if it has no
  record of it.`;
const LAST_MAY_HAVE_RUN = `The last call may have run, and this one does not replace it. The server
  stops only an exact repeat.`;
const UNSETTLED = ["idempotency_in_progress", "job_paused", "outcome_unknown"];

const WAIT_FOR_RESULT = { name: "wait_for_result", inputSchema: {} };

let writesRunning = 0;
addEventListener("beforeunload", (event) => writesRunning && event.preventDefault());

/** The form and the answer of one tool. It goes on working while another page is shown. */
export function callPanel(app, tool) {
  // The page of preview_script also runs the plan, so it counts as a write.
  const effect = isWriteScript(tool) && tool.effect === "read" ? "write" : tool.effect;
  const isWrite = effect !== "read";
  const deleting = Object.entries(tool.deletingValues)
    .map(([pointer, values]) => `${pointer} is ${values.join(" or ")}`)
    .join(", or ");
  const warning = deleting ? `This call is real. It deletes if ${deleting}.` : WARNINGS[effect];
  const needsReview = isWrite || tool.confirm || Boolean(deleting);
  const answer = el("section.card.stack.answer", { "aria-label": "Answer" });
  const { session } = app;
  /** While the answer is that of a call with no final one: its `attempt` and `reply`. */
  let open;
  const retries = el("div.stack");
  const drawRetries = () => {
    if (open) fill(retries, retryControls(app, panel, open.attempt, open.reply));
  };

  const showWaiting = (text) => {
    open = undefined;
    fill(answer, el("h2", {}, "Answer"), el("p.muted", {}, text));
  };

  /** Runs one action at a time, and shows a mistake at its field. */
  const guarded = async (action) => {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    markErrors(form, []);
    try {
      await action();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      showInputError(form, error);
    } finally {
      submit.ariaDisabled = null;
    }
  };

  // The second click of a double click would land on the next answer's button.
  const action = (label, act, classes = "") =>
    button(classes, label, (event) => event.detail > 1 || guarded(act));

  const isSignedIn = async () => {
    if (needsKey(app) && (await signIn(app)) && app.session === session) app.refresh();
    return !needsKey(app) && app.session === session;
  };

  /** Takes a step between two requests of a call, which must not reach the next account. */
  const ownStep = async (step) => {
    const outcome = app.session === session && (await step());
    if (app.session !== session) throw new Error("Another account has signed in.");
    return outcome;
  };

  /** Sends a call. Resolves to `{ args, result, definition, milliseconds }`, or to `{ error }`. */
  const send = async (given, { definition = called, writes = isWrite, knownUntil = 0 } = {}) => {
    const started = performance.now();
    writesRunning += writes;
    let args;
    try {
      args = await ownStep(() => withUploads(app.server, given));
      const ask = (question) => ownStep(() => askFor(question));
      const result = await callTool(app.server, definition, args, ask, knownUntil);
      return { args, result, definition, milliseconds: performance.now() - started };
    } catch (error) {
      return { error, isUnsent: !args };
    } finally {
      writesRunning -= writes;
    }
  };

  const review = async (args) => {
    if (!(await isSignedIn())) return;
    const content = [
      el("p", {}, warning),
      isWrite && open && mayHaveRun(open.reply) && el("p.notice", {}, LAST_MAY_HAVE_RUN),
      argumentsBlock(args),
    ];
    const question = { title: `Run ${called.name}?`, content, action: "Run", tone: effect };
    if (!needsReview || (await confirm(question))) await run(args);
  };

  /** The form's arguments in a form that can be compared, or `null` if it has a mistake. */
  const typed = () => peek(() => compact(read()));

  const run = (args) => {
    const given = JSON.parse(args);
    // A browser may send a request again by itself, so each write has a key. A plan is its own.
    const hasKey = given.idempotencyKey || (isWriteScript(tool) && given.plan);
    const typedThen = typed();
    return attempt({
      args: isWrite && !hasKey ? withNewKey(args) : args,
      knownUntil: 0,
      sentAt: Date.now(),
      writes: isWrite,
      isEdited: () => typed() !== typedThen,
    });
  };

  /** Makes one try of a call, as `retryControls` describes it. Resolves to its problem, if any. */
  const attempt = async (call) => {
    if (!(await isSignedIn())) return;
    showWaiting("Running…");
    const reply = await send(call.args, call);
    const problem = reply.result && problemOf(reply.result);
    if (isOpen(reply)) open = { attempt: call, reply };
    else forgetUploads(call.args);
    drawRetries();
    if (reply.error) {
      const doubt = isWrite && mayHaveRun(reply) ? ` ${MAY_HAVE_RUN}` : "";
      show(el("h2", {}, "No answer"), failure(reply.error.message + doubt), retries);
    } else showReply(reply, open && retries);
    view.answered?.(problem);
    if (isWrite && !form.isConnected && app.session === session) {
      announce(tool, reply.error ? "no answer" : problem?.code);
    }
    return problem;
  };

  const showReply = (reply, below) => {
    showPage([reply], 0, below);
    markErrors(form, problemOf(reply.result)?.errors ?? []);
  };

  /** Shows one page of a list. Earlier pages are kept, so a failure or a stray click loses none. */
  const showPage = (pages, at, below) => {
    const { args, result, definition } = pages[at];
    const { pagination, meta } = envelopeOf(result);
    // After a cut inside an item, `nextCursor` would skip the rest of that item.
    const cursor = meta?.truncated?.itemCursor ?? pagination?.nextCursor;
    const problem = problemOf(result);
    const handle = (meta ?? problem?.firstAnswer?.meta)?.pending?.handle ?? problem?.handle;
    const waitOn = async () => {
      if (!(await isSignedIn())) return;
      showWaiting("Waiting…");
      const { returnLink } = JSON.parse(args);
      const reply = await send(JSON.stringify({ handle, returnLink }), {
        definition: WAIT_FOR_RESULT,
      });
      if (reply.error) showPage(pages, at, failure(reply.error.message));
      else showPage([reply], 0);
    };
    const next = async () => {
      if (!pages[at + 1]) {
        if (!(await isSignedIn())) return;
        const reply = await send(withMember(args, "pageCursor", cursor), { definition });
        if (reply.error || reply.result.isError) {
          const reason = reply.error?.message ?? problemOf(reply.result)?.detail ?? "";
          return showPage(pages, at, failure(`The next page did not load. ${reason}`));
        }
        pages.push(reply);
      }
      showPage(pages, at + 1);
    };
    const controls = [
      handle && action("Keep waiting", waitOn),
      at > 0 && action("Previous page", () => showPage(pages, at - 1)),
      cursor && action("Next page", next),
      (at > 0 || cursor) && el("span.muted.small", {}, `Page ${at + 1}`),
    ].filter(Boolean);
    show(
      answerOf(pages[at], (args, result) => view.answer?.(args, result) ?? firstAnswerOf(result)),
      below,
      controls.length > 0 && el("div.row", {}, controls),
    );
  };

  const show = (...content) => {
    const focused = document.activeElement;
    const losesFocus = focused === document.body || answer.contains(focused);
    fill(answer, content);
    if (losesFocus) answer.querySelector(".summary, pre, button")?.focus();
    answer.scrollIntoView({ block: "nearest" });
  };

  const read = () => editor.read();
  const panel = {
    action,
    attempt,
    guarded,
    isSignedIn,
    read,
    review,
    run,
    send,
    show,
    showReply,
    showWaiting,
  };
  const view = viewOf(app, tool, panel);
  const called = view.definition ?? tool.definition;
  const editor = argumentEditor(tool, view, guarded);
  const submit = view.label
    ? el("button.primary", {}, view.label)
    : el(`button.primary.${tool.effect}`, {}, needsReview ? "Review and run" : "Run");
  const onsubmit = (event) => {
    event.preventDefault();
    guarded(() => (view.submit ?? review)(read()));
  };
  const oninput = () => {
    view.edited?.();
    drawRetries();
  };
  const form = el(
    "form.card.stack",
    { onsubmit, oninput },
    editor.element,
    el("div.submit", {}, submit),
  );
  showWaiting(view.invitation ?? "Run the tool to see what an agent would read.");
  return el("div.call", {}, form, answer);
}

/** What a script tool puts in place of the panel's usual parts. */
function viewOf(app, tool, panel) {
  if (isWriteScript(tool)) return writeScriptView(app, tool, panel);
  return isReadScript(tool) ? scriptView() : {};
}

const mayHaveRun = ({ error, isUnsent, result }) =>
  error ? !(isUnsent || error.status < 500) : UNSETTLED.includes(problemOf(result).code);

/** Shows a notice for a write that ended after its page was left. */
function announce({ name }, fault) {
  const link = el("a", { href: addressOf("tools", name) }, "See the answer");
  const text = `${name} ended with ${fault ?? "success"}. `;
  const notice = el(`p.notice.${fault ? "failure" : "success"}`, { role: "status" }, text, link);
  document.getElementById("notices").append(notice);
}
