// Written by `whodid init`, and removed by `whodid uninstall`. It tells whodid of each tool call.
import { execFile } from "node:child_process";

const PROGRAM = "whodid";
const ARGUMENTS = ["hook", "opencode", "--if-enabled"];
// whodid keeps its own deadline. This one is for a process that is stuck past it.
const TIMEOUT_MS = 60_000;

/**
 * Runs the hook. Nothing but a denial may reach OpenCode, which stops a call on any throw.
 * @param {Record<string, unknown>} payload
 * @returns {Promise<{ deny?: string } | undefined>} its answer, or nothing if it did not run to its end
 */
async function runHook(payload) {
  try {
    /** @type {string | undefined} */
    const answer = await new Promise((resolve) => {
      const hook = execFile(PROGRAM, ARGUMENTS, { timeout: TIMEOUT_MS }, (error, stdout) =>
        resolve(error ? undefined : stdout),
      );
      hook.stdin?.on("error", () => undefined).end(JSON.stringify(payload));
    });
    return answer === undefined ? undefined : JSON.parse(answer || "{}");
  } catch {
    return undefined;
  }
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Whodid = async ({ client, directory }) => {
  /** @type {Map<string, string | undefined>} each session's parent */
  const parents = new Map();
  /** @type {Map<string, { tool: string, call: string, args: unknown }>} calls that have not returned */
  const open = new Map();
  /** @type {Map<string, object[]>} each session's calls whose opening hook did not run */
  const unheard = new Map();
  /** @type {Promise<unknown>} */
  let queue = Promise.resolve();

  /**
   * @param {string} id
   * @returns {Promise<string[]>} the sessions from the conversation down to this one
   */
  async function lineage(id) {
    if (!parents.has(id)) {
      const found = await client.session.get({ path: { id } }).catch(() => undefined);
      parents.set(id, found?.data?.parentID);
    }
    const parent = parents.get(id);
    return parent ? [...(await lineage(parent)), id] : [id];
  }

  /**
   * Calls that went unheard are named in each payload, until one gets through.
   * @param {string} id
   * @param {Record<string, unknown>} fields
   * @returns {Promise<string | undefined>} the reason for a denial
   */
  async function deliver(id, fields) {
    const [session_id, ...subagents] = await lineage(id);
    const missed = unheard.get(id) ?? [];
    const answer = await runHook({ session_id, subagents, cwd: directory, unheard: missed, ...fields });
    if (answer) unheard.delete(id);
    else if (fields.event === "before") unheard.set(id, [...missed, { tool: fields.tool, call: fields.call }]);
    return answer?.deny;
  }

  /**
   * OpenCode does not wait for its events, so one queue keeps them in order with the calls.
   * @param {string} id
   * @param {Record<string, unknown>} fields
   */
  function tell(id, fields) {
    const told = queue.then(() => deliver(id, fields)).catch(() => undefined);
    queue = told;
    return told;
  }

  /**
   * A fork announces its source's calls again, so only those that were opened here are closed.
   * @param {{ sessionID: string, callID: string }} call
   * @param {Record<string, unknown>} fields
   */
  async function close({ sessionID, callID }, fields) {
    const call = open.get(`${sessionID}/${callID}`);
    if (open.delete(`${sessionID}/${callID}`)) await tell(sessionID, { ...call, ...fields });
  }

  let calls = 0;
  return {
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      // Some providers number their calls anew in each reply.
      const call = { tool, call: `${callID}@${Date.now().toString(36)}${calls++}`, args };
      const denial = await tell(sessionID, { event: "before", ...call });
      if (denial) throw new Error(denial);
      open.set(`${sessionID}/${callID}`, call);
    },
    "tool.execute.after": (call, result) =>
      close(call, { event: "after", output: result?.output, metadata: { exit: result?.metadata?.exit } }),
    event: async ({ event }) => {
      if (event.type === "session.created") {
        parents.set(event.properties.info.id, event.properties.info.parentID);
        await tell(event.properties.info.id, { event: "created" });
      } else if (event.type === "session.idle") {
        await tell(event.properties.sessionID, { event: "idle" });
      } else if (event.type === "message.part.updated") {
        const { part } = event.properties;
        if (part.type === "tool" && part.state.status === "error") await close(part, { event: "error" });
      }
    },
  };
};
