import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { after, test } from "node:test";
import axe from "axe-core";
import { AGENT, BINARY, ledgerAt, makeWorld } from "../../../../clients/typescript/test/world.js";
import { SESSION, launch, stage } from "./scene.js";

/** @import { BrowserContextOptions, Page } from "playwright-core" */
/** @import { Scope } from "../../../../clients/typescript/test/world.js" */

const browser = await launch();
after(() => browser.close());

/**
 * Opens the page, and keeps every answer, stray request and script error.
 * @param {Scope} scope @param {string} link @param {BrowserContextOptions} [options]
 */
async function open(scope, link, options) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  scope.after(() => page.close());
  const seen = { answers: /** @type {Promise<string>[]} */ ([]), faults: /** @type {string[]} */ ([]) };
  page.on("pageerror", (error) => seen.faults.push(error.message));
  page.on(
    "request",
    (request) => request.url().startsWith(new URL(link).origin) || seen.faults.push(request.url()),
  );
  page.on("requestfinished", (request) => {
    if (request.url().includes("/v1/"))
      seen.answers.push(
        request
          .response()
          .then((answer) => answer?.text() ?? "")
          .catch(() => ""),
      );
  });
  await page.goto(link);
  return { page, seen };
}

/** @param {Page} page @param {string | RegExp} text @param {string} [within] */
const shows = (page, text, within = "body") =>
  page.locator(within).filter({ hasText: text }).first().waitFor();

/** Waits until exactly these paths are listed. @param {Page} page @param {string[]} paths @param {string} [rows] */
const lists = (page, paths, rows = ".file") =>
  page.waitForFunction(
    ({ paths, rows }) =>
      [...document.querySelectorAll(`${rows} > .row .path`)].map((path) => path.textContent).join() ===
      paths.join(),
    { paths, rows },
  );

/** @param {Page} page */
const focused = (page) =>
  page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent ?? "");

/** Presses `key` until the focus is on something that reads like `name`. @param {Page} page @param {RegExp} name */
async function reach(page, name, key = "Tab") {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press(key);
    if (
      name.test(await focused(page)) &&
      (await page.evaluate(() => document.activeElement !== document.body))
    )
      return;
  }
  assert.fail(`${key} never reaches ${name}`);
}

/** @param {Page} page */
async function assertAccessible(page) {
  await page.evaluate(axe.source);
  /** @type {axe.Result[]} */
  const violations = await page.evaluate("axe.run().then((results) => results.violations)");
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    [],
  );
}

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  test(`the whole page works by keyboard alone, ${colorScheme}`, async (t) => {
    const world = makeWorld(t);
    const { server } = await stage(world);
    const { page, seen } = await open(t, server.page, { colorScheme });
    const { keyboard } = page;
    await shows(page, "lines gone", ".file");
    assert.equal(await page.getAttribute("html", "data-theme"), colorScheme);

    await reach(page, /README\.md/);
    await keyboard.press("Enter");
    await shows(page, "Changed by codex:01a2d523 since the last receipt", ".opened");
    await reach(page, /retry\.rs/, "ArrowDown");
    await keyboard.press("Space");
    await shows(page, "backoff(tries", ".diff .plus mark");
    await reach(page, /Related commits/);
    await keyboard.press("Enter");
    await shows(page, /Back off exponentially.*observed-commit/, ".drawer");
    await assertAccessible(page);

    await reach(page, /echo 'version/);
    await keyboard.press("Enter");
    await shows(page, /writer unknownCargo\.toml/, ".drawer");
    await assertAccessible(page);

    await reach(page, /^Commit.*Back off exponentially\. 4 linked calls, 4 linked paths/);
    await keyboard.press("Enter");
    await lists(page, ["src/backoff.rs", "src/retry.rs", "src/sleep.rs", "src/tests.rs"], ".file.related");
    await shows(
      page,
      /Strengthobserved.*Facts.*LimitationThe changes in it can be older than the session/,
      ".drawer",
    );
    assert.equal(await page.locator(".lanes .mark.related").count(), 5);

    await reach(page, /^Commit.*Release 0\.2\.0\. 0 linked calls, 0 linked paths/, "ArrowRight");
    await keyboard.press("Enter");
    for (const place of [".lanes", ".drawer"])
      await shows(page, /missing evidence, not a defect/, `${place} .bridge`);
    await assertAccessible(page);
    await page.setViewportSize({ width: 400, height: 800 });
    await assertAccessible(page);
    await reach(page, /^Close$/);
    await keyboard.press("Escape");
    assert.match(await focused(page), /^Commit.*Release/);
    assert.equal(await page.locator(".drawer").count(), 0);

    await keyboard.type("/SRC/T");
    await lists(page, ["src/tests.rs"]);
    await keyboard.press("Escape");
    await keyboard.press("Tab");
    await keyboard.type("user");
    await lists(page, ["NOTES.md"]);
    await keyboard.press("Tab");
    await keyboard.type("deleted");
    await shows(page, "No file matches");
    await reach(page, /^Origin$/, "Shift+Tab");
    await keyboard.press("Home");
    await lists(page, ["src/sleep.rs"]);

    await reach(page, /^Replay$/, "Shift+Tab");
    await keyboard.press("Home");
    await shows(page, /As of position 3\..*No tool has declared a file/);
    await keyboard.press("End");
    await lists(page, ["src/sleep.rs"]);

    await reach(page, /Explain the build/, "Shift+Tab");
    await keyboard.press("Enter");
    await shows(page, "not recorded as it happened", ".caveat");
    await assertAccessible(page);
    await reach(page, /theme$/, "Shift+Tab");
    await keyboard.press("Enter");
    assert.notEqual(await page.getAttribute("html", "data-theme"), colorScheme);

    // Commit hashes have 40 digits; digests and tokens have 64.
    const answers = (await Promise.all(seen.answers)).join("\n");
    assert.match(answers, /"patch"/);
    assert.doesNotMatch(answers, /[\da-f]{64}|"(canonical|digest|keeping|baseline|token)"/);
    assert.ok(!answers.includes(world.top));
    assert.deepEqual(seen.faults, []);
  });
}

test("the selection is in the URL, and the token is not", async (t) => {
  const { server } = await stage(makeWorld(t));
  const { page } = await open(t, server.page);
  await page.getByRole("button", { name: /modified src\/retry/ }).click();
  await page.getByRole("button", { name: /^Commit.*Release/ }).click();
  assert.ok(page.url().includes(encodeURIComponent(SESSION)) && !page.url().includes("token"));
  await page.reload();
  await Promise.all([shows(page, "Release 0.2.0", ".drawer"), shows(page, "backoff(tries)", ".diff")]);
  await page.goBack();
  await page.locator(".drawer").waitFor({ state: "detached" });

  const stranger = await open(t, page.url());
  await shows(stranger.page, "no valid token");
  await assertAccessible(stranger.page);
});

test("edits arrive live, hostile text stays text, and a lost server is announced", async (t) => {
  const world = makeWorld(t);
  const ui = await world.whodid("ui");
  assert.equal(ui.address.token, null);
  const { page, seen } = await open(t, ui.page);
  await shows(page, "No session has been recorded here");
  await assertAccessible(page);

  const hostile = "<img src=x onerror=alert(1)>";
  const ledger = await ledgerAt((await world.whodid("serve")).address);
  const chat = await ledger.start({ id: hostile, folder: world.work, title: hostile, mode: "partial" });
  await shows(page, /Only part of this session was recorded.*No tool has declared a file/);
  await chat.apply(AGENT, { steps: [{ do: "write", path: hostile, content: `${hostile}\r\n` }] });
  await lists(page, [hostile]);
  await page.locator(".file .row").press("Enter");
  await chat.apply(AGENT, { steps: [{ do: "write", path: "!\u202ea\nb", content: "" }] });
  await lists(page, ["!\\u{202e}a\\nb", hostile]);
  assert.equal(await page.locator(".diff .plus .code").textContent(), hostile);
  assert.ok((await focused(page)).includes(hostile), "the focus stays on its row");
  assert.deepEqual([await page.locator("img").count(), seen.faults], [1, []]);

  await ui.stop();
  await shows(page, "Disconnected. What is shown may be out of date");
  await assertAccessible(page);
});

test("a log that can't be followed is not called live", async (t) => {
  const { page } = await open(t, (await makeWorld(t).whodid("ui")).page);
  await shows(page, "Live", ".connection");
  await page.route("**/v1/position?*", (route) => route.fulfill({ status: 500, json: { code: "internal" } }));
  await page.reload();
  await shows(page, "What is shown may be out of date", ".connection");
});

test("rows page, expired contents say so, and so does a deleted session", async (t) => {
  const world = makeWorld(t);
  world.put("../store/config.toml", '[limits]\npage_rows = 2\nevidence_lifetime = "1ms"\n');
  const ledger = await ledgerAt((await world.whodid("serve")).address);
  const chat = await ledger.start({ id: "chat & more", folder: world.work });
  await chat.apply(AGENT, { steps: ["a", "b", "c"].map((path) => ({ do: "write", path, content: "1\n" })) });
  await ledger.start({ id: "later", folder: world.work });
  world.sh(`'${BINARY}' gc`);
  const { page } = await open(t, (await world.whodid("ui", "chat")).page);
  await lists(page, ["a", "b"]);
  await page.getByRole("button", { name: "Next files" }).press("Enter");
  await lists(page, ["c"]);
  await page.locator(".file .row").click();
  await shows(page, /The contents have expired.*1 receipt.*write/, ".opened");
  await assertAccessible(page);
  await page.getByRole("button", { name: "Previous files" }).press("Enter");
  await lists(page, ["a", "b"]);
  await ledger.post("/v1/forget", { session: chat.id });
  await shows(page, "No such session");
});

test("while rows are on their way, the page names those on show and asks for nothing else", async (t) => {
  const world = makeWorld(t);
  world.put("../store/config.toml", "[limits]\npage_rows = 2\n");
  const { page } = await open(
    t,
    `${(await stage(world)).server.page}&session=${encodeURIComponent(SESSION)}`,
  );
  await page.locator(".lanes").waitFor();
  /** Does `act`, and holds back its request for rows. @param {string} parameter @param {() => Promise<void>} act */
  async function stalled(parameter, act) {
    const gate = new EventEmitter();
    const isIt = (/** @type {URL} */ url) => url.pathname === "/v1/files" && url.searchParams.has(parameter);
    await page.route(isIt, (route) => gate.once("open", () => void route.continue()).emit("held"), {
      times: 1,
    });
    await Promise.all([once(gate, "held"), act()]);
    return () => gate.emit("open");
  }
  const next = page.getByRole("button", { name: "Next files" });
  let release = await stalled("after", () => next.press("Enter"));
  await next.press("Enter");
  assert.match(await page.locator(".files .pager").innerText(), /page 2/);
  release();
  await lists(page, ["src/backoff.rs", "src/retry.rs"]);

  /** @type {string[]} */
  const past = [];
  page.on("request", (sent) => sent.url().includes("&at=") && past.push(new URL(sent.url()).pathname));
  release = await stalled("at", () => page.getByRole("slider").press("Home"));
  assert.deepEqual([await page.locator(".past").count(), past], [0, ["/v1/files"]]);
  release();
  await shows(page, /As of position 3\..*Nothing has happened yet/);
});

test("an undo is not called a subagent", async (t) => {
  const { server, ledger } = await stage(makeWorld(t));
  await ledger.post("/v1/undo", { session: SESSION, paths: ["src/tests.rs"], partial: true });
  const { page } = await open(t, `${server.page}&session=${encodeURIComponent(SESSION)}`);
  await shows(page, /subagent af9c23c8 · also undo-\d+/, ".file .note");
});

/** @param {...string} paths */
const writing = (...paths) => ({
  steps: paths.map((path) => ({ do: /** @type {const} */ ("write"), path, content: "1\n" })),
});
const SHELL = { route: "shell", panel: "window" };

/** A session in a repository whose one old commit has the file `old`. @param {Scope} scope */
async function chatInRepository(scope) {
  const world = makeWorld(scope);
  world.put("../store/config.toml", '[limits]\naudit_time = "1h"\n');
  world.sh(`git init -qb main; git config user.name Test; git config user.email test@example.invalid
    touch old; git add old; GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm Old`);
  const server = await world.whodid("serve");
  const ledger = await ledgerAt(server.address);
  const chat = await ledger.start({ id: "chat", folder: world.work });
  /** A call that awaits `meanwhile`, and then makes an empty commit. @param {() => Promise<unknown>} meanwhile */
  const commit = (meanwhile) => {
    const command = "git commit --allow-empty -m Own";
    return chat.call(SHELL, { tool: "Bash", command }, async () => {
      await meanwhile();
      // Git's own clock may lag behind the ledger's.
      const output = world.sh(`GIT_COMMITTER_DATE=${new Date().toISOString()} ${command}`);
      return { outcome: "applied", output };
    });
  };
  return { world, link: server.page, ledger, chat, commit };
}

test("a call's receipts are listed, and its quiet audit does not deny them", async (t) => {
  const { link, ledger, chat } = await chatInRepository(t);
  await chat.call(SHELL, { tool: "Bash", command: "make" }, async () => {
    await chat.apply(AGENT, writing("a"));
    await chat.apply(AGENT, writing(...Array.from({ length: 25 }, (_, index) => `b${index}`)));
    return { outcome: "applied" };
  });
  // Traced edits have their call's position.
  const json = await ledger.get("/v1/timeline", { session: chat.id });
  for (const entry of json.entries) entry.position = json.entries[0]?.position ?? 0;
  const { page } = await open(t, link);
  await page.route("**/v1/timeline?*", (route) => route.fulfill({ json }));
  await page.reload();
  await page.locator(".mark.edit").last().click();
  await shows(page, /Receiptsab0.*5 more/, ".drawer");
  for (const part of [".drawer", ".uncertainty"])
    await shows(page, "nothing seen in the workspace beyond receipts", part);

  json.next = "1000.0";
  await page.reload();
  await shows(page, "Receipts in this part of the timeline", ".drawer");
});

test("a commit stands at the end of its call, and its bridge begins at that call", async (t) => {
  const { link, ledger, chat, commit } = await chatInRepository(t);
  await commit(() => chat.apply(AGENT, writing("during")));
  await chat.apply(AGENT, writing("after"));
  await chat.call(SHELL, { tool: "Bash", command: "ls" }, () => ({ outcome: "applied" }));
  // All of it falls in one second, and the later edit begins just as the call ends.
  const json = await ledger.get("/v1/timeline", { session: chat.id });
  for (const made of json.commits) made.time = "2030-01-01T00:00:00.000Z";
  for (const [index, entry] of json.entries.entries()) {
    entry.time = `2030-01-01T00:00:00.${index}00Z`;
    entry.ended = `2030-01-01T00:00:00.${index + 2}00Z`;
  }
  const { page } = await open(t, link);
  await page.route("**/v1/timeline?*", (route) => route.fulfill({ json }));
  await page.reload();
  await page.locator(".lanes .bridge").waitFor();
  const columns = await page
    .locator(".lanes :is(button, .bridge)")
    .evaluateAll((marks) => marks.map((mark) => `${mark.classList[0]} ${mark.style.gridColumn}`));
  assert.deepEqual(columns, ["mark 2", "mark 3", "bridge 2 / 5", "commit 5", "mark 6", "mark 7"]);
});

test("a replay has no commit that was made later", async (t) => {
  const { world, link, ledger, chat, commit } = await chatInRepository(t);
  const now = async () => (await ledger.get("/v1/position", {})).position;
  await chat.apply(AGENT, writing("old"));
  const positions = [await now()];
  await commit(async () => positions.push(await now()));
  positions.push(await now());
  world.sh("GIT_COMMITTER_DATE=2090-01-01T00:00:00Z git commit -qam Later");
  const lanes = [];
  for (const at of positions) {
    const { commits, neighbours } = await ledger.get("/v1/timeline", { session: chat.id, at });
    lanes.push([commits.map(({ subject }) => subject), neighbours]);
  }
  assert.deepEqual(lanes, [
    [["Old"], true],
    [["Old"], true],
    [["Own"], false],
  ]);
  const { page } = await open(t, `${link}&at=${positions[0]}`);
  await shows(page, "only share a path", ".timeline");
  assert.equal(await page.locator(".lanes .commit").count(), 1);
});
