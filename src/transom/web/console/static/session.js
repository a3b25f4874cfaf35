// Signing in with a pasted key, and out again.

import { chosenAttributes, hasKey, read, setKey } from "./api.js";
import { attributeFields } from "./attributes.js";
import { button, confirm, el, failure, fill, prose } from "./dom.js";

/** Loads the catalog that the current key may see, or `null` if the server needs a key. */
export async function loadCatalog() {
  try {
    return await read("catalog");
  } catch (error) {
    if (error.status === 401 && !hasKey()) return null;
    throw error;
  }
}

export const needsKey = ({ server }) => server.signIn.required && !hasKey();

/** Asks for a key, and resolves to whether it was accepted. */
export function signIn(app) {
  const input = el("input", { id: "key", type: "password", autocomplete: "off", required: true });
  const verdict = el("div", { hidden: true });
  const { fields, headers } = attributeFields(app.server);
  const isReady = async () => {
    try {
      app.catalog = await catalogFor(input.value.trim().replace(/^Bearer\s+/i, ""), headers());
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

export const signInButton = (app, classes) =>
  button(classes, "Sign in", async () => (await signIn(app)) && app.redraw());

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
