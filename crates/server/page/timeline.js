// Edits, calls and commits in three lanes, by clock time.

import { h } from "./dom.js";
import { pager } from "./paging.js";
import { once, remark, title } from "./parts.js";
import { all, position, selects } from "./place.js";
import { ask } from "./queries.js";
import { clock, counted, dated, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { View } from "./dom.js" */
/** @import { Scene } from "./parts.js" */
/**
 * A commit has the `position` of the call that made it, if that is on the page.
 * @typedef {{ when: number, position: number, time: string, entry?: P.TimelineEntry, commit?: P.CommitView }} Item
 */

/** Marks between two labels of the time axis. */
const TICK = 6;
/** The room that a bridge needs for its words. */
const BRIDGE = "16.5rem";

/** The first page has the commits. @param {Scene} scene @param {string} [after] */
export const askTimeline = ({ session, at }, after) =>
  ask(`${session} ${after}`, "/v1/timeline", { session, at, after });

/** The link's own words, if the session made the commit and no edit links to it. @param {P.CommitLink | undefined} link */
export const missingEdit = (link) => link?.facts.find((fact) => fact.startsWith("No edit"));

/** @param {P.TimelineEntry} entry */
export const entryName = ({ kind, summary, route, paths, more_paths }) =>
  kind === "call"
    ? summary || route
    : `${paths.at(-1) ?? route}${paths.length > 1 ? ` and ${paths.length - 1 + more_paths} more` : ""}`;

/** @param {Scene} scene */
export function timeline(scene) {
  const after = all("lane").at(-1);
  const [first, page] = [askTimeline(scene).data, askTimeline(scene, after)];
  const note =
    first && !first.in_git
      ? "No repository could be read, so nothing is known of commits."
      : first?.neighbours
        ? "It was not seen to commit. These commits only share a path with it."
        : first?.commits.length === 0 && "It was not seen to commit.";
  return h(
    "section.timeline",
    { key: "timeline", "aria-labelledby": "timeline" },
    h(
      "div.heading",
      {},
      title("timeline", "Timeline"),
      page.data && pager("lane", page.data.next, "part of the timeline"),
      h("span.note", {}, note),
    ),
    once(page, (data) => {
      const following = data.next === null ? undefined : askTimeline(scene, data.next).data;
      const items = inOrder(data.entries, first?.commits ?? [], [
        after ? startOf(data) : 0,
        startOf(following),
      ]);
      return items.length > 0 ? lanes(scene, items) : remark("Nothing has happened yet.");
    }),
  );
}

/**
 * A page's entries, and the commits from its first entry until the next page's.
 * @param {P.TimelineEntry[]} entries @param {P.CommitView[]} commits @param {[number, number]} bounds
 * @returns {Item[]}
 */
function inOrder(entries, commits, [from, until]) {
  return [
    ...entries.map((entry) => ({
      when: Date.parse(entry.time),
      position: entry.position,
      time: entry.time,
      entry,
    })),
    ...commits
      .filter((commit) => lastInstant(commit) >= from && lastInstant(commit) < until)
      .map((commit) => commitItem(commit, entries)),
  ].sort((a, b) => a.when - b.when || a.position - b.position);
}

/** Git keeps whole seconds. @param {P.CommitView} commit */
const lastInstant = (commit) => Date.parse(commit.time) + 999;

/**
 * A commit stands where its span of edits ends: as late as its second and its call allow.
 * @param {P.CommitView} commit @param {P.TimelineEntry[]} entries
 * @returns {Item}
 */
function commitItem(commit, entries) {
  const call = entries.find(({ call }) => call !== null && call === commit.links[0]?.call);
  const [began, ended] = [call ? Date.parse(call.time) : 0, call?.ended ? Date.parse(call.ended) : Infinity];
  const when = Math.max(began, Math.min(lastInstant(commit), ended));
  return { when, position: call?.position ?? Infinity, time: commit.time, commit };
}

/** @param {P.Timeline | undefined} page */
const startOf = (page) => (page?.entries[0] ? Date.parse(page.entries[0].time) : Infinity);

/**
 * Each item has a column, which grows with the time until the next and never shrinks below its mark.
 * @param {Scene} scene @param {Item[]} items
 */
function lanes(scene, items) {
  const columns = ["max-content"];
  const names = ["Edits", "Calls", "Commits"].map((name, lane) =>
    h("span.lane", { style: `grid-row: ${lane + 1}` }, name),
  );
  const span = Math.max((items.at(-1)?.when ?? 0) - (items[0]?.when ?? 0), 1);
  const tabStop =
    items.find(({ entry }) => entry && entry.position === position("call")) ??
    items.find(({ entry }) => entry);
  /** @type {View[]} */
  const marks = [];
  /** The columns of the calls since the last commit, which a bridge can reach. @type {Map<number, number>} */
  const calls = new Map();
  let sinceTick = TICK;
  for (const [index, item] of items.entries()) {
    const { entry, commit } = item;
    if (missingEdit(commit?.links[0])) {
      const words = "No edit seen: missing evidence, not a defect";
      const to = columns.push(BRIDGE);
      const style = `grid-column: ${calls.get(item.position) ?? to} / ${to + 1}`;
      marks.push(h("span.bridge", { key: `bridge ${commit?.hash}`, style }, words));
    }
    const share = Math.round((1000 * ((items[index + 1]?.when ?? item.when) - item.when)) / span);
    const style = `grid-column: ${columns.push(`minmax(${commit ? "max-content" : "24px"}, ${share}fr)`)}`;
    if (commit) calls.clear();
    if (entry?.kind === "call") calls.set(entry.position, columns.length);
    if (commit) marks.push(commitMark(scene, commit, style));
    if (entry) marks.push(entryMark(scene, entry, { style, tabindex: item === tabStop ? 0 : -1 }));
    if (commit || (++sinceTick > TICK && hasRoomForTick(items, index))) {
      const props = { key: `tick ${index}`, style, title: dated(item.time), "aria-hidden": true };
      marks.push(h("span.tick", props, clock(item.time)));
      sinceTick = 0;
    }
  }
  return h(
    "div.track",
    {},
    h("div.lanes", { "data-walk": true, style: `grid-template-columns: ${columns.join(" ")}` }, names, marks),
  );
}

/** A label reaches under the next marks, and each commit has its own. @param {Item[]} items @param {number} index */
function hasRoomForTick(items, index) {
  if (index === 0) return !items[1]?.commit;
  return index + 3 < items.length && !items.slice(index + 1, index + 3).some((later) => later.commit);
}

/** @param {Scene} scene @param {P.TimelineEntry} entry @param {{ style: string, tabindex: number }} props */
function entryMark({ related }, entry, props) {
  const isRelated = related?.calls.includes(entry.position);
  const label = `${entry.kind} at ${clock(entry.time)}: ${entryName(entry)}${entry.outcome === "applied" ? "" : `, ${spaced(entry.outcome)}`}`;
  return h("button.mark", {
    ...props,
    key: `${entry.kind} ${entry.position}`,
    class: `${entry.kind} ${entry.outcome === "applied" ? "" : "undone"} ${isRelated ? "related" : ""}`,
    title: label,
    "aria-label": label + (isRelated ? ", related to the selection" : ""),
    "data-step": true,
    ...selects("call", entry.position),
  });
}

/** @param {Scene} scene @param {P.CommitView} commit @param {string} style */
function commitMark({ related }, { hash, subject, links: [link] }, style) {
  const isRelated = related?.commits.includes(hash);
  const linked = `${counted(link?.linked_calls.length ?? 0, "linked call")}, ${counted(link?.linked_paths.length ?? 0, "linked path")}`;
  const label = [
    `Commit ${hash.slice(0, 7)}: ${subject}`,
    linked,
    missingEdit(link),
    isRelated && "Related to the selection",
  ];
  return h(
    "button.commit",
    {
      key: hash,
      style,
      class: `${link?.strength ?? ""} ${isRelated ? "related" : ""}`,
      title: subject,
      "aria-label": label.filter(Boolean).join(". "),
      "data-step": true,
      ...selects("commit", hash),
    },
    hash.slice(0, 7),
  );
}
