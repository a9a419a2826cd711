// Long lists: those that show one page at a time, and those that grow by a page.

import { h } from "./dom.js";
import { all, go } from "./place.js";
import { redraw } from "./queries.js";
import { number } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Known } from "./queries.js" */

/** The cursors of the further pages on show, for each list that grows. @type {Map<string, string[]>} */
const further = new Map();

/**
 * A list that grows: its first answer, the pages that have come, and a button for the next.
 * @template {{ next: string | null }} Page
 * @param {string} name
 * @param {(after?: string) => Known<Page>} askPage
 * @param {string} label
 */
export function growing(name, askPage, label) {
  const cursors = further.get(name) ?? [];
  const [first, rest] = [askPage(), cursors.map((after) => askPage(after))];
  const next = (rest.at(-1) ?? first).data?.next;
  /** @param {string} after */
  const grow = (after) => {
    further.set(name, [...cursors, after]);
    redraw();
  };
  // The button stays while a page is on its way, so that the keyboard keeps its place.
  const isLoading = rest.length > 0 && next === undefined;
  const props = { key: "more", "aria-disabled": isLoading, onclick: () => next && grow(next) };
  return {
    first,
    pages: [first, ...rest].flatMap(({ data }) => data ?? []),
    more: (!!next || isLoading) && h("button.quiet", props, label),
  };
}

/**
 * Buttons for the pages of a list. The URL holds the cursors that led to this page.
 * @param {"files" | "calls" | "lane"} list
 * @param {string | null} next
 * @param {string} what
 * @returns {View | false}
 */
export function pager(list, next, what) {
  const trail = all(list);
  /** A button that can't be used stays focusable, so that the keyboard keeps its place.
   * @param {string} word @param {string[] | false} to */
  const button = (word, to) =>
    h(
      "button.quiet",
      { "aria-label": `${word} ${what}`, "aria-disabled": !to, onclick: () => to && go({ [list]: to }) },
      word,
    );
  return (
    (trail.length > 0 || next !== null) &&
    h(
      "span.pager",
      {},
      button("Previous", trail.length > 0 && trail.slice(0, -1)),
      `page ${number(trail.length + 1)}`,
      // Until a page has come, `next` is still the cursor that led to it.
      button("Next", next !== null && !trail.includes(next) && [...trail, next]),
    )
  );
}
