//! Taking a session's work back.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt, fs::symlink};
use std::time::Duration;
use whodid::*;
use whodid_testkit::{Moment, World, git};

const NINE: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

pub async fn undo(session: &Session) -> Undo {
    session.undo(UndoRequest::default()).await.unwrap()
}

async fn partly(session: &Session) -> Undo {
    session.undo(UndoRequest { partial: true, ..UndoRequest::default() }).await.unwrap()
}

async fn only(session: &Session, path: &str) -> Undo {
    session.undo(UndoRequest { paths: vec![path.into()], ..UndoRequest::default() }).await.unwrap()
}

pub async fn undo_again(world: &World, first: &Undo) -> Undo {
    undo(&world.ledger.session(first.recorded_as.as_ref().unwrap()).await.unwrap()).await
}

/// Each refusal as `path reason [session]`.
fn refusals(undo: &Undo) -> Vec<String> {
    let by = |refusal: &Refusal| refusal.by.as_ref().map(|by| format!(" {by}")).unwrap_or_default();
    undo.refused.iter().map(|refusal| format!("{} {}{}", refusal.path, refusal.reason, by(refusal))).collect()
}

#[track_caller]
fn assert_done(undo: &Undo) {
    assert_eq!((undo.status, refusals(undo)), (UndoStatus::Done, vec![]));
}

async fn assert_refused(world: &World, session: &Session, expected: &[&str]) {
    let before = world.tree();
    let undo = undo(session).await;
    assert_eq!(refusals(&undo), expected);
    assert_eq!((undo.status, undo.restored.len(), undo.recorded_as), (UndoStatus::Refused, 0, None));
    assert_eq!(world.tree(), before);
}

/// A session that has done one of everything. Returns the tree as it was before.
async fn busy(world: &World) -> (Session, Tree) {
    for name in
        ["edited", "deleted", "moved", "replaced", "left", "right", "old/deep/file", "tree/a/b", "chain"]
    {
        world.put(name, format!("{name}\n{NINE}"));
    }
    for name in ["image", "binned/image", "folder/image"] {
        world.put(name, format!("\0{name}"));
    }
    world.put("script", "#!/bin/sh\n");
    world.put("then-a-folder", "file\n");
    symlink("edited", world.path("link")).unwrap();
    symlink("edited", world.path("then-a-file")).unwrap();
    for (path, mode) in [("deleted", 0o640), ("tree/a", 0o750)] {
        fs::set_permissions(world.path(path), Permissions::from_mode(mode)).unwrap();
    }
    let (before, a) = (world.tree(), world.start("a").await);
    let child = a.spawn("child", Edge::Task).await.unwrap();
    let change = Change::new;
    for (session, change) in [
        (&a, change().edit("edited", "5", "five").delete("deleted").write("new/deep/file", "new\n")),
        (&child, change().rename("moved", "there/moved").edit("there/moved", "5", "five")),
        (&a, change().rename("chain", "moved").rename("image", "picture").rename("folder", "renamed")),
        (&a, change().rename("left", "spare")),
        (&a, change().rename("right", "left")),
        (&a, change().rename("spare", "right")),
        (&child, change().delete_tree("old").delete_tree("tree").chmod("script", 0o755)),
        (
            &a,
            change()
                .delete("replaced")
                .symlink("replaced", "edited")
                .delete("link")
                .symlink("link", "script"),
        ),
        (&a, change().delete("then-a-folder").delete("then-a-file")),
        (
            &a,
            change().write("then-a-folder/file", "x\n").write("then-a-file", "x\n").write("made", "\0binary"),
        ),
    ] {
        world.apply(session, change).await;
    }
    world.try_by(&a, Route::USER_SIDEBAR, change().trash("binned")).await.unwrap();
    child.archive().await.unwrap();
    (a, before)
}

type Tree = std::collections::BTreeMap<std::path::PathBuf, (u32, Vec<u8>)>;

#[tokio::test]
async fn every_verb_comes_back_and_so_does_the_undo() {
    let world = World::new().await;
    let (a, before) = busy(&world).await;
    let after = world.tree();
    let first = undo(&a).await;
    assert_done(&first);
    assert_eq!(before, world.tree());
    assert_eq!(first.trashed, ["made"]);
    for row in world.changes(&a).await {
        assert!(matches!(row.net, Net::Reverted | Net::Transient), "{} is {}", row.path, row.net);
        assert_eq!(row.conflict, None);
    }
    let last = world.ledger.log(world.path("edited"), Page::first()).await.unwrap().receipts.pop().unwrap();
    assert_eq!(
        (last.origin, last.route, Some(last.session)),
        (Origin::User, Route::USER_UNDO, first.recorded_as.clone())
    );

    let rerun = undo(&a).await;
    assert_done(&rerun);
    assert_eq!((rerun.restored.len(), rerun.recorded_as), (0, None));

    assert_done(&undo_again(&world, &first).await);
    assert_eq!(world.tree(), after);
    assert_done(&undo(&a).await);
    assert_eq!(before, world.tree());
}

#[tokio::test]
async fn a_kill_at_any_step_leaves_files_whole_and_a_rerun_finishes() {
    for step in 0.. {
        let world = World::new().await;
        let (a, before) = busy(&world).await;
        let after = world.tree();
        world.provider.die_at(Moment::Before(step));
        assert!(matches!(a.undo(UndoRequest::default()).await, Err(Error::CutShort)));
        let killed = world.tree();
        assert_done(&undo(&a).await);
        let restored = world.tree();
        assert_eq!(before, restored, "killed before step {step}");
        for (path, (_, bytes)) in &killed {
            let is_whole = after.values().chain(restored.values()).any(|(_, known)| known == bytes);
            assert!(is_whole, "{path:?} after step {step}");
        }
        if killed == restored {
            return assert!(step > 25, "only {step} steps");
        }
    }
}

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
async fn paths_operations_and_positions_narrow_it() {
    let world = World::new().await;
    world.put("file", NINE);
    world.put("from", NINE);
    let a = world.start("a").await;
    let mut operations = Vec::new();
    for (old, new) in [("1", "one"), ("4", "four"), ("6", "six"), ("9", "nine")] {
        operations.push(world.apply(&a, Change::new().edit("file", old, new)).await);
    }
    let within = async |extent| a.undo(UndoRequest { extent, ..UndoRequest::default() }).await;
    assert_done(&within(Extent::After(operations[1].receipts[0].position)).await.unwrap());
    assert_eq!(world.text("file"), NINE.replace('1', "one").replace('4', "four"));
    for restored in [1, 0] {
        assert_eq!(within(Extent::Operation(operations[0].id)).await.unwrap().restored.len(), restored);
        assert_eq!(world.text("file"), NINE.replace('4', "four"));
    }
    let error = within(Extent::Operation(Position(9999))).await.unwrap_err();
    assert_eq!(error.to_string(), "the session has no operation at position 9999");

    world.apply(&a, Change::new().write("x/y/z", "z\n").rename("from", "to")).await;
    assert_eq!(only(&a, "x/y/z").await.restored, ["x", "x/y", "x/y/z"]);
    assert_eq!(only(&a, "to").await.restored, ["from", "to"]);
    assert_eq!(refusals(&only(&a, "typo").await), ["typo not_changed"]);
    assert_eq!(world.text("file"), NINE.replace('4', "four"));
}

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
async fn content_that_cannot_be_kept_is_named_and_never_previewed() {
    let world = World::new().await;
    world.put("file", NINE);
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", "\0now binary").write(".env", "KEY=canary\n")).await;
    let planned = a.undo(UndoRequest { dry_run: true, ..UndoRequest::default() }).await.unwrap();
    assert_eq!(planned.irreversible, ["file"]);
    assert_eq!(planned.trashed, [".env"]);
    assert_eq!(planned.patch.unwrap().0, b"");
}

#[tokio::test]
async fn a_dry_run_writes_nothing_and_its_patch_is_what_the_undo_does() {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    ["edited", "deleted", "from"].iter().for_each(|name| world.put(name, format!("{name}\n{NINE}")));
    let (before, a) = (world.tree(), world.start("a").await);
    let change = Change::new().edit("edited", "5", "five").delete("deleted").write("made", "x\n");
    world.apply(&a, change.rename("from", "to").edit("to", "1", "one")).await;
    let (after, position) = (world.tree(), world.changes(&a).await.position);
    let planned = a.undo(UndoRequest { dry_run: true, ..UndoRequest::default() }).await.unwrap();
    assert_eq!((world.tree(), world.changes(&a).await.position), (after, position));
    assert_eq!(planned.restored, ["deleted", "edited", "from", "made", "to"]);
    fs::write(world.top().join("patch"), planned.patch.unwrap().0).unwrap();
    git(&world.path(""), &["apply", "../patch"]);
    assert_eq!(world.tree(), before);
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
async fn it_reaches_the_lineages_workspaces_and_granted_folders_only() {
    let world = World::with(|builder, top| builder.grant(top.join("granted"))).await;
    let [granted, worktree] = ["granted", "worktree"].map(|name| world.top().join(name));
    [&granted, &worktree].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let a = world.start("a").await;
    let child = a.spawn_with(NewSession::new("child").folder(&worktree), Edge::Task).await.unwrap();
    world.apply(&child, Change::new().write("own", "x\n").write(granted.join("far"), "x\n")).await;
    child.delete().await.unwrap();

    let ungranted = world.builder().open().await.unwrap();
    let partial = partly(&ungranted.session("a").await.unwrap()).await;
    assert_eq!(refusals(&partial), [format!("{} outside", granted.join("far").display())]);
    assert!(!worktree.join("own").exists() && granted.join("far").exists());
    assert_done(&undo(&child).await);
    assert!(!granted.join("far").exists());
}

#[tokio::test]
async fn a_root_that_is_no_longer_recorded_can_still_be_undone() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", "x\n")).await;
    a.stop_recording().await.unwrap();
    let undone = undo(&a).await;
    assert_eq!((undone.restored.len(), undone.not_covered[0].kind), (1, Uncovered::Unrecorded));
    assert_done(&undo_again(&world, &undone).await);
    assert_eq!(world.text("file"), "x\n");
}

#[tokio::test]
async fn any_text_under_any_name_comes_back_byte_for_byte() {
    type Spelling<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        move |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    let spellings: [(&[u8], Spelling); 6] = [
        ("文書".as_bytes(), &|text| text.replace('\n', "\r\n").into()),
        ("e\u{301}".as_bytes(), &|text| format!("\u{feff}{text}").into()),
        (b"new\nline", &|text| text.trim_end().into()),
        (b":colon", &utf16(u16::to_le_bytes)),
        (b"-dash", &utf16(u16::to_be_bytes)),
        (b"\xff\xfe", &|text| [b"\xe9", text.as_bytes()].concat()),
    ];
    for (name, spell) in spellings {
        let (world, name) = (World::new().await, OsStr::from_bytes(name));
        world.put(name, spell(NINE));
        let a = world.start("a").await;
        world.apply(&a, Change::new().edit(name, "2\n3", "two\nthree\nmore").edit(name, "9", "nine")).await;
        let row = world.changes(&a).await.files.remove(0);
        assert_eq!((row.added, row.removed, row.conflict), (Some(4), Some(3), None));
        let edited = NINE.replace("2\n3", "two\nthree\nmore").replace('9', "nine");
        world.put(name, spell(&edited.replace('6', "six")));
        let blame = world.ledger.blame(world.path(name)).await.unwrap();
        let own = blame.lines.iter().filter(|lines| lines.session.is_some());
        assert_eq!(Vec::from_iter(own.map(|lines| (lines.start, lines.end))), [(2, 4), (10, 10)]);
        assert_eq!(undo(&a).await.restored[0].as_bytes(), name.as_bytes());
        assert_eq!(fs::read(world.path(name)).unwrap(), spell(&NINE.replace('6', "six")), "{name:?}");
    }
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
