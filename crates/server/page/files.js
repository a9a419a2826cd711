// Files Changed: its rows and filters.

import { h } from "./dom.js";
import { opened } from "./opened.js";
import { pager } from "./paging.js";
import {
  badge,
  lineCounts,
  netMark,
  once,
  originBadge,
  outcomeBadge,
  pathName,
  relatedMark,
  remark,
  title,
} from "./parts.js";
import { all, go, one } from "./place.js";
import { ask } from "./queries.js";
import { CONFIDENCES, NETS, ORIGINS, below, counted, dotted, number } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */
/** @import { Part } from "./dom.js" */
/** @import { Scene } from "./parts.js" */
/** @import { Known } from "./queries.js" */

const isFiltered = () => !!(one("text") ?? one("origin") ?? one("net"));

/** @param {string} session @param {number | undefined} at */
export const askFiles = (session, at) =>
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
      title("files", "Files changed"),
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
      netMark(net, net),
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
    h("span.note", {}, dotted(...texts)),
    outcomeBadge(file.outcome),
    file.confidence === "reported" && badge("reported", "unsure", CONFIDENCES.reported),
    file.evidence !== "available" && file.evidence !== "none" && badge(file.evidence),
    ...file.origins.map(originBadge),
  ];
}

/** Only lost lines are a warning. @param {P.Conflict} conflict */
function conflictBadge({ kind, lines }) {
  if (kind === "unreadable") return badge("? can't be checked", "unsure");
  if (lines === "gone") return badge("! lines gone", "bad");
  return badge(kind === "overwritten" ? "changed since" : "also changed in between");
}
