//! Tracing where there is no tracer. The command's `e2e` tests cover it where there is one.

use std::sync::Arc;
use whodid::*;
use whodid_testkit::World;

#[tokio::test]
async fn a_run_that_cannot_be_traced_is_refused_before_it_starts() {
    let world = World::with(|builder, _| builder.tracer(Arc::new(port::NoTracer))).await;
    let session = world.start("run").await;
    let preflight = session.preflight(Guard::new().trace(Tracing::Record), Call::new("job", "make")).await;
    let Ok(Preflight::Refused(refusal)) = preflight else { panic!("{preflight:?}") };
    assert_eq!((refusal.verdict, refusal.reason), (Verdict::Refused, Reason::CannotTrace));
    let changes = world.changes(&session).await;
    assert_eq!((changes.mode, changes.unknown[0].outcome), (Mode::Full, Outcome::Denied));
}
