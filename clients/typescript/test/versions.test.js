// Old and new clients and engines. Other releases are stood in for by a relay or a script.

import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checkRelease, connect, pinOf, startEngine } from "whodid-client";
import { AGENT, BINARY, TOP, ledgerAt, makeWorld, relay, standIn } from "./world.js";

/** @import { RequestListener } from "node:http" */
/** @import { Protocol } from "whodid-client" */
/** @import { World } from "./world.js" */

/** @param {string} path @returns {Omit<Protocol.Change, "key">} */
const write = (path) => ({ steps: [{ do: "write", path, content: "1\n" }] });

/** @param {number} status @param {string} body @returns {RequestListener} */
const answering = (status, body) => (_, response) => response.writeHead(status).end(body);

test("an old client works with a server that has more generations, routes and members", async (t) => {
  const world = makeWorld(t);
  const server = await world.whodid("serve");
  const { address } = await relay(
    t,
    () => server.address,
    (path, answer) => ({
      ...answer,
      novelty: true,
      ...(path === "/discovery" && { generations: [1, 2], registry: 99 }),
    }),
  );
  const chat = await (await ledgerAt(address)).start({ id: "chat", folder: world.work });
  assert.equal((await chat.apply(AGENT, write("a"))).outcome, "applied");
});

for (const [what, listener] of Object.entries({
  "only a later generation": answering(200, '{"generations":[2]}'),
  "no generation": answering(200, '{"generations":[]}'),
  "no discovery route": answering(404, "Not Found"),
})) {
  test(`a server with ${what} is legacy, and no other route is tried`, async (t) => {
    const { address, requests } = await standIn(t, listener);
    assert.deepEqual([(await connect(address)).mode, requests], ["legacy", ["GET /discovery"]]);
  });
}

/** @type {[string, RequestListener, string][]} */
const TROUBLES = [
  ["a timeout", () => undefined, "Unavailable"],
  ["a dropped connection", (_, response) => response.destroy(), "Unavailable"],
  ["a 500", answering(500, '{"generations":[]}'), "Refused"],
  ["a 401", answering(401, ""), "Refused"],
  ["a 403", answering(403, ""), "Refused"],
  ["an answer that is not JSON", answering(200, "<html>"), "Unavailable"],
  ["an answer without generations", answering(200, "{}"), "Unavailable"],
];
for (const [what, listener, name] of TROUBLES) {
  test(`${what} never leads to legacy`, async (t) => {
    const { address } = await standIn(t, listener);
    await assert.rejects(connect(address, { timeout: name === "Refused" ? 30_000 : 200, retries: 1 }), {
      name,
    });
  });
}

test("a root that begins as legacy is partial from its epoch", async (t) => {
  const world = makeWorld(t);
  const ledger = await ledgerAt((await world.whodid("serve")).address);
  const chat = await ledger.start({ id: "chat", folder: world.work, mode: "legacy" });
  await assert.rejects(chat.apply(AGENT, write("a")), /not being recorded/);
  await ledger.post("/v1/epoch", { session: "chat", recording: true });
  await chat.apply(AGENT, write("a"));
  const { root } = await ledger.get("/discovery", { session: "chat" });
  assert.deepEqual([root?.mode, root?.recording, typeof root?.epoch], ["partial", true, "string"]);
});

test("a rollback leaves work in flight only reported, keeps the history, and never leads back to full", async (t) => {
  const world = makeWorld(t);
  const options = { binary: BINARY, pin: await pinOf(BINARY), env: world.env };
  const before = await startEngine(options);
  t.after(() => before.stop());
  const chat = await (await ledgerAt(before.address)).start({ id: "chat", folder: world.work });
  await chat.apply(AGENT, write("early"));
  const inFlight = await chat.prepare(AGENT, write("in-flight"));
  assert.equal((await chat.ledger.post("/v1/epoch", { session: "chat", recording: false })).mode, "legacy");
  world.put("in-flight", "1\n");
  await inFlight.commit();
  await before.stop();

  world.put("unrecorded", "1\n");
  const after = await startEngine(options);
  t.after(() => after.stop());
  const ledger = await ledgerAt(after.address);
  await ledger.post("/v1/epoch", { session: "chat", recording: true });
  await ledger.session("chat").apply(AGENT, write("late"));
  const { mode, files } = await ledger.get("/v1/files", { session: "chat" });
  assert.deepEqual(
    [mode, ...files.map(({ path, confidence }) => `${path} ${confidence}`)],
    ["partial", "early performed", "in-flight reported", "late performed"],
  );
  await after.stop();
});

/**
 * Stands in for another release's binary, and leaves a trace when it is run.
 * @param {World} world @param {string} version @param {(description: string) => string} [alter]
 */
function release(world, version, alter = (same) => same) {
  const binary = join(world.top, `whodid-${version}-${alter.name}`);
  world.put(`${binary}.json`, alter(readFileSync(join(TOP, "clients/typescript/openapi.json"), "utf8")));
  world.put(
    binary,
    `#!/bin/sh\ntouch "$0.ran"\n[ "$1" = serve ] && exec cat "$0.json"\necho whodid ${version}\n`,
  );
  chmodSync(binary, 0o755);
  return binary;
}

test("a binary with a wrong digest is never run, and one with a wrong version is not started", async (t) => {
  const world = makeWorld(t);
  const [binary, pin] = [release(world, "0.1.0"), await pinOf(BINARY)];
  await assert.rejects(startEngine({ binary, pin, env: world.env }), { name: "PinError", message: /sha256/ });
  assert.ok(!existsSync(`${binary}.ran`));
  await assert.rejects(
    startEngine({ binary: BINARY, pin: { ...pin, version: "9.0.0" }, env: world.env }),
    /version of/,
  );
  assert.ok(!existsSync(world.env.WHODID_HOME));
  world.put("../store/config.toml", "nonsense");
  await assert.rejects(startEngine({ binary: BINARY, pin, env: world.env }), /did not start.*config\.toml/);
});

test("the release check takes engine, pin, client and types in that order", async (t) => {
  const world = makeWorld(t);
  /** @param {string} text */
  const grown = (text) => text.replace('"paths": {', '"paths": { "/v1/new": {},');
  /** @param {string} text */
  const shrunk = (text) => text.replace('"/v1/files"', '"/v1/rows"');
  const [old, next] = [release(world, "0.0.9"), release(world, "10.0.0", grown)];
  /** @param {string} released @param {string} vendored @param {string} [pinned] */
  const check = async (released, vendored, pinned = vendored) =>
    checkRelease({ released, vendored, pin: await pinOf(pinned) });

  await check(next, BINARY);
  await check(next, next);
  await assert.rejects(check(BINARY, next), { step: "engine" });
  await assert.rejects(check(process.execPath, BINARY), { step: "engine", message: /is not whodid/ });
  await assert.rejects(check(release(world, "latest"), BINARY), { step: "engine", message: /is not whodid/ });
  await assert.rejects(check(release(world, "10.0.0-rc.1"), next), { step: "engine" });
  await assert.rejects(check(next, BINARY, next), { step: "pin" });
  await assert.rejects(check(BINARY, old), { step: "client" });
  await assert.rejects(check(next, release(world, "10.0.0", shrunk)), {
    step: "types",
    message: /v1\/files/,
  });
  await assert.rejects(check(next, release(world, (await pinOf(BINARY)).version, grown)), { step: "types" });
});
