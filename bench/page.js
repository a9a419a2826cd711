// For each line `ACTION LINK`, does that in Chromium and prints the milliseconds until its result is
// painted. `rows` and `open` load the link, and the others go on in the page that is open.

import { createInterface } from "node:readline";
import { launch } from "../crates/server/tests/browser/scene.js";

/** Runs in the page. @param {string} action @returns {Promise<number>} */
async function time(action) {
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLInputElement | null} */ (document.querySelector(selector));
  /** @param {string[]} selectors */
  const shown =
    (...selectors) =>
    () =>
      selectors.every(find);
  /** @param {string} selector */
  const changed = (selector) => {
    const before = find(selector)?.textContent;
    return () => ![before, undefined].includes(find(selector)?.textContent);
  };
  /** @param {string} selector */
  const click = (selector) => () => find(selector)?.click();
  /** @param {string} selector @param {(input: HTMLInputElement) => string | number} value */
  const enter = (selector, value) => () => {
    const input = find(selector);
    if (input) input.value = String(value(input));
    input?.dispatchEvent(new Event("input"));
  };
  const nothing = () => {};
  /** What to do, and what shows that it is done. @type {Record<string, [() => void, () => boolean]>} */
  const actions = {
    rows: [nothing, shown(".file")],
    open: [nothing, shown(".file", ".lanes")],
    scroll: [() => find(".file:last-child")?.scrollIntoView(), shown(".file")],
    expand: [click(".file:last-child .row"), shown(".diff", ".receipts li")],
    commit: [click(".lanes .commit"), shown(".drawer dl", ".file.related")],
    call: [click(".lanes .call"), shown(".drawer .caveat", ".drawer dl")],
    live: [nothing, changed(".files .tally")],
    next: [click("[aria-label='Next files']"), changed(".file .path")],
    filter: [enter("#filter", () => "file999.rs"), shown(".file:only-child")],
    replay: [enter(".replay input", ({ min, max }) => (+min + +max) >> 1), shown(".past")],
    step: [enter(".replay input", ({ value }) => +value - 1), changed(".past")],
    session: [click(".sessions a:not([aria-current])"), changed("h1")],
  };
  const [act, isDone] = actions[action] ?? [];
  if (!act || !isDone) throw new Error(`no action is named ${action}`);
  const isLoad = action === "rows" || action === "open";
  const start = isLoad ? 0 : performance.now();
  await new Promise((done) => {
    const observer = new MutationObserver(() => check());
    const check = () => {
      if (!isDone() || (!isLoad && !find(".files[aria-busy=false]"))) return;
      observer.disconnect();
      // A task that a frame queues runs after that frame's paint.
      requestAnimationFrame(() => setTimeout(done));
    };
    observer.observe(document, { childList: true, subtree: true, attributes: true, characterData: true });
    act();
    check();
  });
  return performance.now() - start;
}

const browser = await launch();
let page = await browser.newPage();
let open = 0;
for await (const line of createInterface(process.stdin)) {
  const [action = "", link = ""] = line.split(" ");
  /** @type {number} */
  let millis;
  if (action === "rows" || action === "open") {
    await page.close();
    [page, open] = [await browser.newPage({ viewport: { width: 1440, height: 900 } }), 0];
    page.on("request", (request) => (open += Number(!request.url().includes("/position"))));
    page.on("requestfinished", (request) => (open -= Number(!request.url().includes("/position"))));
    await page.addInitScript(`window.timed = (${time.toString()})("${action}")`);
    await page.goto(link);
    millis = await page.evaluate("timed");
  } else {
    millis = await page.evaluate(time, action);
  }
  // The next action starts when the page has had all its answers.
  do await page.waitForTimeout(action === "rows" ? 10 : 100);
  while (open > 0);
  console.log(millis);
}
await browser.close();
