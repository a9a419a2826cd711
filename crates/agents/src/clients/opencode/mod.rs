//! OpenCode, through the plugin in `plugin.js`, which also defines the payloads.

mod database;
mod transcript;

use super::{BadPayload, Client, changing_tool, folder, from_environment, replacement, required};
use crate::call::*;
use crate::json::Object;
use crate::patch;
use crate::setup::Wiring;
use serde_json::json;
use std::path::{Path, PathBuf};
use whodid::Outcome;

pub(super) const CLIENT: Client = Client {
    title: "OpenCode",
    folder: |home| from_environment("XDG_CONFIG_HOME", home.join(".config")).join("opencode"),
    state: |home| vec![data_folder(home)],
    call_variable: None,
    wiring: Wiring::Plugin { file: "plugins/whodid.js", source: include_str!("plugin.js") },
    history: transcript::HISTORY,
    happenings,
    subagents: |payload| payload.get("subagents").unwrap_or_default(),
    denial: |reason| json!({ "deny": reason }),
    probe: |file, content| {
        let args = json!({ "filePath": file, "content": content });
        ["before", "after"]
            .map(|event| json!({ "event": event, "tool": "write", "call": "probe", "args": args }))
    },
    caveat: None,
};

/// These change no file themselves. A subagent's own calls have hooks of their own.
const HARMLESS: &[&str] = &[
    "batch",
    "codesearch",
    "glob",
    "grep",
    "invalid",
    "list",
    "lsp",
    "plan_enter",
    "plan_exit",
    "question",
    "read",
    "skill",
    "task",
    "todoread",
    "todowrite",
    "webfetch",
    "websearch",
];

fn data_folder(home: &Path) -> PathBuf {
    from_environment("XDG_DATA_HOME", home.join(".local/share")).join("opencode")
}

fn happenings(payload: &Object, cwd: &Path) -> Result<Vec<Happening>, BadPayload> {
    let event = required(payload, "event")?;
    let mut happenings = match &*event {
        "created" => vec![Happening::Began],
        "before" | "after" | "error" => Vec::from_iter(tool_use(&event, payload, cwd)?),
        "idle" => vec![Happening::Over(Work::All)],
        _ => Vec::new(),
    };
    let can_change = |call: &Object| call.text("tool").is_some_and(|tool| !HARMLESS.contains(&&*tool));
    let unheard = payload.objects("unheard").into_iter().filter(can_change);
    let ran: Vec<_> = unheard.filter_map(|call| call.name("call")).collect();
    happenings.extend((!ran.is_empty()).then_some(Happening::Ran(ran)));
    Ok(happenings)
}

fn tool_use(event: &str, payload: &Object, cwd: &Path) -> Result<Option<Happening>, BadPayload> {
    let Some(tool) = changing_tool(payload, "tool", HARMLESS)? else { return Ok(None) };
    let id = CallId::Given(required(payload, "call")?.into());
    let call = ToolCall { id, effect: effect(&tool, &payload.object("args"), cwd), tool };
    Ok(Some(match event {
        "before" => Happening::Before(call),
        "after" => {
            let output = payload.string("output").unwrap_or_default();
            Happening::After(call, Ending { output, ..outcome(&payload.object("metadata")).into() })
        }
        // An abort's error can follow the end of the turn, and does not show that the tool ran on.
        _ if matches!(call.effect, Effect::Opaque(_)) => Happening::Finished(call.id.key(), Outcome::Failed),
        _ => Happening::After(call, Outcome::Failed.into()),
    }))
}

fn effect(tool: &str, args: &Object, cwd: &Path) -> Effect {
    let edit = |args: &Object| {
        Some(replacement(args.string("oldString")?, args.string("newString")?, args.is_set("replaceAll")))
    };
    match (tool, args.name("filePath").map(|path| cwd.join(path))) {
        ("write", Some(path)) => Effect::write(path, args.string("content")),
        ("edit", Some(path)) => Effect::edit(path, edit(args).map(|one| vec![one])),
        ("multiedit", Some(path)) => Effect::edit(path, args.objects("edits").iter().map(edit).collect()),
        ("apply_patch" | "patch", _) => patch::effect(tool, args.text("patchText").as_deref(), cwd),
        ("bash", _) => Effect::shell(args.string("command"), folder(cwd, args.name("workdir"))),
        _ => Effect::unknown(tool, cwd.into()),
    }
}

/// How a tool that returned has ended. Only a shell's metadata has an exit code.
fn outcome(metadata: &Object) -> Outcome {
    match metadata.raw("exit") {
        None | Some("0") => Outcome::Applied,
        Some("null") => Outcome::Interrupted,
        Some(_) => Outcome::Failed,
    }
}
