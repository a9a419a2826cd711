//! Claude Code.

mod transcript;

use super::{BadPayload, Client, descent, from_environment, replacement, required, session_start};
use crate::call::*;
use crate::json::Object;
use crate::setup::Wiring;
use serde_json::{Value, json};
use std::path::Path;
use whodid::{Key, Outcome, Replacement};

pub(super) const CLIENT: Client = Client {
    title: "Claude Code",
    folder: |home| from_environment("CLAUDE_CONFIG_DIR", home.join(".claude")),
    state: |home| vec![home.join(".claude.json*")],
    call_variable: None,
    wiring: Wiring::Settings {
        file: "settings.json",
        events: &[
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
            "SubagentStart",
            "SubagentStop",
            "Stop",
            "SessionEnd",
        ],
        obstacle: |_, settings| {
            let is_off = settings.get("disableAllHooks") == Some(&Value::Bool(true));
            is_off.then(|| "its settings turn every hook off; remove disableAllHooks from them".into())
        },
    },
    history: transcript::HISTORY,
    happenings,
    subagents: |payload| {
        let transcript = payload.name("transcript_path").unwrap_or_default();
        let folder = Path::new(&transcript).with_extension("").join("subagents");
        descent(payload.name("agent_id"), |subagent| parent(&folder, subagent))
    },
    denial,
    probe: |file, content| probe("Write", json!({ "file_path": file, "content": content })),
    caveat: None,
};

/// These change no file themselves. A subagent's own calls have hooks of their own.
const HARMLESS: &[&str] = &[
    "Agent",
    "AskUserQuestion",
    "BashOutput",
    "CronList",
    "EnterPlanMode",
    "ExitPlanMode",
    "Glob",
    "Grep",
    "KillShell",
    "LS",
    "LSP",
    "ListMcpResourcesTool",
    "NotebookRead",
    "PushNotification",
    "Read",
    "ReadMcpResourceDirTool",
    "ReadMcpResourceTool",
    "ReadNotifications",
    "ScheduleWakeup",
    "SendMessage",
    "Skill",
    "StructuredOutput",
    "Task",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TaskUpdate",
    "TodoRead",
    "TodoWrite",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
];

pub(super) fn denial(reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    } })
}

pub(super) fn probe(tool: &str, input: Value) -> [Value; 2] {
    ["PreToolUse", "PostToolUse"].map(|event| {
        json!({ "hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": "probe" })
    })
}

fn happenings(payload: &Object, cwd: &Path) -> Result<Vec<Happening>, BadPayload> {
    let event = required(payload, "hook_event_name")?;
    Ok(match &*event {
        "SessionStart" => session_start(payload),
        "SubagentStart" => vec![Happening::Continued],
        "PreToolUse" | "PostToolUse" | "PostToolUseFailure" => {
            Vec::from_iter(tool_use(&event, payload, cwd)?)
        }
        "PostToolBatch" => batch(payload),
        "UserPromptSubmit" => prompt(&payload.text("prompt").unwrap_or_default()),
        "Stop" | "StopFailure" | "SubagentStop" => {
            let is_idle = payload.get::<[(); 0]>("background_tasks").is_some();
            vec![Happening::Over(if is_idle { Work::All } else { Work::Foreground })]
        }
        "SessionEnd" => vec![Happening::Ended],
        _ => Vec::new(),
    })
}

fn tool_use(event: &str, payload: &Object, cwd: &Path) -> Result<Option<Happening>, BadPayload> {
    let tool = required(payload, "tool_name")?;
    if HARMLESS.contains(&&*tool) {
        return Ok(None);
    }
    let (input, response) = (payload.object("tool_input"), payload.object("tool_response"));
    let id = CallId::Given(key(required(payload, "tool_use_id")?, &input));
    let mut ending = Ending {
        outcome: outcome(&response),
        output: output(&response),
        found: response.string("originalFile"),
    };
    let call = ToolCall { id, effect: effect(&tool, &input, &response, ending.found.as_deref(), cwd), tool };
    if event == "PostToolUseFailure" {
        ending.outcome = if payload.is_set("is_interrupt") { Outcome::Interrupted } else { Outcome::Failed };
        ending.output = payload.string("error").unwrap_or_default();
    }
    Ok(Some(if event == "PreToolUse" { Happening::Before(call) } else { Happening::After(call, ending) }))
}

fn key(mut id: String, input: &Object) -> Key {
    id.extend(input.is_set("run_in_background").then_some(BACKGROUND));
    id.into()
}

/// The response says what was really written, which the user may have changed at the prompt.
fn effect(tool: &str, input: &Object, response: &Object, found: Option<&str>, cwd: &Path) -> Effect {
    let path = input.name("file_path").or_else(|| input.name("notebook_path")).map(|path| cwd.join(path));
    match (tool, path) {
        ("Write", Some(path)) => {
            Effect::write(path, response.string("content").or_else(|| input.string("content")))
        }
        ("Edit", Some(path)) => Effect::edit(path, edit(input, response, found).map(|one| vec![one])),
        ("MultiEdit", Some(path)) => {
            let edits = input.objects("edits");
            Effect::edit(path, edits.iter().map(|input| edit(input, &Object::default(), found)).collect())
        }
        ("NotebookEdit", Some(path)) => Effect::edit(path, None),
        ("Bash" | "PowerShell" | "Monitor", _) => Effect::shell(input.string("command"), cwd.into()),
        _ => Effect::unknown(tool, cwd.into()),
    }
}

fn edit(input: &Object, response: &Object, found: Option<&str>) -> Option<Replacement> {
    let mut old = response.string("oldString").or_else(|| input.string("old_string"))?;
    let new = response.string("newString").or_else(|| input.string("new_string"))?;
    // Deleting text up to the end of a line deletes the line ending too.
    if new.is_empty() && !old.ends_with('\n') && found.is_some_and(|text| text.contains(&format!("{old}\n")))
    {
        old.push('\n');
    }
    Some(replacement(old, new, input.is_set("replace_all")))
}

fn outcome(response: &Object) -> Outcome {
    match () {
        () if response.has("backgroundTaskId") => Outcome::Pending,
        () if response.is_set("interrupted") => Outcome::Interrupted,
        () => Outcome::Applied,
    }
}

fn output(response: &Object) -> String {
    ["stdout", "stderr"].map(|stream| response.text(stream).unwrap_or_default()).join("\n")
}

/// A batch lists its refused and denied calls too, which get no closing hook.
fn batch(payload: &Object) -> Vec<Happening> {
    let is_over = |call: &&Object| {
        let response = call.text("tool_response").unwrap_or_default();
        let goes_on =
            response.lines().next().is_some_and(|line| line.contains("background") && line.contains("ID"));
        !goes_on && !call.text("tool_name").is_some_and(|tool| HARMLESS.contains(&&*tool))
    };
    let calls = payload.objects("tool_calls");
    let key = |call: &Object| Some(key(call.name("tool_use_id")?, &call.object("tool_input")));
    let keys: Vec<_> = calls.iter().filter(is_over).filter_map(key).collect();
    Vec::from_iter((!keys.is_empty()).then_some(Happening::Over(Work::Calls(keys))))
}

/// A background shell's end arrives as a prompt. Any other prompt follows the turn before it,
/// which gets no closing hook at all if the user interrupted it.
fn prompt(text: &str) -> Vec<Happening> {
    if !text.trim_start().starts_with("<task-notification>") {
        return vec![Happening::Over(Work::Foreground)];
    }
    let keys = |(id, outcome): (&str, _)| {
        [id.to_owned(), format!("{id}{BACKGROUND}")].map(|key| Happening::Finished(key.into(), outcome))
    };
    notifications(text).flat_map(keys).collect()
}

/// The calls whose end a prompt announces.
fn notifications(text: &str) -> impl Iterator<Item = (&str, Outcome)> {
    text.split("<task-notification>").skip(1).filter_map(|notice| {
        let tag = |name: &str| Some(notice.split_once(name)?.1.split_once('<')?.0);
        let outcome = match tag("<status>")? {
            "completed" => Outcome::Applied,
            "failed" => Outcome::Failed,
            _ => Outcome::Interrupted,
        };
        Some((tag("<tool-use-id>")?, outcome))
    })
}

/// Hooks don't name a subagent's parent. A small file beside its transcript does.
fn parent(folder: &Path, subagent: &str) -> Option<String> {
    let file = Some(folder.join(format!("agent-{subagent}.meta.json"))).filter(|file| file.is_file())?;
    Object::parse(&std::fs::read_to_string(file).ok()?).ok()?.name("parentAgentId")
}
