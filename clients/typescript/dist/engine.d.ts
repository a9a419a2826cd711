import { type Address } from "./transport.js";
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
export declare class PinError extends Error {
    readonly name = "PinError";
}
/** What a binary prints. Its path is never looked up in `PATH`. */
export declare function printed(binary: string, ...args: string[]): Promise<string>;
export declare const versionOf: (binary: string) => Promise<string>;
/** The pin of a binary that you trust. This runs it. */
export declare function pinOf(binary: string): Promise<Pin>;
/** The digest comes first, so that a wrong binary is never run. */
export declare function checkPin(binary: string, pin: Pin): Promise<void>;
/** Checks `binary` against `pin`, and serves the ledger on a private socket. `WHODID_HOME` in `env` names the store. */
export declare function startEngine(options: {
    binary: string;
    pin: Pin;
    env?: Record<string, string | undefined>;
    /** Folders outside any workspace that operations may reach. */
    grant?: string[];
}): Promise<Engine>;
