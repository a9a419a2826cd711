// Keys that go beyond Tab, Enter and Space.

import { select, selection } from "./place.js";

/** The id of the element that each key goes to. @type {Record<string, string | undefined>} */
const JUMPS = { "/": "filter", f: "files", u: "uncertainty", t: "timeline", e: "evidence" };
/** @type {Record<string, number | undefined>} */
const STEPS = {
  ArrowDown: 1,
  ArrowRight: 1,
  j: 1,
  ArrowUp: -1,
  ArrowLeft: -1,
  k: -1,
  Home: -Infinity,
  End: Infinity,
};

/** The last element outside the drawer that had the focus. @type {HTMLElement | undefined} */
let opener;

export function closeDrawer() {
  if (document.activeElement?.closest(".drawer")) opener?.focus();
  select({});
}

export function listenToKeys() {
  addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLElement && !target.closest(".drawer")) opener = target;
  });
  addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || !(target instanceof HTMLElement)) return;
    if (key === "Escape" && selection()) return closeDrawer();
    if (target.matches("input, select")) return;
    const to = document.getElementById(JUMPS[key] ?? "") ?? step(target, key);
    if (to) {
      event.preventDefault();
      to.focus();
    }
  });
}

/** Where an arrow leads: within the list that has the focus, or from a heading into its list.
 * @param {HTMLElement} from @param {string} key */
function step(from, key) {
  const by = STEPS[key];
  const isLetter = key.length === 1;
  const list =
    from.closest("[data-walk]") ??
    (from.matches("h2") || isLetter ? (from.closest("section") ?? document.querySelector(".files")) : null);
  if (by === undefined || !list) return undefined;
  const steps = [...list.querySelectorAll("[data-step]")]
    .filter((step) => step instanceof HTMLElement)
    .filter((step) => step.checkVisibility());
  const at = steps.findIndex((step) => step === from || step.closest("li")?.contains(from));
  return steps[Math.max(0, Math.min(at + by, steps.length - 1))];
}
