//! Claude Code.

mod transcript;

use super::{
    BadPayload, Client, changing_tool, descent, from_environment, replacement, required, session_start,
};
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

/// How the text for the model begins if a call's input was refused, if the user refused the call,
/// and if the user interrupted it.
const INPUT_REFUSED: &str = "<tool_use_error>";
const USER_REFUSED: &str = "The user doesn't want";
const INTERRUPTED: &str = "[Request interrupted";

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
    let Some(tool) = changing_tool(payload, "tool_name", HARMLESS)? else { return Ok(None) };
    let (input, response) = (payload.object("tool_input"), payload.object("tool_response"));
    let id = CallId::Given(key(required(payload, "tool_use_id")?, &input));
    let mut ending = Ending {
        outcome: outcome(&response),
        output: ["stdout", "stderr"].map(|stream| response.text(stream).unwrap_or_default()).join("\n"),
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
    let is_monitor = response.has("taskId") && response.has("timeoutMs");
    if is_monitor || response.has("backgroundTaskId") {
        Outcome::Pending
    } else if response.is_set("interrupted") {
        Outcome::Interrupted
    } else {
        Outcome::Applied
    }
}

/// A batch lists every call of a reply: those that were refused or denied, which get no closing
/// hook, and those whose hooks were both lost.
fn batch(payload: &Object) -> Vec<Happening> {
    let (mut over, mut ran) = (Vec::new(), Vec::new());
    for call in payload.objects("tool_calls") {
        let is_harmless = call.text("tool_name").is_some_and(|tool| HARMLESS.contains(&&*tool));
        let Some(id) = call.name("tool_use_id").filter(|_| !is_harmless) else { continue };
        let said = call.text("tool_response").unwrap_or_default();
        let goes_on =
            said.lines().next().is_some_and(|line| line.contains("background") && line.contains("ID"));
        if !goes_on {
            over.push(key(id.clone(), &call.object("tool_input")));
        }
        let may_not_have_run = [INPUT_REFUSED, USER_REFUSED, INTERRUPTED, "PreToolUse:"];
        if !may_not_have_run.iter().any(|start| said.starts_with(start)) {
            ran.push(id);
        }
    }
    let over = (!over.is_empty()).then_some(Happening::Over(Work::Calls(over)));
    over.into_iter().chain((!ran.is_empty()).then_some(Happening::Ran(ran))).collect()
}

/// A background shell's end arrives as a prompt. Any other prompt follows the turn before it,
/// which gets no closing hook at all if the user interrupted it.
fn prompt(text: &str) -> Vec<Happening> {
    if !text.trim_start().starts_with("<task-notification>") {
        return vec![Happening::Over(Work::Foreground)];
    }
    let finished = |(id, outcome)| keys_of(id).map(|key| Happening::Finished(key, outcome));
    notifications(text).flat_map(finished).collect()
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
