import { Ledger } from "./ledger.js";
import type { Discovery } from "./protocol.js";
import { type Address, type Settings } from "./transport.js";
/** The generation of the protocol that this client speaks. */
export declare const GENERATION = 1;
export type Connection = {
    mode: "ledger";
    ledger: Ledger;
    discovery: Discovery;
}
/** The engine has no generation in common with this client, so the host works without the ledger. */
 | {
    mode: "legacy";
    generations: number[];
};
/**
 * Asks an engine what it speaks. One with no discovery route speaks nothing.
 *
 * A timeout, a server error or a refusal throws. None of them is a reason to write around the gate.
 */
export declare function connect(address: Address, settings?: Settings): Promise<Connection>;
