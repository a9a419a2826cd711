//! Tracing from a host's own process.

use std::process::{Command, Stdio};
use whodid::*;
use whodid_testkit::World;

async fn traced(session: &Session) -> GuardedRun {
    let guard = Guard::new().allow("docs").no_git(true).trace(Tracing::Record).own_writes_only(true);
    match session.preflight(guard, Call::new("job", "write")).await.unwrap() {
        Preflight::Passed(run) => run,
        Preflight::Refused(refusal) => panic!("{refusal:?}"),
    }
}

/// A file that the tests' own output goes to would get a receipt.
fn quiet(program: &str) -> Command {
    let mut command = Command::new(program);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

#[tokio::test]
async fn a_host_traces_its_command_and_is_not_traced_itself() {
    let world = World::new().await;
    let session = world.start("job").await;
    let mut run = traced(&session).await;
    let mut command = quiet("mkdir");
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
    let (session, mut command) = (world.start("job").await, quiet("touch"));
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

#[test]
fn a_hosts_own_log_is_no_violation() {
    const INNER: &str = "WHODID_TEST_LOGGING_HOST";
    if std::env::var_os(INNER).is_some() {
        return logging_host();
    }
    // Not in the temporary folder, where any write is tolerated.
    let log = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut host = Command::new(std::env::current_exe().unwrap());
    host.args(["--exact", "tracing::embedded::a_hosts_own_log_is_no_violation"]).env(INNER, "");
    let output = host.stderr(log.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(std::fs::read_to_string(log).unwrap(), "working\n");
}

#[tokio::main(flavor = "current_thread")]
async fn logging_host() {
    let world = World::new().await;
    let mut run = traced(&world.start("job").await).await;
    let mut command = Command::new("sh");
    command.args(["-c", "echo working >&2"]);
    assert!(run.spawn(command).unwrap().wait().unwrap().success());
    assert_eq!(run.validate(Ending::exit(0)).await.unwrap().verdict, Verdict::Clean);
}
