// The list of sessions.

import { h } from "./dom.js";
import { badge, once, remark } from "./parts.js";
import { go, linkTo, one } from "./place.js";
import { ask } from "./queries.js";
import { MODES, ago, below, counted } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */

/** The cursors of the further pages that are on show. @type {string[]} */
let further = [];

/** @param {string} [after] */
export const askSessions = (after) =>
  ask(`${one("all")} ${after}`, "/v1/sessions", { folder: one("all") ? undefined : ".", after });

/** @param {string | undefined} current */
export function sessionList(current) {
  const [first, ...rest] = [askSessions(), ...further.map(askSessions)];
  const next = (rest.at(-1) ?? first).data?.next;
  const sessions = new Map(
    [first, ...rest].flatMap((page) => page.data?.sessions ?? []).map((at) => [at.id, at]),
  );
  const widen = () => {
    further = [];
    go({ all: one("all") ? null : "1" });
  };
  return h(
    "nav.sessions",
    { "aria-label": "Sessions" },
    h(
      "div.heading",
      {},
      h("span.caption", {}, "Sessions"),
      h("button.quiet", { "aria-pressed": !!one("all"), onclick: widen }, "All workspaces"),
    ),
    once(first, () =>
      sessions.size === 0
        ? remark(one("all") ? "None yet." : "None in this workspace.")
        : h(
            "ul",
            { "data-walk": true },
            [...sessions.values()].map((session) => item(session, session.id === current)),
          ),
    ),
    !!next &&
      h(
        "button.quiet",
        { key: "more", onclick: () => (further.push(next), go({}, "replace")) },
        "Older sessions",
      ),
  );
}

/** @param {P.SessionView} session @param {boolean} isCurrent */
function item(session, isCurrent) {
  const { id, parent, title, mode, state, files, unknown } = session;
  const facts = [counted(files, "file"), unknown > 0 && `${unknown} unknown`, !parent && ago(session.active)];
  return h(
    "li",
    { key: id, class: parent ? "child" : "root", style: `--depth: ${Math.min(session.depth, 5)}` },
    h(
      "a",
      { href: linkTo(id), title: id, "aria-current": isCurrent ? "page" : null, "data-step": true },
      h(
        "span.line",
        {},
        h("span.name", {}, title || below(id, parent)),
        !parent && mode !== "full" && badge(mode, "unsure", MODES[mode]),
        (state === "archived" || state === "deleted") && badge(state),
      ),
      h("span.facts", {}, facts.filter(Boolean).join(" · ")),
    ),
  );
}
