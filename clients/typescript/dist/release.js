// A release moves the engine, then the pin, then the client. A rollback moves them in reverse. Either
// way client <= pin <= engine holds after every step, and no other order keeps that.
import { readFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { checkPin, printed, versionOf } from "./engine.js";
/** The first step of a release that does not hold. */
export class ReleaseError extends Error {
    step;
    name = "ReleaseError";
    constructor(step, cause) {
        super(`${step}: ${cause}`);
        this.step = step;
    }
}
/** Checks that this client may ship with `vendored` and `pin`, while `released` is the engine's latest binary. */
export async function checkRelease({ released, vendored, pin }) {
    const fails = (step) => (error) => {
        throw new ReleaseError(step, error.message);
    };
    const latest = await versionOf(released).catch(fails("engine"));
    if (isNewer(pin.version, latest)) {
        throw new ReleaseError("engine", `the pin names ${pin.version}, and the latest engine is ${latest}; release the engine before the pin, and roll it back after`);
    }
    await checkPin(vendored, pin).catch(fails("pin"));
    const ours = JSON.parse(await readFile(new URL("../openapi.json", import.meta.url), "utf8"));
    if (isNewer(ours.info.version, pin.version)) {
        throw new ReleaseError("client", `it was made for ${ours.info.version}, and the pin names ${pin.version}; move the pin before the client, and roll it back after`);
    }
    const theirs = JSON.parse(await printed(vendored, "serve", "--openapi").catch(fails("types")));
    const lost = firstLost(ours, theirs, "");
    if (lost !== undefined || (ours.info.version === pin.version && !isDeepStrictEqual(ours, theirs))) {
        throw new ReleaseError("types", `the engine's differ from the client's${lost ? ` at ${lost}` : ""}; generate them again`);
    }
}
/** A prerelease, such as `1.0.0-rc.1`, comes before its release. */
function isNewer(version, than) {
    const sortable = (text) => (text.includes("-") ? text.replace("-", " a ") : `${text} b`);
    return sortable(version).localeCompare(sortable(than), "en", { numeric: true }) > 0;
}
/** The first part of the client's description that a newer engine has dropped or changed. It may add and reword. */
function firstLost(ours, theirs, place) {
    if (typeof ours !== "object" || ours === null || typeof theirs !== "object" || theirs === null) {
        const isProse = /\/(description|summary)$|^\/info\//.test(place) && typeof ours === "string";
        return isProse || ours === theirs ? undefined : place;
    }
    if (Array.isArray(ours) && Array.isArray(theirs)) {
        const isKept = (item) => theirs.some((other) => firstLost(item, other, place) === undefined);
        return ours.every(isKept) ? undefined : place;
    }
    return Object.entries(ours)
        .map(([name, part]) => firstLost(part, Reflect.get(theirs, name), `${place}/${name}`))
        .find((lost) => lost !== undefined);
}
