import type { Problem } from "./protocol.js";
/** Where a server listens, as `whodid serve --json` prints it. */
export type Address = {
    socket: string;
} | {
    url: string;
    token: string;
};
export interface Settings {
    /** Milliseconds that one try may take. The default is 90 seconds, which is longer than any poll. */
    timeout?: number;
    /** How often a request that is safe to repeat is sent again when no answer came. The default is 3. */
    retries?: number;
}
/** The server answered with an error. */
export declare class Refused extends Error {
    readonly status: number;
    /** Absent if the answer was not whodid's, as from a proxy. */
    readonly problem: Problem | undefined;
    readonly name = "Refused";
    constructor(status: number, 
    /** Absent if the answer was not whodid's, as from a proxy. */
    problem: Problem | undefined);
}
/** No usable answer came. The request may have been carried out; the same one with the same key finds out. */
export declare class Unavailable extends Error {
    readonly name = "Unavailable";
}
export declare class Transport {
    private readonly address;
    private readonly settings;
    constructor(address: Address, settings: Settings);
    /** Sends a request, and again while no answer comes. */
    repeat(path: string, body?: object): Promise<unknown>;
    /** Sends a request once: a GET, or with a body a POST. */
    send(path: string, body?: object): Promise<unknown>;
    private exchange;
}
