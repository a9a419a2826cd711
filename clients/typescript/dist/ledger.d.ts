import type * as P from "./protocol.js";
import type { Action, AnswerOf, BodyOf, Query, QueryOf } from "./routes.js";
import { type Transport } from "./transport.js";
type Paged = {
    [Route in Query]: AnswerOf<Route> extends {
        next: unknown;
    } ? Route : never;
}[Query];
/** A request whose key may be left to the client. Give one to be able to retry after the host restarts. */
type Keyless<Request> = Omit<Request, "key"> & {
    key?: string;
};
/** Who asks, and by which route. */
interface Asker {
    /** A registered route, such as `agent.edit` or `user.sidebar`. */
    route: string;
    /** The client surface that asks, such as a window or a connection. */
    panel: string;
}
/** An operation whose intent is durable, and whose work is the host's to do. */
export interface Prepared extends P.Lease {
    /** Records that the work was done as prepared, unless the report says otherwise. */
    commit(report?: Omit<P.Report, "session" | "key">): Promise<P.Operation>;
    abort(): Promise<P.Operation>;
}
/** An engine that speaks this client's generation. `connect` gives one. */
export declare class Ledger {
    private readonly transport;
    constructor(transport: Transport);
    get<Route extends Query>(route: Route, query: QueryOf<Route>): Promise<AnswerOf<Route>>;
    post<Route extends Action>(route: Route, body: BodyOf<Route>): Promise<AnswerOf<Route>>;
    /** Every page of a query, each fetched when it is needed. */
    pages<Route extends Paged>(route: Route, query: QueryOf<Route>): AsyncGenerator<AnswerOf<Route>>;
    /** Every event after a position, in order and each once. It waits for new ones without end. */
    events(from?: Omit<QueryOf<"/v1/events">, "wait">): AsyncGenerator<P.EventView>;
    /** Starts a root, or finds it. A relative folder starts at this process's current one. */
    start(root: P.NewRoot): Promise<Session>;
    /** A session that has started. */
    session(id: string): Session;
}
export declare class Session {
    readonly ledger: Ledger;
    readonly id: string;
    constructor(ledger: Ledger, id: string);
    /** Starts a child, or finds it. */
    spawn(child: Omit<P.NewChild, "parent">): Promise<Session>;
    /** Has the ledger make a change. However often the connection drops, it is made once. */
    apply(asker: Asker, change: Keyless<P.Change>): Promise<P.Operation>;
    /** Records the intent of a change that the host makes itself. If `result` is set, it was made already. */
    prepare(asker: Asker, keyless: Keyless<P.Change>): Promise<Prepared>;
    /** Records an opaque call around `run`, which says how it ended. If `run` throws, the call failed. */
    call<Ending extends Pick<P.CallEnding, "outcome" | "output">>({ route, panel }: Asker, keyless: Keyless<P.Call>, run: () => Ending | Promise<Ending>): Promise<Ending>;
    /** Files Changed, a page at a time. Each page has the mode and the coverage. */
    filesChanged(query?: Omit<QueryOf<"/v1/files">, "session">): AsyncGenerator<P.FilesChanged>;
    private through;
}
export {};
