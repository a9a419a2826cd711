//! What stops an undo, whole or in part.

use super::*;
use std::{fs, os::unix::fs::symlink, time::Duration};
use whodid_testkit::git;

#[tokio::test]
async fn absent_evidence_refuses() {
    let world = World::new().await;
    world.put("text", NINE);
    world.put("image", "\0old");
    world.put(".env", "A=1\n");
    let a = world.start("a").await;
    world
        .apply(&a, Change::new().write("text", "new\n").write("image", "\0new").write(".env", "A=2\n"))
        .await;
    assert_refused(&world, &a, &[".env unavailable", "image binary"]).await;
    world.clock.advance(Duration::from_secs(31 * 24 * 3600));
    world.ledger.upkeep().await.unwrap();
    assert_refused(&world, &a, &[".env unavailable", "image binary", "text expired"]).await;
}

#[tokio::test]
async fn git_is_never_touched_and_must_be_as_the_session_left_it() {
    let world = World::new().await;
    let git = |arguments: &[&str]| git(&world.path(""), arguments);
    world.put("file", NINE);
    git(&["init", "-q"]);
    git(&["add", "."]);
    git(&["commit", "-qm", "first"]);
    let a = world.start("a").await;
    world.apply(&a, Change::new().edit("file", "5", "five")).await;
    git(&["commit", "-qam", "second"]);

    git(&["checkout", "-qb", "other", "HEAD~"]);
    assert_eq!(refusals(&partly(&a).await), [". other_branch"]);
    git(&["checkout", "-q", "main"]);
    git(&["-c", "sequence.editor=echo break >>", "rebase", "-qi", "HEAD~"]);
    assert_eq!(refusals(&partly(&a).await), [". rebase"]);
    git(&["rebase", "--abort"]);

    world.apply(&a, Change::new().write(".git/info/note", "x\n")).await;
    assert_refused(&world, &a, &[".git/info/note git"]).await;
    let repository = World::tree_of(&world.path(".git"));
    assert_eq!(partly(&a).await.restored, ["file"]);
    assert_eq!((world.text("file"), World::tree_of(&world.path(".git"))), (NINE.into(), repository));
}

#[tokio::test]
async fn open_work_stops_it_and_unknown_calls_are_named() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", "x\n")).await;
    let call = world.shell(&a.spawn("child", Edge::Task).await.unwrap(), Call::new("Bash", "make")).await;
    assert_refused(&world, &a, &[". call_open"]).await;
    assert_eq!(partly(&a).await.status, UndoStatus::Refused);
    call.close(Outcome::Applied).await.unwrap();
    let undone = undo(&a).await;
    assert_done(&undone);
    assert_eq!(undone.not_covered[0].call.as_ref().unwrap().tool.as_str(), "Bash");
}

#[tokio::test]
async fn an_unknown_call_during_which_files_differed_refuses_what_it_may_concern() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("first", "x\n").write("second", "x\n")).await;
    let call = world.shell(&a, Call::new("Bash", "./generate")).await;
    world.put("generated", "x\n");
    call.close(Outcome::Applied).await.unwrap();
    assert_refused(&world, &a, &["generated unknown_call"]).await;
    assert_eq!(refusals(&only(&a, "generated").await), ["generated unknown_call"]);
    assert_done(&only(&a, "first").await);
    let partial = partly(&a).await;
    assert_eq!((partial.status, partial.not_covered.len()), (UndoStatus::Partial, 1));
    assert_eq!(Vec::from_iter(world.tree().into_keys()), ["generated"].map(std::path::PathBuf::from));
}

#[tokio::test]
async fn a_partial_undo_leaves_a_path_that_it_refuses_as_it_is() {
    let world = World::new().await;
    world.put("both", NINE);
    let a = world.start("a").await;
    world.apply(&a, Change::new().edit("both", "1", "one").write("made", "x\n")).await;
    let (call, left) =
        (world.shell(&a, Call::new("Bash", "sed")).await, world.text("both").replace('9', "nine"));
    world.put("both", &left);
    call.close(Outcome::Applied).await.unwrap();
    let partial = partly(&a).await;
    assert_eq!(refusals(&partial), ["both unknown_call"]);
    assert_eq!(partial.restored, ["made"]);
    assert_eq!(world.text("both"), left);
}

#[tokio::test]
async fn an_unknown_call_without_a_complete_audit_is_not_passed_off_as_undone() {
    let world = World::limited(Limits { audit_entries: 2, ..Limits::default() }).await;
    let a = world.start("a").await;
    let refused = a.preflight(Guard::new().allow("docs"), Call::new("run", "never")).await.unwrap();
    assert!(matches!(refused, Preflight::Refused(_)));
    assert_done(&undo(&a).await);

    (0..5).for_each(|number| world.put(format!("many/{number}"), "x\n"));
    world.apply(&a, Change::new().write("made", "x\n")).await;
    let call = world.shell(&a, Call::new("Bash", "./generate")).await;
    world.put("generated", "x\n");
    call.close(Outcome::Applied).await.unwrap();
    assert_refused(&world, &a, &[". unaudited"]).await;
    let partial = partly(&a).await;
    assert_eq!((partial.status, world.path("made").exists()), (UndoStatus::Partial, false));
}

#[tokio::test]
async fn a_rebase_in_another_worktree_than_the_sessions_stops_it_too() {
    let world = World::new().await;
    world.put("inner/file", NINE);
    world.sh("cd inner && git init -q && git add . && git commit -qm first");
    let a = world.start("a").await;
    world.apply(&a, Change::new().edit("inner/file", "5", "five")).await;
    world.sh("cd inner && git commit -qam second && git -c 'sequence.editor=echo break >>' rebase -qi HEAD~");
    assert_refused(&world, &a, &["inner rebase"]).await;
    world.sh("git -C inner rebase --abort");
    assert_eq!(undo(&a).await.restored, ["inner/file"]);
}

#[tokio::test]
async fn a_bounded_manifest_is_not_passed_off_as_undone() {
    let world = World::limited(Limits { resources_per_operation: 3, ..Limits::default() }).await;
    (0..5).for_each(|number| world.put(format!("many/{number}"), "x\n"));
    let a = world.start("a").await;
    world.apply(&a, Change::new().delete_tree("many").bounded_manifest()).await;
    assert_refused(&world, &a, &["many unlisted"]).await;
}

#[tokio::test]
async fn what_an_interrupted_lease_left_is_not_taken_back() {
    let world = World::new().await;
    world.put("file", NINE);
    let a = world.start("a").await;
    drop(world.prepare(&a, Change::new().edit("file", "5", "five")).await);
    world.put("file", "somebody's\n");
    a.end_open_work(|_| true).await.unwrap();
    assert_refused(&world, &a, &["file unseen"]).await;
}

#[tokio::test]
async fn a_folder_that_became_a_link_is_not_written_through() {
    let world = World::new().await;
    world.put("folder/file", NINE);
    let a = world.start("a").await;
    world.apply(&a, Change::new().delete("folder/file")).await;
    fs::rename(world.path("folder"), world.path("elsewhere")).unwrap();
    symlink("elsewhere", world.path("folder")).unwrap();
    assert_refused(&world, &a, &["folder/file unreadable"]).await;
}

#[tokio::test]
async fn an_undo_past_a_budget_is_denied_and_starts_no_session() {
    let world = World::new().await;
    world.put("a", NINE);
    let session = world.start("s").await;
    world.apply(&session, Change::new().edit("a", "1\n", "one\n")).await;
    world.apply(&session, Change::new().write("b", "new\n")).await;
    world.put("a", world.text("a") + "another's\n");
    let (tree, end, usual) = (world.tree(), world.ledger.position().await.unwrap(), Limits::default);
    for (budget, limits) in [
        (Budget::Receipts, Limits { receipts_per_root: 3, ..usual() }),
        (Budget::Resources, Limits { resources_per_operation: 1, ..usual() }),
        (Budget::Metadata, Limits { metadata_per_root: 100, ..usual() }),
        (Budget::RootEvidence, Limits { evidence_per_root: 50, ..usual() }),
    ] {
        let ledger = world.builder().limits(limits).open().await.unwrap();
        let denied = ledger.session("s").await.unwrap().undo(UndoRequest::default()).await;
        assert!(matches!(&denied, Err(Error::Denied(denial)) if denial.budget == Some(budget)), "{denied:?}");
        assert_eq!((world.tree(), ledger.position().await.unwrap()), (tree.clone(), end));
    }
}
