// HTTP and JSON, over a Unix socket or loopback.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
/** The server answered with an error. */
export class Refused extends Error {
    status;
    problem;
    name = "Refused";
    constructor(status, 
    /** Absent if the answer was not whodid's, as from a proxy. */
    problem) {
        super(problem?.message ?? `the server answered with status ${status}`);
        this.status = status;
        this.problem = problem;
    }
}
/** No usable answer came. The request may have been carried out; the same one with the same key finds out. */
export class Unavailable extends Error {
    name = "Unavailable";
}
export class Transport {
    address;
    settings;
    constructor(address, settings) {
        this.address = address;
        this.settings = settings;
    }
    /** Sends a request, and again while no answer comes. */
    async repeat(path, body) {
        for (let tries = 0;; tries++) {
            try {
                return await this.send(path, body);
            }
            catch (error) {
                if (!(error instanceof Unavailable) || tries >= (this.settings.retries ?? 3))
                    throw error;
                await sleep(50 * 4 ** Math.min(tries, 3));
            }
        }
    }
    /** Sends a request once: a GET, or with a body a POST. */
    async send(path, body) {
        const { status, answer } = await this.exchange(path, body && JSON.stringify(body)).catch((cause) => {
            throw new Unavailable(`whodid did not answer: ${cause.message}`, { cause });
        });
        if (status !== 200)
            throw new Refused(status, answer && "code" in answer ? answer : undefined);
        if (!answer)
            throw new Unavailable("the answer is not a JSON object");
        return answer;
    }
    async exchange(path, body) {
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
        const [response] = (await once(sent.end(body), "response"));
        return { status: response.statusCode ?? 0, answer: objectIn(await text(response)) };
    }
}
function objectIn(json) {
    try {
        const value = JSON.parse(json);
        return typeof value === "object" && value !== null ? value : undefined;
    }
    catch {
        return undefined;
    }
}
