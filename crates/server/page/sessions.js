// The list of sessions.

import { h } from "./dom.js";
import { growing } from "./paging.js";
import { badge, once, remark } from "./parts.js";
import { go, linkTo, one } from "./place.js";
import { ask } from "./queries.js";
import { MODES, ago, below, counted, dotted, number } from "./words.js";

/** @import * as P from "../../../clients/typescript/src/protocol.js" */

/** @param {string} [after] */
export const askSessions = (after) =>
  ask(`${one("all")} ${after}`, "/v1/sessions", { folder: one("all") ? undefined : ".", after });

/** @param {string | undefined} current */
export function sessionList(current) {
  const { first, pages, more } = growing(`sessions ${one("all")}`, askSessions, "Older sessions");
  const sessions = new Map(pages.flatMap((page) => page.sessions).map((session) => [session.id, session]));
  const widen = () => go({ all: one("all") ? null : "1" });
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
    more,
  );
}

/** @param {P.SessionView} session @param {boolean} isCurrent */
function item(session, isCurrent) {
  const { id, parent, title, mode, state, files, unknown } = session;
  const facts = dotted(
    counted(files, "file"),
    unknown > 0 && `${number(unknown)} unknown`,
    !parent && ago(session.active),
  );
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
      h("span.facts", {}, facts),
    ),
  );
}
