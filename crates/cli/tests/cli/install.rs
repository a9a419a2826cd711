//! `init`, `doctor` and `uninstall`, in a throw-away home.

use crate::client::{Client, words};
use crate::terminal::{command, configure, json, run, stdout};
use serde_json::json;
use std::fs;
use whodid_testkit::{World, git};

const SETTINGS: &str = "../home/.claude/settings.json";
const THEIRS: &str = r#"{
    // Mine.
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "whodid hook claude" }] } // by hand
        ]
    },
    "model": "模型"
}
"#;

#[tokio::test]
async fn init_twice_and_uninstall_leave_the_users_file_as_it_was() {
    let world = World::new().await;
    world.put("../dotfiles/claude.json", THEIRS);
    fs::create_dir_all(world.top().join("home/.claude")).unwrap();
    std::os::unix::fs::symlink(world.top().join("dotfiles/claude.json"), world.path(SETTINGS)).unwrap();
    stdout(&world, &["init", "--agent", "claude"]);
    let once = world.text(SETTINGS);
    stdout(&world, &["init", "--agent", "claude"]);
    assert_eq!(world.text(SETTINGS), once);
    assert!(
        once.contains("\"whodid hook claude\" }] }, // by hand\n") && once.contains("// Mine."),
        "{once}"
    );
    assert!(world.path(SETTINGS).is_symlink() && world.tree().is_empty());
    stdout(&world, &["uninstall"]);
    assert_eq!(world.text("../dotfiles/claude.json"), THEIRS);
}

#[tokio::test]
async fn a_session_that_is_at_work_when_its_hooks_are_removed_is_partial() {
    let world = World::new().await;
    stdout(&world, &["init", "--agent", "claude"]);
    let [live, ended] = ["live", "ended"].map(|id| Client::start(&world, "claude", id));
    ended.send("SessionEnd", json!({}));
    stdout(&world, &["uninstall"]);
    assert_eq!([&live.changes()["mode"], &ended.changes()["mode"]], ["partial", "full"]);
}

#[tokio::test]
async fn a_file_that_does_not_parse_stays_and_its_line_is_named() {
    let world = World::new().await;
    for broken in ["{\n\"a\": 1\n\"b\": 2\n\n", "{\n\"a\": 1,\n\"hooks\": []}"] {
        world.put(SETTINGS, broken);
        let output = run(&world, &["init", "--agent", "claude"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("settings.json, line "), "{said}");
        assert_eq!(world.text(SETTINGS), broken);
    }
}

#[tokio::test]
async fn doctor_runs_each_hook_and_names_what_is_missing() {
    let world = World::new().await;
    let doctor =
        || serde_json::from_slice::<serde_json::Value>(&run(&world, &["doctor", "--json"]).stdout).unwrap();
    let problems = || {
        Vec::from_iter(
            words(&doctor()["findings"], &["status", "subject", "detail"])
                .into_iter()
                .filter(|line| line.starts_with("problem")),
        )
    };
    assert!(problems()[0].contains("run `whodid init` there"));
    stdout(&world, &["init", "--agent", "claude,codex,opencode,gemini"]);
    assert_eq!(
        problems(),
        ["problem Codex 7 of its hooks await approval; start codex, and approve them under /hooks"]
    );
    world.put(SETTINGS, world.text(SETTINGS).replace(env!("CARGO_BIN_EXE_whodid"), "/moved/whodid"));
    assert!(problems()[0].contains("Claude Code its hook did not record a test edit"));
    stdout(&world, &["init"]);
    stdout(&world, &["doctor", "--agent", "claude"]);
    stdout(&world, &["uninstall"]);
    assert!(World::tree_of(&world.top().join("home")).values().all(|(_, bytes)| bytes.is_empty()));
}

#[tokio::test]
async fn doctor_gives_a_hook_the_time_that_the_settings_do() {
    let world = World::new().await;
    stdout(&world, &["init", "--agent", "claude"]);
    configure(&world, "hook_time = '70ms'");
    // The payload never reaches this hook. `install` writes it, so that no child of ours holds it open.
    let (program, starved) = (env!("CARGO_BIN_EXE_whodid"), world.path("whodid"));
    world.put("script", format!("#!/bin/sh\nmkfifo fifo; exec '{program}' \"$@\" 0<>fifo"));
    assert!(command(&world, "install").arg("script").arg(&starved).status().unwrap().success());
    world.put(SETTINGS, world.text(SETTINGS).replace(program, starved.to_str().unwrap()));
    let said = String::from_utf8(run(&world, &["doctor", "--agent", "claude"]).stdout).unwrap();
    assert!(said.contains("the hook took more than 70ms"), "{said}");
}

#[tokio::test]
async fn installed_hooks_record_in_the_repository_and_its_worktrees_only() {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["commit", "-q", "--allow-empty", "-m", "start"]);
    git(&world.path(""), &["worktree", "add", "-q", "../linked"]);
    world.put("../other/file", "");
    let work_in = |session: &str, folder: &str| {
        let client = Client::unseen(&world, "claude", session)
            .installed()
            .with("cwd", world.top().join(folder).to_str());
        client.write(folder, &format!("../{folder}/{session}"), "x");
    };
    work_in("before", "work");
    stdout(&world, &["init", "--agent", "claude"]);
    for (session, folder) in
        [("linked", "linked"), ("stranger", "other"), ("roamer", "work"), ("roamer", "other")]
    {
        work_in(session, folder);
    }
    stdout(&world, &["init", "--agent", "claude", "--global"]);
    work_in("global", "other");
    let mut sessions = words(&json(&world, &["sessions", "--all", "--json"])["sessions"], &["id", "files"]);
    sessions.sort();
    assert_eq!(json!(sessions), json!(["claude:global 1", "claude:linked 1", "claude:roamer 2"]));
}
