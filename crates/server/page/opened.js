// What a file's row opens into: its conflict, its diff and its receipts.

import { diffView } from "./diff.js";
import { h } from "./dom.js";
import { growing } from "./paging.js";
import { lineCounts, moment, once, originBadge, outcomeBadge, remark, sessionLink } from "./parts.js";
import { selects } from "./place.js";
import { ask } from "./queries.js";
import { CONFIDENCES, clock, counted, dated, dotted, short, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Scene } from "./parts.js" */

/** @param {Scene} scene @param {P.FileRow} file */
export function opened(scene, file) {
  const { path, expires } = file;
  return h(
    "div.opened",
    {},
    file.conflict && conflictWords(file.conflict),
    diffView(scene, file),
    h(
      "div.heading",
      { key: "receipts" },
      h("h3.caption", {}, counted(file.receipts, "receipt")),
      h(
        "span.note",
        {},
        dotted(
          file.artifact && `artifact ${file.artifact}`,
          expires && `contents kept until ${dated(expires)}`,
        ),
      ),
      h("button.quiet", selects("path", path), "Related commits"),
    ),
    receipts(scene, path),
  );
}

/** @param {P.Conflict} conflict */
function conflictWords({ kind, by, lines, seen_during }) {
  if (kind === "unreadable")
    return h("p.caveat", {}, "The file can't be read, so it was not compared with the receipts.");
  const left = {
    intact: "are intact",
    whitespace: "differ only in whitespace",
    gone: "are gone, in part or whole",
  };
  const during = seen_during.map((call) => `${call.summary ?? call.tool} (${short(call.session)})`);
  return h(
    "p.caveat",
    { class: lines === "gone" ? "bad" : "calm" },
    "Changed ",
    by !== null && ["by ", sessionLink(by), " "],
    kind === "overwritten" ? "since the last receipt" : "between two receipts",
    by === null && ", writer unknown",
    lines ? `. This session's lines ${left[lines]}.` : ".",
    during.length > 0 && ` It differed during: ${during.join(", ")}.`,
  );
}

/** @param {Scene} scene @param {string} path */
function receipts({ session, at }, path) {
  const name = JSON.stringify([session, path]);
  /** @param {string} [after] */
  const page = (after) => ask(`${name} ${after}`, "/v1/receipts", { session, at, path, after });
  const { first, pages: logs, more } = growing(name, page, "Later receipts");
  return once(first, () => [
    h("ol.receipts", {}, logs.flatMap((log) => log.receipts).map(receipt)),
    ...logs
      .flatMap((log) => log.collapsed)
      .map((child) =>
        remark(
          `${counted(child.receipts, "receipt")} of ${short(child.session)}, of which only the count is kept.`,
        ),
      ),
    more,
  ]);
}

/** @param {P.ReceiptView} receipt */
function receipt(receipt) {
  const { verb, role, peer, confidence, denial } = receipt;
  const part =
    peer !== null
      ? ` ${role === "source" ? "to" : "from"} ${peer}`
      : role === "target"
        ? ""
        : ` (${spaced(role)})`;
  return h(
    "li",
    {},
    moment(receipt.time, clock),
    h("span.verb", {}, verb + part),
    originBadge(receipt.origin),
    sessionLink(receipt.session),
    outcomeBadge(receipt.outcome),
    h(
      "span.note",
      { title: CONFIDENCES[confidence] },
      dotted(denial && spaced(denial), receipt.route, confidence, receipt.recovered && "recovered"),
    ),
    lineCounts(receipt),
  );
}
