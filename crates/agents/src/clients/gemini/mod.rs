//! Gemini CLI.

mod transcript;

use super::{
    BadPayload, Client, changing_tool, folder, from_environment, replacement, required, session_start,
};
use crate::call::*;
use crate::json::Object;
use crate::setup::Wiring;
use serde_json::json;
use std::path::Path;
use whodid::Outcome;

pub(super) const CLIENT: Client = Client {
    title: "Gemini CLI",
    folder: |home| from_environment("GEMINI_CLI_HOME", home.into()).join(".gemini"),
    state: |_| Vec::new(),
    call_variable: None,
    wiring: Wiring::Settings {
        file: "settings.json",
        events: &["SessionStart", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"],
        obstacle: |_, settings| {
            let is_off = settings["hooksConfig"]["enabled"] == false;
            is_off.then(|| "its settings turn every hook off; set hooksConfig.enabled to true".into())
        },
    },
    history: transcript::HISTORY,
    happenings,
    subagents: |_| Vec::new(),
    denial: |reason| json!({ "decision": "deny", "reason": reason }),
    probe: |file, content| {
        let input = json!({ "file_path": file, "content": content });
        ["BeforeTool", "AfterTool"]
            .map(|event| json!({ "hook_event_name": event, "tool_name": "write_file", "tool_input": input }))
    },
    caveat: Some("its hooks don't mark subagents, so their changes count as the main session's"),
};

const SHELL: &str = "run_shell_command";

/// These change no file themselves. A subagent's own calls have hooks of their own.
const HARMLESS: &[&str] = &[
    "activate_skill",
    "ask_user",
    "cli_help",
    "codebase_investigator",
    "complete_task",
    "enter_plan_mode",
    "exit_plan_mode",
    "get_internal_docs",
    "glob",
    "google_web_search",
    "grep_search",
    "invoke_agent",
    "list_background_processes",
    "list_directory",
    "list_mcp_resources",
    "read_background_output",
    "read_file",
    "read_many_files",
    "read_mcp_resource",
    "search_file_content",
    "update_topic",
    "web_fetch",
    "write_todos",
];

fn happenings(payload: &Object, cwd: &Path) -> Result<Vec<Happening>, BadPayload> {
    let event = required(payload, "hook_event_name")?;
    Ok(match &*event {
        "SessionStart" => session_start(payload),
        "BeforeTool" | "AfterTool" => Vec::from_iter(tool_use(&event, payload, cwd)?),
        "BeforeAgent" | "AfterAgent" => vec![Happening::Over(Work::Foreground)],
        "SessionEnd" => vec![Happening::Ended],
        _ => Vec::new(),
    })
}

fn tool_use(event: &str, payload: &Object, cwd: &Path) -> Result<Option<Happening>, BadPayload> {
    let Some(tool) = changing_tool(payload, "tool_name", HARMLESS)? else { return Ok(None) };
    let (input, response) = (payload.object("tool_input"), payload.object("tool_response"));
    let display = response.object("returnDisplay");
    let call =
        ToolCall { id: id(payload, &tool, &input), effect: effect(&tool, &input, &display, cwd), tool };
    if event == "BeforeTool" {
        return Ok(Some(Happening::Before(call)));
    }
    let output = response.string("llmContent").unwrap_or_default();
    let outcome = if response.has("error") { Outcome::Failed } else { outcome(&call.tool, &output) };
    Ok(Some(Happening::After(call, Ending { outcome, output, found: display.string("originalContent") })))
}

/// An edit is known by its file alone, because the user may change the rest at the prompt.
fn id(payload: &Object, tool: &str, input: &Object) -> CallId {
    let mut names: Vec<_> = input.keys().collect();
    names.retain(|name| *name == "file_path" || !matches!(tool, "write_file" | "replace"));
    names.sort_unstable();
    let mut hasher = blake3::Hasher::new();
    let fields = names.into_iter().flat_map(|name| [Some(name), input.raw(name)]);
    for part in [payload.raw("session_id"), Some(tool)].into_iter().chain(fields).flatten() {
        hasher.update(part.as_bytes()).update(&[0]);
    }
    CallId::Alike {
        input: hasher.finalize().to_hex()[..16].into(),
        told: payload.time("timestamp").unwrap_or_else(|| jiff::Timestamp::now().into()),
        is_background: input.is_set("is_background"),
    }
}

/// The tool may match text loosely or have the model correct it, so its own account comes first.
fn effect(tool: &str, input: &Object, display: &Object, cwd: &Path) -> Effect {
    let (path, written) = (input.name("file_path").map(|path| cwd.join(path)), display.string("newContent"));
    match (tool, path) {
        ("write_file", Some(path)) => Effect::write(path, written.or_else(|| input.string("content"))),
        ("replace", Some(path)) => {
            let whole = display.string("originalContent").zip(written);
            let is_everywhere = whole.is_none()
                && (input.is_set("allow_multiple") || input.get::<u64>("expected_replacements") > Some(1));
            let texts = whole.or_else(|| input.string("old_string").zip(input.string("new_string")));
            Effect::edit(path, texts.map(|(old, new)| vec![replacement(old, new, is_everywhere)]))
        }
        (SHELL, _) => Effect::shell(input.string("command"), folder(cwd, input.name("dir_path"))),
        _ => Effect::unknown(tool, cwd.into()),
    }
}

/// A shell's fate is told only in the text that the model gets.
fn outcome(tool: &str, output: &str) -> Outcome {
    let says = |start| tool == SHELL && output.lines().rev().take(4).any(|line| line.starts_with(start));
    if says("Command moved to background") || says("Command is running in background") {
        Outcome::Pending
    } else if says("Exit Code: ") && !says("Exit Code: 0") {
        Outcome::Failed
    } else {
        Outcome::Applied
    }
}
