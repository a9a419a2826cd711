// A host in miniature: node host.js BINARY PIN_FILE WORKSPACE

import { readFile } from "node:fs/promises";
import { type Pin, connect, startEngine } from "whodid-client";

const [binary = "", pinFile = "", folder = ""] = process.argv.slice(2);
const engine = await startEngine({ binary, pin: JSON.parse(await readFile(pinFile, "utf8")) as Pin });
try {
  const connection = await connect(engine.address);
  if (connection.mode === "legacy") throw new Error("this engine has no ledger that we can speak to");

  const chat = await connection.ledger.start({ id: "chat-42", folder, title: "Add a greeting" });
  const helper = await chat.spawn({ id: "chat-42/tests", edge: "task" });

  const sidebar = { route: "user.sidebar", panel: "window-1" };
  await chat.apply(sidebar, { steps: [{ do: "write", path: "greet.js", content: "hello\n" }] });

  // The client sends a request again if its answer is lost. A key makes that safe across restarts too.
  const agent = { route: "agent.patch", panel: "window-1" };
  const edit = () =>
    helper.apply(agent, {
      key: "call-7",
      steps: [
        { do: "edit", path: "greet.js", old: "hello", new: "hello\nhello" },
        { do: "write", path: "greet.test.js", content: "test\n", expect: "absent" },
      ],
    });
  const [first, again] = [await edit(), await edit()];
  console.log(first.id === again.id ? "the retry wrote nothing" : "the retry wrote again");

  for await (const { mode, files } of chat.filesChanged({ rows: 1 })) {
    for (const { net, path, origins } of files)
      console.log(`${mode} ${net} ${path} by ${origins.join(", ")}`);
  }
} finally {
  await engine.stop();
}
