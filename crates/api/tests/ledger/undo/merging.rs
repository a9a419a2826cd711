//! Others' work beside the work that is undone.

use super::*;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use whodid_testkit::Moment;

#[tokio::test]
async fn others_files_and_lines_stay_and_an_overlap_names_its_writer() {
    let world = World::new().await;
    world.put("shared", NINE);
    let (a, b, c) = (world.start("a").await, world.start("b").await, world.start("c").await);
    world.apply(&a, Change::new().write("a", "a\n").edit("shared", "1", "one")).await;
    world.apply(&b, Change::new().write("b", "b\n").edit("shared", "5", "five")).await;
    world.apply(&a, Change::new().edit("shared", "9", "nine")).await;
    assert_eq!(undo(&a).await.restored, ["a", "shared"]);
    assert_eq!((world.text("b"), world.text("shared")), ("b\n".into(), NINE.replace('5', "five")));
    let row = world.row(&a, "shared").await;
    assert_eq!((row.net, row.added, row.removed), (Net::Reverted, Some(0), Some(0)));

    world.apply(&a, Change::new().write("a", "a\n").edit("shared", "2", "two")).await;
    world.apply(&b, Change::new().edit("shared", "two", "TWO")).await;
    world.apply(&c, Change::new().edit("shared", "7", "seven")).await;
    assert_refused(&world, &a, &["shared overlap b"]).await;
    let partial = partly(&a).await;
    assert_eq!((partial.status, refusals(&partial)), (UndoStatus::Partial, vec!["shared overlap b".into()]));
    assert_eq!(partial.restored, ["a"]);
    assert_eq!(partly(&a).await.status, UndoStatus::Refused);

    world.put("shared", world.text("shared").replace("seven", "by hand"));
    assert_refused(&world, &c, &["shared overlap"]).await;
}

#[tokio::test]
async fn a_file_that_others_built_on_or_a_place_that_they_took_is_refused() {
    let world = World::new().await;
    world.put("from", NINE);
    world.put("deleted", NINE);
    let (a, b) = (world.start("a").await, world.start("b").await);
    world.apply(&a, Change::new().write("made", NINE).rename("from", "to").delete("deleted")).await;
    world
        .apply(&b, Change::new().edit("made", "5", "five").write("from", "b\n").write("deleted", "b\n"))
        .await;
    assert_refused(&world, &a, &["deleted overlap b", "from overlap b", "made overlap b", "to overlap b"])
        .await;
}

#[tokio::test]
async fn a_moved_file_takes_others_lines_and_modes_back_with_it() {
    let world = World::new().await;
    world.put("from", NINE);
    let a = world.start("a").await;
    world.apply(&a, Change::new().edit("from", "1", "one").chmod("from", 0o744)).await;
    world.apply(&a, Change::new().rename("from", "new/to")).await;
    world.put("new/to", world.text("new/to").replace('9', "nine"));
    world.put("new/theirs", "stays\n");
    fs::set_permissions(world.path("new/to"), Permissions::from_mode(0o700)).unwrap();
    let undone = undo(&a).await;
    assert_done(&undone);
    assert_eq!(undone.kept, ["new"]);
    assert_eq!(world.tree()[std::path::Path::new("from")], (0o100600, NINE.replace('9', "nine").into()));
    assert_eq!(world.text("new/theirs"), "stays\n");
}

#[tokio::test]
async fn edits_are_followed_to_where_others_moved_the_files() {
    let world = World::new().await;
    world.put("old/edited", NINE);
    let (a, b) = (world.start("a").await, world.start("b").await);
    world.apply(&a, Change::new().edit("old/edited", "1", "one").write("old/made", "x\n")).await;
    world.apply(&b, Change::new().rename("old", "new")).await;
    world
        .apply(
            &b,
            Change::new().rename("new/edited", "last").edit("last", "9", "nine").write("old/edited", "b\n"),
        )
        .await;
    assert_eq!(undo(&a).await.restored, ["last", "new/made"]);
    assert_eq!([world.text("last"), world.text("old/edited")], [&NINE.replace('9', "nine"), "b\n"]);
    assert_eq!(undo(&a).await.recorded_as, None);
}

#[tokio::test]
async fn a_file_that_a_person_made_while_a_write_waited_is_not_the_sessions() {
    let world = World::new().await;
    let a = world.start("a").await;
    let prepared = world.prepare(&a, Change::new().write("file", "mine\nnew\n")).await;
    world.put("file", "mine\nnew\n");
    prepared.commit(Report::done().found("file", "mine\n")).await.unwrap();
    let blame = world.ledger.blame(world.path("file")).await.unwrap();
    assert_eq!(Vec::from_iter(blame.lines.iter().map(|lines| lines.session.is_some())), [false, true]);
    assert_done(&undo(&a).await);
    assert_eq!(world.text("file"), "mine\n");
}

#[tokio::test]
async fn a_save_between_the_plan_and_the_write_is_not_overwritten() {
    let world = World::new().await;
    world.put("file", NINE);
    let (a, path) = (world.start("a").await, world.path("file"));
    world.apply(&a, Change::new().edit("file", "5", "five")).await;
    world.provider.at(Moment::Before(0), move || fs::write(path, "saved\n"));
    assert!(matches!(a.undo(UndoRequest::default()).await, Err(Error::Failed(_))));
    assert_eq!(world.text("file"), "saved\n");
}
