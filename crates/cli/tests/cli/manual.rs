//! The commands in the docs and in `--help` run as they are printed, and the docs' code is code that runs.

use crate::client::Client;
use crate::terminal::{command, stdout, whodid};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::{collections::BTreeSet, fs};
use whodid_testkit::World;

/// Commands that go on until they are stopped.
const RESIDENT: [&str; 4] = ["whodid ui", "whodid serve", "whodid watch", "--follow"];
/// The sources that tests run, and that the docs quote.
const QUOTED: [&str; 5] = [
    "crates/api/tests/ledger/manual.rs",
    "crates/api/examples/projector.rs",
    "crates/api/examples/subscribe.rs",
    "crates/cli/tests/e2e/tracing/embedded.rs",
    "clients/typescript/example/host.ts",
];

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Each block of code in one of `languages`, with its page.
fn blocks(languages: &[&str]) -> Vec<(String, String)> {
    let docs = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")).unwrap();
    let pages = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let mut found = Vec::new();
    for page in pages.filter(|page| page.ends_with(".md")).chain(["README.md".into()]) {
        for (language, code) in read(&page).split("```").skip(1).step_by(2).flat_map(|it| it.split_once('\n'))
        {
            found.extend(languages.contains(&language).then(|| (page.clone(), code.to_owned())));
        }
    }
    found
}

/// A repository in which the session `9f65` has been at work, on a machine with `make` and Claude Code.
async fn scene() -> World {
    let world = World::new().await;
    let (home, bin) = (world.top().join("home"), world.top().join("bin"));
    for folder in [".claude", ".local/share/bash-completion/completions"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    fs::create_dir(&bin).unwrap();
    std::os::unix::fs::symlink(whodid(&world).get_program(), bin.join("whodid")).unwrap();
    for (name, script) in [("make", "echo new > docs/made.md"), ("claude", "true")] {
        fs::write(bin.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    ["docs/a.md", "src/a", "a.txt", "old"].iter().for_each(|path| world.put(path, "two\n"));
    world.sh("git init -q -b main; git add .; for n in 1 2 3; do git commit -q --allow-empty -m $n; done");
    let agent = Client::start(&world, "claude", "9f651b1d-e7dc-44b2-ab98-18f927deb4a2");
    (0..3).for_each(|round| agent.write(&round.to_string(), "src/lib.rs", &"line\n".repeat(round + 1)));
    world.put("payload.json", agent.payload("Stop", serde_json::json!({})));
    stdout(&world, &["init"]);
    world
}

/// Runs one line of shell in a scene of its own, and returns its status and what it said on standard error.
async fn play(line: &str) -> (Option<i32>, String) {
    let world = scene().await;
    let mut shell = command(&world, "sh");
    shell.env("PATH", format!("{}/bin:{}", world.top().display(), std::env::var("PATH").unwrap()));
    shell.envs(["XDG_RUNTIME_DIR", "RUNNER_TEMP"].map(|name| (name, world.top())));
    let is_resident = RESIDENT.iter().any(|word| line.contains(word));
    let script = if is_resident { format!("exec {}", line.trim_end_matches('&')) } else { line.into() };
    shell.args(["-ec", &script]);
    let mut child = shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut printed = BufReader::new(child.stdout.take().unwrap());
    let has_begun = is_resident && printed.read_line(&mut String::new()).unwrap() > 0;
    if has_begun {
        child.kill().unwrap();
    }
    printed.read_to_end(&mut Vec::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    (if has_begun { Some(0) } else { output.status.code() }, String::from_utf8_lossy(&output.stderr).into())
}

#[tokio::test]
async fn each_command_s_help_has_an_example_that_runs() {
    let world = World::new().await;
    let help = |arguments: &[&str]| String::from_utf8(stdout(&world, arguments)).unwrap();
    let overview = help(&["--help"]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = Vec::from_iter(listed.map_while(|line| line.split_whitespace().next()));
    assert!(names.contains(&"undo"));
    for name in names.into_iter().filter(|name| *name != "help") {
        let text = help(&[name, "--help"]);
        let example = text.lines().find_map(|line| line.strip_prefix("Example: ")).expect(name);
        let (status, complaint) = play(example).await;
        assert!(
            example.starts_with(&format!("whodid {name}")) && status == Some(0),
            "{example}: {complaint}"
        );
    }
}

/// Those that need Cargo, curl or Node are run by `.ci/steps`.
#[tokio::test]
async fn the_commands_in_the_docs_run() {
    let mut commands = BTreeSet::new();
    for (_, code) in blocks(&["sh", "yaml"]).iter().filter(|(_, code)| !code.contains("curl")) {
        let code = code.replace("\\\n", "");
        let lines = code.lines().map(|line| line.split(" # ").next().unwrap().trim().to_owned());
        commands.extend(lines.filter(|line| line.starts_with("whodid")));
    }
    assert!(commands.contains("whodid init"));
    for command in commands {
        let (status, complaint) = play(&command).await;
        assert_eq!(status, Some(0), "{command}: {complaint}");
    }
}

/// What they print depends on what went before, so only their flags are checked.
#[tokio::test]
async fn the_commands_above_sample_output_are_understood() {
    let samples = blocks(&["text"]);
    let commands =
        samples.iter().flat_map(|(_, text)| text.lines().filter_map(|line| line.strip_prefix("$ ")));
    let commands = BTreeSet::from_iter(commands);
    assert!(commands.contains("whodid"));
    for command in commands {
        let (status, complaint) = play(command).await;
        assert!(
            matches!(status, Some(0 | 1 | 125)) && !complaint.contains("Usage"),
            "{command}: {complaint}"
        );
    }
}

/// The embedding guide's are doctests.
#[test]
fn the_code_in_the_docs_is_quoted_from_code_that_runs() {
    let bare = |text: &str| String::from_iter(text.split_whitespace());
    let sources = QUOTED.map(|path| bare(&read(path)));
    let quotes = blocks(&["rust", "ts"]);
    assert!(quotes.iter().any(|(page, _)| page == "README.md"));
    for (page, code) in quotes.iter().filter(|(page, _)| page != "docs/embedding.md") {
        let lines = || code.lines().map(|line| bare(line.split("//").next().unwrap()));
        let holds = |source: &String| {
            lines().try_fold(&**source, |rest, line| Some(rest.split_once(&line)?.1)).is_some()
        };
        assert!(sources.iter().any(holds), "{page}:\n{code}");
    }
}

#[tokio::test]
async fn completions_know_the_commands_and_their_flags() {
    let world = World::new().await;
    for shell in ["bash", "zsh", "fish"] {
        let script = String::from_utf8(stdout(&world, &["completions", shell])).unwrap();
        assert!(script.contains("undo") && script.contains("dry-run"), "{shell}");
    }
}
