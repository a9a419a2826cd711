//! The release binary, as agents and people run it.

use crate::timing::timed;
use crate::tree::Tree;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{sync::LazyLock, time::Duration};

/// Built on first use, so that it is never stale.
static WHODID: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--release", "--workspace", "--bin", "whodid"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    assert!(cargo.status().unwrap().success());
    std::env::current_exe().unwrap().with_file_name("whodid")
});

/// `whodid` in the tree's workspace, with the tree's home and store.
pub fn whodid(tree: &Tree) -> Command {
    let mut command = Command::new(&*WHODID);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("HOME", tree.top().join("home")).env("WHODID_HOME", tree.store()).current_dir(tree.work());
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", output.status);
    output.stdout
}

/// The most memory that a command held, in MiB. It needs GNU time.
pub fn peak_memory(inner: &Command, input: &[u8]) -> f64 {
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec time -f %M -o /dev/fd/3 "$@" 3>&1 >/dev/null"#, "sh"]);
    command.arg(inner.get_program()).args(inner.get_args()).stderr(Stdio::null());
    command.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let kib = output(command.current_dir(inner.get_current_dir().unwrap()), input);
    String::from_utf8_lossy(&kib).trim().parse::<f64>().unwrap() / 1024.0
}

/// Runs `work` while `whodid watch` does.
pub fn watched<T>(tree: &Tree, work: impl FnOnce() -> T) -> T {
    let mut command = whodid(tree);
    command.args(["watch", "--json", "--until-eof"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut watcher = command.spawn().unwrap();
    BufReader::new(watcher.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let result = work();
    assert!(watcher.wait().unwrap().success());
    result
}

/// Times one whole process of Claude Code's hook. `fields` are the event's own.
pub fn hook(tree: &Tree, event: &str, mut fields: Value) -> Duration {
    for (key, value) in
        [("session_id", json!("bench")), ("cwd", json!(tree.work())), ("hook_event_name", json!(event))]
    {
        fields[key] = value;
    }
    let (mut command, payload) = (whodid(tree), fields.to_string());
    timed(|| assert_eq!(output(command.args(["hook", "claude"]), payload.as_bytes()), b""))
}

/// What `whodid changes` says of the hooks' session.
pub fn changes(tree: &Tree) -> Value {
    serde_json::from_slice(&output(whodid(tree).args(["changes", "claude:bench", "--json"]), b"")).unwrap()
}
