// Prints the milliseconds from navigation until file rows are painted, for each link that it is given.

import { createInterface } from "node:readline";
import { launch } from "../crates/server/tests/browser/scene.js";

/** Runs in the page, before its own scripts. A task that a frame queues runs after that frame's paint. */
function watch() {
  new MutationObserver((_, observer) => {
    if (!document.querySelector(".file")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => performance.mark("rows")));
  }).observe(document, { childList: true, subtree: true });
}

const browser = await launch();
for await (const link of createInterface(process.stdin)) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(watch);
  await page.goto(link);
  const painted = await page.waitForFunction(() => performance.getEntriesByName("rows")[0]?.startTime);
  const time = await painted.jsonValue();
  await page.close();
  console.log(time);
}
await browser.close();
