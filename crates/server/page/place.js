// What is shown and selected. It lives in the URL's fragment, so links and the Back button work.

/**
 * @typedef {"session" | "all" | "text" | "origin" | "net" | "at" | "commit" | "call" | "path"} Single
 * @typedef {"open" | "files" | "calls" | "lane"} Several
 * @typedef {{ [name in Single]?: string | null } & { [name in Several]?: string[] }} Move
 */

let place = new URLSearchParams();
let moved = () => {};

/** Calls `listener` after every move. @param {() => void} listener */
export function followPlace(listener) {
  moved = listener;
  addEventListener("hashchange", read);
  read();
}

function read() {
  place = new URLSearchParams(location.hash.replace(/^#\/?/, ""));
  const token = place.get("token");
  if (token === null) return moved();
  // The token leaves the address, so that a copied link holds only the selection.
  localStorage.setItem("token", token);
  place.delete("token");
  go({}, "replace");
}

/** @param {Single} name */
export const one = (name) => place.get(name) ?? undefined;

/** @param {Several} name */
export const all = (name) => place.getAll(name);

/** @param {"at" | "call"} name */
export const position = (name) => (/^\d+$/.test(one(name) ?? "") ? Number(one(name)) : undefined);

/** @param {Move} move @param {"push" | "replace"} [how] */
export function go(move, how = "push") {
  for (const [name, value] of Object.entries(move)) {
    place.delete(name);
    for (const item of [value ?? []].flat()) if (item) place.append(name, item);
  }
  history[`${how}State`](null, "", `#/${place.toString()}`);
  moved();
}

/** Selects one thing, or nothing. @param {Pick<Move, "commit" | "call" | "path">} selection */
export const select = (selection) => go({ commit: null, call: null, path: null, ...selection });

/** The properties of a button that selects one thing, and lets go of it when pressed again.
 * @param {"commit" | "call" | "path"} name @param {string | number} value */
export function selects(name, value) {
  const isSelected = one(name) === String(value);
  return { "aria-pressed": isSelected, onclick: () => select(isSelected ? {} : { [name]: String(value) }) };
}

export const selection = () =>
  one("commit")
    ? { commit: one("commit") }
    : position("call") !== undefined
      ? { call: position("call") }
      : one("path")
        ? { path: one("path") }
        : undefined;

/** The address of a session's own view. The slash tells screen readers that it is no anchor. @param {string} session */
export const linkTo = (session) =>
  `#/${new URLSearchParams({ session, ...(one("all") && { all: "1" }) }).toString()}`;
