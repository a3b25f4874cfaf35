// Calling a tool: its form, the question before a write, the call, and the pages of its answer.

import { answerOf, problemOf } from "./answer.js";
import { callTool } from "./api.js";
import { InputError } from "./controls.js";
import { button, codeBlock, confirm, el, failure, fill } from "./dom.js";
import { argumentEditor, markErrors, objectFields, showInputError } from "./form.js";
import { coloured, compact, withMember } from "./json.js";
import { addressOf } from "./panes.js";
import { isScript, scriptView } from "./script.js";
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
const INDEFINITE = `auth_unavailable confirmation_required declined idempotency_in_progress
  insufficient_scope job_paused outcome_unknown overloaded rate_limited store_unavailable
  unauthorized`.split(/\s+/);

const WAIT_FOR_RESULT = { name: "wait_for_result", inputSchema: {} };

let writesRunning = 0;
addEventListener("beforeunload", (event) => writesRunning && event.preventDefault());

/** The form and the answer of one tool. It goes on working while another page is shown. */
export function callPanel(app, tool) {
  const isWrite = tool.effect !== "read";
  const deleting = Object.entries(tool.deletingValues)
    .map(([pointer, values]) => `${pointer} is ${values.join(" or ")}`)
    .join(", or ");
  const warning = deleting ? `This call is real. It deletes if ${deleting}.` : WARNINGS[tool.effect];
  const needsReview = isWrite || tool.confirm || Boolean(deleting);
  const view = isScript(tool) ? scriptView(app) : {};
  const answer = el("section.card.stack.answer", { "aria-label": "Answer" });
  const showWaiting = (text) => fill(answer, el("h2", {}, "Answer"), el("p.muted", {}, text));
  const submit = el(`button.primary.${tool.effect}`, {}, needsReview ? "Review and run" : "Run");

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
  const action = (label, act) => button("", label, (event) => event.detail > 1 || guarded(act));

  const isSignedIn = async () => {
    if (!needsKey(app)) return true;
    if (!(await signIn(app))) return false;
    app.refresh();
    return true;
  };

  /** Sends a call. Resolves to `{ args, result, definition, milliseconds }`, or to `{ error }`. */
  const send = async (given, definition = tool.definition) => {
    const started = performance.now();
    writesRunning += isWrite;
    try {
      const args = await withUploads(app.server, given);
      const result = await callTool(app.server, definition, args, askFor);
      return { args, result, definition, milliseconds: performance.now() - started };
    } catch (error) {
      return { error };
    } finally {
      writesRunning -= isWrite;
    }
  };

  const review = async (args) => {
    if (!(await isSignedIn())) return;
    const content = [
      el("p", {}, warning),
      isWrite && pendingKey(tool, args).exists() && el("p.notice", {}, SAME_KEY),
      view.review?.(args) ?? codeBlock("Arguments", coloured(abbreviated(args))),
    ];
    const question = { title: `Run ${tool.name}?`, content, action: "Run", tone: tool.effect };
    if (!needsReview || (await confirm(question))) await run(args);
  };

  const run = async (args) => {
    if (!(await isSignedIn())) return;
    const key = pendingKey(tool, args);
    const needsOwnKey = isWrite && !JSON.parse(args).idempotencyKey;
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
    } else showPage([reply], 0, again);
    markErrors(form, problem?.errors ?? []);
    if (!form.isConnected && isWrite) announce(tool, reply.error ? "no answer" : problem?.code);
  };

  const retryButtons = (args, problem) => {
    const sendAsNew = () => {
      pendingKey(tool, args).forget();
      return review(withMember(args, "idempotencyKey", undefined));
    };
    return [
      action(problem?.code === "job_paused" ? "Continue" : "Try again", () => run(args)),
      problem?.code === "outcome_unknown" && action("Send as a new write", sendAsNew),
    ];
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
    if (losesFocus) answer.querySelector("pre, button")?.focus();
    answer.scrollIntoView({ block: "nearest" });
  };

  const editor = argumentEditor(tool, view.controls, guarded);
  const onsubmit = (event) => {
    event.preventDefault();
    guarded(() => review(editor.read()));
  };
  const form = el("form.card.stack", { onsubmit }, editor.element, el("div.submit", {}, submit));
  showWaiting("Run the tool to see what an agent would read.");
  return el("div.call", {}, form, answer);
}

/**
 * The idempotency key of a write with these arguments. A browser may send a request again by
 * itself, and a person may after a reload, so the tab keeps the key until a definite answer.
 */
function pendingKey({ name }, args) {
  // FNV-1a, so that no argument is stored. The server refuses a key whose arguments differ.
  let hash = 0x811c9dc5;
  for (const letter of compact(args)) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
  const slot = `key ${location.pathname} ${name} ${hash}`;
  // Not randomUUID, which a page served over plain HTTP lacks.
  const random = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  return {
    exists: () => slot in sessionStorage,
    get: () => (sessionStorage[slot] ??= random()),
    forget: () => sessionStorage.removeItem(slot),
  };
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
