// Calling a tool: its form, the question before a write, the call, and the pages of its answer.

import { answerOf, problemOf } from "./answer.js";
import { callTool } from "./api.js";
import { InputError } from "./controls.js";
import { button, codeBlock, confirm, el, failure, fill } from "./dom.js";
import { argumentEditor, markErrors, objectFields, showInputError } from "./form.js";
import { coloured, withMember } from "./json.js";
import { addressOf } from "./panes.js";
import { pendingKey } from "./pending.js";
import { isWriteScript, writeScriptView } from "./plan.js";
import { isReadScript, scriptView } from "./script.js";
import { needsKey, signIn } from "./session.js";
import { forgetUploads, withUploads } from "./uploads.js";

const WARNINGS = {
  read: "This tool asks to be confirmed before it runs.",
  write: "This is a real call, and it changes data.",
  delete: "This is a real call, and what it removes may not come back.",
};
const MAY_HAVE_RUN = "The call may have run. Trying again is safe: it will not run twice.";
const SAME_KEY = "This repeats a call that has no definite answer yet, so it will not run twice.";
// These problem codes do not say whether a write, or an earlier try of it, took effect.
const INDEFINITE = `approval_required auth_unavailable confirmation_required declined
  idempotency_in_progress insufficient_scope job_paused outcome_unknown overloaded rate_limited
  store_unavailable unauthorized`.split(/\s+/);
const RETRY_LABELS = { approval_required: "Repeat the call", job_paused: "Continue" };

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
  const showWaiting = (text) => fill(answer, el("h2", {}, "Answer"), el("p.muted", {}, text));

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
    if (!needsKey(app)) return true;
    if (!(await signIn(app))) return false;
    app.refresh();
    return true;
  };

  /** Sends a call. Resolves to `{ args, result, definition, milliseconds }`, or to `{ error }`. */
  const send = async (given, definition = called, writes = isWrite) => {
    const started = performance.now();
    writesRunning += writes;
    try {
      const args = await withUploads(app.server, given);
      const result = await callTool(app.server, definition, args, askFor);
      return { args, result, definition, milliseconds: performance.now() - started };
    } catch (error) {
      return { error };
    } finally {
      writesRunning -= writes;
    }
  };

  const review = async (args) => {
    if (!(await isSignedIn())) return;
    const content = [
      el("p", {}, warning),
      isWrite && pendingKey(called, args).exists() && el("p.notice", {}, SAME_KEY),
      codeBlock("Arguments", coloured(abbreviated(args))),
    ];
    const question = { title: `Run ${called.name}?`, content, action: "Run", tone: effect };
    if (!needsReview || (await confirm(question))) await run(args);
  };

  // A plan is its own key.
  const runsPlan = (args) => isWriteScript(tool) && Boolean(JSON.parse(args).plan);

  const run = async (args) => {
    if (!(await isSignedIn())) return;
    const key = pendingKey(called, args);
    const needsOwnKey = isWrite && !JSON.parse(args).idempotencyKey && !runsPlan(args);
    showWaiting("Running…");
    const reply = await send(needsOwnKey ? withMember(args, "idempotencyKey", key.get()) : args);
    const problem = reply.result && problemOf(reply.result);
    const isDefinite = !reply.error && !INDEFINITE.includes(problem?.code);
    if (isDefinite) {
      key.forget();
      forgetUploads(args);
    }
    const again = !isDefinite && problem?.code !== "declined" && retryButtons(args, problem);
    if (reply.error) {
      const mayHaveRun = isWrite && !(reply.error.status < 500);
      const reason = [reply.error.message, mayHaveRun && MAY_HAVE_RUN].filter(Boolean).join(" ");
      show(el("h2", {}, "No answer"), failure(reason), el("div.row", {}, again));
    } else showReply(reply, again);
    view.answered?.(args, problem, isDefinite);
    if (!form.isConnected && isWrite) announce(tool, reply.error ? "no answer" : problem?.code);
  };

  const retryButtons = (args, problem) => {
    const sendAsNew = () => {
      pendingKey(called, args).forget();
      return review(withMember(args, "idempotencyKey", undefined));
    };
    const canSendAsNew = problem?.code === "outcome_unknown" && !runsPlan(args);
    return [
      action(RETRY_LABELS[problem?.code] ?? "Try again", () => run(args)),
      canSendAsNew && action("Send as a new write", sendAsNew),
    ];
  };

  const showReply = (reply, buttons) => {
    showPage([reply], 0, buttons);
    markErrors(form, problemOf(reply.result)?.errors ?? []);
  };

  /** Shows one page of a list. Earlier pages are kept, so a failure or a stray click loses none. */
  const showPage = (pages, at, buttons, notice) => {
    const { args, result, definition } = pages[at];
    const { pagination, meta } = { ...result.structuredContent, ...result._meta };
    const cursor = pagination?.nextCursor;
    const handle = meta?.pending?.handle ?? problemOf(result)?.handle;
    const waitOn = async () => {
      if (!(await isSignedIn())) return;
      showWaiting("Waiting…");
      const { returnLink } = JSON.parse(args);
      const reply = await send(JSON.stringify({ handle, returnLink }), WAIT_FOR_RESULT);
      if (reply.error) showPage(pages, at, null, failure(reply.error.message));
      else showPage([reply], 0);
    };
    const next = async () => {
      if (!pages[at + 1]) {
        if (!(await isSignedIn())) return;
        const reply = await send(withMember(args, "pageCursor", cursor), definition);
        if (reply.error || reply.result.isError) {
          const reason = reply.error?.message ?? problemOf(reply.result)?.detail ?? "";
          return showPage(pages, at, null, failure(`The next page did not load. ${reason}`));
        }
        pages.push(reply);
      }
      showPage(pages, at + 1);
    };
    const controls = [
      buttons,
      handle && action("Keep waiting", waitOn),
      at > 0 && action("Previous page", () => showPage(pages, at - 1)),
      cursor && action("Next page", next),
      (at > 0 || cursor) && el("span.muted.small", {}, `Page ${at + 1}`),
    ].filter(Boolean);
    show(
      answerOf(pages[at], view.answer),
      notice,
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
  const form = el(
    "form.card.stack",
    { onsubmit, oninput: () => view.edited?.() },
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

const abbreviated = (args) => args.replace(/("base64":\s*"[^"]{60})[^"]+/g, "$1…");

/** Shows a notice for a write that ended after its page was left. */
function announce({ name }, fault) {
  const link = el("a", { href: addressOf("tools", name) }, "See the answer");
  const text = `${name} ended with ${fault ?? "success"}. `;
  const notice = el(`p.notice.${fault ? "failure" : "success"}`, { role: "status" }, text, link);
  document.getElementById("notices").append(notice);
}

/** Asks the person the server's question. An empty answer never counts as yes. */
async function askFor({ message, requestedSchema = {} }) {
  const properties = Object.entries(requestedSchema.properties ?? {});
  const choices = properties.filter(([, { type }]) => type === "boolean").map(([name]) => name);
  const required = [...(requestedSchema.required ?? []), ...choices];
  const fields = objectFields({ ...requestedSchema, required }, { usesTitles: true });
  const defaults = properties.filter(([name]) => !choices.includes(name));
  fields.write(JSON.stringify(Object.fromEntries(defaults.map(([name, s]) => [name, s.default]))));
  const isReady = () => {
    try {
      const given = JSON.parse(fields.read());
      const blank = required.find((name) => !(name in given));
      if (blank !== undefined) throw new InputError(`/${blank}`, "Answer this, or cancel.");
      return true;
    } catch (error) {
      showInputError(fields.element, error);
      return false;
    }
  };
  const content = [el("p.lines", {}, message), fields.element];
  const agreed = await confirm({ title: "The server asks", content, action: "Answer", isReady });
  return agreed ? `{"action":"accept","content":${fields.read()}}` : '{"action":"decline"}';
}
