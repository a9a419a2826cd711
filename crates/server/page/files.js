// Files Changed: rows that open into their diffs and receipts.

import { diffView } from "./diff.js";
import { h } from "./dom.js";
import {
  badge,
  lineCounts,
  moment,
  once,
  outcomeBadge,
  pager,
  pathName,
  relatedMark,
  remark,
  sessionLink,
} from "./parts.js";
import { all, go, one, select } from "./place.js";
import { ask } from "./queries.js";
import { CONFIDENCES, NETS, ORIGINS, below, clock, counted, dated, number, short, spaced } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Part } from "./dom.js" */
/** @import { Scene } from "./parts.js" */
/** @import { Known } from "./queries.js" */

/** The cursors of the further pages of receipts on show, by session and path. @type {Map<string, string[]>} */
const further = new Map();

const isFiltered = () => !!(one("text") ?? one("origin") ?? one("net"));

/** @param {Scene} scene */
export const askFiles = ({ session, at }) =>
  ask(session, "/v1/files", {
    session,
    at,
    after: all("files").at(-1),
    text: one("text"),
    origin: ORIGINS.find((origin) => origin === one("origin")),
    net: /** @type {P.Net | undefined} */ (one("net")),
  });

/** @param {Scene} scene @param {Known<P.FilesChanged>} known */
export function fileList(scene, known) {
  const { data } = known;
  const total = data ? number(data.coverage.resources) : "";
  const shown =
    data && isFiltered() ? `${number(data.files.length)}${data.next ? "+" : ""} of ${total}` : total;
  return h(
    "section.files",
    { key: "files", "aria-labelledby": "files", "aria-busy": known.busy },
    h(
      "div.heading",
      {},
      h("h2", { id: "files", tabindex: -1 }, "Files changed"),
      h("span.tally", { role: "status" }, shown),
      data && pager("files", data.next, "files"),
      filters(),
    ),
    once(known, ({ files, coverage }) =>
      files.length > 0
        ? h(
            "ul.card",
            { "data-walk": true },
            files.map((file) => row(scene, file)),
          )
        : noRows(coverage),
    ),
  );
}

/** @param {P.Coverage} coverage */
function noRows({ resources, unknown }) {
  const calls = unknown > 0 ? " The calls below may still have changed files." : "";
  return h(
    "div.card",
    {},
    remark(resources > 0 ? "No file matches these filters." : `No tool has declared a file.${calls}`),
  );
}

function filters() {
  /** @param {"text" | "origin" | "net"} name */
  const bound = (name) => ({
    value: one(name) ?? "",
    /** @param {Event} event */
    oninput: ({ target }) =>
      go({ [name]: /** @type {HTMLInputElement} */ (target).value, files: [] }, "replace"),
  });
  /** @param {"origin" | "net"} name @param {string} label @param {string[]} words */
  const choice = (name, label, words) =>
    h(
      "select",
      { "aria-label": label, ...bound(name) },
      h("option", { value: "" }, `Any ${label.toLowerCase()}`),
      words.map((word) => h("option", { value: word }, word)),
    );
  const search = {
    id: "filter",
    type: "search",
    placeholder: "Filter by path  /",
    spellcheck: "false",
    autocomplete: "off",
  };
  return h(
    "div.filters",
    { role: "search" },
    h("input", { ...search, "aria-label": "Filter by path", ...bound("text") }),
    choice("origin", "Origin", ORIGINS),
    choice("net", "State", Object.keys(NETS)),
  );
}

/** @param {Scene} scene @param {P.FileRow} file */
function row(scene, file) {
  const { path, net } = file;
  const isOpen = all("open").includes(path);
  const isRelated = scene.related?.paths.includes(path) || one("path") === path;
  const toggle = () =>
    go({ open: isOpen ? all("open").filter((open) => open !== path) : [...all("open"), path] }, "replace");
  return h(
    "li.file",
    { key: path, class: `${isRelated ? "related" : ""} ${file.implicit ? "implicit" : ""}` },
    h(
      "button.row",
      { "aria-expanded": isOpen, "data-step": true, onclick: toggle },
      h("span.net", { class: net }, h("span.sign", { "aria-hidden": true }, NETS[net]), net),
      pathName(file.kind === "directory" ? `${path}/` : path),
      h("span.notes", {}, notes(file, scene)),
      lineCounts(file),
      relatedMark(isRelated),
    ),
    isOpen && opened(scene, file),
  );
}

/** @param {P.FileRow} file @param {Scene} scene @returns {Part[]} */
function notes(file, { session: top, people }) {
  const others = file.sessions.filter((id) => id !== top);
  const children = others.filter((id) => !people.has(id)).map((id) => below(id, top));
  const texts = [
    file.moved_from !== null && `from ${file.moved_from}`,
    file.moved_to !== null && `to ${file.moved_to}`,
    file.kind === "symlink" && "link",
    children.length > 2
      ? counted(children.length, "subagent")
      : children.map((child) => `subagent ${child}`).join(", "),
    ...others.filter((id) => people.has(id)).map((id) => `also ${below(id, top)}`),
  ];
  return [
    file.conflict && conflictBadge(file.conflict),
    h("span.note", {}, texts.filter(Boolean).join(" · ")),
    outcomeBadge(file.outcome),
    file.confidence === "reported" && badge("reported", "unsure", CONFIDENCES.reported),
    file.evidence !== "available" && file.evidence !== "none" && badge(file.evidence),
    ...file.origins.map(originBadge),
  ];
}

/** @param {P.Origin} origin */
const originBadge = (origin) => badge(origin, origin === "agent" ? "plain" : "accent");

/** Only lost lines are a warning. @param {P.Conflict} conflict */
function conflictBadge({ kind, lines }) {
  if (kind === "unreadable") return badge("? can't be checked", "unsure");
  if (lines === "gone") return badge("! lines gone", "bad");
  return badge(kind === "overwritten" ? "changed since" : "also changed in between");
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

/** @param {Scene} scene @param {P.FileRow} file */
function opened(scene, file) {
  const { path, expires } = file;
  const isSelected = one("path") === path;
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
        [file.artifact && `artifact ${file.artifact}`, expires && `contents kept until ${dated(expires)}`]
          .filter(Boolean)
          .join(" · "),
      ),
      h(
        "button.quiet",
        { "aria-pressed": isSelected, onclick: () => select(isSelected ? {} : { path }) },
        "Related commits",
      ),
    ),
    receipts(scene, path),
  );
}

/** @param {Scene} scene @param {string} path */
function receipts({ session, at }, path) {
  const name = JSON.stringify([session, path]);
  /** @param {string} [after] */
  const page = (after) => ask(`${name} ${after}`, "/v1/receipts", { session, at, path, after });
  const cursors = further.get(name) ?? [];
  const [first, ...rest] = [page(), ...cursors.map(page)];
  const logs = [first, ...rest].flatMap(({ data }) => data ?? []);
  const next = (rest.at(-1) ?? first).data?.next;
  const more = () => (further.set(name, [...cursors, next ?? ""]), go({}, "replace"));
  return once(first, () => [
    h("ol.receipts", {}, logs.flatMap((log) => log.receipts).map(receipt)),
    ...logs
      .flatMap((log) => log.collapsed)
      .map((child) =>
        remark(
          `${counted(child.receipts, "receipt")} of ${short(child.session)}, of which only the count is kept.`,
        ),
      ),
    !!next && h("button.quiet", { onclick: more }, "Later receipts"),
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
      [denial && spaced(denial), receipt.route, confidence, receipt.recovered && "recovered"]
        .filter(Boolean)
        .join(" · "),
    ),
    lineCounts(receipt),
  );
}
