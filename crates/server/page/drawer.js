// The evidence for what is selected: each link's kind, strength, facts and limitation.

import { auditWords, differed, notSeen } from "./calls.js";
import { h } from "./dom.js";
import { closeDrawer } from "./keys.js";
import { moment, once, outcomeBadge, pathName, remark, sessionLink, title } from "./parts.js";
import { all, one, position, select } from "./place.js";
import { ask } from "./queries.js";
import { askTimeline, entryName, missingEdit } from "./timeline.js";
import { counted, dated, number } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./parts.js" */
/** @import { Known } from "./queries.js" */

/** A list in the drawer shows so many items, and counts the rest. */
const LISTED = 50;

/** @param {Scene} scene @param {Known<P.Related>} related */
export function drawer(scene, related) {
  const [call, path] = [position("call"), one("path")];
  const lane = askTimeline(scene);
  return h(
    "aside.drawer",
    { "aria-labelledby": "evidence" },
    h("div.heading", {}, title("evidence", "Evidence"), h("button.quiet", { onclick: closeDrawer }, "Close")),
    one("commit")
      ? once(lane, ({ commits }) => {
          const commit = commits.find(({ hash }) => hash === one("commit"));
          return commit ? commitCard(commit) : remark("This commit is not on the session's timeline.");
        })
      : [
          call === undefined ? h("h3.mono", {}, path) : callCard(scene, call),
          h(
            "div",
            { key: "links" },
            once(related, (found) => once(lane, (page) => relatedCommits(found, page))),
          ),
        ],
  );
}

/** @param {P.Related} related @param {P.Timeline} lane */
function relatedCommits(related, { commits, in_git }) {
  const cards = commits.filter(({ hash }) => related.commits.includes(hash)).map(commitCard);
  if (cards.length > 0)
    return [
      h("p.caption", {}, related.neighbours ? "Commits that only share a path" : "Linked commits"),
      ...cards,
    ];
  return remark(
    in_git
      ? "No commit links to it. That does not show that it was never committed."
      : "No repository could be read.",
  );
}

/** @param {Scene} scene @param {number} call */
function callCard(scene, call) {
  const { session, at } = scene;
  const after = all("lane").at(-1);
  const page = askTimeline(scene, after).data;
  // Traced edits have their call's position, and may go on over several pages.
  const entries = page?.entries.filter((entry) => entry.position === call) ?? [];
  const [entry] = entries;
  const receipts = after || page?.next ? "Receipts in this part of the timeline" : "Receipts";
  const [first] =
    ask(`${session} ${call}`, "/v1/calls", { session, at, after: `${Math.max(call - 1, 0)}.0`, rows: 1 }).data
      ?.unknown ?? [];
  const opaque = first?.position === call ? first : undefined;
  const known = opaque ?? entry;
  return h(
    "article",
    {},
    h(
      "h3.mono",
      {},
      opaque ? opaque.summary || opaque.tool : entry ? entryName(entry) : `Position ${number(call)}`,
    ),
    known &&
      h(
        "p.about",
        {},
        h("span", {}, moment(known.time, dated)),
        h("span", {}, sessionLink(known.session)),
        outcomeBadge(known.outcome),
      ),
    listed(
      opaque ? receipts : "Paths",
      entries.flatMap(({ paths }) => paths.map(pathName)),
      entries.reduce((sum, { more_paths }) => sum + more_paths, 0),
    ),
    opaque && [
      h(
        "p.caveat",
        {},
        ["Its effects on files are not known", auditWords(opaque)].filter(Boolean).join("; "),
        ".",
      ),
      listed(differed(opaque), opaque.seen.map(pathName), opaque.seen_count - opaque.seen.length),
      listed("Not looked at", opaque.not_seen.map(notSeen)),
    ],
  );
}

/** @param {P.CommitView} commit */
function commitCard({ hash, subject, time, paths, links: [link], same_content }) {
  const isSelected = one("commit") === hash;
  return h(
    "article",
    { key: hash },
    h(
      "h3",
      {},
      isSelected ? subject : h("button.link", { onclick: () => select({ commit: hash }) }, subject || hash),
    ),
    h(
      "p.about",
      {},
      h("span.mono", { title: hash }, hash.slice(0, 7)),
      h("span", {}, moment(time, dated)),
      paths !== null && h("span", {}, counted(paths, "path")),
    ),
    link && linkEvidence(link),
    listed(
      "Committed bytes equal a receipt's",
      [...new Set(same_content.map(({ path }) => path))].map(pathName),
    ),
  );
}

/** @param {P.CommitLink} link */
function linkEvidence(link) {
  const missing = missingEdit(link);
  /** @param {string} term @param {Child} value */
  const pair = (term, value) => [h("dt", {}, term), h("dd", {}, value)];
  return [
    !!missing && h("p.bridge", {}, missing),
    h(
      "dl",
      {},
      pair("Kind", link.kind),
      pair("Strength", link.strength),
      pair("Confidence", link.confidence + (link.ambiguous ? ", ambiguous" : "")),
      link.made_by !== null && pair("Made by", sessionLink(link.made_by)),
      pair(
        "Linked",
        `${counted(link.linked_calls.length, "call")}, ${counted(link.linked_paths.length, "path")}`,
      ),
    ),
    listed(
      "Facts",
      link.facts.filter((fact) => fact !== missing),
    ),
    h("div", {}, h("h4.caption", {}, "Limitation"), h("p", {}, link.limitation)),
    listed("Linked paths", link.linked_paths.map(pathName)),
    link.linked_paths.length === 0 && listed("Shared paths", link.shared_paths.map(pathName)),
  ];
}

/** @param {string} caption @param {Child[]} items @param {number} [unlisted] */
function listed(caption, items, unlisted = 0) {
  const more = Math.max(items.length - LISTED, 0) + unlisted;
  const shown = [...items.slice(0, LISTED), ...(more > 0 ? [`${number(more)} more`] : [])];
  return (
    shown.length > 0 &&
    h(
      "div",
      {},
      h("h4.caption", {}, caption),
      h(
        "ul",
        {},
        shown.map((item) => h("li", {}, item)),
      ),
    )
  );
}
