// How values read, and what the ledger's words mean.

/** @import * as P from "../../../clients/typescript/src/protocol.js" */

const NUMBER = new Intl.NumberFormat("en");

/** @param {number} count */
export const number = (count) => NUMBER.format(count);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} word */
export const spaced = (word) => word.replaceAll("_", " ");

/** Those of `parts` that say something, in one line. @param {...(string | false | null | undefined)} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

/** @param {string} time */
export const clock = (time) => CLOCK.format(new Date(time));

/** @param {string} time */
export const dated = (time) => DATE.format(new Date(time));

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 120) return `${minutes} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/** An id with each generated part cut short. One that starts with a time keeps more. @param {string} id */
export const short = (id) =>
  id
    .replace(/(?<=^|[:/])[\da-f-]{16,}(?=$|\/)/g, (part) =>
      part.slice(0, part.slice(13, 15) === "-7" ? 18 : 8),
    )
    .replace(/(?<=^|[:/])(ses_\w{12})\w{14}(?=$|\/)/g, "$1");

/** A descendant's id without its ancestor's. @param {string} id @param {string | null} top */
export const below = (id, top) => short(top && id.startsWith(`${top}/`) ? id.slice(top.length + 1) : id);

/** Each net state's sign. @type {Record<P.Net, string>} */
export const NETS = {
  added: "+",
  modified: "~",
  deleted: "−",
  moved: "→",
  trashed: "−",
  reverted: "=",
  transient: "·",
  unchanged: "=",
  unknown: "?",
};

/** @type {P.Origin[]} */
export const ORIGINS = ["agent", "user", "system"];

/** @type {Record<P.Mode, string>} */
export const MODES = {
  full: "Recorded from its start, with no gap.",
  partial: "Only part of this session was recorded, so changes may be missing.",
  legacy: "This session was not recorded as it happened, so changes may be missing.",
};

/** @type {Record<P.Confidence, string>} */
export const CONFIDENCES = {
  performed: "The ledger wrote it.",
  traced: "The kernel named the process.",
  verified: "The bytes match what the tool said it wrote.",
  declared: "The tool named the path, which was read before and after.",
  reported: "A transcript or a remote tool said so; nothing was checked.",
};

/** Why a changed file has no patch. @type {Record<string, string | undefined>} */
export const NO_PATCH = {
  expired: "The contents have expired, so there is no diff. The receipts stay.",
  binary: "It is not text, so its contents were not kept.",
  oversized: "It is too large, so its contents were not kept.",
  unavailable: "Its contents are not available, so there is no diff.",
  pending: "An operation on it is still open. What that changes is not shown yet.",
  interrupted:
    "An operation on it gave no result. What differed then is not shown, since its writer is unknown.",
  unknown: "The result was not seen, so there is no diff.",
};

/** @type {Record<P.UnseenKind, string>} */
export const UNSEEN = {
  budget: "too many files to scan within the limits",
  no_baseline: "the earlier state was not saved",
  unreadable: "a folder that can't be read",
  git: "Git's HEAD or index can't be read",
  ignored_folder: "a skipped folder",
  outside_workspace: "files outside the workspace",
  untraced_calls: "what some of the traced calls changed",
  undone_changes: "changes undone before the end",
};
