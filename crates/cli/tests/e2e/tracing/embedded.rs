//! Tracing from a host's own process.

use std::process::Command;
use whodid::*;
use whodid_testkit::World;

async fn traced(session: &Session) -> GuardedRun {
    let guard = Guard::new().allow("docs").no_git(true).trace(Tracing::Record).own_writes_only(true);
    match session.preflight(guard, Call::new("job", "write")).await.unwrap() {
        Preflight::Passed(run) => run,
        Preflight::Refused(refusal) => panic!("{refusal:?}"),
    }
}

#[tokio::test]
async fn a_host_traces_its_command_and_is_not_traced_itself() {
    let world = World::new().await;
    let session = world.start("job").await;
    let mut run = traced(&session).await;
    let mut command = Command::new("mkdir");
    command.arg(world.path("docs"));
    assert!(run.spawn(command).unwrap().wait().unwrap().success());
    world.put("by-the-host", "");
    let recording = run.recording();
    assert_eq!(run.validate(Ending::exit(0)).await.unwrap().reason, Reason::OwnWritesWithinScope);
    recording.ended().await;
    assert_eq!(
        (world.rows(&session).await, world.changes(&session).await.mode),
        (vec!["added docs".into()], Mode::Full)
    );
}

#[tokio::test]
async fn a_trace_whose_command_was_started_by_other_means_excuses_nothing() {
    let world = World::new().await;
    let run = traced(&world.start("job").await).await;
    world.sh("touch outside");
    assert_eq!(run.validate(Ending::exit(0)).await.unwrap().verdict, Verdict::Unattributed);
}

/// `docs/tracing.md` quotes this.
#[tokio::test]
async fn a_host_enforces_a_scope() -> Result<(), Box<dyn std::error::Error>> {
    let world = World::new().await;
    world.sh("git init -q");
    let (session, mut command) = (world.start("job").await, Command::new("touch"));
    command.arg(world.path("stray"));

    let guard = Guard::new().allow("docs").trace(Tracing::Enforce);
    if let Preflight::Passed(mut run) = session.preflight(guard, Call::new("job", "make docs")).await? {
        let (recording, status) = (run.recording(), run.spawn(command)?.wait()?);
        let validation = run.validate(Ending::exit(status.code().unwrap_or(1))).await?;
        recording.ended().await;
        assert_eq!(validation.reason, Reason::StoppedOutside);
    }
    assert_eq!(world.rows(&session).await, ["unchanged stray"]);
    Ok(())
}
