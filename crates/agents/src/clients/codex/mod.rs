//! Codex.

mod approval;
mod transcript;

use super::{BadPayload, Client, claude, from_environment, required, session_start};
use crate::call::*;
use crate::json::Object;
use crate::patch;
use crate::setup::Wiring;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use whodid::Outcome;

pub(super) const CLIENT: Client = Client {
    title: "Codex",
    folder: |home| from_environment("CODEX_HOME", home.join(".codex")),
    state: |_| Vec::new(),
    call_variable: Some("CODEX_TOOL_CALL_ID"),
    wiring: Wiring::Settings {
        file: "hooks.json",
        events: &[
            "SessionStart",
            "PreToolUse",
            "PostToolUse",
            "SubagentStart",
            "SubagentStop",
            "Stop",
            "SessionEnd",
        ],
        obstacle: approval::obstacle,
    },
    history: transcript::HISTORY,
    happenings,
    subagents,
    denial: claude::denial,
    probe: |file, content| {
        let patch = format!("*** Begin Patch\n*** Add File: {file}\n+{content}*** End Patch\n");
        claude::probe("apply_patch", serde_json::json!({ "command": patch }))
    },
    caveat: None,
};

/// These change no file themselves. A subagent's own calls have hooks of their own.
const HARMLESS: &[&str] = &[
    "close_agent",
    "followup_task",
    "grep_files",
    "interrupt_agent",
    "list_agents",
    "list_dir",
    "list_mcp_resource_templates",
    "list_mcp_resources",
    "read_file",
    "read_mcp_resource",
    "request_user_input",
    "resume_agent",
    "send_input",
    "send_message",
    "spawn_agent",
    "tool_search",
    "update_plan",
    "view_image",
    "wait_agent",
    "web_search",
];

/// A rollout's first line holds the system prompt, and is far shorter than this.
const MAX_HEADER: u64 = 1 << 20;

fn happenings(payload: &Object, cwd: &Path) -> Result<Vec<Happening>, BadPayload> {
    Ok(match &*required(payload, "hook_event_name")? {
        "SessionStart" => session_start(payload),
        "SubagentStart" => vec![Happening::Continued],
        "PreToolUse" => tool_call(payload, cwd)?.map_or_else(Vec::new, before),
        "PostToolUse" => tool_call(payload, cwd)?.map_or_else(Vec::new, |call| after(call, payload)),
        "UserPromptSubmit" | "Interrupt" => vec![Happening::Over(Work::Edits)],
        "Stop" | "SubagentStop" => vec![Happening::Over(Work::All)],
        "SessionEnd" => vec![Happening::Ended],
        _ => Vec::new(),
    })
}

fn is_harmless(tool: &str) -> bool {
    let bare = ["collaboration", "multi_agent_v1"].iter().find_map(|space| tool.strip_prefix(space));
    HARMLESS.contains(&bare.unwrap_or(tool))
}

/// A patch that fails gets no closing hook. No shell runs beside a patch, so one proves it over,
/// and it must be settled before that shell can touch its files.
fn before(call: ToolCall) -> Vec<Happening> {
    let over = (call.tool == "Bash").then_some(Happening::Over(Work::Edits));
    over.into_iter().chain([Happening::Before(call)]).collect()
}

fn tool_call(payload: &Object, cwd: &Path) -> Result<Option<ToolCall>, BadPayload> {
    let tool = required(payload, "tool_name")?;
    if is_harmless(&tool) {
        return Ok(None);
    }
    let command = payload.object("tool_input").string("command");
    let effect = match &*tool {
        "apply_patch" if !payload.is_set("tool_target_is_remote") => {
            patch::effect(&tool, command.as_deref(), cwd)
        }
        "Bash" => Effect::shell(command, cwd.into()),
        _ => Effect::unknown(&tool, cwd.into()),
    };
    // A patch that a shell runs can overlap other calls.
    let mut key = required(payload, "tool_use_id")?;
    key.extend(payload.has("parent_tool_use_id").then_some(BACKGROUND));
    Ok(Some(ToolCall { id: CallId::Given(key.into()), tool, effect }))
}

/// A shell's exit code is not told. A shell that only ran `apply_patch` gets no closing hook.
fn after(call: ToolCall, payload: &Object) -> Vec<Happening> {
    let output = payload.string("tool_response").unwrap_or_default();
    let code = output.strip_prefix("Exit code: ").filter(|_| call.tool == "apply_patch");
    let outcome =
        if code.is_none_or(|code| code.starts_with('0')) { Outcome::Applied } else { Outcome::Failed };
    let shell = payload.name("parent_tool_use_id").map(|shell| Happening::Finished(shell.into(), outcome));
    [Happening::After(call, Ending { outcome, output, found: None })].into_iter().chain(shell).collect()
}

/// A subagent's hooks name its own rollout, whose first line names its parent.
fn subagents(payload: &Object) -> Vec<String> {
    let Some(own) = payload.name("agent_id") else { return Vec::new() };
    let parent = || {
        let rollout = payload.name("agent_transcript_path").or_else(|| payload.name("transcript_path"));
        let rollout = std::fs::File::open(rollout.filter(|path| Path::new(path).is_file())?).ok()?;
        let line = BufReader::new(rollout.take(MAX_HEADER)).lines().next()?.ok()?;
        let header = Object::parse(&line).ok()?.object("payload");
        let is_subagent = |parent: &String| header.is("id", &own) && !payload.is("session_id", parent);
        header.name("parent_thread_id").filter(is_subagent)
    };
    parent().into_iter().chain([own.clone()]).collect()
}
