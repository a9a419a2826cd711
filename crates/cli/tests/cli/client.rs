//! Plays an agent's client: sends payloads to real hook processes, and makes the edits between them.

use crate::terminal::{json, whodid};
use serde_json::{Value, json};
use std::io::Write;
use std::process::{Child, Command, Output, Stdio};
use whodid_testkit::World;

#[derive(Clone)]
pub struct Client<'w> {
    world: &'w World,
    arguments: Vec<&'static str>,
    /// The fields that every payload has.
    fields: Value,
}

/// Runs a hook, which must exit with 0 whatever it is given.
pub fn feed(command: &mut Command, payload: &[u8]) -> Output {
    let mut hook =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    hook.stdin.take().unwrap().write_all(payload).unwrap();
    let output = hook.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    output
}

pub fn tool(id: &str, name: &str, input: Value) -> Value {
    json!({ "tool_use_id": id, "tool_name": name, "tool_input": input })
}

pub fn with(mut fields: Value, name: &str, value: impl Into<Value>) -> Value {
    fields[name] = value.into();
    fields
}

impl<'w> Client<'w> {
    /// A session whose start no hook has seen.
    pub fn unseen(world: &'w World, agent: &'static str, session: &str) -> Self {
        Self {
            world,
            arguments: vec!["hook", agent],
            fields: json!({ "session_id": session, "cwd": world.path("") }),
        }
    }

    pub fn start(world: &'w World, agent: &'static str, session: &str) -> Self {
        let client = Self::unseen(world, agent, session);
        client.send("SessionStart", json!({ "source": "startup" }));
        client
    }

    /// Runs the hook as `init` installs it.
    pub fn installed(mut self) -> Self {
        self.arguments.push("--if-enabled");
        self
    }

    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        Self { fields: with(self.fields.clone(), name, value), ..self.clone() }
    }

    pub fn payload(&self, event: &str, fields: Value) -> Vec<u8> {
        let mut payload = with(self.fields.clone(), "hook_event_name", event);
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        payload.to_string().into()
    }

    pub fn command(&self) -> Command {
        let mut command = whodid(self.world);
        command.args(&self.arguments);
        command
    }

    /// Starts a hook, and does not wait for it.
    pub fn spawn(&self, event: &str, fields: Value) -> Child {
        let mut hook = self.command().stdin(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(&self.payload(event, fields)).unwrap();
        hook
    }

    /// What the hook prints.
    pub fn ask(&self, event: &str, fields: Value) -> String {
        String::from_utf8(feed(&mut self.command(), &self.payload(event, fields)).stdout).unwrap()
    }

    /// Sends a payload that must be taken without a word.
    pub fn send(&self, event: &str, fields: Value) {
        let Output { stdout, stderr, .. } = feed(&mut self.command(), &self.payload(event, fields));
        assert_eq!(String::from_utf8_lossy(&[stdout, stderr].concat()), "");
    }

    pub fn around(&self, call: Value, work: impl FnOnce()) {
        self.send("PreToolUse", call.clone());
        work();
        self.send("PostToolUse", call);
    }

    pub fn write_call(&self, id: &str, path: &str, content: &str) -> Value {
        tool(id, "Write", json!({ "file_path": self.world.path(path), "content": content }))
    }

    pub fn write(&self, id: &str, path: &str, content: &str) {
        self.around(self.write_call(id, path, content), || self.world.put(path, content));
    }

    pub fn changes(&self) -> Value {
        let id = format!("{}:{}", self.arguments[1], self.fields["session_id"].as_str().unwrap());
        json(self.world, &["changes", &id, "--json"])
    }

    /// These fields of each file's row, as words.
    pub fn rows(&self, fields: &[&str]) -> Vec<String> {
        words(&self.changes()["files"], fields)
    }

    pub fn calls(&self, fields: &[&str]) -> Vec<String> {
        words(&self.changes()["unknown"], fields)
    }
}

/// These fields of each object in `list`, folders aside, as one line of words.
pub fn words(list: &Value, fields: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace('"', ""), Into::into);
    let line = |row: &Value| fields.iter().map(|field| word(&row[field])).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().filter(|row| row["kind"] != "directory").map(line).collect()
}
