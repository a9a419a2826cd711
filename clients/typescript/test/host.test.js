import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { AlreadyRan, Refused } from "whodid-client";
import { AGENT, BINARY, TOP, ledgerAt, makeWorld, relay } from "./world.js";

/** @import { Protocol } from "whodid-client" */
/** @import { Scope } from "./world.js" */

/** @param {Scope} scope */
async function chatting(scope) {
  const world = makeWorld(scope);
  const ledger = await ledgerAt((await world.whodid("serve")).address);
  return { world, ledger, chat: await ledger.start({ id: "chat", folder: world.work }) };
}

/** @param {Protocol.DenialKind} kind */
const denied = (kind) => (/** @type {unknown} */ error) =>
  error instanceof Refused && error.problem?.denial === kind;

test("the packed client runs the example host outside the checkout", (t) => {
  const { top, work, env, text } = makeWorld(t);
  /** @param {string} program @param {...string} args */
  const run = (program, ...args) => execFileSync(program, args, { cwd: top, env, encoding: "utf8" });
  const packed = run("npm", "pack", "--silent", "--ignore-scripts", join(TOP, "clients/typescript")).trim();
  writeFileSync(join(top, "package.json"), '{ "type": "module" }');
  run("npm", "install", "--silent", "--offline", "--no-audit", `./${packed}`);
  cpSync(join(TOP, "clients/typescript/example/host.ts"), join(top, "host.ts"));
  const types = ["--types", "node", "--typeRoots", join(TOP, "node_modules/@types"), "--skipLibCheck"];
  run(
    join(TOP, "node_modules/.bin/tsc"),
    "--strict",
    "--module",
    "nodenext",
    "--lib",
    "es2023",
    ...types,
    "host.ts",
  );
  const release = join(top, "node_modules/.bin/whodid-release");
  writeFileSync(join(top, "pin.json"), run(release, "pin", BINARY));

  assert.deepEqual(run("node", "host.js", BINARY, "pin.json", work).trim().split("\n"), [
    "the retry wrote nothing",
    "full added greet.js by user, agent",
    "full added greet.test.js by agent",
  ]);
  assert.equal(text("greet.js"), "hello\nhello\n");
  writeFileSync(join(top, "pin.json"), `\ufeff${readFileSync(join(top, "pin.json"), "utf8").trim()}\r\n\r\n`);
  assert.match(run(release, "check", BINARY, BINARY, "pin.json"), /agree/);
});

for (const restarts of [false, true]) {
  test(`a change whose answer is lost is made once${restarts ? ", also if the engine is killed" : ""}`, async (t) => {
    const world = makeWorld(t);
    let [server, drops] = [await world.whodid("serve"), 0];
    const { address } = await relay(
      t,
      () => server.address,
      async (path, answer) => {
        if (path !== "/v1/apply" || drops++ > 0) return answer;
        if (restarts) server = await server.stop("SIGKILL").then(() => world.whodid("serve"));
        return undefined;
      },
    );
    const chat = await (await ledgerAt(address)).start({ id: "chat", folder: world.work });
    world.put("a", "x");
    const { outcome } = await chat.apply(AGENT, {
      steps: [{ do: "edit", path: "a", old: "x", new: "xx", all: true }],
    });
    const { receipts } = await chat.ledger.get("/v1/receipts", { session: "chat", path: "a" });
    assert.deepEqual(
      [drops, outcome, world.text("a"), receipts.length],
      [restarts ? 3 : 2, "applied", "xx", 1],
    );
  });
}

test("every step reaches the disk, with any bytes in contents and names", async (t) => {
  const { world, ledger, chat } = await chatting(t);
  const sidebar = { route: "user.sidebar", panel: "window" };
  for (const name of ["edited", "patched", "formatted", "from", "gone", "tree/leaf", "trashed", "tool"])
    world.put(name, "a\n");
  await chat.apply(AGENT, {
    steps: [
      { do: "write", path: '"caf\\351"', content: { base64: "AP8=" } },
      { do: "edit", path: "edited", old: "a", new: "b", expect: { content: "a\n" } },
      { do: "patch", path: "patched", diff: "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+c\n" },
      { do: "format", path: "formatted", content: "d\n", by_formatter: true },
      { do: "mkdir", path: "folder" },
      { do: "move", path: "from", to: "to" },
      { do: "delete", path: "gone" },
      { do: "delete_tree", path: "tree" },
      { do: "symlink", path: "link", target: "to" },
      { do: "chmod", path: "tool", mode: 0o700 },
    ],
  });
  await chat.apply(sidebar, { steps: [{ do: "trash", path: "trashed" }] });
  assert.deepEqual(
    ["from", "gone", "tree", "trashed", "folder"].filter((name) => existsSync(join(world.work, name))),
    ["folder"],
  );
  await chat.apply(sidebar, { steps: [{ do: "restore", path: "trashed" }] });
  assert.equal(
    ["edited", "patched", "formatted", "link", "trashed"].map(world.text).join(""),
    "b\nc\nd\na\na\n",
  );
  assert.equal(statSync(join(world.work, "tool")).mode & 0o777, 0o700);
  assert.deepEqual([...readFileSync(Buffer.from(`${world.work}/caf\xe9`, "latin1"))], [0, 255]);
  const { files } = await ledger.get("/v1/files", { session: "chat", text: "CAF" });
  assert.deepEqual(
    files.map(({ path }) => path),
    ['"caf\\351"'],
  );
  const diff = await ledger.get("/v1/diff", { session: "chat", paths: ["edited", "patched"] });
  assert.deepEqual(
    diff.files.map(({ patch }) => patch.slice(-6)),
    ["-a\n+b\n", "-a\n+c\n"],
  );
});

test("the gate's denials and failures come back typed", async (t) => {
  const { world, ledger, chat } = await chatting(t);
  /** @type {Protocol.Change} */
  const change = { key: "k", steps: [{ do: "write", path: "a", content: "1" }] };
  const context = await ledger.post("/v1/authorize", { session: "chat", ...AGENT, change });
  await assert.rejects(
    ledger.post("/v1/apply", { context: { ...context, panel: "other" }, change }),
    denied("other_panel"),
  );
  await ledger.post("/v1/revoke", context);
  await assert.rejects(ledger.post("/v1/apply", { context, change }), denied("revoked"));
  await assert.rejects(
    chat.apply(AGENT, { steps: [{ do: "write", path: "../a", content: "" }] }),
    denied("outside"),
  );
  assert.ok(!existsSync(join(world.work, "a")));
  await assert.rejects(
    chat.apply(AGENT, { steps: [{ do: "edit", path: ".env", old: "x", new: "y" }] }),
    (error) => error instanceof Refused && error.problem?.operation?.receipts[0]?.path === "[redacted]",
  );
});

test("a lease is committed or aborted once, and blame, the feed and undo follow it", async (t) => {
  const { world, ledger, chat } = await chatting(t);
  const child = await chat.spawn({ id: "child", edge: "task" });
  const lease = await child.prepare(AGENT, { key: "k", steps: [{ do: "write", path: "a", content: "1\n" }] });
  const feed = ledger.events({ session: "chat", after: lease.id });
  const next = feed.next();
  world.put("a", "1\n");
  const done = await lease.commit();
  assert.deepEqual([lease.result, done.session, done.receipts[0]?.confidence], [null, "child", "verified"]);
  assert.deepEqual(await ledger.post("/v1/abort", { session: "chat", key: "k" }), done);
  const event = await next;
  assert.ok(!event.done && event.value.kind === "Settled");
  const unused = await chat.prepare(AGENT, { steps: [{ do: "declare", path: "b", verb: "write" }] });
  assert.equal((await unused.abort()).outcome, "aborted");
  await assert.rejects(ledger.post("/v1/commit", { session: "chat", key: "none" }), { status: 404 });

  const blame = await ledger.get("/v1/blame", { path: "a" });
  assert.deepEqual([blame.lines[0]?.session, "text" in blame], ["child", false]);
  assert.deepEqual((await ledger.post("/v1/undo", { session: "chat" })).restored, ["a"]);
  assert.equal((await ledger.post("/v1/archive", { session: "child" })).state, "archived");
  await ledger.post("/v1/forget", { session: "chat" });
  assert.equal((await ledger.get("/discovery", { session: "chat" })).root, null);
});

test("work that is committed after its lease has lapsed leaves a gap", async (t) => {
  const world = makeWorld(t);
  world.put("../store/config.toml", '[limits]\nlease_deadline = "1ms"\n');
  const ledger = await ledgerAt((await world.whodid("serve")).address);
  const chat = await ledger.start({ id: "chat", folder: world.work });
  const lease = await chat.prepare(AGENT, { steps: [{ do: "write", path: "late", content: "1" }] });
  world.sh(`'${BINARY}' gc`);
  world.put("late", "1");
  assert.notEqual((await lease.commit()).outcome, "applied");
  const { mode, coverage } = await ledger.get("/v1/files", { session: "chat" });
  assert.deepEqual([mode, coverage.gap_reasons], ["partial", ["late_result"]]);
});

test("an opaque call is audited, and is closed even if it throws", async (t) => {
  const { world, ledger, chat } = await chatting(t);
  const run = () => {
    world.put("made", "1");
    throw new Error("broken");
  };
  await assert.rejects(
    chat.call({ route: "shell", panel: "window" }, { tool: "sh", command: "make" }, run),
    /broken/,
  );
  const { files, unknown } = await ledger.get("/v1/files", { session: "chat" });
  assert.deepEqual(
    [files, unknown.map(({ outcome, seen }) => [outcome, seen])],
    [[], [["failed", ["made"]]]],
  );
});

test("an opaque call that has ended is not run again under its key", async (t) => {
  const { chat } = await chatting(t);
  let runs = 0;
  /** @param {string} key */
  const call = (key) =>
    chat.call({ route: "shell", panel: "window" }, { key, tool: "sh", command: "make" }, () => {
      runs++;
      return { outcome: "applied" };
    });
  await call("first");
  await call("second");
  for (const key of ["first", "second"]) await assert.rejects(call(key), AlreadyRan);
  assert.equal(runs, 2);
});

test("a socket is private, is not taken from a live server, and is taken over from a killed one", async (t) => {
  const world = makeWorld(t);
  const socket = join(world.top, "socket");
  const first = await world.whodid("serve", "--socket", socket);
  assert.equal(statSync(socket).mode & 0o777, 0o600);
  assert.throws(
    () => world.sh(`'${BINARY}' serve --socket ../socket --until-eof`),
    /can't be used as a socket/,
  );
  await first.stop("SIGKILL");
  const second = await world.whodid("serve", "--socket", socket);
  await ledgerAt({ socket });
  await second.stop();
  assert.ok(!existsSync(socket));
});
