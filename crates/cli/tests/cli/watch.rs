//! Hooks and guarded runs give the same results with `whodid watch`, and whatever becomes of it.

use crate::client::{Client, tool};
use crate::terminal::{command, configure, run, whodid};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{fs, time::Duration};
use whodid_testkit::{World, git};

/// A process that has printed its first line. It is killed when dropped.
struct Resident(Child);

impl Resident {
    fn start(command: &mut Command) -> Self {
        let mut child = command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert_ne!(BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap(), 0);
        Self(child)
    }

    fn watch(world: &World) -> Self {
        Self::start(whodid(world).arg("watch"))
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Only the ledger that does hooks' work writes to the journal.
    fn has_recorded(&self) -> bool {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.0.id())).unwrap().flatten();
        descriptors.map(|entry| entry.path()).any(|link| {
            let is_writable = |link: fs::Metadata| !link.permissions().readonly();
            fs::read_link(&link).is_ok_and(|file| file.ends_with("journal"))
                && link.symlink_metadata().is_ok_and(is_writable)
        })
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

async fn repository() -> World {
    let world = World::new().await;
    ["src/a", "src/deep/b", "docs/c"].iter().for_each(|path| world.put(path, "one\n"));
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["add", "."]);
    git(&world.path(""), &["commit", "-qm", "first"]);
    world
}

/// Plays a session and two guarded runs, and returns all that is said of them.
fn play(world: &World, in_a_call: impl FnOnce()) -> Value {
    let agent = Client::start(world, "claude", "a");
    agent.write("1", "src/a", "two\n");
    agent.around(tool("2", "Bash", json!({ "command": "make" })), || {
        world.put("src/deep/b", "by a shell\n");
        in_a_call();
        fs::rename(world.path("docs"), world.path("manual")).unwrap();
    });
    agent.write("3", "src/new", "three\n");
    let verdicts = ["echo > manual/c", "echo > src/deep/b"].map(|script| {
        let output = run(world, &["run", "--json", "--allow-dirty", "--allow", "manual", "sh", "-c", script]);
        let report: Value = serde_json::from_slice(&output.stderr).unwrap();
        json!([report["verdict"], report["inside"], report["outside"], report["not_seen"]])
    });
    let rows = agent.rows(&["path", "net", "confidence", "evidence", "receipts", "added", "removed"]);
    let calls = agent.calls(&["summary", "seen", "audit", "not_seen"]);
    json!([rows, calls, agent.changes()["mode"], agent.changes()["coverage"], verdicts])
}

#[tokio::test]
async fn results_are_the_same_when_it_runs_dies_hangs_or_lacks_watches() {
    let alone = play(&repository().await, || ());
    assert_eq!(
        (&alone[2], &alone[4][0][0], &alone[4][1][0]),
        (&json!("full"), &json!("clean"), &json!("unattributed"))
    );
    for (signal, limits) in [
        (Signal::CONT, ""),
        (Signal::CONT, "watches = 2"),
        (Signal::KILL, ""),
        (Signal::TERM, ""),
        (Signal::STOP, ""),
    ] {
        let world = repository().await;
        configure(&world, limits);
        let watcher = Resident::watch(&world);
        assert!(!watcher.has_recorded());
        let upset = || {
            assert!(watcher.has_recorded());
            if signal == Signal::STOP {
                configure(&world, "watcher_time = '50ms'");
            }
            watcher.signal(signal);
        };
        assert_eq!(play(&world, upset), alone, "{signal:?} {limits}");
    }
}

#[tokio::test]
async fn a_hook_keeps_time_to_work_alone_however_long_it_may_wait() {
    let world = repository().await;
    let watcher = Resident::watch(&world);
    watcher.signal(Signal::STOP);
    configure(&world, "hook_time = '20s'\nwatcher_time = '1h'");
    assert_eq!(Client::start(&world, "claude", "a").changes()["mode"], "full");
}

#[tokio::test]
async fn another_program_is_not_given_hooks_work() {
    let (world, elsewhere) = (repository().await, tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    // `cp` writes it, since a child that another test forks could keep our own descriptor open.
    let (usual, other) = (whodid(&world), elsewhere.path().join("whodid"));
    assert!(Command::new("cp").arg(usual.get_program()).arg(&other).status().unwrap().success());
    let watcher = Resident::start(command(&world, other).arg("watch"));
    assert_eq!(play(&world, || ()), play(&repository().await, || ()));
    assert!(!watcher.has_recorded());
}

#[tokio::test]
async fn it_follows_the_settings_and_a_denial_is_recorded_once() {
    let world = repository().await;
    let watcher = Resident::watch(&world);
    let agent = Client::start(&world, "claude", "a");
    configure(&world, "receipts_per_root = 0");
    assert!(agent.ask("PreToolUse", agent.write_call("1", "new", "x")).contains("raise receipts_per_root"));
    assert!(watcher.has_recorded());
    assert_eq!(agent.rows(&["outcome", "receipts"]), ["denied 1"]);
}

#[tokio::test]
async fn the_page_s_server_takes_over_when_the_one_watcher_stops() {
    let world = repository().await;
    let (watcher, page) = (Resident::watch(&world), Resident::start(whodid(&world).arg("ui")));
    assert!(String::from_utf8_lossy(&run(&world, &["watch"]).stderr).contains("has a watcher already"));
    drop(watcher);
    let has_taken_over = (0..300).any(|round| {
        std::thread::sleep(Duration::from_millis(100));
        Client::unseen(&world, "claude", &round.to_string())
            .send("SessionStart", json!({ "source": "startup" }));
        page.has_recorded()
    });
    assert!(has_taken_over);
}

#[tokio::test]
async fn a_slow_audit_hints_at_it_once() {
    let world = World::new().await;
    let hints = || {
        let output = run(&world, &["run", "true"]);
        String::from_utf8_lossy(&output.stderr).matches("whodid watch").count()
    };
    assert_eq!(hints(), 0);
    (0..10_000).for_each(|number| world.put(number.to_string(), "text"));
    assert_eq!([hints(), hints()], [1, 0]);
}
