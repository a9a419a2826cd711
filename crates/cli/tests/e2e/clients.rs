//! The real clients, run offline by the rig after `whodid init`. `AGENT_CLIENTS` names their folder.

use crate::client::words;
use crate::terminal::{configure, json, stdout, whodid};
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use whodid_testkit::World;

const WHODID: &str = env!("CARGO_BIN_EXE_whodid");
const RIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../rig");

async fn demo(agent: &str) -> World {
    let world = World::new().await;
    assert!(
        Command::new(Path::new(RIG).join("make-demo-repo")).arg(world.path("")).status().unwrap().success()
    );
    stdout(&world, &["init", "--agent", agent]);
    world
}

fn play(world: &World, agent: &str, scenario: &str) {
    play_under(&[], world, agent, scenario);
}

fn play_under(wrapper: &[&str], world: &World, agent: &str, scenario: &str) {
    let mut rig = Command::new("node");
    rig.current_dir(RIG).env("WHODID_HOME", world.store()).args(["run-agent.js", agent]);
    let rig = rig
        .args([world.path(""), world.top().join("home")])
        .args([&format!("scenarios/{agent}.js"), scenario, "--"])
        .args(wrapper);
    let output = rig.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// What a command says of a second store, which only imports fill.
fn from_import(world: &World, arguments: &[&str]) -> Value {
    let output =
        whodid(world).env("WHODID_HOME", world.top().join("imported")).args(arguments).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

/// What hooks recorded, which must be whole, and what an import into another store gives.
fn recorded_and_imported(world: &World) -> [Value; 2] {
    let recorded = json(world, &["--json"]);
    assert_eq!(recorded["mode"], "full");
    assert_eq!(json(world, &["import", "--json"])["calls"], 0);
    let elsewhere = |arguments: &[&str]| from_import(world, arguments);
    assert_eq!(elsewhere(&["import", "--json"])["skipped"], 0);
    assert_eq!(elsewhere(&["import", "--json"])["calls"], 0);
    let imported = elsewhere(&["--json"]);
    assert_eq!((&imported["mode"], &imported["session"]), (&"legacy".into(), &recorded["session"]));
    assert!(words(&imported["files"], &["confidence"]).iter().all(|confidence| confidence == "reported"));
    [recorded, imported]
}

async fn main_scenario(agent: &str, scenario: &str) {
    let world = demo(agent).await;
    play(&world, agent, scenario);
    stdout(&world, &["doctor", "--agent", agent]);
    for changes in recorded_and_imported(&world) {
        let rows = words(&changes["files"], &["net", "path", "added", "removed", "conflict"]);
        assert_eq!(
            rows,
            ["modified existing.txt 1 1 null", "added src/new/hello.txt 1 0 null", "added sub.txt 1 0 null"]
        );
        let by_subagent: Vec<_> =
            words(&changes["files"], &["sessions"]).iter().map(|by| by.contains('/')).collect();
        let is_marked = agent != "gemini" || changes["mode"] == "legacy";
        assert_eq!(by_subagent, [false, false, is_marked]);
        let commands =
            ["sed -i 's/two/TWO/' sed.txt", "rm doomed.txt", "git add -A && git commit -m \"agent commit\""];
        assert_eq!(words(&changes["unknown"], &["summary"]), commands);
    }
    for read in [json, from_import] {
        let found = read(&world, &["commits", "--json"]);
        let commits = found["commits"].as_array().unwrap();
        let made = commits.iter().filter(|commit| commit["links"][0]["kind"] == "observed-commit");
        assert_eq!(Vec::from_iter(made.map(|commit| &commit["subject"])), ["agent commit"], "{found:#}");
        let link = &commits[0]["links"][0];
        assert_eq!(link["linked_paths"], serde_json::json!(["existing.txt", "src/new/hello.txt", "sub.txt"]));
        assert!(link["call"].is_string() && link["session"] == found["session"], "{link:#}");
    }
}

async fn traced_main_scenario(agent: &str) {
    let world = demo(agent).await;
    play_under(&[WHODID, "run", "--trace", "--"], &world, agent, "main");
    let changes = json(&world, &["--json"]);
    let rows = [
        "deleted doomed.txt traced null",
        "modified existing.txt verified null",
        "modified sed.txt traced null",
        "added src/new/hello.txt verified null",
        "added sub.txt verified null",
    ];
    assert_eq!(words(&changes["files"], &["net", "path", "confidence", "conflict"]), rows);
    for path in words(&changes["files"], &["path"]) {
        let mut receipts =
            words(&json(&world, &["log", &path, "--json"])["receipts"], &["outcome", "confidence"]);
        // The scenario has an edit that fails.
        receipts.retain(|receipt| !["aborted declared", "failed declared"].contains(&&**receipt));
        assert_eq!(receipts.len(), 1, "{path}: {receipts:?}");
    }
    let paths = changes["files"].as_array().unwrap().iter().map(|row| row["path"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(paths.filter(|path| !path.ends_with(".txt") && !path.starts_with("src"))),
        [""; 0]
    );
    assert_eq!(
        (&changes["mode"], words(&changes["unknown"], &["seen"])),
        (&"full".into(), vec!["[]".into(); 4])
    );
    let shells_owner = if agent == "codex" { "[codex:" } else { "[run:" };
    assert!(words(&changes["files"], &["sessions"])[0].starts_with(shells_owner));
}

/// Returns what hooks recorded, after checking that no file has a false conflict.
async fn awkward_scenario(agent: &str, rows: &[&str]) -> Value {
    let world = demo(agent).await;
    world.put("crlf.txt", "one\r\ntwo\r\nthree");
    let cell = r#"{"id":"a","cell_type":"code","source":"x = 1","metadata":{},"outputs":[]}"#;
    world.put(
        "notes.ipynb",
        format!(r#"{{"cells":[{cell}],"metadata":{{}},"nbformat":4,"nbformat_minor":5}}"#),
    );
    play(&world, agent, "awkward");
    let [recorded, imported] = recorded_and_imported(&world);
    assert_eq!(words(&recorded["files"], &["net", "path"]), rows);
    assert_eq!(words(&recorded["files"], &["conflict"]), vec!["null"; rows.len()]);
    let told = words(&imported["files"], &["path"]);
    assert!(
        rows.iter().all(|row| row.starts_with("unchanged") || told.iter().any(|path| row.ends_with(path))),
        "{told:?}"
    );
    recorded
}

async fn a_spent_budget_stops_edits(agent: &str) {
    let world = demo(agent).await;
    configure(&world, "receipts_per_root = 0");
    play(&world, agent, "main");
    assert!(!world.path("sub.txt").exists() && !world.path("src").exists());
    assert_eq!([world.text("existing.txt"), world.text("sed.txt")], ["alpha\nbeta\ngamma\n", "one\nTWO\n"]);
}

/// Has the installed hooks run a shell script in place of whodid.
fn replace_program(world: &World, script: &str) {
    let (stand_in, home) = (world.top().join("stand-in"), world.top().join("home"));
    std::fs::write(&stand_in, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&stand_in, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    for (file, (_, bytes)) in World::tree_of(&home).into_iter().filter(|(_, (_, bytes))| !bytes.is_empty()) {
        world.put(
            home.join(file),
            String::from_utf8(bytes).unwrap().replace(WHODID, stand_in.to_str().unwrap()),
        );
    }
}

async fn a_crashing_hook_stops_nothing(agent: &str) {
    let world = demo(agent).await;
    replace_program(&world, "touch \"$0.ran\"\necho 'thread panicked' >&2\nexit 101");
    play(&world, agent, "main");
    assert!(world.top().join("stand-in.ran").exists());
    assert_eq!([world.text("existing.txt"), world.text("sub.txt")], ["alpha\nBETA\ngamma\n", "from sub\n"]);
}

/// Three runs go on in one session. The first calls an MCP tool, and the second compacts the context.
async fn resumed_scenario(agent: &str) -> World {
    let world = demo(agent).await;
    for scenario in ["first", "compact", "resumed"] {
        play(&world, agent, scenario);
    }
    let (history, mark) = match agent {
        "claude" => (".claude/projects", "compact_boundary"),
        "codex" => (".codex/sessions", r#""type":"compacted""#),
        "opencode" => (".local/share/opencode", r#""type":"compaction""#),
        _ => (".gemini/tmp", "Thanks for the additional context"),
    };
    let files = World::tree_of(&world.top().join("home").join(history));
    assert!(files.values().any(|(_, bytes)| String::from_utf8_lossy(bytes).contains(mark)), "no compaction");
    let [recorded, imported] = recorded_and_imported(&world);
    assert_eq!(words(&recorded["unknown"], &["outcome", "seen"]), ["applied [saved.txt]"]);
    for changes in [recorded, imported] {
        assert_eq!(words(&changes["files"], &["net", "path"]), ["added first.txt", "added second.txt"]);
        assert!(matches!(&words(&changes["unknown"], &["tool"])[..], [tool] if tool.ends_with("_save")));
    }
    assert_eq!(words(&json(&world, &["sessions", "--json"])["sessions"], &["mode"]), ["full"]);
    world
}

macro_rules! for_each_client {
    ($($agent:ident),+) => {$(
        mod $agent {
            #[tokio::test]
            async fn hooks_and_import_give_the_same_three_files() {
                super::main_scenario(stringify!($agent), "main").await;
            }

            #[tokio::test]
            async fn a_trace_adds_the_shells_files_and_nothing_else() {
                super::traced_main_scenario(stringify!($agent)).await;
            }

            #[tokio::test]
            async fn a_spent_budget_stops_edits() {
                super::a_spent_budget_stops_edits(stringify!($agent)).await;
            }

            #[tokio::test]
            async fn a_crashing_hook_stops_nothing() {
                super::a_crashing_hook_stops_nothing(stringify!($agent)).await;
            }
        }
    )+};
}

for_each_client!(claude, codex, opencode, gemini);

#[tokio::test]
async fn claude_with_an_mcp_tool_compaction_resume_and_clear() {
    let world = resumed_scenario("claude").await;
    play(&world, "claude", "cleared");
    let sessions = words(&json(&world, &["sessions", "--json"])["sessions"], &["mode", "parent", "files"]);
    assert_eq!(sessions, ["full null 0", "full null 2"]);
}

#[tokio::test]
async fn codex_with_an_mcp_tool_compaction_and_resume() {
    resumed_scenario("codex").await;
}

#[tokio::test]
async fn opencode_with_an_mcp_tool_compaction_and_resume() {
    resumed_scenario("opencode").await;
}

#[tokio::test]
async fn gemini_with_an_mcp_tool_compaction_and_resume() {
    resumed_scenario("gemini").await;
}

/// A stand-in for the program dies on both hooks of one call.
async fn a_call_that_loses_both_hooks_is_a_gap(agent: &str) {
    let world = demo(agent).await;
    let script = format!(
        "payload=$(cat)\ncase $payload in *PostToolBatch*) ;; *second.txt*) exit 137 ;; esac\n\
         printf %s \"$payload\" | exec '{WHODID}' \"$@\""
    );
    replace_program(&world, &script);
    play(&world, agent, "lossy");
    let changes = json(&world, &["--json"]);
    assert_eq!(
        (world.text("second.txt"), words(&changes["files"], &["path"])),
        ("x\n".into(), vec!["first.txt".into()])
    );
    assert!(changes["mode"] == "partial" && changes["coverage"]["gaps"] == 1, "{changes:#}");
}

#[tokio::test]
async fn claude_names_a_call_that_lost_both_hooks() {
    a_call_that_loses_both_hooks_is_a_gap("claude").await;
}

#[tokio::test]
async fn opencode_names_a_call_that_lost_both_hooks() {
    a_call_that_loses_both_hooks_is_a_gap("opencode").await;
}

#[tokio::test]
async fn codex_without_code_mode() {
    main_scenario("codex", "direct").await;
}

#[tokio::test]
async fn claude_with_crlf_a_notebook_a_background_shell_and_nested_subagents() {
    let rows = ["modified crlf.txt", "modified existing.txt", "modified notes.ipynb", "added sub.txt"];
    let calls = words(&awkward_scenario("claude", &rows).await["unknown"], &["outcome", "seen"]);
    assert_eq!(calls[..2], ["failed [partial.txt]", "applied [late.txt]"]);
}

#[tokio::test]
async fn codex_with_moves_and_failed_half_applied_and_heredoc_patches() {
    let rows = [
        "modified crlf.txt",
        "deleted doomed.txt",
        "unchanged existing.txt",
        "unchanged existing.txt/child.txt",
        "added half.txt",
        "added heredoc.txt",
        "moved moved.txt",
        "moved sed.txt",
    ];
    assert_eq!(words(&awkward_scenario("codex", &rows).await["unknown"], &["outcome"]), ["applied"; 2]);
}

#[tokio::test]
async fn opencode_with_a_batch_of_patches() {
    let rows = ["modified crlf.txt", "deleted doomed.txt", "moved moved.txt", "moved sed.txt"];
    assert_eq!(words(&awkward_scenario("opencode", &rows).await["unknown"], &["outcome"]), ["failed"]);
}

#[tokio::test]
async fn gemini_with_crlf_a_batch_and_one_command_twice() {
    let rows = ["added a.txt", "modified crlf.txt", "modified existing.txt"];
    assert_eq!(words(&awkward_scenario("gemini", &rows).await["unknown"], &["outcome"]), ["failed"; 2]);
}
