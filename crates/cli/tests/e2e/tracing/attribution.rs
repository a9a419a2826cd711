//! Whose a change is, when hooks, tool calls and other processes are at work too.

use super::{Stage, Talk};
use serde_json::{Value, json};

/// A line of shell that delivers one hook.
fn hook(stage: &Stage, (agent, event): (&str, &str), (id, tool): (&str, &str), input: &Value) -> String {
    let payload = json!({
        "session_id": "s", "cwd": stage.path(""), "hook_event_name": event,
        "tool_name": tool, "tool_use_id": id, "tool_input": input, "tool_response": {},
    });
    format!("printf %s '{payload}' | whodid hook {agent}\n")
}

/// `work` between the two hooks of a call.
fn hooked(stage: &Stage, agent: &str, call: (&str, &str), input: Value, work: &str) -> String {
    let [pre, post] = ["PreToolUse", "PostToolUse"].map(|event| hook(stage, (agent, event), call, &input));
    format!("{pre}{work}\n{post}")
}

fn history(stage: &Stage, path: &str) -> Vec<String> {
    let mut receipts = stage.json(&format!("log {path}"))["receipts"].as_array().unwrap().clone();
    receipts.sort_by_key(|receipt| receipt["position"].as_u64());
    let writer = |receipt: &Value| receipt["session"].as_str().unwrap().split(':').next().unwrap().to_owned();
    receipts
        .iter()
        .map(|receipt| format!("{} {}", writer(receipt), receipt["confidence"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_hooked_edit_between_two_shell_edits_gets_one_receipt_in_its_place() {
    let stage = Stage::new("printf 'one\\ntwo\\nthree\\n' > a");
    let shell =
        |id, command: &str| hooked(&stage, "claude", (id, "Bash"), json!({"command": command}), command);
    let edit = json!({"file_path": stage.path("a"), "old_string": "two", "new_string": "2"});
    let script = shell("first", "sed -i s/one/1/ a")
        + &hooked(&stage, "claude", ("edit", "Edit"), edit, "sed -i s/two/2/ a; whodid sessions")
        + &shell("last", "sed -i s/three/3/ a");
    stage.run("", &script);
    assert_eq!(history(&stage, "a"), ["run traced", "claude verified", "run traced"]);
    assert_eq!(stage.rows(&["added", "conflict"]), ["3 null"]);
    stage.sh(&format!("whodid undo {}; git diff --exit-code", stage.session()));
}

#[test]
fn a_write_goes_to_the_tool_call_that_its_environment_names() {
    let stage = Stage::new("");
    let work = "CODEX_TOOL_CALL_ID=call touch named; CODEX_TOOL_CALL_ID=other touch misnamed; touch unnamed";
    stage.run("", &hooked(&stage, "codex", ("call", "Bash"), json!({"command": "work"}), work));
    assert_eq!(
        ["named", "misnamed", "unnamed"].map(|path| history(&stage, path).concat()),
        ["codex traced", "run traced", "run traced"]
    );
}

#[test]
fn a_failed_edits_open_lease_does_not_swallow_a_later_shells_write() {
    let stage = Stage::new("echo one > a");
    let patch = json!({"command": "*** Begin Patch\n*** Update File: a\n@@\n-missing\n+new\n*** End Patch"});
    let script = hook(&stage, ("codex", "PreToolUse"), ("patch", "apply_patch"), &patch)
        + &hooked(&stage, "codex", ("call", "Bash"), json!({"command": "sed"}), "sed -i s/one/1/ a");
    stage.run("", &script);
    assert!(history(&stage, "a").contains(&"run traced".into()));
    assert_eq!(stage.changes()["unknown"][1]["seen"], json!([]));
}

#[test]
fn an_outsiders_write_to_a_file_that_the_run_is_done_with_is_a_conflict() {
    let stage = Stage::new("seq 9 | tee after > between");
    let script =
        "sed -i s/1/run/ after between; whodid sessions >/dev/null; echo; read; sed -i s/2/run/ between";
    let mut talk = Talk::start(&mut stage.traced("", script));
    talk.hear();
    stage.sh("sed -i s/9/outsider/ after between");
    assert_eq!(talk.end(), 0);
    assert_eq!(
        stage.rows(&["path", "added", "conflict/kind"]),
        ["after 1 overwritten", "between 2 interleaved"]
    );
    assert!(!stage.sh(&format!("whodid diff {}", stage.session())).contains("+outsider"));
}

#[test]
fn a_file_is_read_soon_after_the_run_has_closed_it() {
    let stage = Stage::new("seq 9 | tee after > between");
    let script = "sed -i s/1/run/ after between; sleep 2; echo; read; sed -i s/2/run/ between";
    let mut talk = Talk::start(&mut stage.traced("", script));
    talk.hear();
    stage.sh("echo outsider | tee -a after between");
    assert_eq!(talk.end(), 0);
    assert_eq!(
        stage.rows(&["path", "added", "conflict/kind"]),
        ["after 1 overwritten", "between 2 interleaved"]
    );
}

#[test]
fn a_replaced_inode_or_anothers_receipt_shows_a_writer_while_the_run_has_the_file_open() {
    let stage = Stage::new("echo one | tee replaced > shared");
    let script = "exec 3>>replaced 4>>shared; echo run >&3; echo run >&4; echo; read; echo end >&4";
    let mut talk = Talk::start(&mut stage.traced("", script));
    talk.hear();
    let edit = json!({"file_path": stage.path("shared"), "old_string": "one", "new_string": "1"});
    stage.sh(&hooked(
        &stage,
        "claude",
        ("edit", "Edit"),
        edit,
        "printf '1\\nrun\\n' > shared; sed -i s/one/1/ replaced",
    ));
    assert_eq!(talk.end(), 0);
    assert_eq!(stage.nets(), ["unknown replaced", "modified shared"]);
    assert!(!stage.rows(&["conflict/kind"]).contains(&"null".into()));
}

/// A process that holds `log` open for appending, and runs `then` when it is told to go on.
fn outsider(stage: &Stage, then: &str) -> Talk {
    let script = format!("exec 3>>log; echo; read; {then}; echo; read");
    let mut outsider = Talk::start(stage.command("bash").args(["-c", &script]));
    outsider.hear();
    outsider
}

#[test]
fn what_an_outsider_writes_to_an_open_file_after_the_run_has_closed_it_is_not_the_runs() {
    for (work, rows) in [(": >> log", &[][..]), ("echo run >> log", &["modified 1 overwritten"])] {
        let stage = Stage::new("echo one > log");
        let mut outsider = outsider(&stage, "echo outsider >&3");
        // A subshell has ended by the next command, so its open is known to be over.
        let mut run =
            Talk::start(&mut stage.traced("", &format!("({work}); whodid sessions >&2; echo; read")));
        run.hear();
        outsider.go_on();
        outsider.hear();
        assert_eq!((run.end(), outsider.end()), (0, 0));
        assert_eq!(stage.rows(&["net", "added", "conflict/kind"]), rows);
        assert_eq!(stage.changes()["unknown"][0]["seen"], json!(["log"]));
    }
}

#[test]
fn what_changes_while_an_outsider_and_the_run_both_have_a_file_open_is_nobodys() {
    for writes in ["echo outsider >&3", "echo outsider >&3; exec 3>&-"] {
        let stage = Stage::new("echo one > log");
        let mut outsider = outsider(&stage, writes);
        let mut run = Talk::start(&mut stage.traced("", "exec 3>>log; echo; read"));
        run.hear();
        outsider.go_on();
        outsider.hear();
        assert_eq!((run.end(), outsider.end()), (0, 0));
        assert_eq!(stage.nets(), ["unknown log"], "{writes}");
        stage.sh(&format!("whodid undo {} && exit 1; ! git diff --quiet", stage.session()));
    }
}

#[test]
fn another_traced_run_is_an_outsider_too() {
    let stage = Stage::new("echo one > log");
    let script = "exec 3>>log; echo; read; echo other >&3; echo; read";
    let mut other = Talk::start(stage.command("whodid").args(["run", "--trace", "--", "bash", "-c", script]));
    other.hear();
    let mut run = Talk::start(&mut stage.traced("", "(: >> log); whodid sessions >&2; echo; read"));
    run.hear();
    other.go_on();
    other.hear();
    assert_eq!((run.end(), other.end(), stage.nets()), (0, 0, vec![]));
}

/// `work` between the hooks of an edit of `a` that turns `two` into `2`.
fn around_an_edit(stage: &Stage, work: &str) -> String {
    let edit = json!({"file_path": stage.path("a"), "old_string": "two", "new_string": "2"});
    hooked(stage, "claude", ("edit", "Edit"), edit, work)
}

#[test]
fn what_the_run_writes_between_an_edits_hooks_gets_a_receipt_after_the_edits() {
    for (work, added) in [
        ("sed -i s/two/2/ a; sed -i s/three/3/ a", 2),
        ("sed -i s/two/2/ a; sed -i 's/2/2;/' a", 1),
        ("sed -i s/one/1/ a; whodid sessions; sed -i s/two/2/ a", 2),
        ("sed -i s/one/1/ a; sed -i s/two/2/ a; sed -i s/three/3/ a", 3),
        ("sed -i s/two/2/ a; chmod +x a", 1),
    ] {
        let stage = Stage::new("printf 'one\\ntwo\\nthree\\n' > a");
        stage.run("", &around_an_edit(&stage, work));
        assert_eq!(stage.rows(&["net", "added", "conflict"]), [format!("modified {added} null")], "{work}");
        assert_eq!(history(&stage, "a"), ["claude declared", "run traced"], "{work}");
        stage.sh(&format!("whodid undo {}; git diff --exit-code", stage.session()));
    }
}

#[test]
fn a_watcher_does_not_come_between_a_hook_and_its_recorder() {
    let stage = Stage::new("printf 'one\\ntwo\\n' > a");
    let mut watcher = Talk::start(stage.command("whodid").args(["watch", "--json"]));
    watcher.hear();
    let output = stage.traced("", &around_an_edit(&stage, "sed -i s/two/2/ a; sed -i s/one/1/ a")).output();
    watcher.child.kill().and_then(|()| watcher.child.wait()).unwrap();
    assert_eq!(history(&stage, "a"), ["claude declared", "run traced"], "{output:?}");
}

#[test]
fn an_outsiders_write_before_an_edit_is_not_the_runs() {
    let stage = Stage::new("printf 'one\\ntwo\\nthree\\n' > a");
    let mut talk =
        Talk::start(&mut stage.traced("", &around_an_edit(&stage, "echo; read; sed -i s/two/2/ a")));
    talk.hear();
    stage.sh("sed -i s/one/1/ a");
    talk.go_on();
    assert_eq!(talk.child.wait().unwrap().code(), Some(0));
    assert_eq!(history(&stage, "a"), ["claude verified"]);
    assert_eq!(stage.rows(&["net", "added", "conflict/kind"]), ["modified 1 interleaved"]);
}

#[test]
fn a_write_that_has_no_place_after_an_edits_receipt_counts_as_unseen() {
    // The edit does not fit the file as its first hook found it.
    let stage = Stage::new("echo one > a");
    let script = around_an_edit(&stage, "echo two >> a; sed -i s/two/2/ a")
        .replace(r#""tool_response":{}"#, r#""tool_response":{"originalFile":"one\ntwo\n"}"#);
    assert_eq!(stage.run("", &script)["trace"]["unseen"], 1);
    assert_eq!(stage.rows(&["net", "conflict/kind"]), ["modified interleaved"]);
    assert_eq!(stage.changes()["unknown"][0]["seen"], json!(["a"]));
}

/// `work` while Codex's subagents `x` and `y` each have a shell call open, named like themselves.
fn in_two_calls(stage: &Stage, work: &str) -> String {
    let call = |id: &str, work: &str| {
        hooked(stage, "codex", (id, "Bash"), json!({"command": id}), work).replace(
            &format!(r#""tool_use_id":"{id}""#),
            &format!(r#""tool_use_id":"{id}","agent_id":"{id}""#),
        )
    };
    call("x", &call("y", work))
}

/// The session that blame names for each line of `a`; the run's is `run`.
fn authors(stage: &Stage) -> Vec<String> {
    let author =
        |line: &str| if line.starts_with("run:") { "run" } else { line.split(' ').next().unwrap() }.into();
    stage.sh("whodid blame a").lines().map(author).collect()
}

#[test]
fn calls_that_write_a_file_in_turn_each_get_their_own_lines() {
    let stage = Stage::new("");
    let work = "for id in x y x y x y; do CODEX_TOOL_CALL_ID=$id sh -c 'echo $0 >> a' $((++n)); done";
    stage.run("", &in_two_calls(&stage, work));
    assert_eq!(authors(&stage), ["codex:s/x", "codex:s/y"].repeat(3));
}

#[test]
fn what_is_written_while_two_calls_have_a_file_open_is_the_runs() {
    let stage = Stage::new("");
    let work = r#"CODEX_TOOL_CALL_ID=x sh -c 'exec 3>>a; echo alone >&3
        CODEX_TOOL_CALL_ID=y sh -c "echo second >> a" 3>&-; echo first >&3'"#;
    stage.run("", &in_two_calls(&stage, work));
    assert_eq!(authors(&stage), ["codex:s/x", "run", "run"]);
    stage.sh(&format!("whodid undo {}; test ! -e a", stage.session()));
}

#[test]
fn a_shell_call_whose_writes_have_receipts_is_not_said_to_have_changed_nothing() {
    let stage = Stage::new("");
    stage.run("", &hooked(&stage, "claude", ("call", "Bash"), json!({"command": "work"}), "touch a"));
    let said = stage.sh("whodid");
    assert_eq!(said.matches("nothing seen in the workspace beyond receipts").count(), 2, "{said}");
}
