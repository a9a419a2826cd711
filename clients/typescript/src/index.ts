export { type Connection, GENERATION, connect } from "./discovery.js";
export { type Engine, type Pin, PinError, pinOf, startEngine } from "./engine.js";
export { AlreadyRan, Ledger, type Prepared, Session } from "./ledger.js";
export { ReleaseError, checkRelease } from "./release.js";
export type { Action, AnswerOf, BodyOf, Query, QueryOf } from "./routes.js";
export { type Address, Refused, type Settings, Unavailable } from "./transport.js";
export type * as Protocol from "./protocol.js";
