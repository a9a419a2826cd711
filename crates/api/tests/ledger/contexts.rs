//! Routes, contexts, keys and retries.

use std::time::Duration;
use whodid::*;
use whodid_testkit::{Moment, World, panel};

const LATE: Duration = Duration::from_secs(31);

fn write() -> Change {
    Change::new().write("f", "x")
}

async fn issued(world: &World, change: &Change) -> (Session, Context) {
    let session = world.start("s").await;
    let context = session.authorize(Route::AGENT_PATCH, &panel(), change).await.unwrap();
    (session, context)
}

/// Both ways to mutate must be denied, with no call on the provider.
async fn assert_denied(world: &World, context: &Context, change: Change, kind: DenialKind) {
    let calls = world.provider.calls();
    assert_eq!(world.ledger.apply(context, change.clone()).await.unwrap_err().denial(), Some(kind));
    assert_eq!(world.ledger.prepare(context, change).await.unwrap_err().denial(), Some(kind));
    assert_eq!(world.provider.calls(), calls, "{kind}");
}

#[tokio::test]
async fn each_check_comes_in_its_turn_and_before_the_workspace() {
    let world = World::new().await;
    let (session, context) = issued(&world, &write().key("k")).await;
    let (_, unused) = issued(&world, &write()).await;
    world.start("other").await;
    world.ledger.apply(&context, write().key("k")).await.unwrap();
    world.clock.advance(LATE);
    let presented =
        |panel: &str, session: &str, route| Context::presented(context.token(), panel, session, route);
    // Each request also fails every later check.
    let wrong = || Change::new().delete("g").key("k");
    let cases = [
        (presented("other", "other", Route::AGENT_WRITE), wrong(), DenialKind::OtherPanel),
        (presented("panel", "other", Route::AGENT_WRITE), wrong(), DenialKind::OtherSession),
        (presented("panel", "s", Route::AGENT_WRITE), write().key("k"), DenialKind::OtherOperation),
        (context.clone(), wrong(), DenialKind::OtherOperation),
        (context.clone(), write().key("other"), DenialKind::OtherOperation),
        (context.clone(), write().write("g", "x").key("k"), DenialKind::OtherOperation),
        (context.clone(), Change::new().write("g", "y").key("k"), DenialKind::OtherEndpoint),
        (context.clone(), Change::new().write("f", "y").key("k"), DenialKind::KeyReused),
        (unused, write(), DenialKind::Expired),
    ];
    for (context, change, kind) in cases {
        assert_denied(&world, &context, change, kind).await;
    }
    world.ledger.revoke(&context);
    assert_denied(&world, &presented("other", "other", Route::AGENT_WRITE), wrong(), DenialKind::Revoked)
        .await;
    assert_eq!(world.changes(&session).await.coverage.denied, 20);
    assert_eq!((world.text("f"), world.tree().len()), ("x".into(), 1));
}

#[tokio::test]
async fn a_forged_or_missing_context_writes_nothing_anywhere() {
    let world = World::new().await;
    let (session, genuine) = issued(&world, &write()).await;
    let before = world.changes(&session).await;
    for token in ["", "forged", &genuine.token()[1..]] {
        let context = Context::presented(token, panel(), "s", Route::AGENT_PATCH);
        assert_denied(&world, &context, write(), DenialKind::UnknownContext).await;
    }
    let restarted = world.builder().open().await.unwrap();
    assert_eq!(
        restarted.apply(&genuine, write()).await.unwrap_err().denial(),
        Some(DenialKind::UnknownContext)
    );
    assert_eq!(world.changes(&session).await, before);
}

#[tokio::test]
async fn past_their_bound_denials_are_only_counted() {
    let world = World::limited(Limits { denials_per_root: 2, ..Limits::default() }).await;
    let session = world.start("s").await;
    for name in ["a", "b", "c", "d"] {
        let denied = world.try_by(&session, Route::AGENT_EDIT, Change::new().delete(name)).await;
        assert_eq!(denied.unwrap_err().denial(), Some(DenialKind::Verb));
    }
    let changed = world.changes(&session).await;
    assert_eq!(
        (world.rows(&session).await, changed.coverage.denied),
        (vec!["unchanged a".into(), "unchanged b".into()], 4)
    );
    let receipt = &session.receipts(&changed.files[0].path, Page::first()).await.unwrap().receipts[0];
    assert_eq!((receipt.outcome, receipt.denial), (Outcome::Denied, Some(DenialKind::Verb)));
}

#[tokio::test]
async fn an_exact_retry_returns_the_result_and_touches_nothing() {
    let world = World::new().await;
    world.put("f", "one");
    let change = Change::new().edit("f", "one", "two").key("k");
    let (session, context) = issued(&world, &change).await;
    let apply = || {
        tokio::spawn({
            let (ledger, context, change) = (world.ledger.clone(), context.clone(), change.clone());
            async move { ledger.apply(&context, change).await.unwrap() }
        })
    };
    let racing = [(); 8].map(|()| apply());
    let first = apply().await.unwrap();
    for racer in racing {
        assert_eq!(racer.await.unwrap(), first);
    }
    world.put("f", "one");
    world.clock.advance(LATE);
    let calls = world.provider.calls();
    assert_eq!((apply().await.unwrap(), world.provider.calls()), (first.clone(), calls));
    let restarted = world.builder().open().await.unwrap().session("s").await.unwrap();
    assert_eq!(world.apply(&restarted, change.clone()).await, first);
    assert_eq!((world.text("f"), world.row(&session, "f").await.receipts), ("one".into(), 1));
}

#[tokio::test]
async fn a_retry_of_a_failure_fails_the_same_way() {
    let world = World::new().await;
    let (session, change) = (world.start("s").await, Change::new().delete("f").key("k"));
    let first = world.try_apply(&session, change.clone()).await.unwrap_err().to_string();
    world.put("f", "x");
    assert_eq!(world.try_apply(&session, change).await.unwrap_err().to_string(), first);
    assert_eq!(
        (first.as_str(), world.text("f")),
        ("the operation ended as failed at f: nothing is there", "x".into())
    );
}

#[tokio::test]
async fn expiry_limits_starting_and_never_finishing() {
    let world = World::new().await;
    let (_, context) = issued(&world, &write()).await;
    world.clock.advance(Duration::from_secs(30));
    let clock = world.clock.clone();
    world.provider.at(Moment::Before(0), move || {
        clock.advance(LATE);
        Ok(())
    });
    assert_eq!(world.ledger.apply(&context, write()).await.unwrap().outcome, Outcome::Applied);
}

#[tokio::test]
async fn opaque_and_ledger_contexts_do_not_open_each_other() {
    let world = World::new().await;
    let ((session, ledger_context), call) = (issued(&world, &write()).await, Call::new("Bash", "true"));
    let opaque = session.authorize_call(Route::SHELL, &panel(), &call).await.unwrap();
    assert_denied(&world, &opaque, write(), DenialKind::OtherOperation).await;
    assert_denied(&world, &opaque, Change::new(), DenialKind::OtherOperation).await;
    assert_eq!(
        world.ledger.open_call(&ledger_context, call.clone()).await.unwrap_err().denial(),
        Some(DenialKind::OtherOperation)
    );
    for route in [Route::SHELL, Route::CACHE, Route::named("unregistered")] {
        assert_eq!(
            session.authorize(route, &panel(), &write()).await.unwrap_err().denial(),
            Some(DenialKind::Route)
        );
    }
    let refused = session.authorize_call(Route::AGENT_WRITE, &panel(), &call).await;
    assert_eq!(refused.unwrap_err().denial(), Some(DenialKind::Route));
}

#[tokio::test]
async fn every_route_gives_its_origin_and_a_host_adds_its_own() {
    let spec = |name| RouteSpec {
        route: Route::named(name),
        class: RouteClass::Ledger,
        origin: Origin::User,
        verbs: vec![Verb::Write].into(),
    };
    let world = World::with(|builder, _| builder.route(spec("host.paste"))).await;
    let session = world.start("s").await;
    for spec in world.ledger.registry().iter().filter(|spec| spec.class == RouteClass::Ledger) {
        world.put("f", "old");
        let change = match spec.verbs[0] {
            Verb::Edit => Change::new().edit("f", "old", "new"),
            Verb::Format => Change::new().format("f", "new"),
            _ => Change::new().write("f", "new"),
        };
        let receipt = &world.try_by(&session, spec.route.clone(), change).await.unwrap().receipts[0];
        assert_eq!((receipt.origin, &receipt.route), (spec.origin, &spec.route));
    }
    assert_eq!(world.row(&session, "f").await.origins, Origin::ALL);
    assert!(matches!(
        world.builder().route(spec("shell")).open().await,
        Err(Error::Route(RouteError::Taken(_)))
    ));
}
