// Starts a vendored binary, once it is known to be the pinned one.

import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { type Address, Unavailable } from "./transport.js";

/** Names one build of the engine. */
export interface Pin {
  version: string;
  sha256: string;
}

export interface Engine {
  address: Address;
  /** Waits until the engine has finished its work and exited. It also stops when this process does. */
  stop(): Promise<void>;
}

/** A binary is not the pinned one. */
export class PinError extends Error {
  override readonly name = "PinError";
}

/** What a binary prints. Its path is never looked up in `PATH`. */
export async function printed(binary: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(resolve(binary), args, { timeout: 30_000, maxBuffer: 1 << 24 })).stdout;
}

export async function versionOf(binary: string): Promise<string> {
  const version = /^whodid (\d+\.\d+\.\d+(?:[-+]\S+)?)\s*$/.exec(await printed(binary, "--version"))?.[1];
  if (version === undefined) throw new PinError(`${binary} is not whodid: its version is not "whodid X.Y.Z"`);
  return version;
}

async function digestOf(binary: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(binary)) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** The pin of a binary that you trust. This runs it. */
export async function pinOf(binary: string): Promise<Pin> {
  return { version: await versionOf(binary), sha256: await digestOf(binary) };
}

/** The digest comes first, so that a wrong binary is never run. */
export async function checkPin(binary: string, pin: Pin): Promise<void> {
  for (const [part, read] of [
    ["sha256", digestOf],
    ["version", versionOf],
  ] as const) {
    const found = await read(binary);
    if (found !== pin[part])
      throw new PinError(`the ${part} of ${binary} is ${found}, and the pin says ${pin[part]}`);
  }
}

/** Checks `binary` against `pin`, and serves the ledger on a private socket. `WHODID_HOME` in `env` names the store. */
export async function startEngine(options: {
  binary: string;
  pin: Pin;
  env?: Record<string, string | undefined>;
  /** Folders outside any workspace that operations may reach. */
  grant?: string[];
}): Promise<Engine> {
  const { binary, pin, env, grant = [] } = options;
  await checkPin(binary, pin);
  const folder = await mkdtemp(join(tmpdir(), "whodid-"));
  const socket = join(folder, "socket");
  const args = [
    "serve",
    "--socket",
    socket,
    "--until-eof",
    "--json",
    ...grant.map((path) => `--grant=${path}`),
  ];
  const child = spawn(resolve(binary), args, { env });
  const complaint = text(child.stderr);
  const exited = once(child, "close").finally(() => rm(folder, { recursive: true, force: true }));
  if (!(await Promise.race([once(child.stdout, "data").then(() => true), exited.then(() => false)]))) {
    throw new Unavailable(`whodid did not start: ${(await complaint).trim()}`);
  }
  return {
    address: { socket },
    async stop() {
      child.stdin.end();
      await exited;
    },
  };
}
