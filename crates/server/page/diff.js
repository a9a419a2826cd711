// One file's patch, with line numbers and the changed part of each line marked.

import { h } from "./dom.js";
import { once, remark } from "./parts.js";
import { ask, redraw } from "./queries.js";
import { NO_PATCH, counted } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Child, View } from "./dom.js" */
/** @import { Scene } from "./parts.js" */
/** @typedef {{ kind: "same" | "plus" | "minus" | "info", text: string, old?: number, now?: number, twin?: string }} Line */

/** Lines drawn at first, and for each press of the button. */
const STRIDE = 1000;

/** How many lines are on show, by path. @type {Map<string, number>} */
const lengths = new Map();
/** So that a long patch is not laid out again for each draw. @type {WeakMap<P.FileDiff, View[]>} */
const rows = new WeakMap();

/** @param {Scene} scene @param {P.FileRow} file @returns {Child} */
export function diffView({ session, at }, { path, net, kind, moved_to }) {
  if (kind === "directory") return remark("A folder has no diff.");
  return once(
    ask(JSON.stringify([session, path]), "/v1/file-diff", { session, at, path }),
    ({ files: [diff], left_out: [left] }) => {
      const caveat = left && remark(NO_PATCH[left.reason] ?? `There is no diff: ${left.reason}.`);
      if (diff) return [...table(diff), caveat];
      if (caveat) return caveat;
      if (moved_to !== null) return remark(`The diff is under ${moved_to}.`);
      return remark(
        net === "unchanged" ? "Nothing was applied." : "The session's changes add up to no difference.",
      );
    },
  );
}

/** @param {P.FileDiff} diff */
function table(diff) {
  const all = rows.get(diff) ?? parse(diff.patch).map(row);
  rows.set(diff, all);
  const length = lengths.get(diff.path) ?? STRIDE;
  const more = () => {
    lengths.set(diff.path, length + STRIDE);
    redraw();
  };
  return [
    h("table.diff", { "aria-label": `Diff of ${diff.path}` }, h("tbody", {}, all.slice(0, length))),
    all.length > length &&
      h(
        "button.quiet",
        { key: "lines", onclick: more },
        `Show more of the other ${counted(all.length - length, "line")}`,
      ),
    diff.cut && remark("This patch is cut at the size limit. `whodid diff` prints all of it."),
  ];
}

/** @param {string} patch */
function parse(patch) {
  /** @type {Line[]} */
  const lines = [];
  let [old, now, inHunk] = [0, 0, false];
  // Carriage returns are shown only where they tell lines apart.
  const isMixed = /^[ +-](?!-- |\+\+ )(?:[^\n]*[^\r\n])?\n(?!\\)/m.test(patch);
  for (const line of patch.split("\n").slice(0, -1)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const text = isMixed ? line.slice(1) : line.slice(1).replace(/\r$/, "");
    if (hunk) [old, now, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    if (line.startsWith("diff ")) inHunk = false;
    else if (hunk || line.startsWith("\\")) lines.push({ kind: "info", text: line });
    else if (!inHunk) {
      if (!/^(---|\+\+\+) /.test(line)) lines.push({ kind: "info", text: line });
    } else if (line.startsWith("+")) lines.push({ kind: "plus", text, now: now++ });
    else if (line.startsWith("-")) lines.push({ kind: "minus", text, old: old++ });
    else lines.push({ kind: "same", text, old: old++, now: now++ });
  }
  return paired(lines);
}

/** Where as many lines come as go, each is the twin of the one it replaces. @param {Line[]} lines */
function paired(lines) {
  const kinds = lines.map((line) => line.kind[0]).join("");
  for (const { index, 1: gone = "", 2: come = "" } of kinds.matchAll(/(m+)(p*)/g)) {
    for (let at = index; gone.length === come.length && at < index + gone.length; at++) {
      const [before, after] = [lines[at], lines[at + gone.length]];
      if (before && after) [before.twin, after.twin] = [after.text, before.text];
    }
  }
  return lines;
}

/** @param {Line} line */
const row = ({ kind, text, old, now, twin }) =>
  h(
    "tr",
    { class: kind },
    h("td.no", {}, old?.toString()),
    h("td.no", {}, now?.toString()),
    h("td.mark", {}, kind === "plus" ? "+" : kind === "minus" && "−"),
    h("td.code", {}, twin === undefined ? text : marked(text, twin)),
  );

/** Marks the words between what two lines have in common at their ends. @param {string} text @param {string} twin */
function marked(text, twin) {
  const [own = [], other = []] = [text, twin].map((line) => line.match(/[\p{L}\p{N}_]+|[^]/gu) ?? []);
  let [start, end] = [0, 0];
  const shortest = Math.min(own.length, other.length);
  while (start < shortest && own[start] === other[start]) start++;
  while (start + end < shortest && own.at(-1 - end) === other.at(-1 - end)) end++;
  const [head, middle, tail] = [
    own.slice(0, start),
    own.slice(start, own.length - end),
    own.slice(own.length - end),
  ];
  return start + end === 0 ? text : [head.join(""), h("mark", {}, middle.join("")), tail.join("")];
}
