//! Signals, terminals, survivors, crashes, and what a trace can't see.

use super::{Stage, Talk, eventually};
use crate::terminal::AWAIT_TRAP;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use std::{fs, io::Write};

/// A process that can't be dumped can't be read either.
pub fn unreadable_write(path: &str) -> String {
    format!(
        "python3 -c \"import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); open('{path}', 'a').write('x')\""
    )
}

fn signal(process: &str, signal: Signal) {
    kill_process(Pid::from_raw(process.parse().unwrap()).unwrap(), signal).unwrap();
}

fn has_ended(process: &str) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |state| state.contains(") Z "))
}

#[test]
fn a_process_that_outlives_the_run_keeps_working_and_being_recorded() {
    let stage = Stage::new("mkfifo ../go");
    // Both ends stay open throughout: a reader that opened it anew could meet the last writer's close.
    let mut go = fs::File::options().read(true).write(true).open(stage.path("../go")).unwrap();
    let script = "echo $PPID; echo x > early; (read; echo x > late; read; echo x > last) <../go >/dev/null 2>&1 & exit 3";
    let output = stage.traced("", script).output().unwrap();
    assert_eq!((output.status.code(), stage.nets()), (Some(3), vec!["added early".into()]));
    writeln!(go).unwrap();
    eventually(|| stage.nets() == ["added early", "added late"]);
    writeln!(go).unwrap();
    eventually(|| has_ended(String::from_utf8_lossy(&output.stdout).trim()));
    assert_eq!((stage.nets().len(), &stage.changes()["mode"]), (3, &json!("full")));
}

#[test]
fn a_killed_tracer_leaves_a_gap_and_lets_nothing_be_written() {
    let stage = Stage::new("");
    let mut talk =
        Talk::start(&mut stage.traced("", "echo x > a; echo $PPID; read; (echo x > b) || echo failed"));
    let keeper = talk.hear();
    assert_eq!(stage.changes()["mode"], "full");
    signal(&keeper, Signal::KILL);
    eventually(|| has_ended(&keeper));
    talk.go_on();
    assert_eq!((talk.hear(), talk.child.wait().unwrap().code()), ("failed".into(), Some(125)));
    assert_eq!(
        (&stage.changes()["mode"], &stage.report()["verdict"]),
        (&json!("partial"), &json!("incomplete"))
    );
    assert!(!stage.path("b").exists());
}

#[test]
fn the_run_is_recorded_to_its_end_if_the_front_is_killed_and_signals_pass_through() {
    let stage = Stage::new("");
    let mut talk = Talk::start(&mut stage.traced("", "echo $PPID; read; echo x > a"));
    let keeper = talk.hear();
    talk.child.kill().unwrap();
    talk.go_on();
    eventually(|| has_ended(&keeper));
    assert_eq!((stage.nets(), &stage.report()["verdict"]), (vec!["added a".into()], &json!("clean")));

    let script = format!("trap 'echo x > b; exit 7' TERM; echo; {AWAIT_TRAP}");
    let mut talk = Talk::start(&mut stage.traced("", &script));
    talk.hear();
    signal(&talk.child.id().to_string(), Signal::TERM);
    assert_eq!((talk.child.wait().unwrap().code(), stage.nets()), (Some(7), vec!["added b".into()]));
}

#[test]
fn ctrl_z_and_ctrl_c_work_in_a_shell_with_job_control() {
    let stage = Stage::new(
        "echo 'echo x > a; echo RE\"\"ADY $$; read line; echo x > b; echo AG\"\"AIN; read line' > ../job",
    );
    let terminal = ["300", "env", "--default-signal", "script", "-qec", "bash --norc -i", "/dev/null"];
    let mut talk = Talk::start(stage.command("timeout").args(terminal));
    let mut enter = |typed: &str, awaited: &str| {
        talk.child.stdin.as_mut().unwrap().write_all(typed.as_bytes()).unwrap();
        std::iter::repeat_with(|| talk.hear()).find(|line| line.contains(awaited)).unwrap()
    };
    let ready = enter("whodid run --trace --report ../report.json -- sh ../job\n", "READY");
    enter("\x1a", "Stopped");
    // The shell waits only for the front. Until the job has stopped too, it would read what is typed.
    let status = format!("/proc/{}/status", ready.split_whitespace().next_back().unwrap());
    eventually(|| fs::read_to_string(&status).unwrap().contains("(stopped)"));
    enter("fg\n", "whodid run");
    enter("\n", "AGAIN");
    enter("\x03", "exit 130");
    eventually(|| stage.report()["exit"] == 130);
    assert_eq!(stage.nets(), ["added a", "added b"]);
    talk.child.stdin.as_mut().unwrap().write_all(b"exit\n").unwrap();
    talk.child.wait().unwrap();
}

#[test]
fn a_signal_does_not_fail_a_call_that_waits_for_its_preimage() {
    let stage = Stage::new("head -c 200M /dev/zero > ../large");
    let script = r#"python3 -c "
import ctypes, glob, os, signal, threading
def interrupt_once_the_keeper_reads():
    while True:
        try:
            if any(os.readlink(link).endswith('/large') for link in glob.glob('/proc/$PPID/fd/*')):
                return signal.pthread_kill(threading.main_thread().ident, signal.SIGURG)
        except OSError:
            pass
signal.signal(signal.SIGURG, lambda *_: None)
threading.Thread(target=interrupt_once_the_keeper_reads, daemon=True).start()
assert ctypes.CDLL(None).open(b'../large', 1) >= 0""#;
    assert_eq!(stage.run("", script)["trace"]["unchanged"], 1);
}

#[test]
fn io_uring_is_reported_missing() {
    let script = "python3 -c \"import ctypes, errno
assert ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(256)) == -1
assert ctypes.get_errno() == errno.ENOSYS\"";
    Stage::new("").run("", script);
}

#[test]
fn what_tracing_cannot_see_stays_with_the_unknown_receipt_and_stops_undo() {
    let stage = Stage::new("echo one > a");
    let report = stage.run("", &format!("echo x > b; {}", unreadable_write("a")));
    let call = &stage.changes()["unknown"][0];
    assert_eq!(
        (stage.nets(), &call["seen"], &report["trace"]["unseen"]),
        (vec!["added b".into()], &json!(["a"]), &json!(1))
    );
    assert!(call["not_seen"].as_array().unwrap().iter().any(|unseen| unseen["kind"] == "untraced_calls"));
    stage.sh(&format!("whodid undo {} && exit 1; test -e b", stage.session()));
}

#[test]
fn a_nested_run_joins_the_outer_trace_or_is_refused() {
    let stage = Stage::new("mkdir docs");
    let script = "echo x > outer
        whodid run --trace --allow docs --report $TMPDIR/inner.json -- sh -c 'echo x > inner' || test $? = 125
        whodid run --trace --allow docs --enforce -- touch docs/never 2>&1 | grep -q 'traced already'
        WHODID_HOME=$TMPDIR/store whodid run --trace -- touch never 2>&1 | grep -q 'traced already'";
    stage.run("", script);
    let inner: serde_json::Value = serde_json::from_str(&stage.sh("cat $TMPDIR/inner.json")).unwrap();
    assert_eq!(inner["outside"], json!([{"path": "inner", "by": inner["session"]}]));
    let rows =
        [format!("inner {}", inner["session"].as_str().unwrap()), format!("outer {}", stage.session())];
    assert_eq!(stage.rows(&["path", "sessions/0"]), rows);
}

#[test]
fn where_no_listener_can_be_had_the_run_is_refused_before_it_starts() {
    // A filter that fails the `seccomp` call, as a container's may.
    let sandbox = r#"python3 -c "
import ctypes, os, struct, sys
number = {'x86_64': 317, 'aarch64': 277}[os.uname().machine]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
prctl, program = ctypes.CDLL(None).prctl, struct.pack('HP', len(steps), ctypes.addressof(code))
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, program, 0, 0) == 0
os.execvp('whodid', sys.argv[1:])""#;
    let stage = Stage::new("");
    let said =
        stage.sh(&format!("{sandbox} whodid run --trace --report ../report.json -- touch a 2>&1 || echo $?"));
    assert!(said.contains("can't trace") && said.ends_with("125\n"), "{said}");
    let report = stage.report();
    assert_eq!((&report["reason"], &report["exit"]), (&json!("cannot_trace"), &json!(null)));
    assert!(!stage.path("a").exists());
}
