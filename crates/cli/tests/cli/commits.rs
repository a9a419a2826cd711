//! `commits`.

use crate::terminal::{json, screen, whodid};
use insta::assert_snapshot;
use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

/// Two sessions and a person take turns, a minute apart.
async fn shared_repository() -> World {
    let (world, minute) = (World::new().await, Duration::from_secs(60));
    world.sh("git init -qb main && echo base > base && git add . && git commit -qm 'Start the parser'");
    world.clock.advance(minute);
    let (claude, codex) = (world.start("claude:9f65").await, world.start("codex:7").await);
    world
        .apply(&claude, Change::new().write("lib.rs", "one\n").write("parse.rs", "two\n").key("toolu_1"))
        .await;
    world
        .run_call(&claude, "toolu_2", "touch Cargo.lock && git add . && git commit -m 'Parse numbers'")
        .await;
    world.clock.advance(minute);
    world.apply(&claude, Change::new().write("lib.rs", "three\n")).await;
    world.run_call(&codex, "exec-1", "git commit -am 'Wrap \u{1b}[31mup'").await;
    world.clock.advance(minute);
    world.sh("echo four > lib.rs && git commit -qam 'Fix by hand'");
    world.clock.advance(minute);
    world.run_call(&claude, "toolu_3", "git commit -m nothing").await;
    world
}

#[tokio::test]
async fn text_says_who_made_a_commit_which_edits_link_and_what_is_not_known() {
    let world = shared_repository().await;
    assert_snapshot!("of_a_session", screen(whodid(&world).args(["commits", "9f"])));
    assert_snapshot!("of_a_range", screen(whodid(&world).args(["commits", "--rev", "HEAD~2..HEAD"])));
    assert_snapshot!("several_at_work", screen(whodid(&world).arg("commits")));
    assert_snapshot!("unknown_revision", screen(whodid(&world).args(["commits", "--rev", "nope"])));
    assert!(screen(whodid(&world).args(["commits", "HEAD"])).contains("hint: name a commit with --rev"));
}

#[tokio::test]
async fn json_has_the_documented_keys() {
    let world = shared_repository().await;
    insta::assert_json_snapshot!(json(&world, &["commits", "--rev", "HEAD~2", "--json"]));
    assert_eq!(json(&world, &["commits", "--all", "--json"])["commits"].as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn gits_own_variables_do_not_lead_to_another_repository() {
    let world = shared_repository().await;
    world.sh("git init -q ../other && git -C ../other commit -q --allow-empty -m other");
    let (other, mut command) = (world.top().join("other/.git"), whodid(&world));
    let expected = screen(command.args(["commits", "--rev", "HEAD"]));
    command
        .env("GIT_DIR", &other)
        .env("GIT_COMMON_DIR", &other)
        .env("GIT_OBJECT_DIRECTORY", other.join("objects"));
    assert!(expected.contains("Fix by hand"));
    assert_eq!(screen(command.env("GIT_WORK_TREE", world.top().join("other"))), expected);
}

#[tokio::test]
async fn outside_git_it_says_so() {
    let world = World::new().await;
    let unrecorded = screen(whodid(&world).arg("commits"));
    assert_snapshot!("outside_git", unrecorded);
    world.start("a").await;
    assert_eq!(screen(whodid(&world).arg("commits")), unrecorded);
    assert_eq!(screen(whodid(&world).args(["commits", "--rev", "HEAD"])), unrecorded);
}
