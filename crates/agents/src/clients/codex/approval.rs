//! Codex skips a hook, silently, until the user has approved its exact definition.

use crate::Agent;
use crate::setup::is_own_command;
use serde_json::{Value, json};
use std::path::Path;

/// Says what to do if any of our hooks in `file`, which holds `settings`, awaits approval.
pub(super) fn obstacle(file: &Path, settings: &Value) -> Option<String> {
    let config = std::fs::read_to_string(file.with_file_name("config.toml")).unwrap_or_default();
    let config: Value = match toml::from_str(&config) {
        Ok(config) => config,
        Err(_) => return Some("its config.toml does not parse, so no hook is approved".into()),
    };
    let mut waiting = 0;
    for (event, groups) in settings["hooks"].as_object()? {
        let event = snake_case(event);
        for (group, hooks) in numbered(groups) {
            for (place, hook) in numbered(&hooks["hooks"]) {
                if hook["command"].as_str().is_some_and(|command| is_own_command(Agent::Codex, command)) {
                    let state =
                        &config["hooks"]["state"][format!("{}:{event}:{group}:{place}", file.display())];
                    waiting +=
                        u32::from(state["trusted_hash"] != hash(&event, hook) || state["enabled"] == false);
                }
            }
        }
    }
    (waiting > 0)
        .then(|| format!("{waiting} of its hooks await approval; start codex, and approve them under /hooks"))
}

fn numbered(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

fn snake_case(event: &str) -> String {
    let parts =
        event.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    parts.skip(1).collect()
}

/// The hash of a hook's definition, with its defaults filled in and its keys in order.
fn hash(event: &str, hook: &Value) -> String {
    let timeout = hook["timeout"].as_u64().unwrap_or(if event == "session_end" { 1 } else { 600 });
    let hook = json!({ "async": false, "command": hook["command"], "timeout": timeout, "type": "command" });
    let definition = json!({ "event_name": event, "hooks": [hook] }).to_string();
    format!("sha256:{}", crate::clients::sha256(definition.as_bytes()))
}
