//! Roots, children, forks, modes and retirement.

use whodid::internal::GapNote;
use whodid::*;
use whodid_testkit::World;

fn write(path: &str) -> Change {
    Change::new().write(path, "x\n")
}

#[tokio::test]
async fn a_root_lists_its_grandchild_and_not_its_fork() {
    let world = World::new().await;
    let root = world.start("root").await;
    let child = root.spawn("child", Edge::Task).await.unwrap();
    let grandchild = child.spawn("grandchild", Edge::Session).await.unwrap();
    world.apply(&root, write("by-root")).await;
    child.end().await.unwrap();
    let fork = world
        .ledger
        .start_with(NewSession::new("fork").folder(world.path("")).forked_from("root"))
        .await
        .unwrap();
    world.apply(&grandchild, write("late")).await;
    world.apply(&fork, write("forked")).await;

    assert_eq!(world.rows(&root).await, ["added by-root", "added late"]);
    assert_eq!(world.row(&root, "late").await.sessions, ["grandchild"]);
    assert_eq!(world.rows(&child).await, ["added late"]);
    assert_eq!(world.rows(&fork).await, ["added forked"]);
    let view = &fork.lineage().await.unwrap()[0];
    assert_eq!((&view.parent, &view.forked_from), (&None, &Some("root".into())));
}

#[tokio::test]
async fn cycles_second_parents_and_bad_ids_are_refused() {
    let world = World::new().await;
    let (root, other) = (world.start("root").await, world.start("other").await);
    let child = root.spawn("child", Edge::Task).await.unwrap();
    let invalid = |result: Result<Session>| {
        if let Err(Error::Invalid(invalid)) = result { invalid } else { panic!("{result:?}") }
    };
    assert_eq!(invalid(child.spawn("root", Edge::Task).await), Invalid::Cycle("root".into()));
    assert_eq!(invalid(child.spawn("child", Edge::Task).await), Invalid::Cycle("child".into()));
    assert_eq!(invalid(other.spawn("child", Edge::Task).await), Invalid::SecondParent("child".into()));
    assert_eq!(invalid(root.spawn("other", Edge::Task).await), Invalid::SecondParent("other".into()));
    assert_eq!(
        invalid(world.ledger.start("child", world.path("")).await),
        Invalid::SecondParent("child".into())
    );
    for id in ["", "nul\0", &"x".repeat(513)] {
        assert_eq!(invalid(root.spawn(id, Edge::Task).await), Invalid::Id);
    }
    root.spawn("child", Edge::Task).await.unwrap();
    assert_eq!(root.lineage().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_prefix_finds_one_session_or_names_the_candidates() {
    let world = World::new().await;
    world.start("claude:abc1").await.spawn("claude:abc1/sub", Edge::Task).await.unwrap();
    world.start("codex:abd2").await;
    for (prefix, id) in
        [("abc", "claude:abc1"), ("cl", "claude:abc1"), ("abc1/s", "claude:abc1/sub"), ("abd2", "codex:abd2")]
    {
        assert_eq!(*world.ledger.find(prefix).await.unwrap().id(), id);
    }
    assert!(
        matches!(world.ledger.find("ab").await, Err(Error::Ambiguous(ids)) if ids == ["claude:abc1", "codex:abd2"])
    );
    assert!(matches!(world.ledger.find("").await, Err(Error::UnknownSession(_))));
}

#[tokio::test]
async fn a_retired_child_cannot_mutate_and_leaves_what_the_policy_allows() {
    for (retention, deleted) in
        [(Retention::Receipts, false), (Retention::Receipts, true), (Retention::Counts, true)]
    {
        let world = World::new().await;
        let root = world
            .ledger
            .start_with(NewSession::new("root").folder(world.path("")).retention(retention))
            .await
            .unwrap();
        let child = root.spawn_with(NewSession::new("child").title("a title"), Edge::Task).await.unwrap();
        world.apply(&child, write("f")).await;
        world.shell(&child, Call::new("Bash", "make")).await.close(Outcome::Applied).await.unwrap();
        let issued = child.authorize(Route::AGENT_WRITE, &"p".into(), &write("g")).await.unwrap();
        if deleted { child.delete().await } else { child.archive().await }.unwrap();

        assert_eq!(
            world.try_apply(&child, write("g")).await.unwrap_err().denial(),
            Some(DenialKind::Retired)
        );
        assert_eq!(
            world.ledger.apply(&issued, write("g")).await.unwrap_err().denial(),
            Some(DenialKind::Retired)
        );
        assert_eq!(child.spawn("late", Edge::Task).await.unwrap_err().denial(), Some(DenialKind::Retired));
        let view = &root.lineage().await.unwrap()[1];
        assert_eq!(
            (&view.title, view.edge, view.origin, view.state.is_retired()),
            (&None, Some(Edge::Task), Origin::Agent, true)
        );

        let changed = world.changes(&root).await;
        let (row, shown) = (&changed.files[0], usize::from(retention == Retention::Receipts));
        assert_eq!(
            (row.net, row.receipts, row.evidence, changed.coverage.unknown),
            (Net::Added, 1, Evidence::Available, 1)
        );
        assert_eq!(Vec::from_iter(changed.unknown.iter().map(|call| &call.summary)), vec![&None; shown]);
        let log = root.receipts(&row.path, Page::first()).await.unwrap();
        assert_eq!((log.receipts.len(), log.collapsed.len()), (shown, 1 - shown));
        assert!(matches!(root.delete().await, Err(Error::Invalid(Invalid::IsRoot(_)))));
    }
}

#[tokio::test]
async fn nothing_becomes_full_again_and_work_across_an_epoch_is_only_reported() {
    let world = World::new().await;
    let root = world.start("root").await;
    let mode = async || world.changes(&root).await.mode;
    let in_flight = world.prepare(&root, write("f")).await;
    assert_eq!(mode().await, Mode::Full);
    root.stop_recording().await.unwrap();
    assert_eq!(mode().await, Mode::Legacy);
    assert_eq!(
        world.try_apply(&root, write("g")).await.unwrap_err().denial(),
        Some(DenialKind::NotRecording)
    );
    root.begin_recording().await.unwrap();
    world.put("f", "x\n");
    assert_eq!(in_flight.commit(Report::done()).await.unwrap().receipts[0].confidence, Confidence::Reported);
    world.apply(&world.start("root").await, write("g")).await;
    assert_eq!((mode().await, world.changes(&root).await.epoch), (Mode::Partial, Some(world.ledger.now())));
}

#[tokio::test]
async fn a_note_left_without_the_store_becomes_a_gap() {
    let world = World::new().await;
    let (named, bystander) = (world.start("named").await, world.start("bystander").await);
    let note = |session: Option<&str>| GapNote {
        reason: GapReason::StoreUnavailable,
        session: session.map(Into::into),
        folder: Some(named.workspace().clone()),
    };
    note(Some("named")).leave(&world.store()).unwrap();
    note(Some("never-seen")).leave(&world.store()).unwrap();
    let state =
        async |session| (world.changes(session).await.mode, world.changes(session).await.coverage.gaps);
    assert_eq!([state(&named).await, state(&bystander).await], [(Mode::Partial, 1), (Mode::Full, 0)]);
    let never_seen = world.ledger.session("never-seen").await.unwrap();
    assert_eq!(state(&never_seen).await, (Mode::Partial, 1));
    note(None).leave(&world.store()).unwrap();
    assert_eq!(state(&bystander).await, (Mode::Partial, 1));
}

#[tokio::test]
async fn a_subagent_is_found_by_the_short_names_that_reports_give_it() {
    let world = World::new().await;
    for (root, child) in
        [("claude:82ef1b89", "add8d26b"), ("claude:82ef1b89", "a77f"), ("codex:01a2", "a77e")]
    {
        world.start(root).await.spawn(format!("{root}/{child}"), Edge::Task).await.unwrap();
    }
    for name in ["add8", "claude:82ef/add8", "82/ad"] {
        assert_eq!(world.ledger.find(name).await.unwrap().id().as_str(), "claude:82ef1b89/add8d26b");
    }
    assert!(matches!(world.ledger.find("a77").await, Err(Error::Ambiguous(ids)) if ids.len() == 2));
    for name in ["", "/", "/add8", "01a2/add8", "d8d2", "x/82ef/add8"] {
        assert!(matches!(world.ledger.find(name).await, Err(Error::UnknownSession(_))), "{name}");
    }
}

#[tokio::test]
async fn pages_of_sessions_run_from_the_latest_activity_within_and_across_minutes() {
    let (world, mut sessions) = (World::new().await, Vec::new());
    for number in 0..9 {
        sessions.push(world.start(&number.to_string()).await);
    }
    let order = [4, 0, 8, 2, 7, 1, 6, 3, 5];
    for number in order.into_iter().rev() {
        world.clock.advance(std::time::Duration::from_secs(17));
        world.apply(&sessions[number], Change::new().write(number.to_string(), "text")).await;
    }
    for folder in [None, Some(&*world.path(""))] {
        let (mut page, mut listed) = (Some(Page::first().rows(2)), Vec::new());
        while let Some(asked) = page {
            let found = world.ledger.sessions(folder, asked).await.unwrap();
            listed.extend(found.sessions.iter().map(|session| session.id.to_string()));
            page = asked.next(found.next);
        }
        assert_eq!(listed, order.map(|number| number.to_string()));
    }
}
