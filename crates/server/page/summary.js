// A session's heading: who it is, how much of it is known, and the slider that replays it.

import { h } from "./dom.js";
import { badge, moment, sessionLink } from "./parts.js";
import { go } from "./place.js";
import { MODES, ago, counted, dated, number, short, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Scene } from "./parts.js" */
/** @import { Known } from "./queries.js" */

/** @param {Scene} scene @param {P.SessionView[]} lineage @param {Known<P.FilesChanged>} files */
export function summary(scene, lineage, { data: changed, at }) {
  const [own] = lineage;
  const mode = changed?.mode ?? own?.mode;
  return h(
    "div.summary",
    { key: "summary" },
    h(
      "div.title",
      {},
      h("h1", {}, own?.title || short(scene.session)),
      mode && badge(mode, mode === "full" ? "plain" : "unsure", MODES[mode]),
      own && own.latest > own.position && slider(scene.at, own),
    ),
    h("p.about", {}, own && about(own, lineage.length), changed && coverage(changed.coverage)),
    // The rows on show may be behind the slider.
    at !== undefined &&
      h(
        "p.caveat.past",
        { key: "past" },
        `As of position ${number(at)}. Files are not compared with the disk.`,
      ),
    changed && caveats(changed).map((caveat) => h("p.caveat", {}, caveat)),
  );
}

/** @param {P.SessionView} own @param {number} sessions */
const about = (own, sessions) => [
  !!own.title && h("span.mono", { title: own.id }, short(own.id)),
  own.parent !== null && h("span", {}, "spawned by ", sessionLink(own.parent)),
  own.forked_from !== null && h("span", {}, "forked from ", sessionLink(own.forked_from)),
  own.branch !== null && h("span", {}, "on ", h("span.mono", {}, own.branch)),
  h("span", {}, moment(own.active, ago)),
  sessions > 1 && h("span", {}, counted(sessions, "session")),
];

/** @param {P.Coverage} coverage */
const coverage = ({ declared, unknown, denied }) => [
  h("span", {}, counted(declared, "receipt")),
  denied > 0 && h("span", {}, `${number(denied)} denied`),
  unknown > 0 &&
    h(
      "span",
      {},
      h(
        "button.link.unsure",
        { onclick: () => document.getElementById("uncertainty")?.focus() },
        `${counted(unknown, "call")} with unknown effects`,
      ),
    ),
];

/** What the rows alone would hide. @param {P.FilesChanged} changed */
function caveats({ mode, epoch, coverage, notices, run }) {
  /** @param {string | null} name */
  const branch = (name) => (name === null ? "a detached head" : `branch ${name}`);
  const since = epoch ? ` Recording ${mode === "legacy" ? "stopped" : "began"} at ${dated(epoch)}.` : "";
  const gaps = ` The record has ${counted(coverage.gaps, "gap")}: ${coverage.gap_reasons.map(spaced).join(", ")}.`;
  return [
    mode !== "full" && MODES[mode] + since + (coverage.gaps > 0 ? gaps : ""),
    coverage.left_out > 0 &&
      `${counted(coverage.left_out, "more path")} changed, past an operation's limit, and can't be listed.`,
    run &&
      run.verdict !== "clean" &&
      `Its guarded run ended as ${run.verdict}: ${[spaced(run.reason), ...run.paths].join(", ")}.`,
    ...notices.map(({ kind, session, worked_on, checked_out }) =>
      kind === "workspace_gone"
        ? `The workspace of ${short(session)} is gone, so its files are not compared with the disk.`
        : `Changed on ${branch(worked_on)}; ${branch(checked_out)} is checked out, where files differ.`,
    ),
  ].filter((caveat) => typeof caveat === "string");
}

/** Its right end is now. @param {number | undefined} at @param {P.SessionView} own */
function slider(at, { position, latest }) {
  /** @param {Event} event */
  const slide = ({ target }) => {
    const to = /** @type {HTMLInputElement} */ (target).valueAsNumber;
    go({ at: to < latest ? String(to) : null, files: [], calls: [], lane: [] }, "replace");
  };
  const where = at === undefined ? "now" : `at ${number(at)}`;
  const range = { type: "range", min: position, max: latest, value: at ?? latest };
  return h(
    "label.replay",
    { key: "replay" },
    "Replay",
    h("input", { ...range, "aria-label": "Replay", "aria-valuetext": where, oninput: slide }),
    h("span.where", { "aria-hidden": true }, where),
  );
}
