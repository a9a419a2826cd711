// The page: one function from the URL and the server's answers to what is on show.

import { uncertainty } from "./calls.js";
import { draw, h } from "./dom.js";
import { drawer } from "./drawer.js";
import { askFiles, fileList } from "./files.js";
import { listenToKeys } from "./keys.js";
import { once } from "./parts.js";
import { followPlace, go, one, position, selection } from "./place.js";
import { ask, connection, followLog, hold, sweep } from "./queries.js";
import { askSessions, sessionList } from "./sessions.js";
import { summary } from "./summary.js";
import { timeline } from "./timeline.js";
import { short } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { Scene } from "./parts.js" */

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const theme = () => localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");

function render() {
  const session = one("session");
  const latest = askSessions().data?.sessions[0];
  // The session is named in the URL, so that a newer one does not take its place on the screen.
  if (session === undefined && latest) return go({ session: latest.id }, "replace");
  document.documentElement.dataset.theme = theme();
  document.title = session === undefined ? "whodid" : `${short(session)} · whodid`;
  const isLocked = connection === "unauthorized";
  const content = isLocked ? [locked()] : session === undefined ? [nothingYet()] : sessionView(session);
  draw(document.body, [banner(), h("div.columns", {}, !isLocked && sessionList(session), content)]);
  sweep();
}

function banner() {
  const other = theme() === "dark" ? "light" : "dark";
  const status = {
    connecting: "Connecting…",
    live: "Live",
    disconnected: "Disconnected. What is shown may be out of date; trying again.",
    unauthorized: "No access",
  };
  /** @param {string} id @param {string} name */
  const skip = (id, name) =>
    h("button.skip", { onclick: () => document.getElementById(id)?.focus() }, `Skip to ${name}`);
  return h(
    "header.banner",
    {},
    skip("files", "the files"),
    skip("timeline", "the timeline"),
    h("span.brand", {}, h("img", { src: "icon.svg", alt: "", width: 20, height: 20 }), "whodid"),
    h("span.connection", { class: connection, role: "status" }, status[connection]),
    h(
      "button.quiet",
      { onclick: () => (localStorage.setItem("theme", other), render()) },
      `${other === "dark" ? "Dark" : "Light"} theme`,
    ),
  );
}

/** @param {string} session */
function sessionView(session) {
  const [at, selected] = [position("at"), selection()];
  const lineage = ask(session, "/v1/lineage", { session });
  const files = askFiles(session, at);
  // Each query of the past folds the session's events again, so the rows go first, and alone.
  if (files.busy && files.at !== at) hold();
  const related =
    selected && ask(JSON.stringify([session, selected]), "/v1/related", { session, at, ...selected });
  const people = lineage.data?.sessions.filter(({ origin }) => origin === "user").map(({ id }) => id);
  /** @type {Scene} */
  const scene = { session, at, related: related?.data, people: new Set(people) };
  if (lineage.problem?.code === "unknown_session") {
    return [message("No such session", `${short(session)} is not in this store. It may have been deleted.`)];
  }
  const unknown = files.data?.coverage.unknown ?? 0;
  const scrolled = h(
    "div.scrolled",
    { key: session },
    summary(scene, lineage.data?.sessions ?? [], files),
    fileList(scene, files),
    unknown > 0 && uncertainty(scene, unknown),
  );
  // The timeline reads Git, so it is asked for only once the rows are on show.
  return [h("main", {}, scrolled, files.data && timeline(scene)), related && drawer(scene, related)];
}

/** @param {string} title @param {...Child} words */
const message = (title, ...words) => h("main.message", {}, h("h1", {}, title), h("p", {}, ...words));

/** @param {string} command */
const code = (command) => h("code", {}, command);

const locked = () =>
  message(
    "This link has no valid token",
    "Open the link that ",
    code("whodid ui"),
    " printed. Each start of the server makes a new one.",
  );

const nothingYet = () =>
  askSessions().data
    ? message(
        "No session has been recorded here",
        code("whodid init"),
        " records agents from now on. Their changes appear here as they happen.",
      )
    : h(
        "main.message",
        {},
        h("h1", {}, "Sessions"),
        once(askSessions(), () => null),
      );

let isDue = false;

/** Answers that come together are drawn together. */
function renderSoon() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    render();
  });
}

prefersDark.addEventListener("change", render);
listenToKeys();
followPlace(render);
void followLog(renderSoon);
