// Settles whether an engine has the ledger, before any change is tried.

import { Ledger } from "./ledger.js";
import type { Discovery } from "./protocol.js";
import { type Address, Refused, type Settings, Transport, Unavailable } from "./transport.js";

/** The generation of the protocol that this client speaks. */
export const GENERATION = 1;

export type Connection =
  | { mode: "ledger"; ledger: Ledger; discovery: Discovery }
  /** The engine has no generation in common with this client, so the host works without the ledger. */
  | { mode: "legacy"; generations: number[] };

/**
 * Asks an engine what it speaks. One with no discovery route speaks nothing.
 *
 * A timeout, a server error or a refusal throws. None of them is a reason to write around the gate.
 */
export async function connect(address: Address, settings: Settings = {}): Promise<Connection> {
  const transport = new Transport(address, settings);
  const discovery = (await transport.repeat("/discovery").catch((error: unknown) => {
    if (error instanceof Refused && error.status === 404) return { generations: [] };
    throw error;
  })) as Discovery;
  const { generations } = discovery;
  if (!Array.isArray(generations) || !generations.every(Number.isInteger)) {
    throw new Unavailable("the answer to /discovery does not list generations");
  }
  return generations.includes(GENERATION)
    ? { mode: "ledger", ledger: new Ledger(transport), discovery }
    : { mode: "legacy", generations };
}
