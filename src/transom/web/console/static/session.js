// Signing in with a pasted key, and out again.

import { chosenAttributes, hasKey, read, setKey } from "./api.js";
import { attributeFields } from "./attributes.js";
import { button, confirm, el, failure, fill, prose } from "./dom.js";

const CLEARED = `This key has another account or other scopes, so the earlier forms and answers
  were cleared. Nothing was sent.`;

/** Loads the catalog that the current key may see, or `null` if the server needs a key. */
export async function loadCatalog() {
  try {
    return await read("catalog");
  } catch (error) {
    if (error.status === 401 && !hasKey()) return null;
    throw error;
  }
}

/** What the page holds of one account: its call panels, with their forms and answers. */
export const newSession = (owner) => ({ owner, panels: new Map() });

/** Takes the catalog of a new key. Another account's, or other scopes, begin with a clean page. */
function adopt(app, catalog) {
  const owner = JSON.stringify([catalog.owner, catalog.scopes, chosenAttributes()]);
  app.catalog = catalog;
  app.session.owner ??= owner;
  if (app.session.owner === owner) return;
  app.session = newSession(owner);
  const notice = el("p.notice", { role: "status" }, CLEARED);
  fill(document.getElementById("notices"), notice);
  addEventListener("hashchange", () => notice.remove(), { once: true });
  app.redraw();
}

export const needsKey = ({ server }) => server.signIn.required && !hasKey();

/** Asks for a key, and resolves to whether it was accepted. */
export function signIn(app) {
  const input = el("input", { id: "key", type: "password", autocomplete: "off", required: true });
  const verdict = el("div", { hidden: true });
  const { fields, headers } = attributeFields(app.server);
  const isReady = async () => {
    try {
      adopt(app, await catalogFor(input.value.trim().replace(/^Bearer\s+/i, ""), headers()));
      return true;
    } catch (error) {
      const where = fields.length ? " Check it, and what you chose with it." : "";
      const reason =
        error.status === 401 ? `The server did not accept this key.${where}` : error.message;
      fill(verdict, failure(reason)).hidden = false;
      input.select();
      return false;
    }
  };
  const label = app.server.signIn.oauth ? "API key or access token" : "API key";
  const content = [
    el("div.stack.tight", {}, el("label", { for: "key" }, label), input),
    fields.map((field) => el("label.stack.tight", {}, field)),
    verdict,
    app.server.signIn.keyHelp.length > 0 && prose(app.server.signIn.keyHelp),
    el(
      "p.muted.small",
      {},
      "It is sent to this server alone, and forgotten when you leave the page.",
    ),
  ];
  return confirm({ title: `Sign in to ${app.server.title}`, content, action: "Sign in", isReady });
}

async function catalogFor(key, headers) {
  if (!/^[ -~]+$/.test(key)) throw new Error("This is not a key: copy it again, on its own.");
  setKey(key, headers);
  try {
    return await read("catalog");
  } catch (error) {
    setKey("");
    throw error;
  }
}

const signInButton = (app, classes) =>
  button(classes, "Sign in", async () => (await signIn(app)) && app.redraw());

/** Why a request failed, with the way on: a new key, or else `retry`. */
export const failureOf = (app, { message, status }, retry) => [
  failure(message),
  el("div", {}, status === 401 ? signInButton(app, ".primary") : button("", "Try again", retry)),
];

export function sessionControls(app) {
  if (!app.server.signIn.required) return [];
  if (!hasKey()) return signInButton(app, "");
  const { account, scopes } = app.catalog;
  const signOut = () => location.reload();
  const who = [account ?? "Signed in", ...Object.values(chosenAttributes())].join(" · ");
  return [
    el("span.muted", { title: scopes && `Scopes: ${scopes.join(" ")}` }, who),
    button("", "Sign out", signOut),
  ];
}

export function signInPage(app, what) {
  return el(
    "div.page.narrow.stack",
    {},
    el(
      "div.card.stack",
      {},
      el("h1", {}, `Sign in to see the ${what}`),
      el("p.muted", {}, "Paste a key, and the console shows what an agent with that key sees."),
      el("div", {}, signInButton(app, ".primary")),
    ),
  );
}
