// Pictures of the page in both themes, wide and narrow: node screenshots.js FOLDER

import { join } from "node:path";
import { makeWorld } from "../../../../clients/typescript/test/world.js";
import { launch, stage } from "./scene.js";

/** @type {(() => unknown)[]} */
const cleanups = [];
const browser = await launch();
try {
  const { server } = await stage(makeWorld({ after: (cleanup) => cleanups.push(cleanup) }));
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    for (const [name, width] of Object.entries({ wide: 1440, narrow: 420 })) {
      const page = await browser.newPage({ colorScheme, viewport: { width, height: 1020 } });
      await page.goto(server.page);
      await page.getByRole("button", { name: /modified src\/retry/ }).click();
      await page
        .getByRole("button", { name: colorScheme === "light" ? /^Commit.*Back off/ : /^Commit.*Release/ })
        .click();
      await Promise.all(
        [".diff", ".receipts li", ".lanes .call.related", ".drawer dl"].map((part) =>
          page.waitForSelector(part),
        ),
      );
      await page.screenshot({ path: join(process.argv[2] ?? ".", `${colorScheme}-${name}.png`) });
      await page.close();
    }
  }
} finally {
  await browser.close();
  for (const cleanup of cleanups) await cleanup();
}
