// A script that writes: it is previewed, and a further click runs the plan that was shown.

import { metaOf, problemOf } from "./answer.js";
import { read } from "./api.js";
import { planOf } from "./changes.js";
import { InputError } from "./controls.js";
import { confirm, count, el, failure } from "./dom.js";
import { compact, objectOf, pairsOf, withMember } from "./json.js";
import { membersOf, operationsChoice, scriptView } from "./script.js";

const PREVIEW = { name: "preview_script", inputSchema: {} };
const WRITER = { name: "run_write_script", inputSchema: {} };
const EXAMPLE_GUIDE = "bulk-changes";
const PLACEHOLDER = `for row in await items("list_operation", {}):
    await call("write_operation", {"id": row["id"], "body": {}})`;
const UNSEEN = `Nobody sees this script's changes before they are made, and they are real. It may
  make the writes that you tick, and no other.`;

export const isWriteScript = ({ name, builtin }) =>
  builtin && [PREVIEW.name, WRITER.name].includes(name);

/** The view of both tools. `panel` has the call panel's own ways to send, run and show. */
export function writeScriptView(app, tool, panel) {
  const hasExample = app.catalog.guides.some(({ slug }) => slug === EXAMPLE_GUIDE);
  const useExample = () => panel.guarded(() => loadExample().catch(showFailure));
  const script = scriptView({
    placeholder: PLACEHOLDER,
    verb: "previews",
    useExample: hasExample && useExample,
  });
  /** The last plan: the `args` of its preview and, once that has answered, its `id`. */
  let planned;
  /** True from a preview's request until its plan is sent, or while the plan awaits approval. */
  let canDrop = false;

  const showFailure = ({ message }) => panel.show(el("h2", {}, "No answer"), failure(message));

  const loadExample = async () => {
    const block = (await read("guide", { slug: EXAMPLE_GUIDE })).find(({ tag }) => tag === "pre");
    if (!block) throw new Error(`The guide ${EXAMPLE_GUIDE} has no code.`);
    script.type(block.children[0].children[0]);
  };

  // A plan that may have started is not dropped: its Continue is the only safe way on.
  const drop = (reason) => {
    if (!canDrop) return;
    canDrop = false;
    panel.showWaiting(`${reason}, so the plan was dropped. Preview it again.`);
  };
  addEventListener("keychange", () => drop("The key has changed"));

  const edited = () => {
    try {
      if (!canDrop || compact(previewed(panel.read())) === compact(planned.args)) return;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
    drop("The script or its workspace has changed");
  };

  const submit = async (given) => {
    const { plan, cancelJob } = JSON.parse(given);
    if (tool.name === WRITER.name && (plan || cancelJob)) await panel.review(given);
    else if (await panel.isSignedIn()) await preview(given);
  };

  const preview = async (given) => {
    planned = { args: previewed(given) };
    canDrop = true;
    panel.showWaiting("Previewing… Nothing is changed.");
    const reply = await panel.send(planned.args, { definition: PREVIEW, writes: false });
    if (!canDrop && !reply.error) return;
    const members = reply.result && !reply.result.isError && membersOf(reply.result);
    canDrop = Boolean(members);
    if (reply.error) return showFailure(reply.error);
    const plan = members ? JSON.parse(objectOf([...members])) : {};
    const cannotPreview =
      plan.complete === false || problemOf(reply.result)?.code === "script_limit";
    const next = cannotPreview ? unseenButton(given) : plan.count > 0 && runButton(plan);
    planned.id = plan.plan;
    panel.showReply(reply, next && el("div.row", {}, next));
  };

  const unseenButton = (given) =>
    !app.catalog.needsPlans && panel.action("Run with no preview…", () => runUnseen(given));

  const runButton = (plan) => {
    const changes = plan.count === 1 ? "this change" : `these ${count(plan.count, "change")}`;
    return panel.action(`Make ${changes}`, () => runPlan(plan), `.primary.${toneOf(app, plan)}`);
  };

  const runPlan = ({ plan, summary }) => {
    const args = JSON.stringify({ plan, summary, workspace: JSON.parse(planned.args).workspace });
    canDrop = false;
    return panel.run(args);
  };

  const runUnseen = async (given) => {
    const choice = operationsChoice(app, JSON.parse(given));
    const content = [el("p.notice", {}, UNSEEN), choice.element];
    const question = { title: "Run with no preview?", content, action: "Run with no preview" };
    if (!(await confirm({ ...question, tone: "delete", isReady: choice.isReady }))) return;
    canDrop = false;
    await panel.run(withMember(given, "operations", choice.read()));
  };

  const answered = (problem) => {
    canDrop = Boolean(planned) && problem?.code === "approval_required";
  };

  const answer = (args, result) => {
    const { plan } = JSON.parse(args);
    const isOwn = plan && plan === planned?.id;
    const members = membersOf(result);
    const isPreview = !result.isError && members?.has("changes");
    const rest = script.answer(isOwn ? planned.args : args, result);
    return isPreview ? [planOf(members, metaOf(result)?.note), rest] : rest;
  };

  const { code, workspace } = tool.definition.inputSchema.properties;
  const properties = { code: { ...code, description: undefined }, ...(workspace && { workspace }) };
  return {
    controls: script.controls,
    schema: { properties, required: ["code"] },
    definition: WRITER,
    label: "Preview",
    invitation: "Preview the script to see its changes. None is made until you say so.",
    answer,
    answered,
    edited,
    submit,
  };
}

/** The arguments that a preview takes. */
const previewed = (args) =>
  objectOf(pairsOf(args).filter(([name]) => ["code", "workspace"].includes(name)));

/** The effect of the first operation in a plan's summary, which puts deletes first. */
function toneOf(app, { summary }) {
  const first = summary.match(/^\d+ × ([\w.-]+)/)?.[1];
  return app.catalog.tools.find(({ name }) => name === first)?.effect ?? "write";
}
