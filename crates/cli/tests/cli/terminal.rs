//! Runs the binary in a world's workspace, with a throw-away home.

use serde_json::Value;
use std::ffi::OsStr;
use std::process::{Command, Output};
use whodid_testkit::World;

/// The limits on time, which a busy machine must not reach.
const DEADLINES: [&str; 4] = ["hook_time", "audit_time", "watcher_time", "context_lifetime"];

/// Shell that waits a minute, or until a trap sets `caught`. In `read`, a shell would sleep through
/// a signal that came just before.
pub const AWAIT_TRAP: &str =
    "n=0; while test -z \"$caught\" && test $n -lt 600; do n=$((n+1)); sleep 0.1; done";

pub fn whodid(world: &World) -> Command {
    command(world, env!("CARGO_BIN_EXE_whodid"))
}

/// A program, with nothing of the caller's environment but `PATH`.
pub fn command(world: &World, program: impl AsRef<OsStr>) -> Command {
    if !world.store().join("config.toml").exists() {
        configure(world, "");
    }
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("TZ", "UTC");
    command
        .env("HOME", world.top().join("home"))
        .env("WHODID_HOME", world.store())
        .current_dir(world.path(""));
    command
}

/// Sets these lines of `[limits]`. The deadlines that they leave out are far off.
pub fn configure(world: &World, limits: &str) {
    std::fs::write(world.store().join("config.toml"), settings(limits)).unwrap();
}

pub fn settings(limits: &str) -> String {
    let far_off = DEADLINES.iter().filter(|key| !limits.contains(**key)).map(|key| format!("{key} = '2m'\n"));
    format!("[limits]\n{}{limits}", String::from_iter(far_off))
}

pub fn run(world: &World, arguments: &[impl AsRef<OsStr>]) -> Output {
    whodid(world).args(arguments).output().unwrap()
}

/// What a command that must succeed prints.
pub fn stdout(world: &World, arguments: &[impl AsRef<OsStr>]) -> Vec<u8> {
    let output = run(world, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn json(world: &World, arguments: &[impl AsRef<OsStr>]) -> Value {
    serde_json::from_slice(&stdout(world, arguments)).unwrap()
}

/// A command's exit status, standard output and standard error, for one snapshot.
pub fn screen(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    format!("{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
}
