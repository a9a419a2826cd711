// Settles whether an engine has the ledger, before any change is tried.
import { Ledger } from "./ledger.js";
import { Refused, Transport, Unavailable } from "./transport.js";
/** The generation of the protocol that this client speaks. */
export const GENERATION = 1;
/**
 * Asks an engine what it speaks. One with no discovery route speaks nothing.
 *
 * A timeout, a server error or a refusal throws. None of them is a reason to write around the gate.
 */
export async function connect(address, settings = {}) {
    const transport = new Transport(address, settings);
    const discovery = (await transport.repeat("/discovery").catch((error) => {
        if (error instanceof Refused && error.status === 404)
            return { generations: [] };
        throw error;
    }));
    const { generations } = discovery;
    if (!Array.isArray(generations) || !generations.every(Number.isInteger)) {
        throw new Unavailable("the answer to /discovery does not list generations");
    }
    return generations.includes(GENERATION)
        ? { mode: "ledger", ledger: new Ledger(transport), discovery }
        : { mode: "legacy", generations };
}
