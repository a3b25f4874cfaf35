// What the tab keeps of a write until it has a definite answer, so that a reload cannot repeat it.

import { compact } from "./json.js";

/** A place in the tab's storage, for one name and these arguments. */
export function pendingSlot(name, args) {
  // FNV-1a, so that no argument is stored. The server refuses a key whose arguments differ.
  let hash = 0x811c9dc5;
  for (const letter of compact(args)) hash = Math.imul(hash ^ letter.codePointAt(0), 0x01000193);
  const slot = `key ${location.pathname} ${name} ${hash}`;
  return {
    get: () => sessionStorage[slot],
    set: (text) => (sessionStorage[slot] = text),
    forget: () => sessionStorage.removeItem(slot),
  };
}

/** The idempotency key of a write. A browser may send a request again by itself, so each has one. */
export function pendingKey({ name }, args) {
  const { get, set, forget } = pendingSlot(name, args);
  // Not randomUUID, which a page served over plain HTTP lacks.
  const random = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  return { exists: () => get() !== undefined, get: () => get() ?? set(random()), forget };
}
