//! Stepping through events, and queries as of a position.

use whodid::*;
use whodid_testkit::World;

async fn steps(session: &Session, filter: ReplayFilter) -> Vec<Step> {
    let (mut replay, mut all) = (session.replay(filter), Vec::new());
    while let page @ [_, ..] = &*replay.next().await.unwrap() {
        all.extend_from_slice(page);
    }
    all
}

fn changes(step: &Step, view: &str) -> Vec<String> {
    let shown = |value: &Option<Name>| value.as_ref().map_or("-".into(), Name::to_string);
    let of_view = step.changes.iter().filter(|change| change.view == view);
    of_view
        .map(|change| format!("{} {} {}", change.field, shown(&change.before), shown(&change.after)))
        .collect()
}

#[tokio::test]
async fn each_step_says_what_it_changed_and_a_filter_only_hides_steps() {
    let world = World::limited(Limits { max_page_rows: 2, ..Limits::default() }).await;
    let root = world.start("root").await;
    let child = root.spawn("child", Edge::Task).await.unwrap();
    world.apply(&root, Change::new().write("a", "one\n").write("b", "one\n")).await;
    world.put("a", "theirs\n");
    world.changes(&root).await;
    world.apply(&child, Change::new().delete("b")).await;
    root.record_gap(GapReason::Paused).await.unwrap();
    let end = world.ledger.position().await.unwrap();

    let all = steps(&root, ReplayFilter::default()).await;
    assert_eq!(Vec::from_iter(all.iter().map(|step| step.event.position.0)), Vec::from_iter(1..=end.0));
    assert_eq!(changes(&all[4], "conflict"), ["kind - overwritten", "lines - gone"]);
    assert_eq!(changes(&all[6], "net"), ["net added transient", "outcome pending applied"]);
    assert_eq!(changes(&all[7], "lineage"), ["mode full partial", "gaps 0 1"]);

    let (from, to) = (Some(Position(5)), Some(Position(7)));
    assert_eq!(steps(&root, ReplayFilter { from, to, ..ReplayFilter::default() }).await, all[4..7]);
    let filter =
        ReplayFilter { paths: vec!["b".into()], kinds: vec!["settled".into()], ..ReplayFilter::default() };
    let of_b = steps(&root, filter).await;
    assert_eq!((of_b.len(), &of_b[1]), (2, &all[6]));
    assert!(
        of_b[0].event.receipts.len() == 1
            && of_b[0].changes.iter().flat_map(|c| &c.path).all(|path| *path == "b")
    );
    let of_child = steps(&child, ReplayFilter::default()).await;
    assert_eq!(changes(&of_child[2], "net")[0], "net unchanged deleted");
    assert_eq!(world.ledger.position().await.unwrap(), end);

    let unknown =
        root.replay(ReplayFilter { kinds: vec!["x".into()], ..ReplayFilter::default() }).next().await;
    assert!(unknown.unwrap_err().to_string().starts_with("x is not a kind of event; the kinds are Started,"));
}

#[tokio::test]
async fn a_query_as_of_a_position_says_what_it_said_then_and_touches_nothing() {
    let world = World::new().await;
    let (ours, theirs) = (world.start("ours").await, world.start("theirs").await);
    let mut then = Vec::new();
    for number in 0..60 {
        let session = if number % 7 == 6 { &theirs } else { &ours };
        world
            .apply(session, Change::new().write(format!("{:-<250}", number % 5), format!("{number}\n")))
            .await;
        if number == 30 {
            world.ledger.gc().await.unwrap();
        }
        // The first query appends what it observes, and the second takes that in.
        world.changes(&ours).await;
        then.push(world.changes(&ours).await);
    }
    assert!(
        then.iter()
            .flat_map(|page| &page.files)
            .any(|row| row.conflict.as_ref().is_some_and(|c| c.by.is_some()))
    );
    world.put(format!("{:-<250}", 0), "unseen\n");
    let (end, calls) = (world.ledger.position().await.unwrap(), world.provider.calls());
    for page in then.iter().rev().chain(&then) {
        assert_eq!(world.changes(&ours.at(page.position)).await, *page);
    }
    assert_eq!((world.ledger.position().await.unwrap(), world.provider.calls()), (end, calls));

    let error = async |at| theirs.at(at).files_changed(Page::first()).await.unwrap_err().to_string();
    assert_eq!(error(Position(1)).await, "the session starts at position 2");
    assert_eq!(error(end.next()).await, format!("the log ends at position {end}"));
}

#[tokio::test]
async fn looking_back_shows_nothing_that_archiving_has_hidden() {
    let world = World::new().await;
    let root =
        world.ledger.start_with(NewSession::new("root").folder(world.path("")).retention(Retention::Counts));
    let root = root.await.unwrap();
    let child = root.spawn_with(NewSession::new("child").title("a hidden title"), Edge::Task).await.unwrap();
    let _open = world.shell(&child, Call::new("shell", "echo hidden")).await;
    world.apply(&child, Change::new().write("file", "")).await;
    let before = root.at(world.ledger.position().await.unwrap());
    let shown = async || {
        let all = (
            steps(&root, ReplayFilter::default()).await,
            world.changes(&before).await,
            before.lineage().await.unwrap(),
        );
        (serde_json::to_string(&all).unwrap().matches("hidden").count(), all.0[4].event.receipts.len())
    };
    assert_eq!(shown().await, (4, 1));
    child.archive().await.unwrap();
    assert_eq!(shown().await, (0, 0));
    assert_eq!(
        steps(&root, ReplayFilter { paths: vec!["file".into()], ..ReplayFilter::default() }).await,
        []
    );
    assert_eq!(steps(&root.at(Position(2)), ReplayFilter::default()).await.len(), 2);
}
