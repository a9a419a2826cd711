// HTTP and JSON, over a Unix socket or loopback.

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Problem } from "./protocol.js";

/** Where a server listens, as `whodid serve --json` prints it. */
export type Address = { socket: string } | { url: string; token: string };

export interface Settings {
  /** Milliseconds that one try may take. The default is 90 seconds, which is longer than any poll. */
  timeout?: number;
  /** How often a request that is safe to repeat is sent again when no answer came. The default is 3. */
  retries?: number;
}

/** The server answered with an error. */
export class Refused extends Error {
  override readonly name = "Refused";

  constructor(
    readonly status: number,
    /** Absent if the answer was not whodid's, as from a proxy. */
    readonly problem: Problem | undefined,
  ) {
    super(problem?.message ?? `the server answered with status ${status}`);
  }
}

/** No usable answer came. The request may have been carried out; the same one with the same key finds out. */
export class Unavailable extends Error {
  override readonly name = "Unavailable";
}

export class Transport {
  constructor(
    private readonly address: Address,
    private readonly settings: Settings,
  ) {}

  /** Sends a request, and again while no answer comes. */
  async repeat(path: string, body?: object): Promise<unknown> {
    for (let tries = 0; ; tries++) {
      try {
        return await this.send(path, body);
      } catch (error) {
        if (!(error instanceof Unavailable) || tries >= (this.settings.retries ?? 3)) throw error;
        await sleep(50 * 4 ** Math.min(tries, 3));
      }
    }
  }

  /** Sends a request once: a GET, or with a body a POST. */
  async send(path: string, body?: object): Promise<unknown> {
    const { status, answer } = await this.exchange(path, body && JSON.stringify(body)).catch(
      (cause: Error) => {
        throw new Unavailable(`whodid did not answer: ${cause.message}`, { cause });
      },
    );
    if (status !== 200)
      throw new Refused(status, answer && "code" in answer ? (answer as Problem) : undefined);
    if (!answer) throw new Unavailable("the answer is not a JSON object");
    return answer;
  }

  private async exchange(path: string, body: string | undefined) {
    const { address } = this;
    const sent = request(new URL(path, "url" in address ? address.url : "http://localhost"), {
      method: body === undefined ? "GET" : "POST",
      socketPath: "socket" in address ? address.socket : undefined,
      headers: {
        "content-type": "application/json",
        ...("token" in address && { authorization: `Bearer ${address.token}` }),
      },
      signal: AbortSignal.timeout(this.settings.timeout ?? 90_000),
    });
    // A server that refuses a body early may hang up while it is still being sent.
    sent.on("error", () => undefined);
    const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
    return { status: response.statusCode ?? 0, answer: objectIn(await text(response)) };
  }
}

function objectIn(json: string): object | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
