//! Scopes and budgets under a trace.

use super::{Stage, Talk};
use serde_json::{Value, json};

const FILES: &str = "mkdir src docs; echo 'int main(void) { return 0; }' > src/main.c; echo one | tee docs/a notes > b; echo out/ > .gitignore";

fn verdict(report: &Value) -> [&str; 2] {
    ["verdict", "reason"].map(|key| report[key].as_str().unwrap())
}

#[test]
fn a_write_outside_the_scope_is_the_runs_violation() {
    let stage = Stage::new(FILES);
    let report = stage.run("--allow docs", "echo x >> docs/a; echo x >> b; mkdir out; echo x > ../sibling");
    assert_eq!(verdict(&report), ["violation", "wrote_outside_scope"]);
    let outside = [stage.top.join("sibling").to_str().unwrap(), "b", "out"]
        .map(|path| json!({"path": path, "by": report["session"]}));
    assert_eq!(report["outside"], json!(outside));
}

#[test]
fn enforcing_stops_each_kind_of_write_outside_and_records_it_as_denied() {
    let stage = Stage::new(&format!("{FILES}; ln -s ../b docs/link; ln notes docs/hard"));
    let before = stage.tree();
    let tries = [
        "echo x > b",
        "echo x > docs/link",
        "echo x > docs/hard",
        "rm b",
        "mv b docs",
        "mv docs/a moved",
        "chmod 600 b",
        "mkdir new",
        "sed -i s/one/1/ b",
        "touch ~/.bashrc",
        "touch .git/hooks/pre-commit",
    ];
    let script = tries.map(|line| format!("({line}) 2>&1 | grep -q 'Permission denied'\n")).concat();
    let report = stage.run("--allow docs --enforce", &script);
    assert_eq!((verdict(&report), stage.tree()), (["violation", "stopped_outside_scope"], before));
    let stopped = ["~/.bashrc", ".git/hooks/pre-commit", "b", "moved", "new", "notes"];
    assert_eq!(report["stopped"], json!(stopped));
    assert_eq!(stage.rows(&["outcome", "path"]), stopped.map(|path| format!("denied {path}")));
}

#[test]
fn enforcing_leaves_compilers_git_and_saves_by_rename_working() {
    let stage = Stage::new(FILES);
    let script = "cc -c src/main.c -o src/main.o; cc src/main.o -o src/main; src/main; echo x > /dev/null; echo x > /proc/self/comm
        mkdir -p $PWD/docs/new/deep; echo x > docs/new/deep/page.md; mkdir -p src; sed -i s/one/1/ notes; git commit -qam notes";
    let report = stage.run("--allow src --allow docs/**/*.md --allow notes --enforce", script);
    assert_eq!(verdict(&report), ["clean", "within_scope"], "{report}");
}

#[test]
fn own_writes_only_passes_others_changes_and_not_the_runs_own() {
    let stage = Stage::new(FILES);
    let with_outsider = |flags: &str, script: &str| {
        let mut talk = Talk::start(
            &mut stage
                .traced(&format!("--allow docs --allow-dirty {flags}"), &format!("echo; read; {script}")),
        );
        talk.hear();
        stage.sh("echo outsider >> b");
        (talk.end(), stage.report())
    };
    let (status, report) = with_outsider("", "echo x >> docs/a");
    assert_eq!((status, verdict(&report)), (125, ["unattributed", "changed_outside_scope"]));
    let (status, report) = with_outsider("--own-writes-only", "echo x >> docs/a");
    assert_eq!(
        (status, verdict(&report), &report["tolerated"]),
        (0, ["clean", "own_writes_within_scope"], &json!(["b"]))
    );
    assert_eq!(verdict(&with_outsider("--own-writes-only", "echo x >> notes").1)[0], "violation");
    assert_eq!(verdict(&with_outsider("--own-writes-only", "git add b").1)[0], "unattributed");
    let (_, report) = with_outsider("--own-writes-only", &super::processes::unreadable_write("notes"));
    assert_eq!(verdict(&report)[0], "unattributed");
}

#[test]
fn a_run_past_its_budget_refuses_further_writes() {
    let stage = Stage::new("echo 'receipts_per_root = 4' >> ~/store/config.toml");
    let script = "for n in 1 2 3 4 5 6; do : > gone; rm gone; done
        for n in 1 2 3; do echo x > $n; done; (echo x > 4) 2>&1 | grep -q quota; echo x > $TMPDIR/free";
    assert_eq!(verdict(&stage.run("", script)), ["incomplete", "budget_spent"]);
    assert_eq!(stage.rows(&["outcome", "path"]), ["applied 1", "applied 2", "applied 3", "denied 4"]);
    assert!(!stage.path("4").exists());
}

#[test]
fn no_file_is_changed_whose_preimage_has_no_room() {
    let stage = Stage::new(
        "seq 200 > a; seq 201 > b; echo 'evidence_per_session = \"1 KiB\"' >> ~/store/config.toml",
    );
    let before = stage.tree();
    assert_eq!(verdict(&stage.run("", "echo x > a; rm b 2>&1 | grep -q quota"))[1], "budget_spent");
    stage.sh(&format!("whodid undo {}", stage.session()));
    assert_eq!(stage.tree(), before);
}

#[test]
fn shared_memory_is_scratch_space_like_any_other() {
    let stage = Stage::below("/dev/shm".as_ref(), FILES);
    let script = "(echo x > ../sibling) 2>&1 | grep -q 'Permission denied'; rm $(mktemp -p /dev/shm)";
    let report = stage.run("--allow docs --enforce", script);
    assert_eq!(
        (&report["stopped"], &report["trace"]["unlisted"]),
        (&json!([stage.top.join("sibling")]), &json!(2))
    );
}
