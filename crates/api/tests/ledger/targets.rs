//! What a path names, and what may be reached.

use std::fs;
use std::os::unix::fs::symlink;
use whodid::*;
use whodid_testkit::{Moment, World, git, panel};

async fn denial(world: &World, session: &Session, change: Change) -> Option<DenialKind> {
    world.try_apply(session, change).await.unwrap_err().denial()
}

#[tokio::test]
async fn aliases_share_a_row_and_saving_by_rename_keeps_it() {
    let world = World::new().await;
    world.put("real/f", "1\n");
    symlink("real", world.path("alias")).unwrap();
    symlink("real/f", world.path("link")).unwrap();
    let s = world.start("s").await;
    for (number, name) in ["alias/f", "link", "./real/../real//f"].into_iter().enumerate() {
        world.apply(&s, Change::new().write(name, number.to_string())).await;
    }
    let prepared = world.prepare(&s, Change::new().write(world.path("real/f"), "saved")).await;
    world.put("real/tmp", "saved");
    fs::rename(world.path("real/tmp"), world.path("real/f")).unwrap();
    prepared.commit(Report::done()).await.unwrap();
    assert_eq!(
        (world.rows(&s).await, world.row(&s, "alias/f").await.receipts),
        (vec!["modified alias/f".into()], 4)
    );
    assert_eq!(world.ledger.log(world.path("link"), Page::first()).await.unwrap().receipts.len(), 4);
    assert!(world.path("link").is_symlink());
    fs::remove_file(world.path("alias")).unwrap();
    symlink("elsewhere", world.path("alias")).unwrap();
    let row = world.row(&s, "alias/f").await;
    assert_eq!(s.receipts(&row.path, Page::first()).await.unwrap().receipts.len(), 4);
}

#[tokio::test]
async fn a_write_follows_a_dangling_link_and_a_delete_or_move_takes_the_link() {
    let world = World::new().await;
    let s = world.start("s").await;
    world.apply(&s, Change::new().symlink("link", "made/later")).await;
    assert_eq!(world.row(&s, "link").await.kind, Kind::Symlink);
    world.apply(&s, Change::new().write("link", "x")).await;
    world.apply(&s, Change::new().rename("link", "renamed")).await;
    assert!(world.path("renamed").is_symlink());
    world.apply(&s, Change::new().delete("renamed")).await;
    assert_eq!((world.text("made/later"), world.tree().len()), ("x".into(), 2));
    symlink("loop", world.path("loop")).unwrap();
    assert!(matches!(world.try_apply(&s, Change::new().write("loop", "x")).await, Err(Error::Path { .. })));
}

#[tokio::test]
async fn outside_is_denied_by_the_physical_target_unless_granted() {
    let world = World::with(|builder, top| builder.grant(top.join("granted"))).await;
    let (outside, s) = (world.top().join("work-sibling"), world.start("s").await);
    fs::create_dir(&outside).unwrap();
    symlink(&outside, world.path("out")).unwrap();
    symlink(outside.join("new"), world.path("dangling")).unwrap();
    world.put("f", "x");
    let write = |path: &str| Change::new().write(path, "x");
    let escapes = [
        write("../work-sibling/f"),
        write("out/f"),
        write("dangling"),
        Change::new().rename("f", "out/f"),
        Change::new().delete_tree("."),
    ];
    for change in escapes {
        assert_eq!(denial(&world, &s, change).await, Some(DenialKind::Outside));
    }
    assert_eq!(World::tree_of(&outside).len(), 0);
    let operation = world.apply(&s, write("../granted/f")).await;
    assert_eq!(operation.receipts[1].path.as_path(), world.top().join("granted/f"));
    assert_eq!(s.diff(DiffRequest::default()).await.unwrap().left_out[0].reason, "outside");
}

#[tokio::test]
async fn the_ledgers_own_storage_is_refused_and_gets_no_row() {
    let world = World::with(|builder, _| builder.grant("/")).await;
    let s = world.start("s").await;
    symlink(world.store(), world.path("link")).unwrap();
    for change in [
        Change::new().write("link/journal", "x"),
        Change::new().delete_tree("../store"),
        Change::new().mkdir("link/x"),
    ] {
        assert_eq!(denial(&world, &s, change).await, Some(DenialKind::OwnStorage));
    }
    assert_eq!(world.rows(&s).await, [""; 0]);
    assert_eq!(
        denial(&world, &s, Change::new().delete_tree(world.top())).await,
        Some(DenialKind::OwnStorage)
    );
}

#[tokio::test]
async fn an_ancestor_swapped_for_a_link_changes_nothing_outside() {
    for is_late in [false, true] {
        let world = World::new().await;
        world.put("d/f", "inside");
        world.put("../outside/f", "inside");
        let (s, change) = (world.start("s").await, Change::new().write("d/f", "changed"));
        let context = s.authorize(Route::AGENT_WRITE, &panel(), &change).await.unwrap();
        let (folder, away, outside) = (world.path("d"), world.path("away"), world.top().join("outside"));
        let swap = move || fs::rename(&folder, away).and_then(|()| symlink(outside, folder));
        if is_late {
            world.provider.at(Moment::Before(0), swap)
        } else {
            swap().unwrap()
        }

        assert_eq!(
            world.ledger.apply(&context, change).await.unwrap_err().denial(),
            Some(DenialKind::TargetMoved)
        );
        assert_eq!((world.text("../outside/f"), world.text("away/f")), ("inside".into(), "inside".into()));
        assert_eq!(World::tree_of(&world.top().join("outside")).len(), 1);
        let row = world.row(&s, "d/f").await;
        assert_eq!((row.net, row.outcome, row.receipts), (Net::Unchanged, Outcome::Denied, 1));
    }
}

#[tokio::test]
async fn two_hard_links_in_one_operation_are_detected() {
    let world = World::new().await;
    world.put("d/a", "x");
    fs::hard_link(world.path("d/a"), world.path("d/b")).unwrap();
    let s = world.start("s").await;
    assert_eq!(
        denial(&world, &s, Change::new().write("d/a", "1").write("d/b", "2")).await,
        Some(DenialKind::SameFile)
    );
    assert_eq!(world.apply(&s, Change::new().delete_tree("d")).await.receipts.len(), 3);
}

#[tokio::test]
async fn a_socket_is_never_opened() {
    let world = World::new().await;
    let (_listener, s) =
        (std::os::unix::net::UnixListener::bind(world.path("socket")).unwrap(), world.start("s").await);
    assert!(std::process::Command::new("mkfifo").arg(world.path("fifo")).status().unwrap().success());
    for name in ["socket", "fifo"] {
        assert_eq!(
            denial(&world, &s, Change::new().edit(name, "a", "b")).await,
            Some(DenialKind::SpecialFile)
        );
        world.prepare(&s, Change::new().write(name, "x")).await.abort().await.unwrap();
        world.apply(&s, Change::new().delete(name)).await;
    }
    assert_eq!(world.rows(&s).await, ["deleted fifo", "deleted socket"]);
}

#[tokio::test]
async fn names_fold_only_where_the_filesystem_folds_them() {
    for (folds, rows) in [(false, 3), (true, 1)] {
        let world = World::new().await;
        if folds {
            world.provider.fold_names();
        }
        let s = world.start("s").await;
        for name in ["Caf\u{e9}", "caf\u{e9}", "Cafe\u{301}"] {
            world.apply(&s, Change::new().write(name, name)).await;
        }
        assert_eq!((world.rows(&s).await.len(), world.tree().len()), (rows, rows));
    }
}

#[tokio::test]
async fn a_provider_that_cannot_write_safely_is_denied_before_any_change() {
    let world = World::new().await;
    world.provider.become_unsafe();
    let s = world.start("s").await;
    assert_eq!(denial(&world, &s, Change::new().write("f", "x")).await, Some(DenialKind::UnsafeProvider));
    assert!(world.tree().is_empty());
}

#[tokio::test]
async fn worktrees_of_one_repository_share_their_sessions() {
    let world = World::new().await;
    world.put("deep/f", "x");
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["commit", "-qm", "start", "--allow-empty"]);
    git(&world.path(""), &["worktree", "add", "-q", "../second"]);
    let first = world.ledger.start("first", world.path("deep")).await.unwrap();
    world.ledger.start("second", world.top().join("second")).await.unwrap();
    assert_eq!(first.workspace().as_path(), world.path(""));
    let listed = world.ledger.sessions(Some(&world.path("")), Page::first()).await.unwrap().sessions;
    assert_eq!(
        Vec::from_iter(listed.iter().map(|s| s.branch.as_ref().unwrap().as_str())),
        ["second", "main"]
    );
    assert_eq!(*world.ledger.latest(&world.path("deep")).await.unwrap().unwrap().id(), "first");
}
