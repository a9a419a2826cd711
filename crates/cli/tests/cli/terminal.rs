//! Runs the binary in a world's workspace, with a throw-away home.

use serde_json::Value;
use std::ffi::OsStr;
use std::process::{Command, Output};
use whodid_testkit::World;

/// The binary, with nothing of the caller's environment but `PATH`.
pub fn whodid(world: &World) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_whodid"));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("TZ", "UTC");
    command
        .env("HOME", world.top().join("home"))
        .env("WHODID_HOME", world.store())
        .current_dir(world.path(""));
    command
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
