//! Each limit just under, at and over, and the settings that set them.

use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

fn budget<T: std::fmt::Debug>(result: Result<T>) -> Option<Budget> {
    match result {
        Ok(_) => None,
        Err(Error::Denied(denial)) => {
            let budget = denial.budget.unwrap();
            assert!(denial.to_string().contains(&format!("raise {budget}")));
            Some(budget)
        }
        Err(error) => panic!("{error}"),
    }
}

fn files(count: u64) -> Change {
    (0..count).fold(Change::new(), |change, n| change.write(n.to_string(), n.to_string()))
}

fn bytes(name: &str, count: u64) -> Change {
    Change::new().write(name, name.repeat(count as usize))
}

#[tokio::test]
async fn over_a_budget_nothing_is_stored_or_written() {
    type Case = (Budget, fn(&mut Limits) -> &mut u64, fn(u64) -> Change);
    let cases: [Case; 5] = [
        (Budget::Receipts, |limits| &mut limits.receipts_per_root, files),
        (Budget::Resources, |limits| &mut limits.resources_per_operation, files),
        (Budget::SessionEvidence, |limits| &mut limits.evidence_per_session, |count| bytes("a", count)),
        (Budget::RootEvidence, |limits| &mut limits.evidence_per_root, |count| bytes("a", count)),
        (Budget::StoreEvidence, |limits| &mut limits.evidence_per_store, |count| bytes("a", count)),
    ];
    for ((name, limit, change), amount) in
        cases.into_iter().flat_map(|case| [4, 5, 6].map(|amount| (case, amount)))
    {
        let mut limits = Limits::default();
        *limit(&mut limits) = 5;
        let (world, is_over) = (World::limited(limits).await, amount > 5);
        let s = world.start("s").await;
        assert_eq!(budget(world.try_apply(&s, change(amount)).await), is_over.then_some(name));
        assert_eq!(
            (world.tree().is_empty(), world.stored_contents().is_empty()),
            (is_over, is_over),
            "{name}"
        );
    }
}

#[tokio::test]
async fn metadata_is_reserved_for_the_outcome_and_the_limit_is_exact() {
    let world = World::new().await;
    let (mut denied, mut allowed) = (0, 4096);
    // Positions and keys keep one width, so every attempt asks for the same number of bytes.
    for attempt in 10.. {
        let limit = u64::midpoint(denied, allowed);
        if limit == denied {
            break;
        }
        let ledger = world
            .builder()
            .limits(Limits { metadata_per_root: limit, ..Limits::default() })
            .open()
            .await
            .unwrap();
        let (s, name) =
            (ledger.start(attempt.to_string(), world.path("")).await.unwrap(), attempt.to_string());
        let change = Change::new().write(&name, "x").key("k");
        let context = s.authorize(Route::AGENT_WRITE, &"p".into(), &change).await.unwrap();
        match ledger.prepare(&context, change).await {
            Ok(prepared) => {
                world.put(&name, "x");
                assert_eq!(prepared.commit(Report::done()).await.unwrap().outcome, Outcome::Applied);
                allowed = limit;
            }
            refused => denied = (assert_eq!(budget(refused), Some(Budget::Metadata)), limit).1,
        }
    }
    assert!(denied + 1 == allowed && (300..500).contains(&allowed), "{allowed}");
}

#[tokio::test]
async fn sessions_share_their_roots_evidence_and_a_content_counts_once() {
    let world =
        World::limited(Limits { evidence_per_session: 10, evidence_per_root: 15, ..Limits::default() }).await;
    let root = world.start("root").await;
    let child = root.spawn("child", Edge::Task).await.unwrap();
    world.apply(&root, bytes("a", 10)).await;
    world.apply(&root, Change::new().write("copy", "a".repeat(10))).await;
    assert_eq!(budget(world.try_apply(&root, bytes("b", 1)).await), Some(Budget::SessionEvidence));
    assert_eq!(budget(world.try_apply(&child, bytes("b", 6)).await), Some(Budget::RootEvidence));

    // What a lease did not declare has happened by the time it is known, so it is recorded.
    let prepared = world.prepare(&child, Change::new().declare("late", Verb::Write)).await;
    world.put("late", "more than there is room for\n");
    prepared.commit(Report::done()).await.unwrap();
    let row = world.row(&root, "late").await;
    assert_eq!(
        (row.net, row.added, row.evidence, world.stored_contents().len()),
        (Net::Added, Some(1), Evidence::Unavailable, 1)
    );
}

#[tokio::test]
async fn at_the_stores_cap_the_longest_idle_evidence_expires() {
    let world = World::limited(Limits { evidence_per_store: 30, ..Limits::default() }).await;
    let [busy, oldest, older, new] =
        [world.start("b").await, world.start("o").await, world.start("p").await, world.start("n").await];
    let _open = world.prepare(&busy, bytes("b", 10)).await;
    for session in [&oldest, &older, &new] {
        world.clock.advance(Duration::from_secs(60));
        world.apply(session, bytes(session.id().as_str(), 10)).await;
    }
    assert_eq!(
        [world.row(&oldest, "o").await.evidence, world.row(&older, "p").await.evidence],
        [Evidence::Expired, Evidence::Available]
    );
    assert_eq!(budget(world.try_apply(&new, bytes("x", 11)).await), Some(Budget::StoreEvidence));
    assert_eq!(world.row(&older, "p").await.evidence, Evidence::Available);
    world.ledger.upkeep().await.unwrap();
    assert_eq!(world.stored_contents().len(), 3);
}

#[tokio::test]
async fn large_and_binary_files_keep_a_link_and_no_copy() {
    let world =
        World::limited(Limits { evidence_per_resource: 5, hashed_file: 6, ..Limits::default() }).await;
    let s = world.start("s").await;
    for (name, count) in [("a", 4), ("b", 5), ("c", 6), ("d", 7)] {
        world.apply(&s, bytes(name, count)).await;
    }
    world.apply(&s, Change::new().write("e", b"\0PNG").artifact("artifact://run/7")).await;
    let rows = world.changes(&s).await.files;
    let evidence = Vec::from_iter(rows.iter().map(|row| row.evidence.as_str()));
    assert_eq!(
        (evidence, world.stored_contents().len()),
        (vec!["available", "available", "oversized", "oversized", "binary"], 2)
    );
    assert_eq!((rows[4].artifact.as_ref().unwrap().as_str(), rows[4].added), ("artifact://run/7", None));
    assert!(rows.iter().all(|row| row.conflict.is_none()));
    assert_eq!(
        s.inspect("c").await.unwrap().unwrap().states.unwrap().1.file().unwrap().digest,
        host::Digest::of(b"cccccc")
    );
    assert_eq!(
        Vec::from_iter(s.diff(DiffRequest::default()).await.unwrap().left_out.iter().map(|file| file.reason)),
        ["oversized", "oversized", "binary"]
    );
}

#[tokio::test]
async fn a_huge_sparse_file_is_only_metadata() {
    let world = World::new().await;
    let (file, s) = (std::fs::File::create(world.path("huge")).unwrap(), world.start("s").await);
    file.set_len(2 << 30).unwrap();
    let prepared = world.prepare(&s, Change::new().edit("huge", "a", "b")).await;
    file.set_len((2 << 30) + 1).unwrap();
    prepared.commit(Report::done()).await.unwrap();
    let row = world.row(&s, "huge").await;
    assert_eq!(
        (row.net, row.evidence, row.conflict, world.stored_contents().len()),
        (Net::Modified, Evidence::Oversized, None, 0)
    );
}

#[tokio::test]
async fn depth_page_patch_and_payload_have_their_limits() {
    let limits = Limits {
        spawn_depth: 2,
        max_page_rows: 3,
        page_rows: 2,
        evidence_per_resource: 8,
        payload: 10,
        ..Limits::default()
    };
    let world = World::limited(limits).await;
    let root = world.start("0").await;
    let deepest = root.spawn("1", Edge::Task).await.unwrap().spawn("2", Edge::Task).await.unwrap();
    assert!(matches!(deepest.spawn("3", Edge::Task).await, Err(Error::Invalid(Invalid::TooDeep(2)))));

    world.apply(&root, files(5)).await;
    let rows = async |page| root.files_changed(page).await.ok().map(|changed| changed.files.len());
    assert_eq!(rows(Page::first()).await, Some(2));
    for (asked, got) in [(0, None), (2, Some(2)), (3, Some(3)), (4, None)] {
        assert_eq!(rows(Page::first().rows(asked)).await, got);
    }
    let first_patch = async |patch| {
        let ledger = world.builder().limits(Limits { patch, ..Limits::default() }).open().await.unwrap();
        ledger.session("0").await.unwrap().diff(DiffRequest::default()).await.unwrap().files.remove(0)
    };
    let whole = first_patch(u64::MAX).await.patch.0.len() as u64;
    for (limit, cut) in [(whole + 1, false), (whole, false), (whole - 1, true)] {
        let file = first_patch(limit).await;
        assert!(file.cut == cut && file.patch.0.len() as u64 <= limit);
    }
    for size in [9, 10, 11] {
        world.put("large", format!("{:size$}", "x"));
        assert_eq!(world.try_apply(&root, Change::new().edit("large", "x", "y")).await.is_ok(), size <= 10);
    }
}

#[test]
fn settings_load_as_people_save_them() {
    let text = "retention = \"counts\"\n\n[limits]\nevidence_per_root = \"2 GiB\"\npatch = 100\nhook_time = \"1500ms\"\nreceipt_lifetime = \"90d\"\n";
    let (hook_time, receipt_lifetime) = (Duration::from_millis(1500), Some(Duration::from_secs(90 * 86_400)));
    let limits =
        Limits { evidence_per_root: 2 << 30, patch: 100, hook_time, receipt_lifetime, ..Limits::default() };
    for text in [text.to_owned(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        let config: Config = text.parse().unwrap();
        assert_eq!((config.retention, config.limits), (Retention::Counts, limits.clone()));
    }
}

#[test]
fn a_wrong_key_or_value_is_named_with_its_line() {
    for (line, named) in [
        ("pach = 1", "pach"),
        ("hook_time = 5", "hook_time"),
        ("page_rows = -1", "page_rows"),
        ("max_page_rows = 0", "max_page_rows"),
        ("lease_deadline = \"-1h\"", "lease_deadline"),
        ("patch = ", "patch"),
    ] {
        let error =
            format!("\u{feff}# mine\r\n[limits]\r\n{line}\r\n").parse::<Config>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("config.toml, line 3: {named}")), "{error}");
    }
}
