#!/usr/bin/env node
import { readFile } from "node:fs/promises";
import { pinOf } from "./engine.js";
import { checkRelease } from "./release.js";
const USAGE = `usage: whodid-release pin BINARY > PIN_FILE
       whodid-release check RELEASED_BINARY VENDORED_BINARY PIN_FILE`;
async function readPin(file) {
    const pin = JSON.parse((await readFile(file, "utf8")).trim());
    if (typeof pin?.version !== "string" || typeof pin.sha256 !== "string") {
        throw new Error(`${file} must hold a version and a sha256`);
    }
    return { version: pin.version, sha256: pin.sha256 };
}
const [command, released, vendored, pinFile, ...rest] = process.argv.slice(2);
try {
    if (command === "pin" && released && !vendored) {
        console.log(JSON.stringify(await pinOf(released)));
    }
    else if (command === "check" && released && vendored && pinFile && rest.length === 0) {
        await checkRelease({ released, vendored, pin: await readPin(pinFile) });
        console.log("engine, pin, client and types agree");
    }
    else {
        console.error(USAGE);
        process.exitCode = 2;
    }
}
catch (error) {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
}
