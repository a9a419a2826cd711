// Small pieces that several views share.

import { h } from "./dom.js";
import { all, go, linkTo } from "./place.js";
import { connection } from "./queries.js";
import { below, dated, number, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Child, View } from "./dom.js" */
/** @import { Known } from "./queries.js" */

/**
 * The session on show, the position as of which, and what relates to the selection. `people` are its
 * descendants that are no subagents, such as undos.
 * @typedef {{ session: string, at: number | undefined, related: P.Related | undefined, people: Set<string> }} Scene
 */

/** @param {string} text @param {"plain" | "unsure" | "bad" | "accent"} [tone] @param {string} [title] */
export const badge = (text, tone = "plain", title) => h("span.badge", { class: tone, title }, text);

/** An outcome, unless it is the usual one. @param {P.Outcome} outcome */
export const outcomeBadge = (outcome) =>
  outcome !== "applied" && badge(spaced(outcome), ["failed", "denied"].includes(outcome) ? "bad" : "unsure");

/** @param {string} id @param {string | null} [top] */
export const sessionLink = (id, top = null) => h("a.mono", { href: linkTo(id), title: id }, below(id, top));

/** @param {string} time @param {(time: string) => string} form */
export const moment = (time, form) => h("time", { datetime: time, title: dated(time) }, form(time));

/** @param {string} path */
export function pathName(path) {
  const cut = path.lastIndexOf("/", path.length - 2) + 1;
  return h("span.path", {}, h("span.folder", {}, path.slice(0, cut)), path.slice(cut));
}

/** @param {{ added: number | null, removed: number | null }} counts */
export const lineCounts = ({ added, removed }) =>
  h(
    "span.counts",
    {},
    !!added && h("span.plus", {}, `+${number(added)}`),
    !!removed && h("span.minus", {}, `−${number(removed)}`),
  );

/** @param {...Child} words */
export const remark = (...words) => h("p.remark", {}, ...words);

/** Tells assistive technology what the highlight shows. @param {boolean | undefined} isRelated */
export const relatedMark = (isRelated) => !!isRelated && h("span.unseen", {}, ", related to the selection");

/**
 * Shows an answer, or says why there is none.
 * @template T
 * @param {Known<T>} known
 * @param {(data: T) => Child} show
 * @returns {Child}
 */
export function once({ data, problem }, show) {
  if (data) return show(data);
  if (problem) return h("p.remark.failure", { role: "alert" }, `This can't be shown: ${problem.message}.`);
  return h(
    "p.remark.loading",
    {},
    connection === "disconnected" ? "Not loaded: the server is away." : "Loading…",
  );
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
      button("Next", next !== null && [...trail, next]),
    )
  );
}
