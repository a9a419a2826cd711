// Sessions, contexts and paging.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type * as P from "./protocol.js";
import type { Action, AnswerOf, BodyOf, Query, QueryOf } from "./routes.js";
import { Refused, type Transport } from "./transport.js";

/** A second delivery of these would not give the first one's answer. */
const NOT_REPEATABLE: Action[] = ["/v1/undo", "/v1/forget"];

type Paged = { [Route in Query]: AnswerOf<Route> extends { next: unknown } ? Route : never }[Query];
/** A request whose key may be left to the client. Give one to be able to retry after the host restarts. */
type Keyless<Request> = Omit<Request, "key"> & { key?: string };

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

/** The opaque call with this key has ended, so it was not run again. */
export class AlreadyRan extends Error {
  override readonly name = "AlreadyRan";

  constructor(readonly call: P.UnknownCall) {
    super(`the call with this key has ended as ${call.outcome}; give a new key to run it again`);
  }
}

/** An engine that speaks this client's generation. `connect` gives one. */
export class Ledger {
  constructor(private readonly transport: Transport) {}

  async get<Route extends Query>(route: Route, query: QueryOf<Route>): Promise<AnswerOf<Route>> {
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries<string | number | string[] | null | undefined>(query)) {
      for (const item of [value ?? []].flat()) search.append(name, String(item));
    }
    return (await this.transport.repeat(`${route}?${search.toString()}`)) as AnswerOf<Route>;
  }

  async post<Route extends Action>(route: Route, body: BodyOf<Route>): Promise<AnswerOf<Route>> {
    const how = NOT_REPEATABLE.includes(route) ? "send" : "repeat";
    return (await this.transport[how](route, body)) as AnswerOf<Route>;
  }

  /** Every page of a query, each fetched when it is needed. */
  async *pages<Route extends Paged>(route: Route, query: QueryOf<Route>): AsyncGenerator<AnswerOf<Route>> {
    for (let next = query; ;) {
      const page = await this.get(route, next);
      yield page;
      const after = (page as { next: string | null }).next;
      if (after === null) return;
      next = { ...query, after };
    }
  }

  /** Every event after a position, in order and each once. It waits for new ones without end. */
  async *events(from: Omit<QueryOf<"/v1/events">, "wait"> = {}): AsyncGenerator<P.EventView> {
    for (let { after } = from; ;) {
      const { events, position } = await this.get("/v1/events", { ...from, after, wait: 20 });
      yield* events;
      after = position;
    }
  }

  /** Starts a root, or finds it. A relative folder starts at this process's current one. */
  async start(root: P.NewRoot): Promise<Session> {
    return this.session((await this.post("/v1/start", { ...root, folder: resolve(root.folder) })).id);
  }

  /** A session that has started. */
  session(id: string): Session {
    return new Session(this, id);
  }
}

export class Session {
  constructor(
    readonly ledger: Ledger,
    readonly id: string,
  ) {}

  /** Starts a child, or finds it. */
  async spawn(child: Omit<P.NewChild, "parent">): Promise<Session> {
    const folder = child.folder && resolve(child.folder);
    return this.ledger.session(
      (await this.ledger.post("/v1/spawn", { ...child, folder, parent: this.id })).id,
    );
  }

  /** Has the ledger make a change. However often the connection drops, it is made once. */
  apply(asker: Asker, change: Keyless<P.Change>): Promise<P.Operation> {
    return this.through("/v1/apply", asker, keyed(change));
  }

  /** Records the intent of a change that the host makes itself. If `result` is set, it was made already. */
  async prepare(asker: Asker, keyless: Keyless<P.Change>): Promise<Prepared> {
    const change = keyed(keyless);
    const which = { session: this.id, key: change.key };
    return {
      ...(await this.through("/v1/prepare", asker, change)),
      commit: (report) => this.ledger.post("/v1/commit", { wrote: change.steps, ...report, ...which }),
      abort: () => this.ledger.post("/v1/abort", which),
    };
  }

  /**
   * Records an opaque call around `run`, which says how it ended. If `run` throws, the call failed.
   * If the call with this key has ended, it throws `AlreadyRan`, since no receipt would cover a second run.
   */
  async call<Ending extends Pick<P.CallEnding, "outcome" | "output">>(
    { route, panel }: Asker,
    keyless: Keyless<P.Call>,
    run: () => Ending | Promise<Ending>,
  ): Promise<Ending> {
    const [{ ledger, id: session }, call] = [this, keyed(keyless)];
    const { id } = await inContext(
      () => ledger.post("/v1/authorize-call", { session, route, panel, call }),
      (context) => ledger.post("/v1/open-call", { context, call }),
    );
    if (keyless.key !== undefined) {
      const [known] = (await ledger.get("/v1/calls", { session, after: `${id - 1}.0`, rows: 1 })).unknown;
      if (known?.position === id && known.ended !== null) throw new AlreadyRan(known);
    }
    let ending: Ending | undefined;
    try {
      return (ending = await run());
    } finally {
      const { outcome, output } = ending ?? { outcome: "failed" as const };
      await ledger.post("/v1/close-call", { session, key: call.key, outcome, output });
    }
  }

  /** Files Changed, a page at a time. Each page has the mode and the coverage. */
  filesChanged(query: Omit<QueryOf<"/v1/files">, "session"> = {}): AsyncGenerator<P.FilesChanged> {
    return this.ledger.pages("/v1/files", { ...query, session: this.id });
  }

  private through<Route extends "/v1/apply" | "/v1/prepare">(
    to: Route,
    { route, panel }: Asker,
    change: P.Change,
  ) {
    return inContext(
      () => this.ledger.post("/v1/authorize", { session: this.id, route, panel, change }),
      (context) => this.ledger.post(to, { context, change } as BodyOf<Route>),
    );
  }
}

const keyed = <Request extends { key?: string }>(request: Request) => ({
  ...request,
  key: request.key ?? randomUUID(),
});

/** An engine that has restarted knows no earlier context, and still knows the key. */
async function inContext<T>(
  authorize: () => Promise<P.Context>,
  use: (context: P.Context) => Promise<T>,
): Promise<T> {
  try {
    return await use(await authorize());
  } catch (error) {
    if (error instanceof Refused && error.problem?.denial === "unknown_context")
      return use(await authorize());
    throw error;
  }
}
