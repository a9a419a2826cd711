// A throw-away home, store and workspace, with real and stand-in servers.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { connect } from "whodid-client";

/** @import { RequestListener } from "node:http" */
/** @import { AddressInfo } from "node:net" */
/** @import { Address, Settings } from "whodid-client" */
/** @typedef {{ after(cleanup: () => unknown): void }} Scope */
/** @typedef {ReturnType<typeof makeWorld>} World */

export const TOP = fileURLToPath(new URL("../../..", import.meta.url));
export const BINARY = resolve(TOP, process.env.WHODID_BINARY ?? "target/debug/whodid");
export const AGENT = { route: "agent.patch", panel: "window" };

/** @param {Scope} scope */
export function makeWorld(scope) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "whodid-test-")));
  const work = join(top, "work");
  mkdirSync(work);
  const env = {
    PATH: process.env.PATH,
    HOME: top,
    WHODID_HOME: join(top, "store"),
    GIT_CONFIG_NOSYSTEM: "1",
  };
  /** @type {(() => Promise<unknown>)[]} */
  const stops = [];
  scope.after(async () => {
    await Promise.all(stops.map((stop) => stop()));
    rmSync(top, { recursive: true });
  });
  return {
    top,
    work,
    env,
    /** Writes a file as an outside writer would. @param {string} path @param {string} content */
    put(path, content) {
      mkdirSync(dirname(resolve(work, path)), { recursive: true });
      writeFileSync(resolve(work, path), content);
    },
    /** @param {string} path */
    text: (path) => readFileSync(join(work, path), "utf8"),
    /** @param {string} script */
    sh: (script) => execFileSync("sh", ["-ec", script], { cwd: work, env, encoding: "utf8", stdio: "pipe" }),
    /** Starts `whodid serve` or `whodid ui`. @param {...string} args */
    async whodid(...args) {
      const child = spawn(BINARY, [...args, "--json", "--until-eof"], {
        cwd: work,
        env,
        stdio: ["pipe", "pipe", "inherit"],
      });
      const exited = once(child, "close");
      /** @param {NodeJS.Signals} [signal] */
      const stop = (signal = "SIGTERM") => (child.kill(signal), exited);
      stops.push(stop);
      for await (const line of createInterface(child.stdout)) {
        const { url, token, page } = /** @type {{ url: string, token: string, page: string }} */ (
          parse(line)
        );
        return { address: { url, token }, page, stop };
      }
      assert.fail("the server did not start");
    },
  };
}

/** @param {string} json @returns {unknown} */
export const parse = (json) => JSON.parse(json);

/** @param {Address} address @param {Settings} [settings] */
export async function ledgerAt(address, settings) {
  const connection = await connect(address, settings);
  assert.equal(connection.mode, "ledger");
  return connection.ledger;
}

/** A stand-in server, and the requests that it got. @param {Scope} scope @param {RequestListener} listener */
export async function standIn(scope, listener) {
  /** @type {string[]} */
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    listener(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  scope.after(() => server.close().closeAllConnections());
  const { port } = /** @type {AddressInfo} */ (server.address());
  return { address: { url: `http://127.0.0.1:${port}`, token: "none" }, requests };
}

/**
 * Passes requests on to a real server. `alter` gives the answer, or nothing to drop the connection.
 * @param {Scope} scope
 * @param {() => { url: string, token: string }} behind
 * @param {(path: string, answer: object) => object | undefined | Promise<object | undefined>} alter
 */
export function relay(scope, behind, alter) {
  return standIn(scope, (request, response) => {
    void (async () => {
      const [{ url, token }, { method, url: path = "" }] = [behind(), request];
      const body = method === "POST" ? (await request.setEncoding("utf8").toArray()).join("") : undefined;
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const real = await fetch(url + path, { method, headers, body });
      const answer = await alter(path, /** @type {object} */ (parse(await real.text())));
      if (answer) response.writeHead(real.status).end(JSON.stringify(answer));
      else response.destroy();
    })();
  });
}
