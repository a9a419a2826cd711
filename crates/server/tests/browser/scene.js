// A session worth looking at, and Chromium to look at it with.

import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { AGENT, ledgerAt } from "../../../../clients/typescript/test/world.js";

/** @import { World } from "../../../../clients/typescript/test/world.js" */

export const SESSION = "claude:9f651b1d";

export const launch = () =>
  chromium.launch({
    executablePath:
      process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });

const RETRY = `use std::time::Duration;

pub fn retry<T>(mut send: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..MAX_TRIES {
        match send() {
            Err(error) if error.is_transient() => sleep(Duration::from_secs(1)),
            result => return result,
        }
    }
    Err(Error::GaveUp)
}
`;

/** Two commits, the second with no linked edit; a subagent, a user, a conflict, and a legacy root. @param {World} world */
export async function stage(world) {
  const server = await world.whodid("serve");
  const ledger = await ledgerAt(server.address);
  const files = {
    "src/retry.rs": RETRY,
    "src/sleep.rs": "// old\n",
    "Cargo.toml": 'name = "fetch"\n',
    "README.md": "# fetch\n",
  };
  for (const [path, content] of Object.entries(files)) world.put(path, content);
  world.sh(`git init -qb main; git config user.name Test; git config user.email test@example.invalid
    git add -A; GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -qm Start`);
  await ledger.start({
    id: "gemini:5c1e07aa",
    folder: world.work,
    title: "Explain the build",
    mode: "legacy",
  });
  const other = await ledger.start({ id: "codex:01a2d523", folder: world.work, title: "Tidy the README" });
  const chat = await ledger.start({ id: SESSION, folder: world.work, title: "Back off between retries" });
  const tests = await chat.spawn({ id: `${SESSION}/af9c23c8`, edge: "task", title: "Write tests" });
  /** @param {string} command */
  const shell = (command) =>
    chat.call({ route: "shell", panel: "window" }, { tool: "Bash", command }, () => ({
      outcome: "applied",
      output: world.sh(command),
    }));

  await shell("git status --short");
  const backoff = "pub fn backoff(tries: u32) -> Duration {\n    Duration::from_millis(50 << tries)\n}\n";
  await chat.apply(AGENT, {
    steps: [
      { do: "write", path: "src/backoff.rs", content: backoff },
      { do: "delete", path: "src/sleep.rs" },
    ],
  });
  await chat.apply(AGENT, {
    steps: [{ do: "edit", path: "src/retry.rs", old: "for _ in", new: "for tries in" }],
  });
  await chat.apply(AGENT, {
    steps: [{ do: "edit", path: "src/retry.rs", old: "Duration::from_secs(1)", new: "backoff(tries)" }],
  });
  await tests.apply(AGENT, {
    steps: [{ do: "write", path: "src/tests.rs", content: "#[test]\nfn doubles() {}\n" }],
  });
  await shell('git add -A && git commit -m "Back off exponentially"');
  await sleep(1100);
  await chat.apply(AGENT, {
    steps: [{ do: "edit", path: "README.md", old: "# fetch\n", new: "# fetch\nIt backs off.\n" }],
  });
  await other.apply(AGENT, { steps: [{ do: "write", path: "README.md", content: "# Fetch\n" }] });
  await chat.apply(
    { route: "user.sidebar", panel: "window" },
    { steps: [{ do: "write", path: "NOTES.md", content: "Add jitter.\n" }] },
  );
  await shell(`echo 'version = "0.2.0"' >> Cargo.toml`);
  await shell('git commit -m "Release 0.2.0" Cargo.toml');
  return { server, ledger, chat };
}
