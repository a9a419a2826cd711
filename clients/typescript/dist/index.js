export { GENERATION, connect } from "./discovery.js";
export { PinError, pinOf, startEngine } from "./engine.js";
export { Ledger, Session } from "./ledger.js";
export { ReleaseError, checkRelease } from "./release.js";
export { Refused, Unavailable } from "./transport.js";
