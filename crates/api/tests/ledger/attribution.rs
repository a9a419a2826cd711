//! Who a change belongs to, and how conflicts read.

use std::{fs, time::Duration};
use whodid::*;
use whodid_testkit::{World, git};

const TEXT: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

async fn edited() -> (World, Session) {
    let world = World::new().await;
    world.put("f", TEXT);
    let a = world.start("a").await;
    world.apply(&a, Change::new().edit("f", "2\n", "let two = 2;\n")).await;
    (world, a)
}

fn outside(world: &World, old: &str, new: &str) {
    world.put("f", world.text("f").replace(old, new));
}

async fn conflict(world: &World, session: &Session) -> Option<(ConflictKind, Option<String>, Option<Lines>)> {
    let conflict = world.row(session, "f").await.conflict?;
    Some((conflict.kind, conflict.by.map(|id| id.to_string()), conflict.lines))
}

#[tokio::test]
async fn unrelated_roots_list_only_their_own_files() {
    let world = World::new().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    let (first, second) = (Change::new().write("a.txt", "a"), Change::new().write("b.txt", "b"));
    let (first, second) = (world.prepare(&a, first).await, world.prepare(&b, second).await);
    world.put("b.txt", "b");
    world.put("a.txt", "a");
    first.commit(Report::done()).await.unwrap();
    second.commit(Report::done()).await.unwrap();
    assert_eq!(
        (world.rows(&a).await, world.rows(&b).await),
        (vec!["added a.txt".into()], vec!["added b.txt".into()])
    );
}

#[tokio::test]
async fn a_write_during_a_shell_call_is_no_row() {
    let world = World::new().await;
    let a = world.start("a").await;
    let call = world.shell(&a, Call::new("Bash", "sleep 1")).await;
    world.put("x", "another program");
    assert_eq!(world.changes(&a).await.unknown[0].outcome, Outcome::Pending);
    call.close(Outcome::Applied).await.unwrap();
    let changed = world.changes(&a).await;
    assert_eq!((changed.files.len(), changed.unknown.len(), changed.coverage.unknown), (0, 1, 1));
}

#[tokio::test]
async fn a_conflict_says_what_became_of_the_lines() {
    for (old, new, lines) in [
        ("8\n", "eight\n", Lines::Intact),
        ("let two = 2;", "    let two=2;", Lines::Whitespace),
        ("let two = 2;", "let two =\n    2;", Lines::Whitespace),
        ("\n", "\r\n", Lines::Whitespace),
        ("let two = 2;", "let two = 22;", Lines::Gone),
        ("let two = 2;\n", "", Lines::Gone),
    ] {
        let (world, a) = edited().await;
        outside(&world, old, new);
        assert_eq!(
            conflict(&world, &a).await,
            Some((ConflictKind::Overwritten, None, Some(lines))),
            "{new:?}"
        );
    }
}

#[tokio::test]
async fn a_removal_that_is_taken_back_is_gone() {
    let (world, _) = edited().await;
    let (b, before) = (world.start("b").await, world.text("f"));
    world.apply(&b, Change::new().edit("f", "5\n", "")).await;
    world.put("f", before);
    assert_eq!(conflict(&world, &b).await, Some((ConflictKind::Overwritten, None, Some(Lines::Gone))));
}

#[tokio::test]
async fn only_the_receipt_that_took_the_lines_is_named() {
    let (world, a) = edited().await;
    let (b, c) = (world.start("b").await, world.start("c").await);
    world.apply(&b, Change::new().edit("f", "8", "eight")).await;
    assert_eq!(
        conflict(&world, &a).await,
        Some((ConflictKind::Overwritten, Some("b".into()), Some(Lines::Intact)))
    );
    outside(&world, "two", "TWO");
    world.apply(&b, Change::new().edit("f", "7", "seven")).await;
    assert_eq!(conflict(&world, &a).await, Some((ConflictKind::Overwritten, None, Some(Lines::Gone))));
    outside(&world, "TWO", "two");
    world.apply(&c, Change::new().edit("f", "two", "deux")).await;
    world.apply(&b, Change::new().edit("f", "6", "six")).await;
    assert_eq!(
        conflict(&world, &a).await,
        Some((ConflictKind::Overwritten, Some("c".into()), Some(Lines::Gone)))
    );
}

#[tokio::test]
async fn another_writer_between_two_receipts_stays_out_of_the_diff() {
    let (world, a) = edited().await;
    world.apply(&world.start("b").await, Change::new().edit("f", "3\n", "THEIRS\nTHEIRS\n")).await;
    world.apply(&a, Change::new().edit("f", "4\n", "four\n")).await;
    let row = world.row(&a, "f").await;
    assert_eq!((row.added, row.removed), (Some(2), Some(2)));
    assert_eq!(
        conflict(&world, &a).await,
        Some((ConflictKind::Interleaved, Some("b".into()), Some(Lines::Intact)))
    );
    let patch = String::from_utf8(world.patch(&a).await).unwrap();
    assert!(patch.contains("-2\n+let two = 2;\n 3\n-4\n+four\n") && !patch.contains("THEIRS"), "{patch}");
}

#[tokio::test]
async fn a_formatter_between_two_receipts_hides_neither() {
    let (world, a) = edited().await;
    outside(&world, "let two = 2;", "let two =\n    2;");
    world.apply(&a, Change::new().edit("f", "8", "eight")).await;
    assert_eq!(world.row(&a, "f").await.added, Some(2));
    assert_eq!(conflict(&world, &a).await, Some((ConflictKind::Interleaved, None, Some(Lines::Whitespace))));
}

#[tokio::test]
async fn looking_appends_only_when_the_assessment_changes() {
    let (world, a) = edited().await;
    let (ours, position) =
        (world.text("f"), async || (world.changes(&a).await, world.changes(&a).await).1.position.0);
    let start = position().await;
    outside(&world, "8", "eight");
    assert_eq!(position().await, start + 1);
    outside(&world, "9", "nine");
    world.put("untouched", "x");
    assert_eq!(position().await, start + 1);
    world.put("f", ours);
    assert_eq!(
        (position().await, conflict(&world, &a).await, world.rows(&a).await.len()),
        (start + 2, None, 1)
    );
}

#[tokio::test]
async fn an_open_operation_is_no_conflict_yet() {
    let (world, a) = edited().await;
    let prepared = world.prepare(&a, Change::new().edit("f", "two", "deux")).await;
    outside(&world, "two", "deux");
    let row = world.row(&a, "f").await;
    assert_eq!((row.outcome, row.conflict), (Outcome::Pending, None));
    prepared.commit(Report::done()).await.unwrap();
    let row = world.row(&a, "f").await;
    assert_eq!(
        (row.outcome, row.conflict, row.receipts, row.confidence),
        (Outcome::Applied, None, 2, Confidence::Verified)
    );

    let _left_open = world.prepare(&world.start("b").await, Change::new().write("f", "b\n")).await;
    world.put("f", "b\n");
    assert_eq!(conflict(&world, &a).await, None);
    world.clock.advance(Duration::from_secs(3600));
    assert_eq!(conflict(&world, &a).await, Some((ConflictKind::Overwritten, None, Some(Lines::Gone))));
}

#[tokio::test]
async fn net_zero_rows_stay() {
    let (world, a) = edited().await;
    world.apply(&a, Change::new().write("f", TEXT).write("scratch", "x\n")).await;
    world.apply(&a, Change::new().delete("scratch")).await;
    assert_eq!(world.rows(&a).await, ["reverted f", "transient scratch"]);
    assert!(world.changes(&a).await.into_iter().all(|row| (row.added, row.removed) == (Some(0), Some(0))));
    assert_eq!(world.patch(&a).await, b"");
}

#[tokio::test]
async fn a_file_that_cannot_be_checked_is_unreadable() {
    let world = World::new().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("d/f", "x")).await;
    fs::rename(world.path("d"), world.path("e")).unwrap();
    std::os::unix::fs::symlink("e", world.path("d")).unwrap();
    assert_eq!(world.row(&a, "d/f").await.conflict.unwrap().kind, ConflictKind::Unreadable);
}

#[tokio::test]
async fn another_branch_or_a_vanished_workspace_is_one_notice() {
    let world = World::new().await;
    let git = |arguments: &[&str]| git(&world.path(""), arguments);
    git(&["init", "-q"]);
    git(&["commit", "-qm", "start", "--allow-empty"]);
    let a = world.start("a").await;
    git(&["switch", "-qc", "feature"]);
    world.apply(&a, Change::new().write("f", "x").write("g", "y")).await;
    git(&["add", "-A"]);
    git(&["commit", "-qm", "work"]);
    git(&["switch", "-qc", "same-files"]);
    assert_eq!(world.changes(&a).await.notices, []);
    git(&["switch", "-q", "main"]);
    let changed = world.changes(&a).await;
    let [notice] = &changed.notices[..] else { panic!("{changed:?}") };
    assert_eq!((notice.kind, &notice.worked_on), (NoticeKind::OtherBranch, &Some(Name::new("feature"))));
    assert!(changed.into_iter().all(|row| row.conflict.is_none()));
    fs::remove_dir_all(world.path("")).unwrap();
    assert_eq!(
        Vec::from_iter(world.changes(&a).await.notices.iter().map(|notice| notice.kind)),
        [NoticeKind::WorkspaceGone]
    );
}

#[tokio::test]
async fn pages_join_up_without_loss_or_repeats() {
    let world = World::new().await;
    let a = world.start("a").await;
    for n in [3, 1, 4, 0, 2] {
        world.apply(&a, Change::new().write(n.to_string(), "x").write("0", n.to_string())).await;
        a.spawn(format!("child{n}"), Edge::Task).await.unwrap();
    }
    macro_rules! all {
        ($page:ident => $query:expr, $rows:ident) => {{
            let (mut rows, mut next) = (Vec::new(), Some(Page::first().rows(2)));
            while let Some($page) = next {
                let got = $query.await.unwrap();
                next = $page.next(got.next);
                rows.extend(got.$rows);
            }
            let $page = Page::first();
            assert_eq!(rows, $query.await.unwrap().$rows);
            rows.len()
        }};
    }
    assert_eq!(all!(page => a.files_changed(page), files), 5);
    assert_eq!(all!(page => a.receipts(&LogicalPath::from_bytes(b"0"), page), receipts), 5);
    assert_eq!(all!(page => world.ledger.sessions(None, page), sessions), 6);
    let forged = Page::first().next(Some("1.7".parse().unwrap())).unwrap();
    assert!(matches!(a.files_changed(forged).await, Err(Error::Invalid(Invalid::Cursor))));
}

#[tokio::test]
async fn a_mode_that_another_writer_set_between_two_receipts_is_not_in_the_patch() {
    let world = World::new().await;
    world.put("f", "1\n");
    let s = world.start("s").await;
    let has_new_mode = async || String::from_utf8(world.patch(&s).await).unwrap().contains("new mode 100755");
    world.apply(&s, Change::new().write("f", "2\n")).await;
    world.apply(&world.start("other").await, Change::new().chmod("f", 0o700)).await;
    world.apply(&s, Change::new().write("f", "3\n")).await;
    assert!(!has_new_mode().await);
    world.apply(&s, Change::new().chmod("f", 0o755)).await;
    assert!(has_new_mode().await);
}

#[tokio::test]
async fn an_edit_that_is_taken_back_is_reverted_whatever_others_did_in_between() {
    for script in ["echo theirs >> f", "chmod +x f"] {
        let (world, a) = edited().await;
        world.sh(script);
        world.apply(&a, Change::new().edit("f", "let two = 2;\n", "2\n")).await;
        let row = world.row(&a, "f").await;
        assert_eq!((row.net, row.conflict.unwrap().kind), (Net::Reverted, ConflictKind::Interleaved));
        for (net, rows) in [(Net::Reverted, 1), (Net::Modified, 0)] {
            let filter = FileFilter { net: Some(net), ..FileFilter::default() };
            assert_eq!(a.files_matching(filter, Page::first()).await.unwrap().files.len(), rows);
        }
        world.apply(&a, Change::new().edit("f", "3\n", "three\n")).await;
        assert_eq!(world.row(&a, "f").await.net, Net::Modified);
    }
}

#[tokio::test]
async fn an_edit_during_a_rebase_is_on_the_branch_that_is_rebased() {
    let world = World::new().await;
    world.sh("git init -qb feature && for n in 1 2; do git commit -qm $n --allow-empty; done");
    let a = world.start("a").await;
    world.sh("git -c 'sequence.editor=echo break >>' rebase -qi HEAD~");
    world.apply(&a, Change::new().write("f", "resolved\n")).await;
    world.put("f", "theirs\n");
    assert_eq!(world.changes(&a).await.notices[0].checked_out, None);
    world.sh("git rebase --continue");
    assert_eq!(world.changes(&a).await.notices, []);
    assert_eq!(conflict(&world, &a).await, Some((ConflictKind::Overwritten, None, Some(Lines::Gone))));
    world.put("f", "resolved\n");
    assert_eq!(a.undo(UndoRequest::default()).await.unwrap().restored, ["f"]);
}
