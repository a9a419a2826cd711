// The uncertainty group: calls with unknown effects, and what their audits saw.

import { h } from "./dom.js";
import { pager } from "./paging.js";
import { moment, netMark, once, outcomeBadge, relatedMark, remark, title } from "./parts.js";
import { all, position, selects } from "./place.js";
import { ask } from "./queries.js";
import { UNSEEN, below, clock, counted, dotted, number } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Scene } from "./parts.js" */

/** A row names so many of the paths that differed. The drawer has them all. */
const LISTED_PATHS = 5;
/** More quiet calls than this are folded away, so that they don't drown the telling ones. */
const LISTED_QUIET = 3;
/** An audit leaves out what receipts explain, which may be all that a call did. */
const QUIET = "nothing seen in the workspace beyond receipts";

/** @param {P.UnknownCall} call */
const isQuiet = (call) =>
  call.audit === "complete" && call.seen_count === 0 && call.outcome !== "interrupted";

/** @param {Scene} scene @param {number} count */
export function uncertainty(scene, count) {
  const { session, at } = scene;
  const known = ask(session, "/v1/calls", { session, at, after: all("calls").at(-1) });
  /** @param {P.UnknownCall[]} calls */
  const list = (calls) =>
    calls.length > 0 &&
    h(
      "ul",
      {},
      calls.map((call) => row(scene, call)),
    );
  return h(
    "section.uncertainty",
    { key: "uncertainty", "aria-labelledby": "uncertainty" },
    h(
      "div.heading",
      {},
      title("uncertainty", "Unknown effects"),
      h("span.tally", {}, number(count)),
      known.data && pager("calls", known.data.next, "calls"),
      h("span.note", {}, "These calls named no file, and may have changed any."),
    ),
    once(known, ({ unknown }) => {
      const quiet = unknown.filter(isQuiet);
      const folded = quiet.length > LISTED_QUIET;
      return h(
        "div.card",
        { "data-walk": true },
        list(folded ? unknown.filter((call) => !isQuiet(call)) : unknown),
        folded &&
          h(
            "details",
            {},
            h(
              "summary",
              {},
              `${counted(quiet.length, "call")} with ${QUIET}; outside it, nothing was watched`,
            ),
            list(quiet),
          ),
        unknown.length === 0 && remark("Only the count of these calls is kept."),
      );
    }),
  );
}

/** @param {Scene} scene @param {P.UnknownCall} call */
function row(scene, call) {
  const isRelated = position("call") === call.position || scene.related?.calls.includes(call.position);
  return h(
    "li",
    { key: call.position, class: isRelated ? "related" : "" },
    h(
      "button.row",
      { "data-step": true, ...selects("call", call.position) },
      netMark("unknown", moment(call.time, clock)),
      h("span.path", {}, call.summary || call.tool),
      h(
        "span.notes",
        {},
        h("span.note", { class: isQuiet(call) ? "" : "unsure" }, findings(call)),
        call.session !== scene.session && h("span.note", {}, below(call.session, scene.session)),
        outcomeBadge(call.outcome),
      ),
      relatedMark(isRelated),
    ),
  );
}

/** The end of a call that gave no result is known only to lie before its audit. @param {P.UnknownCall} call */
export const differed = (call) =>
  `differed ${call.outcome === "interrupted" ? "after it began" : "while it ran"}, writer unknown`;

/** @param {P.UnknownCall} call */
export const auditWords = (call) =>
  ({
    complete: isQuiet(call) ? QUIET : call.seen_count === 0 && "no result came; nothing seen up to its audit",
    incomplete: "audit incomplete, so more may have differed",
    pending: "still running",
    none: "not audited",
  })[call.audit];

/** @param {P.UnknownCall} call */
function findings(call) {
  const paths = call.seen.slice(0, LISTED_PATHS);
  if (call.seen_count > paths.length) paths.push(`${number(call.seen_count - paths.length)} more`);
  return dotted(paths.length > 0 && `${differed(call)}: ${paths.join(", ")}`, auditWords(call));
}

/** @param {P.NotSeen} gap */
export const notSeen = ({ kind, path }) => UNSEEN[kind] + (path === null ? "" : ` (${path})`);
