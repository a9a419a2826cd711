// Asks the server. A draw says what it needs and gets what is known; each answer causes another draw.

/** @import { Problem } from "../../../clients/typescript/src/protocol.js" */
/** @import { Query, QueryOf, AnswerOf } from "../../../clients/typescript/src/routes.js" */

/**
 * `at` is the position as of which `data` holds, unless that is now.
 * @template T
 * @typedef {{ data?: T, problem?: Problem, at?: number, busy: boolean }} Known
 */
/** @typedef {Known<unknown> & { asked?: string, used: boolean }} Slot */

/** Seconds that one poll waits for an event. Files are compared with the disk again at least so often. */
const WAIT = 20;
/** Milliseconds between refreshes while events keep coming, and between tries while the server is away. */
const [PACE, RETRY] = [250, 1000];

/** @type {Map<string, Slot>} */
const slots = new Map();
let generation = 0;
let isHeld = false;
let changed = () => {};
let begin = () => {};
/** Nothing is asked before the log's end is known, so that no event falls between the two. */
const begun = new Promise((resolve) => (begin = () => resolve(undefined)));

/** Draws again, after a change that is neither an answer nor in the URL. */
export const redraw = () => changed();

/** @type {"connecting" | "live" | "disconnected" | "unauthorized"} */
export let connection = "connecting";

/**
 * The latest answer in `slot`, which stays on show while a new one is fetched. A slot has one
 * request open at a time, so quick typing or sliding costs no more than the server can answer.
 * @template {Query} Route
 * @param {string} slot
 * @param {Route} route
 * @param {QueryOf<Route>} query
 * @returns {Known<AnswerOf<Route>>}
 */
export function ask(slot, route, query) {
  const known = slots.get(`${route} ${slot}`) ?? { busy: false, used: true };
  slots.set(`${route} ${slot}`, known);
  known.used = true;
  const wanted = JSON.stringify([generation, query]);
  if (!isHeld && !known.busy && known.asked !== wanted) {
    Object.assign(known, { busy: true, asked: wanted });
    void begun.then(async () => {
      Object.assign(known, await get(route, query), { busy: false });
      changed();
    });
  }
  return /** @type {Known<AnswerOf<Route>>} */ (known);
}

/** The rest of this draw sends no request, which leaves the server to those that are open. */
export function hold() {
  isHeld = true;
}

/** Ends a draw, and drops the answers that it did not ask for. */
export function sweep() {
  isHeld = false;
  for (const [name, slot] of slots) {
    if (slot.used) slot.used = false;
    else slots.delete(name);
  }
}

/**
 * Gives neither data nor a problem if the server is away, so that what is known stays on show.
 * @template {Query} Route
 * @param {Route} route
 * @param {QueryOf<Route>} query
 * @returns {Promise<Omit<Known<AnswerOf<Route>>, "busy">>}
 */
async function get(route, query) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  try {
    const headers = { authorization: `Bearer ${localStorage.getItem("token") ?? ""}` };
    const response = await fetch(`${route}?${search.toString()}`, { headers });
    const body = /** @type {unknown} */ (await response.json());
    if (response.status === 401) connection = "unauthorized";
    // While the log can't be followed, nothing is refreshed, whatever else is answered.
    else if (route === "/v1/position") connection = response.ok ? "live" : "disconnected";
    const at = search.has("at") ? Number(search.get("at")) : undefined;
    return response.ok
      ? { data: /** @type {AnswerOf<Route>} */ (body), problem: undefined, at }
      : { data: undefined, problem: /** @type {Problem} */ (body), at };
  } catch {
    connection = "disconnected";
    return {};
  }
}

/** Calls `listener` whenever an answer comes or the log grows. @param {() => void} listener */
export async function followLog(listener) {
  changed = listener;
  const refresh = () => {
    generation += 1;
    changed();
  };
  addEventListener("focus", refresh);
  /** @type {number | undefined} */
  let after;
  for (let isFirst = true; ; isFirst = false) {
    // A browser has few connections to one server, so a hidden tab holds none.
    while (document.hidden)
      await new Promise((seen) => document.addEventListener("visibilitychange", seen, { once: true }));
    const { data } = await get("/v1/position", { after, wait: after === undefined ? 0 : WAIT });
    after = data?.position;
    begin();
    if (data && !isFirst) refresh();
    else changed();
    await new Promise((resume) => setTimeout(resume, data ? (isFirst ? 0 : PACE) : RETRY));
  }
}
