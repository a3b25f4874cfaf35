// Trying a tool: its form, the question before a write, and the call.

import { answerOf, problemOf } from "./answer.js";
import { argumentEditor } from "./arguments.js";
import { confirm } from "./dialog.js";
import { codeBlock, el, failure, fill } from "./dom.js";
import { BadInput, markErrors, objectFields } from "./fields.js";
import { coloured, objectOf, pairsOf } from "./json.js";
import { callTool } from "./mcp.js";
import { needsKey, signIn } from "./session.js";

const WARNINGS = {
  read: "This tool asks to be confirmed before it runs.",
  write: "This is a real call, and it changes data.",
  delete: "This is a real call, and what it removes may not come back.",
};

const UNKNOWN_OUTCOME = "The call may have run: read the current state before you try again.";

export function trial(app, tool, definition) {
  const waiting = (text) => [el("h2", {}, "Answer"), el("p.muted", {}, text)];
  const answer = el("section.card.stack.answer", { "aria-label": "Answer" });
  fill(answer, waiting("Run the tool to see what an agent would read."));
  const submit = el(`button.primary.${tool.effect}`, {}, isAsked(tool) ? "Review and run" : "Run");

  /** Runs one action at a time, and shows whatever goes wrong. */
  const guarded = async (action) => {
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    markErrors(form, []);
    try {
      await action();
    } catch (error) {
      if (error instanceof BadInput && error.pointer) {
        markErrors(form, [{ pointer: error.pointer, detail: error.message }]);
        form.querySelector("[aria-invalid]").focus();
      } else fill(answer, el("h2", {}, "No answer"), failure(error.message));
    }
    submit.ariaDisabled = null;
  };

  const run = async (args) => {
    if (needsKey(app)) {
      if (!(await signIn(app))) return;
      app.refresh();
    }
    if (isAsked(tool) && !(await confirmCall(tool, args))) return;
    fill(answer, waiting("Running…"));
    const started = performance.now();
    const result = await callTool(app.server, definition, args, askFor).catch((error) => {
      if (!error.status && tool.effect !== "read") error.message += ` ${UNKNOWN_OUTCOME}`;
      throw error;
    });
    const nextPage = (cursor) => guarded(() => run(withCursor(args, cursor)));
    const focusWasLost = !form.contains(document.activeElement);
    fill(answer, answerOf(result, performance.now() - started, nextPage));
    markErrors(form, problemOf(result)?.errors ?? []);
    if (focusWasLost) answer.querySelector("pre")?.focus();
    answer.scrollIntoView({ block: "nearest" });
  };

  const editor = argumentEditor(definition.inputSchema, guarded);
  const onsubmit = (event) => {
    event.preventDefault();
    guarded(() => run(editor.read()));
  };
  const form = el("form.card.stack", { onsubmit }, editor.element, el("div.submit", {}, submit));
  return el("div.trial", {}, form, answer);
}

const isAsked = (tool) => tool.effect !== "read" || tool.confirm;

function withCursor(args, cursor) {
  const others = pairsOf(args).filter(([name]) => name !== "pageCursor");
  return objectOf([...others, ["pageCursor", JSON.stringify(cursor)]]);
}

function confirmCall({ name, effect }, args) {
  const content = [el("p", {}, WARNINGS[effect]), codeBlock("Arguments", coloured(args))];
  return confirm({ title: `Run ${name}?`, content, action: "Run", tone: effect });
}

/** Puts a question from the server to the person. */
async function askFor({ message, requestedSchema = {} }) {
  const fields = objectFields(requestedSchema);
  const content = [el("p", {}, message), fields.element];
  const agreed = await confirm({ title: "The server asks", content, action: "Answer" });
  return agreed ? `{"action":"accept","content":${fields.read()}}` : '{"action":"decline"}';
}
