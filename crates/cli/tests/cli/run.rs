//! `whodid run`, as whole processes. The library's tests try each way out of a scope.

use crate::terminal::{AWAIT_TRAP, json, screen, whodid};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::{ffi::OsStrExt, process::CommandExt};
use std::process::{Child, Command, Stdio};
use whodid_testkit::{World, git};

const COMMIT: &str = "git -c user.name=Test -c user.email=test@example.invalid commit -qm x";

/// A repository with `docs` and `src`, in which `src/a` is modified.
async fn repository() -> World {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    ["docs/a.md", "src/a", "src/b"].iter().for_each(|path| world.put(path, "one\n"));
    git(&world.path(""), &["add", "-A"]);
    git(&world.path(""), &["commit", "-qm", "first"]);
    world.put("src/a", "dirty\n");
    world
}

fn guarded(world: &World, flags: &[&str], script: &str) -> Command {
    let mut command = whodid(world);
    command
        .args(["run", "--report"])
        .arg(world.path("out/report.json"))
        .args(flags)
        .args(["--", "sh", "-c", script]);
    command
}

fn report(world: &World) -> Value {
    serde_json::from_slice(&fs::read(world.path("out/report.json")).unwrap()).unwrap()
}

/// The exit status and the report of `script`, run with `docs` allowed.
fn in_docs(world: &World, script: &str) -> (i32, Value) {
    (guarded(world, &["--allow", "docs"], script).output().unwrap().status.code().unwrap(), report(world))
}

/// Starts a command that prints a line and then waits on its input, and waits for that line.
fn started(mut command: Command) -> Child {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[tokio::test]
async fn a_run_in_its_scope_is_clean_and_its_report_says_where_it_is_from() {
    let world = repository().await;
    let head = git(&world.path(""), &["rev-parse", "HEAD"]);
    let script = format!(": > docs/b.md; touch src/b; git add docs; {COMMIT}");
    let output =
        guarded(&world, &["--allow", "docs", "--label", "job=a=b", "--json"], &script).output().unwrap();
    let report = report(&world);
    assert_eq!((output.status.code(), &*output.stdout), (Some(0), &b""[..]));
    assert_eq!(serde_json::from_slice::<Value>(&output.stderr).unwrap(), report);
    let expected = json!({
        "verdict": "clean", "reason": "within_scope", "exit": 0, "inside": ["docs/b.md"], "outside": [],
        "schema": 1, "repository": "work", "commit": head.trim(), "labels": {"job": "a=b"},
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(report[key], *value, "{key}"));
    let changes = json(&world, &["changes", "--json"]);
    assert_eq!((&changes["session"], &changes["run"]["verdict"]), (&report["session"], &json!("clean")));
    assert_eq!((&changes["files"], &changes["unknown"][0]["seen"]), (&json!([]), &json!(["docs/b.md"])));
    let (_, next) = in_docs(&world, "true");
    assert!(next["store"] == report["store"] && next["run"] != report["run"]);
}

#[tokio::test]
async fn a_change_outside_fails_with_its_path_even_if_the_command_fails_too() {
    let world = repository().await;
    for script in [
        "echo more >> src/a; exit 3",
        "echo more >> src/a; kill -9 $$",
        &format!("echo more >> src/a; {COMMIT} src/a"),
    ] {
        let (status, report) = in_docs(&world, script);
        assert_eq!((status, &report["verdict"]), (125, &json!("unattributed")), "{script}");
        assert_eq!(report["outside"], json!([{"path": "src/a", "by": null}]));
    }
}

#[tokio::test]
async fn summaries_name_the_paths_and_the_way_out() {
    let (world, mut screens) = (repository().await, Vec::new());
    let flags = ["--allow", "docs", "--tolerate", "*.log"];
    screens.push(screen(&mut guarded(
        &world,
        &flags,
        "echo hello; : > docs/b.md; : > x.log; : > 'src/new\nline'",
    )));
    screens.push(screen(&mut guarded(&world, &flags, "echo never")));
    fs::remove_dir_all(world.path(".git")).unwrap();
    screens.push(screen(&mut guarded(&world, &flags, "echo never")));
    screens.push(screen(whodid(&world).args(["run", "--", "no-such-command"])));
    screens.push(screen(whodid(&world).args(["run", "--", "./src/a"])));
    screens.push(screen(whodid(&world).args(["run", "--allow", "{a", "--", "true"])));
    insta::with_settings!({filters => [("run:[0-9a-f]+", "run:ID")]}, {
        insta::assert_snapshot!("summaries", screens.join("\n"));
    });
}

#[tokio::test]
async fn it_works_from_a_subfolder_and_tolerates_its_own_output() {
    let world = repository().await;
    let mut command = guarded(&world, &["--allow", "."], "echo out; echo error >&2; : > b.md; : > ../src/c");
    command
        .stdout(File::create(world.path("out.log")).unwrap())
        .stderr(File::create(world.path("docs/error.log")).unwrap());
    assert_eq!(command.current_dir(world.path("docs")).status().unwrap().code(), Some(125));
    let report = report(&world);
    assert_eq!(
        (&report["inside"], &report["outside"]),
        (&json!(["docs/b.md"]), &json!([{"path": "src/c", "by": null}]))
    );
    assert_eq!(report["tolerated"], json!(["docs/error.log", "out.log"]));
}

#[tokio::test]
async fn input_the_exit_status_and_signals_pass_through() {
    let world = repository().await;
    let mut child = started(guarded(&world, &["--allow", "docs"], "echo ready; read status; exit $status"));
    child.stdin.take().unwrap().write_all(b"7\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));

    let mut child = started(guarded(&world, &["--allow", "docs"], ": > docs/b.md; echo ready; read never"));
    let _still_open = child.stdin.take();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
    assert_eq!((&report(&world)["exit"], &report(&world)["inside"]), (&json!(143), &json!(["docs/b.md"])));
}

#[tokio::test]
async fn a_program_on_a_terminal_gets_ctrl_c_and_goes_on() {
    let world = repository().await;
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let script = format!(
        "test -t 0 && test -t 1 || exit 9; trap caught=caught INT; echo ready; {AWAIT_TRAP}
        echo ${{caught:?}}; read status; exit $status"
    );
    let run = guarded(&world, &["--allow", "docs"], &script);
    // A session's leader gets the first terminal that it opens as its own.
    let mut command = crate::terminal::command(&world, "sh");
    #[expect(unsafe_code, reason = "`Command` has no stable way to start a session")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?))
    };
    // Tests that were started in the background ignore Ctrl-C, and so would their children.
    command
        .args(["-c", r#"exec env --default-signal "$@" <>"$0" >&0 2>&0"#])
        .arg(std::ffi::OsStr::from_bytes(name.as_bytes()));
    let mut child = command.arg(run.get_program()).args(run.get_args()).spawn().unwrap();
    let master = File::from(master);
    let mut lines = BufReader::new(&master).lines().map(Result::unwrap);
    for (prompt, keys) in [("ready", "\x03"), ("caught", "5\n"), ("clean", "")] {
        assert!(lines.any(|line| line.contains(prompt)));
        (&master).write_all(keys.as_bytes()).unwrap();
    }
    assert_eq!(child.wait().unwrap().code(), Some(5));
}

#[tokio::test]
async fn a_killed_or_failing_whodid_leaves_an_incomplete_report() {
    let world = repository().await;
    assert_eq!(in_docs(&world, "true").1["verdict"], "clean");
    let mut child = started(guarded(&world, &["--allow", "docs"], "echo ready; read never"));
    child.kill().and_then(|()| child.wait()).unwrap();
    let killed = report(&world);
    assert_eq!((&killed["verdict"], &killed["reason"]), (&json!("incomplete"), &json!("not_validated")));
    assert_eq!(
        json(&world, &["changes", killed["session"].as_str().unwrap(), "--json"])["run"]["verdict"],
        "incomplete"
    );

    assert_eq!(in_docs(&world, "true").1["verdict"], "clean");
    fs::write(world.store().join("config.toml"), "nonsense").unwrap();
    let (status, report) = in_docs(&world, ": > docs/never");
    assert_eq!(
        (status, &report["verdict"], world.path("docs/never").exists()),
        (125, &json!("incomplete"), false)
    );
}

#[tokio::test]
async fn a_report_never_replaces_a_link() {
    let world = repository().await;
    std::os::unix::fs::symlink("src/a", world.path("link")).unwrap();
    assert_eq!(
        whodid(&world).args(["run", "--report", "link", "true"]).output().unwrap().status.code(),
        Some(125)
    );
    assert!(world.path("link").is_symlink() && world.text("src/a") == "dirty\n");
}

#[tokio::test]
async fn an_agent_in_a_run_is_its_child_and_its_edit_outside_is_a_violation() {
    let world = repository().await;
    let hook = |event: &str| {
        let input = json!({"file_path": world.path("src/new"), "content": "x\n"});
        let payload = json!({
            "session_id": "s", "cwd": world.path(""), "hook_event_name": event,
            "tool_name": "Write", "tool_use_id": "t", "tool_input": input, "tool_response": {},
        });
        format!("printf %s '{payload}' | '{}' hook claude", env!("CARGO_BIN_EXE_whodid"))
    };
    let (status, report) =
        in_docs(&world, &format!("{}; echo x > src/new; {}", hook("PreToolUse"), hook("PostToolUse")));
    assert_eq!((status, &report["verdict"]), (125, &json!("violation")));
    assert_eq!(report["outside"], json!([{"path": "src/new", "by": "claude:s"}]));
}
