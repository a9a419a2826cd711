// Sessions, contexts and paging.
import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { Refused } from "./transport.js";
/** A second delivery of these would not give the first one's answer. */
const NOT_REPEATABLE = ["/v1/undo", "/v1/forget"];
/** An engine that speaks this client's generation. `connect` gives one. */
export class Ledger {
    transport;
    constructor(transport) {
        this.transport = transport;
    }
    async get(route, query) {
        const search = new URLSearchParams();
        for (const [name, value] of Object.entries(query)) {
            for (const item of [value ?? []].flat())
                search.append(name, String(item));
        }
        return (await this.transport.repeat(`${route}?${search.toString()}`));
    }
    async post(route, body) {
        const how = NOT_REPEATABLE.includes(route) ? "send" : "repeat";
        return (await this.transport[how](route, body));
    }
    /** Every page of a query, each fetched when it is needed. */
    async *pages(route, query) {
        for (let next = query;;) {
            const page = await this.get(route, next);
            yield page;
            const after = page.next;
            if (after === null)
                return;
            next = { ...query, after };
        }
    }
    /** Every event after a position, in order and each once. It waits for new ones without end. */
    async *events(from = {}) {
        for (let { after } = from;;) {
            const { events, position } = await this.get("/v1/events", { ...from, after, wait: 20 });
            yield* events;
            after = position;
        }
    }
    /** Starts a root, or finds it. A relative folder starts at this process's current one. */
    async start(root) {
        return this.session((await this.post("/v1/start", { ...root, folder: resolve(root.folder) })).id);
    }
    /** A session that has started. */
    session(id) {
        return new Session(this, id);
    }
}
export class Session {
    ledger;
    id;
    constructor(ledger, id) {
        this.ledger = ledger;
        this.id = id;
    }
    /** Starts a child, or finds it. */
    async spawn(child) {
        const folder = child.folder && resolve(child.folder);
        return this.ledger.session((await this.ledger.post("/v1/spawn", { ...child, folder, parent: this.id })).id);
    }
    /** Has the ledger make a change. However often the connection drops, it is made once. */
    apply(asker, change) {
        return this.through("/v1/apply", asker, keyed(change));
    }
    /** Records the intent of a change that the host makes itself. If `result` is set, it was made already. */
    async prepare(asker, keyless) {
        const change = keyed(keyless);
        const which = { session: this.id, key: change.key };
        return {
            ...(await this.through("/v1/prepare", asker, change)),
            commit: (report) => this.ledger.post("/v1/commit", { wrote: change.steps, ...report, ...which }),
            abort: () => this.ledger.post("/v1/abort", which),
        };
    }
    /** Records an opaque call around `run`, which says how it ended. If `run` throws, the call failed. */
    async call({ route, panel }, keyless, run) {
        const [{ ledger, id: session }, call] = [this, keyed(keyless)];
        await inContext(() => ledger.post("/v1/authorize-call", { session, route, panel, call }), (context) => ledger.post("/v1/open-call", { context, call }));
        let ending;
        try {
            return (ending = await run());
        }
        finally {
            const { outcome, output } = ending ?? { outcome: "failed" };
            await ledger.post("/v1/close-call", { session, key: call.key, outcome, output });
        }
    }
    /** Files Changed, a page at a time. Each page has the mode and the coverage. */
    filesChanged(query = {}) {
        return this.ledger.pages("/v1/files", { ...query, session: this.id });
    }
    through(to, { route, panel }, change) {
        return inContext(() => this.ledger.post("/v1/authorize", { session: this.id, route, panel, change }), (context) => this.ledger.post(to, { context, change }));
    }
}
const keyed = (request) => ({ ...request, key: request.key ?? randomUUID() });
/** An engine that has restarted knows no earlier context, and still knows the key. */
async function inContext(authorize, use) {
    try {
        return await use(await authorize());
    }
    catch (error) {
        if (error instanceof Refused && error.problem?.denial === "unknown_context")
            return use(await authorize());
        throw error;
    }
}
