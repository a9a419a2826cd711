// Small pieces that several views share.

import { h } from "./dom.js";
import { linkTo } from "./place.js";
import { connection } from "./queries.js";
import { NETS, dated, number, short, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Child } from "./dom.js" */
/** @import { Known } from "./queries.js" */

/**
 * The session on show, the position as of which, and what relates to the selection. `people` are its
 * descendants that are no subagents, such as undos.
 * @typedef {{ session: string, at: number | undefined, related: P.Related | undefined, people: Set<string> }} Scene
 */

/** @param {string} text @param {"plain" | "unsure" | "bad" | "accent"} [tone] @param {string} [hint] */
export const badge = (text, tone = "plain", hint) => h("span.badge", { class: tone, title: hint }, text);

/** An outcome, unless it is the usual one. @param {P.Outcome} outcome */
export const outcomeBadge = (outcome) =>
  outcome !== "applied" && badge(spaced(outcome), ["failed", "denied"].includes(outcome) ? "bad" : "unsure");

/** @param {P.Origin} origin */
export const originBadge = (origin) => badge(origin, origin === "agent" ? "plain" : "accent");

/** What a row begins with. @param {P.Net} net @param {Child} label */
export const netMark = (net, label) =>
  h("span.net", { class: net }, h("span.sign", { "aria-hidden": true }, NETS[net]), label);

/** A section's title, which a key can move the focus to. @param {string} id @param {string} text */
export const title = (id, text) => h("h2", { id, tabindex: -1 }, text);

/** @param {string} id */
export const sessionLink = (id) => h("a.mono", { href: linkTo(id), title: id }, short(id));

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
