//! Changes that the caller makes, and operations whose result never came.

use std::time::Duration;
use whodid::*;
use whodid_testkit::{Moment, World, panel};

const TEXT: &str = "1\n2\n3\n4\n5\n";

async fn world() -> (World, Session) {
    let world = World::new().await;
    world.put("f", TEXT);
    let session = world.start("s").await;
    (world, session)
}

fn edit() -> Change {
    Change::new().edit("f", "2\n", "two\n").key("k")
}

/// As another process finds it: without the change that was prepared.
async fn resumed(world: &World) -> Prepared {
    let session = world.builder().open().await.unwrap().session("s").await.unwrap();
    let Resumed::Prepared(prepared) = session.resume("k").await.unwrap() else { panic!("not open") };
    prepared
}

#[tokio::test]
async fn a_save_during_the_prompt_or_after_the_edit_is_not_the_sessions() {
    // What the tool found, what is on the disk at the end, and the conflict.
    let cases = [
        (None, "1\ntwo\n3\n4\n5\nPERSON\n", ConflictKind::Interleaved),
        (Some("1\n2\n3\n4\n5\nPERSON\n"), "1\ntwo\n3\n4\n5\nPERSON\n", ConflictKind::Interleaved),
        (Some(TEXT), "1\ntwo\n3\n4\n5\nPERSON\n", ConflictKind::Overwritten),
        (None, "PERSON\n", ConflictKind::Overwritten),
    ];
    for (found, end, kind) in cases {
        let (world, s) = world().await;
        drop(world.prepare(&s, edit()).await);
        world.clock.advance(Duration::from_secs(3600));
        world.put("f", end);
        let report = found.iter().fold(Report::done().wrote(edit()), |report, text| report.found("f", *text));
        resumed(&world).await.commit(report).await.unwrap();
        let (row, patch) = (world.row(&s, "f").await, String::from_utf8(world.patch(&s).await).unwrap());
        assert_eq!(
            (row.added, row.removed, row.conflict.map(|conflict| conflict.kind)),
            (Some(1), Some(1), Some(kind))
        );
        assert!(patch.contains("-2\n+two\n") && !patch.contains("+PERSON"), "{patch}");
    }
}

#[tokio::test]
async fn text_is_verified_however_the_file_spells_it() {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(unit));
    type Spelling<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let spellings: [Spelling; 6] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.trim_end().into(),
        &|text| utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes),
        &|text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        &|text| text.chars().map(|c| c as u8).collect(),
    ];
    let (old, new) = ("caf\u{e9}\n2\n3\nend\n", "caf\u{e9}\ntwo\nand\n3\nend\n");
    for (number, spell) in spellings.into_iter().enumerate() {
        let (world, s) = world().await;
        let change = |path| Change::new().edit(path, "2\n3", "two\nand\n3");
        world.put("f", spell(old));
        world.put("g", spell(old));
        let prepared = world.prepare(&s, change("f")).await;
        world.put("f", spell(new));
        prepared
            .commit(Report::done().found("f", if number == 2 { old.trim_end() } else { old }))
            .await
            .unwrap();
        world.apply(&s, change("g")).await;
        assert_eq!(std::fs::read(world.path("g")).unwrap(), spell(new), "{number}");
        for (path, confidence) in [("f", Confidence::Verified), ("g", Confidence::Performed)] {
            let row = world.row(&s, path).await;
            let found = (row.confidence, row.conflict, row.added, row.removed, row.evidence);
            assert_eq!(found, (confidence, None, Some(2), Some(1), Evidence::Available), "{number}");
        }
    }
}

#[tokio::test]
async fn another_writers_line_endings_and_mark_are_not_the_sessions() {
    type Spelling = fn(&str) -> String;
    let (lf, crlf, marked): (Spelling, Spelling, Spelling) =
        (|text| text.into(), |text| text.replace('\n', "\r\n"), |text| format!("\u{feff}{text}"));
    let new = TEXT.replace('2', "two");
    for (was, is) in [(lf, crlf), (crlf, lf), (lf, marked), (marked, lf)] {
        for (change, found) in
            [(edit(), None), (edit(), Some(TEXT)), (Change::new().write("f", was(&new)), None)]
        {
            let (world, s) = world().await;
            world.put("f", was(TEXT));
            let prepared = world.prepare(&s, change).await;
            world.put("f", is(&new));
            let report = found.iter().fold(Report::done(), |report, text| report.found("f", *text));
            prepared.commit(report).await.unwrap();
            let row = world.row(&s, "f").await;
            assert_eq!(
                (row.added, row.removed, row.conflict.is_some()),
                (Some(1), Some(1), true),
                "{:?}",
                is(TEXT)
            );
            assert_eq!(s.undo(UndoRequest::default()).await.unwrap().refused, []);
            assert_eq!(world.text("f"), is(TEXT));
        }
    }
}

#[tokio::test]
async fn a_tool_may_keep_a_files_line_endings_or_write_its_own() {
    let cases = [
        (Change::new().write("f", "1\ntwo\n"), "1\r\ntwo\r\n"),
        (Change::new().write("f", "1\ntwo\n"), "1\ntwo\n"),
        (Change::new().edit("f", "2\n", "two\n"), "1\r\ntwo\n"),
        (Change::new().edit("f", "1\n2\n", "1\ntwo\n"), "1\ntwo\n"),
    ];
    for (change, end) in cases {
        let (world, s) = world().await;
        world.put("f", "1\r\n2\r\n");
        let prepared = world.prepare(&s, change).await;
        world.put("f", end);
        prepared.commit(Report::done()).await.unwrap();
        assert_eq!(world.row(&s, "f").await.conflict, None, "{end:?}");
        assert_eq!(s.undo(UndoRequest::default()).await.unwrap().refused, []);
        assert_eq!(world.text("f"), "1\r\n2\r\n");
    }
}

#[tokio::test]
async fn a_new_mode_is_the_sessions_only_if_it_said_so() {
    for (change, is_own) in [(edit(), false), (edit().chmod("f", 0o751), true)] {
        let (world, s) = world().await;
        let prepared = world.prepare(&s, change).await;
        world.sh("sed -i s/2/two/ f && chmod 751 f");
        prepared.commit(Report::done()).await.unwrap();
        let patch = String::from_utf8(world.patch(&s).await).unwrap();
        assert_eq!(
            (patch.contains("new mode"), world.row(&s, "f").await.conflict.is_none()),
            (is_own, is_own)
        );
        assert_eq!(s.undo(UndoRequest::default()).await.unwrap().refused, []);
        assert_eq!((&*world.text("f"), world.sh("find f -perm 751").is_empty()), (TEXT, is_own));
    }
}

#[tokio::test]
async fn a_save_during_the_prompt_shows_also_where_the_preimage_is_withheld() {
    for (found, is_disturbed) in [("A=1\n", false), ("A=1\nMINE=1\n", true)] {
        let (world, s) = world().await;
        world.put(".env", "A=1\r\n");
        let prepared = world.prepare(&s, Change::new().write(".env", "A=2\n")).await;
        world.put(".env", "A=2\n");
        prepared.commit(Report::done().found(".env", found)).await.unwrap();
        assert_eq!(world.row(&s, ".env").await.conflict.is_some(), is_disturbed);
    }
}

#[tokio::test]
async fn a_declared_file_is_read_before_and_after() {
    let (world, s) = world().await;
    let prepared = world.prepare(&s, Change::new().declare("f", Verb::Format).by_formatter()).await;
    world.put("f", "1\n2\n");
    let receipt = &prepared.commit(Report::done()).await.unwrap().receipts[0];
    assert_eq!(
        (receipt.role, receipt.confidence, receipt.removed),
        (Role::Formatter, Confidence::Declared, Some(3))
    );
    let applied = world.try_apply(&s, Change::new().declare("f", Verb::Edit)).await;
    assert!(matches!(applied, Err(Error::Invalid(Invalid::NothingToApply))));
}

#[tokio::test]
async fn a_failed_call_owns_what_it_did_and_no_more() {
    let (world, s) = world().await;
    let change = Change::new()
        .write("done", "whole\n")
        .write("cut", "whole\n")
        .write("never", "x")
        .edit("f", "2", "two");
    let prepared = world.prepare(&s, change).await;
    world.put("done", "whole\n");
    world.put("cut", "who");
    world.put("f", "a person's\n");
    prepared.commit(Report::failed()).await.unwrap();
    let rows =
        world.changes(&s).await.into_iter().map(|row| format!("{} {} {}", row.path, row.net, row.outcome));
    assert_eq!(
        Vec::from_iter(rows),
        ["cut added failed", "done added applied", "f unknown interrupted", "never unchanged failed"]
    );
}

#[tokio::test]
async fn a_lease_with_no_result_is_settled_from_the_disk() {
    let cases = [
        (TEXT, Outcome::Aborted, Net::Unchanged),
        ("1\ntwo\n3\n4\n5\n", Outcome::Applied, Net::Modified),
        ("somebody's\n", Outcome::Interrupted, Net::Unknown),
    ];
    for ((end, outcome, net), by_deadline) in cases.into_iter().flat_map(|case| [(case, true), (case, false)])
    {
        let (world, s) = world().await;
        drop((world.prepare(&s, edit()).await, world.shell(&s, Call::new("Bash", "make")).await));
        world.put("f", end);
        world.clock.advance(world.ledger.limits().lease_deadline);
        assert_eq!(world.row(&s, "f").await.outcome, Outcome::Pending);
        if by_deadline {
            world.clock.advance(Duration::from_millis(1))
        } else {
            s.end_open_work(|_| true).await.unwrap()
        }

        let changed = world.changes(&s).await;
        let receipt = &s.receipts(&changed.files[0].path, Page::first()).await.unwrap().receipts[0];
        assert_eq!((receipt.outcome, receipt.recovered, changed.files[0].net), (outcome, true, net));
        assert_eq!(changed.unknown[0].outcome, Outcome::Interrupted);
        assert!(!String::from_utf8(world.patch(&s).await).unwrap().contains("somebody"));
        assert!(matches!(
            (s.resume("k").await, s.resume("other").await),
            (Ok(Resumed::Over), Ok(Resumed::Unknown))
        ));
    }
}

#[tokio::test]
async fn a_lease_is_not_credited_with_the_same_edit_by_another() {
    let (world, s) = world().await;
    let refused = world.prepare(&s, edit()).await;
    world.apply(&world.start("other").await, edit()).await;
    assert_eq!(refused.abort().await.unwrap().outcome, Outcome::Aborted);
}

#[tokio::test]
async fn a_lease_that_names_no_edit_starts_from_what_other_receipts_left() {
    let end = "1\ntwo\n3\n4\n5\nown\n";
    for change in [Change::new().declare("f", Verb::Edit), Change::new().write("f", end)] {
        let (world, s) = world().await;
        let prepared = world.prepare(&s, change).await;
        world.apply(&world.start("other").await, edit()).await;
        world.put("f", end);
        prepared.commit(Report::done()).await.unwrap();
        let (row, patch) = (world.row(&s, "f").await, String::from_utf8(world.patch(&s).await).unwrap());
        assert_eq!((row.added, row.removed), (Some(1), Some(0)));
        assert!(patch.contains("+own") && !patch.contains("+two"), "{patch}");
        assert_eq!(row.conflict.unwrap().by, Some("other".into()));
    }
}

#[tokio::test]
async fn a_changed_accent_in_a_legacy_encoding_is_not_the_sessions() {
    let (world, s) = world().await;
    world.put("f", b"caf\xe9\n2\n");
    let prepared = world.prepare(&s, edit()).await;
    world.put("f", b"caf\xe8\ntwo\n");
    prepared.commit(Report::done()).await.unwrap();
    let row = world.row(&s, "f").await;
    assert_eq!((row.added, row.removed, row.conflict.is_some()), (Some(1), Some(1), true));
}

#[tokio::test]
async fn an_open_or_interrupted_change_is_named_also_after_later_edits() {
    let (world, s) = world().await;
    let left_out = async || {
        let diff = s.diff(DiffRequest::default()).await.unwrap();
        Vec::from_iter(diff.left_out.iter().map(|file| file.reason))
    };
    drop(world.prepare(&s, edit()).await);
    world.put("f", "half\nof it\n");
    assert_eq!(left_out().await, ["pending"]);
    internal::end_leases(&s, |_| true).await.unwrap();
    assert_eq!(left_out().await, ["unknown"]);
    world.apply(&s, Change::new().edit("f", "half", "all")).await;
    assert_eq!(left_out().await, ["interrupted"]);
    let row = world.row(&s, "f").await;
    let conflict = row.conflict.unwrap();
    assert_eq!((conflict.kind, conflict.by, row.added), (ConflictKind::Interleaved, None, Some(1)));
}

#[tokio::test]
async fn work_that_is_done_after_its_lease_has_ended_leaves_a_gap() {
    let (world, s) = world().await;
    let prepared = world.prepare(&s, edit()).await;
    s.end_open_work(|_| true).await.unwrap();
    world.put("f", TEXT.replace('2', "two"));
    assert_eq!(prepared.commit(Report::done()).await.unwrap().outcome, Outcome::Aborted);
    assert_eq!(world.changes(&s).await.coverage.gap_reasons, [GapReason::LateResult]);
}

#[tokio::test]
async fn a_second_delivery_counts_once() {
    let (world, s) = world().await;
    let (first, second) = (world.prepare(&s, edit()).await, world.prepare(&s, edit()).await);
    world.put("f", TEXT.replace('2', "two"));
    let result = first.commit(Report::done()).await.unwrap();
    assert_eq!(second.result().await.unwrap().as_ref(), Some(&result));
    assert_eq!((second.abort().await.unwrap(), world.row(&s, "f").await.receipts), (result, 1));
}

#[tokio::test]
async fn a_path_that_leads_elsewhere_at_commit_is_not_confirmed() {
    let (world, s) = world().await;
    let prepared = world.prepare(&s, Change::new().write("d/f", "x")).await;
    world.put("elsewhere/f", "x");
    std::os::unix::fs::symlink("elsewhere", world.path("d")).unwrap();
    assert_eq!(prepared.commit(Report::done()).await.unwrap().outcome, Outcome::Interrupted);
    assert_eq!(world.row(&s, "d/f").await.net, Net::Unknown);
}

#[tokio::test]
async fn an_apply_that_died_is_settled_before_the_file_changes_again() {
    let cases = [
        (Moment::Before(0), ["aborted", "aborted"]),
        (Moment::Before(1), ["applied", "aborted"]),
        (Moment::End, ["applied"; 2]),
    ];
    for (moment, outcomes) in cases {
        let (world, s) = world().await;
        world.provider.die_at(moment);
        assert!(matches!(world.try_apply(&s, edit().write("g", "x")).await, Err(Error::CutShort)));
        world.apply(&world.start("next").await, Change::new().write("f", "next\n")).await;
        let settled = match world.try_apply(&s, edit().write("g", "x")).await {
            Err(Error::Failed(failure)) => failure.operation,
            result => result.unwrap(),
        };
        assert_eq!(Vec::from_iter(settled.receipts.iter().map(|receipt| receipt.outcome.as_str())), outcomes);
        assert!(settled.receipts.iter().all(|receipt| receipt.recovered));
        assert_eq!(world.text("f"), "next\n");
    }
}

#[tokio::test]
async fn a_live_apply_is_left_alone_and_survives_its_dropped_future() {
    let (world, s) = world().await;
    let ((reached, is_reached), (go_on, may_go_on)) =
        (tokio::sync::oneshot::channel(), std::sync::mpsc::channel());
    world.provider.at(Moment::Before(0), move || {
        reached.send(()).unwrap();
        may_go_on.recv().map_err(std::io::Error::other)
    });
    let context = s.authorize(Route::AGENT_EDIT, &panel(), &edit()).await.unwrap();
    tokio::select! {
        _ = world.ledger.apply(&context, edit()) => panic!("it is held"),
        _ = is_reached => {}
    }
    let other = world.builder().open().await.unwrap().session("s").await.unwrap();
    assert_eq!(world.row(&other, "f").await.outcome, Outcome::Pending);
    go_on.send(()).unwrap();
    let receipt = &world.ledger.apply(&context, edit()).await.unwrap().receipts[0];
    assert_eq!((receipt.outcome, receipt.recovered), (Outcome::Applied, false));
}
