// A modal question. The browser keeps the focus inside it, and gives it back afterwards.

import { button, el } from "./dom.js";

/** Resolves to whether the person agreed. While `isReady` is false, the dialog stays open. */
export function confirm({ title, content, action, tone = "write", isReady = () => true }) {
  const cancel = button("", "Cancel", () => dialog.close());
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await isReady()) dialog.close("yes");
  };
  const dialog = el(
    "dialog",
    { "aria-label": title },
    el(
      "form.stack",
      { onsubmit },
      el("h2", {}, title),
      content,
      el("div.row", {}, cancel, el(`button.primary.${tone}`, {}, action)),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  // Never the action itself: a second Enter must not confirm a write.
  (dialog.querySelector("input, select, textarea") ?? cancel).focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
