//! Every verb, on real files.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, io};
use whodid::*;
use whodid_testkit::{Moment, World};

fn receipts(operation: &Operation) -> Vec<String> {
    operation.receipts.iter().map(|r| format!("{} {} {} {}", r.verb, r.role, r.path, r.outcome)).collect()
}

fn failed(result: Result<Operation>) -> Operation {
    if let Err(Error::Failed(failure)) = result { failure.operation } else { panic!("{result:?}") }
}

fn mode(world: &World, path: &str) -> u32 {
    world.path(path).metadata().unwrap().permissions().mode() & 0o7777
}

async fn with_tree() -> (World, Session) {
    let world = World::new().await;
    world.put("d/a", "1\n2\n");
    world.put("d/.hidden/b", "3\n");
    world.put("kept", "4\n");
    symlink("../kept", world.path("d/link")).unwrap();
    let session = world.start("s").await;
    (world, session)
}

#[tokio::test]
async fn missing_parents_get_receipts_of_their_own() {
    let (world, s) = with_tree().await;
    let operation = world.apply(&s, Change::new().write("d/x/y/f", "1").mkdir("d/x/z").mkdir("d")).await;
    let expected = [
        "mkdir implicit_parent d/x applied",
        "mkdir implicit_parent d/x/y applied",
        "write target d/x/y/f applied",
        "mkdir target d/x/z applied",
        "mkdir target d applied",
    ];
    assert_eq!(receipts(&operation), expected);
    let rows = world.changes(&s).await.files;
    assert_eq!(
        (rows[0].net, rows[1].kind, rows[1].implicit, rows[4].implicit),
        (Net::Unchanged, Kind::Directory, true, false)
    );
    assert!(world.changes(&s).await.into_iter().all(|row| row.conflict.is_none()));
}

#[tokio::test]
async fn a_write_keeps_the_mode_and_a_chmod_changes_only_that() {
    let (world, s) = with_tree().await;
    world.apply(&s, Change::new().chmod("kept", 0o751)).await;
    let row = world.row(&s, "kept").await;
    assert_eq!((row.net, row.added, row.evidence), (Net::Modified, Some(0), Evidence::None));
    assert_eq!(world.patch(&s).await, b"diff --git a/kept b/kept\nold mode 100644\nnew mode 100755\n");
    world.apply(&s, Change::new().write("kept", "5\n").write("new", "x").chmod("new", 0o600)).await;
    assert_eq!((mode(&world, "kept"), mode(&world, "new")), (0o751, 0o600));
    assert_eq!(world.row(&s, "kept").await.evidence, Evidence::Available);
}

#[tokio::test]
async fn steps_on_one_path_make_one_receipt() {
    let (world, s) = with_tree().await;
    let patch = "--- a/d/a\n+++ b/d/a\n@@ -1,2 +1,2 @@\n 1\n-2\n+two\n";
    let change =
        Change::new().patch("d/a", patch).format("d/a", "1\ntwo;\n").format("kept", "4;\n").by_formatter();
    assert_eq!(
        receipts(&world.apply(&s, change).await),
        ["patch target d/a applied", "format formatter kept applied"]
    );
    assert_eq!(world.text("d/a"), "1\ntwo;\n");

    world.apply(&s, Change::new().delete("kept").write("kept/inner", "x")).await;
    assert_eq!((world.text("kept/inner"), world.row(&s, "kept").await.kind), ("x".into(), Kind::Directory));
    let twice = world.try_apply(&s, Change::new().write("f", "x").delete("f")).await;
    assert!(matches!(twice, Err(Error::Invalid(Invalid::Rewritten(_)))));
    let below =
        world.try_apply(&s, Change::new().write("d-e", "x").write("d/new", "x").delete_tree("d")).await;
    assert!(matches!(below, Err(Error::Invalid(Invalid::Rewritten(path))) if path == "d/new"));
}

#[tokio::test]
async fn a_step_that_cannot_be_done_stops_the_whole_change_first() {
    let (world, s) = with_tree().await;
    let before = world.tree();
    let change = Change::new().write("new", "x").edit("d/a", "nope", "x").delete("kept");
    let operation = failed(world.try_apply(&s, change).await);
    assert_eq!(
        receipts(&operation),
        ["write target new not_started", "edit target d/a failed", "delete target kept not_started"]
    );
    let impossible = [
        Change::new().edit("d/a", "\n", "x"),
        Change::new().patch("kept", "not a patch"),
        Change::new().write("d", "x"),
        Change::new().write("kept/below", "x"),
        Change::new().mkdir("kept"),
        Change::new().delete("d"),
        Change::new().rename("kept", "d/a"),
        Change::new().rename("d", "d/inside"),
        Change::new().symlink("kept", "x"),
        Change::new().chmod("missing", 0o600),
    ];
    for change in impossible {
        assert_eq!(failed(world.try_apply(&s, change).await).outcome, Outcome::Failed);
    }
    assert_eq!(world.tree(), before);
    assert!(world.changes(&s).await.into_iter().all(|row| row.net == Net::Unchanged));
}

#[tokio::test]
async fn a_failure_midway_records_what_was_done() {
    let (world, s) = with_tree().await;
    world.provider.at(Moment::Before(1), || Err(io::ErrorKind::StorageFull.into()));
    let operation =
        failed(world.try_apply(&s, Change::new().write("1", "x").write("2", "x").write("3", "x")).await);
    assert_eq!(operation.outcome, Outcome::Partial);
    assert_eq!(
        receipts(&operation),
        ["write target 1 applied", "write target 2 failed", "write target 3 not_started"]
    );
    assert_eq!(world.rows(&s).await, ["added 1", "unchanged 2", "unchanged 3"]);
}

#[tokio::test]
async fn a_state_that_is_not_the_expected_one_writes_nothing() {
    let (world, s) = with_tree().await;
    let change = |expected| Change::new().write("new", "x").write("kept", "5\n").expecting(expected);
    for expected in [Expected::Absent, Expected::content("other")] {
        assert_eq!(
            world.try_apply(&s, change(expected)).await.unwrap_err().denial(),
            Some(DenialKind::Unexpected)
        );
        assert!(!world.path("new").exists());
    }
    let path = world.path("kept");
    world.provider.at(Moment::Before(0), move || fs::write(path, "a person's save\n"));
    failed(world.try_apply(&s, Change::new().write("kept", "5\n").expecting(Expected::content("4\n"))).await);
    assert_eq!(
        (world.text("kept"), world.row(&s, "kept").await.net),
        ("a person's save\n".into(), Net::Unchanged)
    );
}

#[tokio::test]
async fn a_recursive_delete_lists_every_descendant_and_follows_no_link() {
    let (world, s) = with_tree().await;
    world.apply(&s, Change::new().delete_tree("d")).await;
    assert_eq!(
        world.rows(&s).await,
        ["d", "d/.hidden", "d/.hidden/b", "d/a", "d/link"].map(|path| format!("deleted {path}"))
    );
    assert_eq!(Vec::from_iter(world.tree().into_keys()), ["kept"].map(std::path::PathBuf::from));
    let row = world.row(&s, "d/a").await;
    assert_eq!((row.removed, row.evidence), (Some(2), Evidence::Available));
}

#[tokio::test]
async fn a_bounded_manifest_counts_what_it_leaves_out() {
    let (world, _) = with_tree().await;
    let ledger = world
        .builder()
        .limits(Limits { resources_per_operation: 4, ..Limits::default() })
        .open()
        .await
        .unwrap();
    let (s, before) = (ledger.session("s").await.unwrap(), world.tree());
    for change in [Change::new().delete_tree("d"), Change::new().rename("d", "e")] {
        assert_eq!(world.try_apply(&s, change).await.unwrap_err().denial(), Some(DenialKind::Budget));
    }
    assert_eq!(world.tree(), before);
    let moved = world.apply(&s, Change::new().rename("d", "e").bounded_manifest()).await;
    assert_eq!(
        (moved.outcome, moved.receipts.len(), moved.left_out, world.text("e/a")),
        (Outcome::Partial, 4, 6, "1\n2\n".into())
    );
    let deleted = world.apply(&s, Change::new().delete_tree("e").bounded_manifest()).await;
    assert_eq!(
        (deleted.outcome, deleted.receipts[0].outcome, deleted.left_out),
        (Outcome::Partial, Outcome::Partial, 1)
    );
    assert_eq!((world.tree().len(), world.changes(&s).await.coverage.left_out), (1, 7));
}

#[tokio::test]
async fn a_move_credits_no_lines_and_a_later_edit_only_its_own() {
    let (world, s) = with_tree().await;
    world.apply(&s, Change::new().rename("d", "e/f")).await;
    assert_eq!(fs::read_link(world.path("e/f/link")).unwrap().to_str(), Some("../kept"));
    let (from, to) = (world.row(&s, "d/a").await, world.row(&s, "e/f/a").await);
    assert_eq!((from.net, from.removed, from.moved_to), (Net::Moved, Some(0), Some(to.path)));
    assert_eq!((to.net, to.added, to.moved_from), (Net::Moved, Some(0), Some(from.path)));
    world.apply(&s, Change::new().rename("e/f/a", "g").edit("g", "2", "two")).await;
    let row = world.row(&s, "g").await;
    assert_eq!(
        (row.net, row.added, row.removed, row.evidence),
        (Net::Moved, Some(1), Some(1), Evidence::Available)
    );
    let patch = String::from_utf8(world.patch(&s).await).unwrap();
    assert!(patch.contains("rename from d/a\nrename to g\n") && patch.contains(" 1\n-2\n+two\n"), "{patch}");
}

#[tokio::test]
async fn trash_and_restore_round_trip_and_never_overwrite() {
    let (world, s) = with_tree().await;
    let (before, by_user) =
        (world.tree(), async |change| world.try_by(&s, Route::USER_SIDEBAR, change).await);
    by_user(Change::new().trash("d").trash("kept")).await.unwrap();
    assert_eq!((world.tree().len(), world.row(&s, "d/a").await.net), (0, Net::Trashed));
    assert_eq!(world.top().join("data/Trash/info").read_dir().unwrap().count(), 2);
    world.put("kept", "newer");
    failed(by_user(Change::new().restore("kept")).await);
    failed(by_user(Change::new().restore("never-trashed")).await);
    assert_eq!(world.text("kept"), "newer");
    fs::remove_file(world.path("kept")).unwrap();
    by_user(Change::new().restore("d").restore("kept")).await.unwrap();
    assert_eq!((world.tree(), world.row(&s, "d/a").await.net), (before, Net::Reverted));
    assert_eq!(World::tree_of(&world.top().join("data/Trash")).len(), 2);
}

#[tokio::test]
async fn many_files_are_written_together() {
    let (world, s) = with_tree().await;
    let change = (0..600).fold(Change::new(), |change, n| change.write(format!("d/{n}"), n.to_string()));
    assert_eq!(world.apply(&s, change).await.receipts.len(), 600);
    assert_eq!((world.tree().len(), world.text("d/599")), (606, "599".into()));
}
