//! Hooks and commands, as whole processes.

use super::ROUNDS;
use crate::agent::{edit, shell_call};
use crate::binary::{output, watched};
use crate::rows::import::write_transcripts;
use crate::scene::command;
use crate::timing::Laps;
use crate::tree::Tree;

const EVERYDAY: &[&str] = &[
    "--version",
    "",
    "changes OLD",
    "changes OLD --at 999",
    "log FILE",
    "sessions --all",
    "diff NEW",
    "diff OLD",
    "blame FILE",
    "commits NEW",
    "undo NEW --dry-run",
    "replay OLD --to 999",
    "export NEW",
];
/// Each needs the one before it.
const SETTING_UP: &[&str] =
    &["init --agent claude", "doctor --agent claude", "pause", "resume", "uninstall", "completions bash"];
/// These change the scene for good or work through the whole store, and are timed once. The made-up
/// history has no evidence, which `verify` would miss until `gc` has expired it.
const CHORES: &[&str] =
    &["undo NEW", "import", "export --all", "rebuild", "gc", "verify", "forget NEW", "backup ../copy"];

pub fn everyday(tree: &Tree, laps: &mut Laps) {
    for round in 1..=ROUNDS {
        laps.add("one edit, both hooks", edit(tree, 30 * round));
        laps.add("one shell call, both hooks", shell_call(tree, &round.to_string(), || ()));
    }
    (0..ROUNDS).for_each(|_| each(tree, EVERYDAY, laps));
    // Each run is then the latest session.
    (0..ROUNDS).for_each(|_| each(tree, &["run -- true"], laps));
    laps.time("`whodid watch`, from start to stop", || watched(tree, || ()));
}

pub fn setting_up(tree: &Tree, laps: &mut Laps) {
    (0..ROUNDS).for_each(|_| each(tree, SETTING_UP, laps));
}

pub fn chores(tree: &Tree, laps: &mut Laps) {
    write_transcripts(tree, 10_000_000);
    each(tree, CHORES, laps);
}

fn each(tree: &Tree, lines: &[&str], laps: &mut Laps) {
    for line in lines {
        let mut command = command(tree, line);
        laps.time(&format!("`{}`", format!("whodid {line}").trim_end()), || output(&mut command, b""));
    }
}
