//! Audits around shell calls, through whole hook processes.

use crate::client::{Client, tool};
use crate::terminal::{configure, json, stdout};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use whodid_testkit::{World, git};

fn bash(command: &str) -> Value {
    tool(command, "Bash", json!({ "command": command }))
}

fn shell_call(world: &World, folder: &Path, command: &str) {
    Client::unseen(world, "claude", "s").with("cwd", folder.to_str()).around(bash(command), || {
        assert!(Command::new("sh").args(["-c", command]).current_dir(folder).status().unwrap().success());
    });
}

#[tokio::test]
async fn a_session_that_edits_only_by_shell_shows_what_differed_and_owns_no_row() {
    let world = World::new().await;
    world.put("sed.txt", "two\n");
    for command in
        ["sed -i s/two/TWO/ sed.txt", "cat > here.txt <<END\nsecret line\nEND", "ls > /dev/null", "true"]
    {
        shell_call(&world, &world.path(""), command);
    }
    let changes = json(&world, &["changes", "--json"]);
    let seen: Vec<_> = changes["unknown"].as_array().unwrap().iter().map(|call| &call["seen"]).collect();
    assert_eq!((json!(seen), &changes["files"]), (json!([["sed.txt"], ["here.txt"], [], []]), &json!([])));
    let text = String::from_utf8(stdout(&world, &["changes"])).unwrap();
    insta::assert_snapshot!("uncertainty", text[text.find("? 4").unwrap()..]);
}

#[tokio::test]
async fn a_call_is_audited_in_the_repository_that_it_runs_in() {
    let world = World::new().await;
    git(world.top(), &["init", "-q", "other"]);
    shell_call(&world, &world.path(""), "true");
    shell_call(&world, &world.top().join("other"), ": > there");
    assert_eq!(
        json(&world, &["changes", "--json"])["unknown"][1]["seen"],
        json!([world.top().join("other/there")])
    );
}

#[tokio::test]
async fn in_a_folder_past_the_budget_every_call_is_recorded_with_an_incomplete_audit() {
    let world = World::new().await;
    configure(&world, "audit_entries = 100");
    (0..300).for_each(|n| world.put(format!("{}/{n}", n % 10), ""));
    (0..3).for_each(|n| shell_call(&world, &world.path(""), &format!(": > new{n}")));
    let text = String::from_utf8(stdout(&world, &["changes"])).unwrap();
    assert_eq!(text.matches("audit incomplete: too many files").count(), 3, "{text}");
    assert!(!text.contains("nothing seen"), "{text}");
}

#[tokio::test]
async fn hooks_that_are_killed_mid_audit_touch_no_git_folder_and_spoil_no_later_audit() {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["init", "-q", "nested"]);
    (0..2000).for_each(|n| world.put(format!("nested/{}/{n}", n % 200), ""));
    let git_folders = || [".git", "nested/.git"].map(|folder| World::tree_of(&world.path(folder)));
    let (before, client) = (git_folders(), Client::unseen(&world, "claude", "s"));
    for round in 0..10 {
        let mut hook = client.spawn("PreToolUse", bash(&format!("killed {round}")));
        let has_begun = || world.store().join("audits").exists();
        while !has_begun() && hook.try_wait().unwrap().is_none() {}
        assert!(has_begun(), "the hook took no baseline");
        std::thread::sleep(std::time::Duration::from_millis(round * 5));
        hook.kill().and_then(|()| hook.wait()).unwrap();
    }
    shell_call(&world, &world.path(""), "echo x > nested/7/7");
    let changes = json(&world, &["changes", "--json"]);
    let last = changes["unknown"].as_array().unwrap().last().unwrap();
    assert_eq!((&last["seen"], &last["audit"]), (&json!(["nested/7/7"]), &json!("complete")));
    assert_eq!(git_folders(), before);
}
