//! What `log` and `blame` show of the same path in other worktrees.

use std::time::Duration;
use whodid::*;
use whodid_testkit::{World, git};

async fn repository() -> World {
    let world = World::new().await;
    world.put("file", "one\ntwo\nthree\nfour\nfive\n");
    world.sh("git init -qb main && git add -A && git commit -qm first");
    world
}

/// A session in a new worktree, which has a branch and a folder of the same name.
async fn in_worktree(world: &World, name: &str) -> Session {
    git(&world.path(""), &["worktree", "add", "-q", &format!("../{name}")]);
    world.ledger.start(name, world.top().join(name)).await.unwrap()
}

fn merge_and_remove(world: &World, name: &str) {
    world.sh(&format!(
        "git -C ../{name} add -A && git -C ../{name} commit -qm work && git merge -q --no-edit {name} && \
         git worktree remove ../{name}"
    ));
}

/// For each line its session, `~` and the session that wrote the same elsewhere, or `-`.
async fn marks(world: &World, path: &str) -> Vec<String> {
    let mut marks = Vec::new();
    for lines in world.ledger.blame(world.path(path)).await.unwrap().lines {
        assert_eq!(lines.start as usize, marks.len() + 1);
        let mark = match (lines.session, lines.same_as) {
            (None, None) => "-".into(),
            (None, Some(same)) => format!("~{}", same.session),
            (Some(session), None) => session.to_string(),
            both => panic!("{both:?}"),
        };
        marks.resize(lines.end as usize, mark);
    }
    marks
}

#[tokio::test]
async fn merged_lines_are_shown_as_the_same_and_not_as_the_sessions() {
    let world = repository().await;
    let (here, side) = (world.start("here").await, in_worktree(&world, "side").await);
    world.apply(&side, Change::new().edit("file", "one", "ONE\nmore").write("new", "a\n\nb\n")).await;
    world.apply(&here, Change::new().edit("file", "five", "FIVE")).await;
    assert_eq!(marks(&world, "file").await, ["-", "-", "-", "-", "here"]);

    world.sh("git commit -qam here && sed -i s/more/MORE/ ../side/file");
    merge_and_remove(&world, "side");
    assert_eq!(marks(&world, "file").await, ["~side", "-", "-", "-", "-", "here"]);
    world.clock.advance(Duration::from_secs(31 * 24 * 3600));
    world.ledger.upkeep().await.unwrap();
    assert_eq!(marks(&world, "new").await, ["~side"; 3]);
}

#[tokio::test]
async fn lines_that_are_alike_by_chance_or_were_put_back_get_no_mark() {
    let world = repository().await;
    let side = in_worktree(&world, "side").await;
    for (from, to) in [("two", "TWO"), ("TWO", "two"), ("five\n", "five\nfn a() {\n}\n")] {
        world.apply(&side, Change::new().edit("file", from, to)).await;
    }
    world.sh("printf 'fn b() {\\n}\\n' >> file");
    assert_eq!(marks(&world, "file").await, ["-"; 7]);
}

#[tokio::test]
async fn of_two_attempts_the_merged_one_gets_the_lines_that_they_share() {
    let world = repository().await;
    for name in ["a", "b", "c"] {
        let session = in_worktree(&world, name).await;
        world.apply(&session, Change::new().write("new", format!("shared\nby {name}\n"))).await;
    }
    merge_and_remove(&world, "b");
    assert_eq!(marks(&world, "new").await, ["~b"; 2]);
}

#[tokio::test]
async fn the_log_keeps_other_worktrees_apart_and_pages_through_both() {
    let world = repository().await;
    let (here, side) = (world.start("here").await, in_worktree(&world, "side").await);
    world.sh("git clone -q . ../clone");
    let stranger = world.ledger.start("stranger", world.top().join("clone")).await.unwrap();
    for (session, line) in [(&side, "one"), (&here, "three"), (&stranger, "two"), (&side, "five")] {
        world.apply(session, Change::new().edit("file", line, "x")).await;
    }
    world.sh("git commit -qam here");
    merge_and_remove(&world, "side");
    let (mut page, mut seen) = (Some(Page::first().rows(1)), Vec::new());
    while let Some(this) = page {
        let log = world.ledger.log(world.path("file"), this).await.unwrap();
        seen.extend(log.receipts.iter().map(|receipt| format!("{} own", receipt.session)));
        assert!(log.elsewhere.iter().all(|receipt| receipt.path.as_path().ends_with("side/file")));
        seen.extend(log.elsewhere.iter().map(|receipt| format!("{} elsewhere", receipt.session)));
        page = this.next(log.next);
    }
    assert_eq!(seen, ["side elsewhere", "here own", "side elsewhere"]);
}

#[tokio::test]
async fn an_undo_does_not_take_a_removed_worktree_for_its_own_work_done() {
    let world = repository().await;
    let side = in_worktree(&world, "side").await;
    world.apply(&side, Change::new().write("new", "text\n")).await;
    merge_and_remove(&world, "side");
    let undo = side.undo(UndoRequest::default()).await.unwrap();
    let refused = Vec::from_iter(undo.refused.iter().map(|one| (one.path.to_string(), one.reason)));
    assert_eq!((undo.status, refused), (UndoStatus::Refused, vec![("new".into(), Obstacle::WorkspaceGone)]));
}

#[tokio::test]
async fn a_worktree_that_a_session_entered_midway_is_found_through_git() {
    let world = repository().await;
    let session = world.start("main").await;
    world.sh("git worktree add -q inner");
    world.apply(&session, Change::new().edit("inner/file", "one", "ONE")).await;
    world.sh("git -C inner commit -qam work && git merge -q inner");
    assert_eq!(marks(&world, "file").await, ["~main", "-", "-", "-", "-"]);
}

#[tokio::test]
async fn the_main_worktree_is_found_although_no_session_started_in_it() {
    let world = repository().await;
    world.sh("git worktree add -q ../side");
    let ledger = world.builder().grant(world.path("")).open().await.unwrap();
    let side = ledger.start("side", world.top().join("side")).await.unwrap();
    world.apply(&side, Change::new().edit(world.path("file"), "one", "ONE")).await;
    world.sh("git commit -qam work && git -C ../side merge -q main");
    assert_eq!(marks(&world, "../side/file").await, ["~side", "-", "-", "-", "-"]);
}

#[tokio::test]
async fn another_repository_in_the_place_of_a_removed_worktree_is_no_worktree() {
    let world = repository().await;
    let side = in_worktree(&world, "side").await;
    world.apply(&side, Change::new().edit("file", "one", "ONE")).await;
    merge_and_remove(&world, "side");
    world.sh("git clone -q . ../side");
    let stranger = world.ledger.start("stranger", world.top().join("side")).await.unwrap();
    world.apply(&stranger, Change::new().edit("file", "five", "FIVE")).await;
    world.sh("cp ../side/file file");
    assert_eq!(marks(&world, "file").await, ["~side", "-", "-", "-", "-"]);
    let log = world.ledger.log(world.path("file"), Page::first()).await.unwrap();
    assert_eq!(Vec::from_iter(log.elsewhere.iter().map(|receipt| receipt.session.as_str())), ["side"]);
}
