//! What an undo brings back.

use super::*;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt, fs::symlink};
use whodid_testkit::{Moment, git};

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
