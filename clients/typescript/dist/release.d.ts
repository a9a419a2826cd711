import { type Pin } from "./engine.js";
/** The first step of a release that does not hold. */
export declare class ReleaseError extends Error {
    readonly step: "engine" | "pin" | "client" | "types";
    readonly name = "ReleaseError";
    constructor(step: "engine" | "pin" | "client" | "types", cause: string);
}
/** Checks that this client may ship with `vendored` and `pin`, while `released` is the engine's latest binary. */
export declare function checkRelease({ released, vendored, pin }: {
    released: string;
    vendored: string;
    pin: Pin;
}): Promise<void>;
