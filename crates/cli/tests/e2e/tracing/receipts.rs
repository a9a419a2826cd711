//! Each way of changing a file gives the right receipt, and undo takes it back.

use super::Stage;
use serde_json::json;

const FILES: &str = r"mkdir -p src/deep old/in; printf 'one\ntwo\n' | tee a b c src/x src/deep/y old/z old/in/w >/dev/null
    printf 'bin\0ary' > src/blob; ln -s a link";

/// Traces `script`, expects these rows, and undoes it.
fn check(setup: &str, script: &str, rows: &[&str]) -> Stage {
    let stage = Stage::new(&format!("{FILES}\n{setup}"));
    let before = stage.tree();
    assert_eq!(stage.run("", script)["trace"]["unseen"], 0);
    assert_eq!(stage.nets(), rows);
    assert_eq!(stage.rows(&["confidence", "conflict"]), vec!["traced null"; rows.len()]);
    let changes = stage.changes();
    assert_eq!((&changes["mode"], &changes["unknown"][0]["seen"]), (&json!("full"), &json!([])));
    stage.sh(&format!("whodid undo {}; whodid verify", stage.session()));
    assert_eq!(stage.tree(), before);
    stage
}

#[test]
fn sed_redirects_heredocs_and_copies() {
    let script = "sed -i s/two/TWO/ a; echo more >> b; cat > c <<END\nnew\nEND\ncp -p a d; cp -r old copy; truncate -s 4 src/x";
    let rows = [
        "modified a",
        "modified b",
        "modified c",
        "added copy",
        "added copy/in",
        "added copy/in/w",
        "added copy/z",
        "added d",
        "modified src/x",
    ];
    check("", script, &rows);
}

#[test]
fn python_node_and_a_mapped_file() {
    let script = r#"python3 -c "
import mmap, os, time
with open('a', 'r+b') as file: mapped = mmap.mmap(file.fileno(), 0)
os.closerange(3, 20); time.sleep(0.2); mapped[:3] = b'ONE'
folder = os.open('src', os.O_RDONLY)
os.write(os.open('nameless', os.O_WRONLY | os.O_CREAT, dir_fd=folder), b'x')
os.link('/proc/self/fd/%d' % os.open('.', os.O_TMPFILE | os.O_WRONLY), 'linked', src_dir_fd=folder)
os.truncate('c', 1)"
        node -e "fs.promises.writeFile('b', 'node').then(() => fs.promises.rm('src/x'))""#;
    check(
        "",
        script,
        &["modified a", "modified b", "modified c", "added linked", "added src/nameless", "deleted src/x"],
    );
}

#[test]
fn a_static_binary() {
    let build = r#"echo '#include <stdio.h>
        int main(void) { return fputs("static", fopen("a", "w")) < 0; }' | cc -static -xc -o ../bin/writer -"#;
    check(build, "writer", &["modified a"]);
}

#[test]
fn git_checkout() {
    let setup = "git add -A; git commit -qm old; git tag old; echo new > a; git rm -q b";
    check(setup, "git checkout -q old -- .", &["modified a", "added b"]);
}

#[test]
fn a_folder_that_moves_twice_and_is_then_edited() {
    let rows = [
        "moved lib",
        "moved lib/blob",
        "moved lib/deep",
        "moved lib/deep/y",
        "moved lib/x",
        "moved src",
        "moved src/blob",
        "moved src/deep",
        "moved src/deep/y",
        "moved src/x",
    ];
    check("", "mv src mid; mv mid lib; echo more >> lib/x", &rows);
}

#[test]
fn moves_over_a_file_out_of_scratch_space_and_into_it() {
    let script = "mv a b; mv old $TMPDIR; mkdir $TMPDIR/n; echo x > $TMPDIR/n/f; mv $TMPDIR/n .";
    let rows = [
        "moved a",
        "modified b",
        "added n",
        "added n/f",
        "deleted old",
        "deleted old/in",
        "deleted old/in/w",
        "deleted old/z",
    ];
    check("echo other > b", script, &rows);
}

#[test]
fn removal_modes_and_links() {
    let script = "rm -r old; chmod 750 b src/blob; chmod 700 src/deep; ln -sfn c link; ln -s nowhere dangling; ln c hard";
    let rows = [
        "modified b",
        "added dangling",
        "added hard",
        "modified link",
        "deleted old",
        "deleted old/in",
        "deleted old/in/w",
        "deleted old/z",
        "modified src/blob",
        "modified src/deep",
    ];
    check("", script, &rows);
}

#[test]
fn writes_through_links_and_proc_self() {
    let script = "echo x >> link; echo x > dangling; echo x > folder/../up; cd old; echo x > /proc/self/cwd/z; exec 3<../b; echo x >> /dev/fd/3";
    let rows = ["modified a", "modified b", "modified old/z", "added src/made", "added src/up"];
    check("ln -s src/made dangling; ln -s src/deep folder", script, &rows);
}

#[test]
fn a_write_from_a_current_folder_that_has_been_removed() {
    let rows = ["modified a", "deleted old", "deleted old/in", "deleted old/in/w", "deleted old/z"];
    check("", "cd old/in; rm -r ../../old; echo x >> ./../../a", &rows);
}

#[test]
fn a_write_from_a_folder_too_deep_to_name_counts_as_unseen() {
    let stage = Stage::new("echo one > a");
    let script = r#"python3 -c "
import os
a = os.path.relpath('a', os.environ['TMPDIR']); os.chdir(os.environ['TMPDIR'])
for _ in range(22): os.mkdir('n' * 200); os.chdir('n' * 200)
open('../' * 22 + a, 'a').write('two')""#;
    let report = stage.run("--allow docs --own-writes-only", script);
    assert_ne!(report["trace"]["unseen"], 0);
    assert_ne!(report["verdict"], "clean");
}

#[test]
fn a_write_to_a_hard_link_changes_every_name() {
    check("ln a $TMPDIR/alias", "echo x >> $TMPDIR/alias", &["modified a"]);
    for script in ["echo x >> a", "chmod 600 a", "echo x >> a; chmod 600 a"] {
        check("ln a src/twin", script, &["modified a", "modified src/twin"]).sh("test a -ef src/twin");
    }
    check("", "ln a one; ln a two; chmod 600 two", &["modified a", "added one", "added two"]);
}

#[test]
fn a_fifo_and_a_socket() {
    let script = r#"mkfifo src/pipe; python3 -c "
import socket
socket.socket(socket.AF_UNIX).bind('socket'); socket.socket(socket.AF_UNIX).bind('')""#;
    check("", script, &["added socket", "added src/pipe"]);
}

#[test]
fn an_undo_that_needs_a_fifo_back_is_refused_whole() {
    let stage = Stage::new("echo text > a; mkfifo pipe");
    stage.run("", "rm a pipe");
    let after = stage.tree();
    let said = stage.sh(&format!("! whodid undo {}", stage.session()));
    assert!(said.contains("pipe  a FIFO, socket or device was here"), "{said}");
    assert!(said.contains("nothing seen in the workspace beyond receipts"), "{said}");
    assert_eq!(stage.tree(), after);
}

#[test]
fn a_folder_that_is_replaced_by_a_link() {
    let rows = ["modified old", "deleted old/in", "deleted old/in/w", "deleted old/z"];
    for target in ["src", "old", "nowhere"] {
        let stage = check("cp -r old/* src", &format!("rm -r old; ln -s {target} old"), &rows);
        assert_eq!(stage.rows(&["net", "conflict"]), ["reverted null"; 4]);
    }
    let rows = ["added new", "moved new/w", "modified old/in", "moved old/in/w"];
    check("", "mv old/in new; ln -s ../new old/in", &rows);
}

#[test]
fn modes_that_an_access_list_or_a_change_of_owner_sets() {
    let script = r#"chown $(id -u) b c; python3 -c "
import os, struct
entries = b''.join(struct.pack('<HHi', tag, rights, -1) for tag, rights in [(1, 7), (4, 0), (32, 0)])
os.setxattr('a', 'system.posix_acl_access', struct.pack('<I', 2) + entries, follow_symlinks=False)""#;
    check("chmod 4755 b", script, &["modified a", "modified b"]);
}

#[test]
fn a_tracked_file_in_an_ignored_folder() {
    let setup = "echo old/ > .gitignore; git add -f old";
    check(setup, "echo x >> old/z; rm -r old/in", &["deleted old/in", "deleted old/in/w", "modified old/z"]);

    // One that Git comes to track only afterwards has no receipt, and stops the undo.
    let stage = Stage::new(&format!("{FILES}; {setup}"));
    stage.run("", "echo x >> a; echo x | tee old/cache > old/late; git add -f old/late");
    let undo = stage.sh(&format!("! whodid undo --json {}", stage.session()));
    let undo: serde_json::Value = serde_json::from_str(&undo).unwrap();
    assert_eq!(undo["refused"], json!([{"path": "old/late", "reason": "unknown_call", "by": null}]));
}

#[test]
fn a_file_that_is_removed_after_its_folder_moved_with_more_than_memory_holds() {
    let stage = Stage::new("");
    stage.sh("mkdir big; truncate -s 8000000 big/{1..9}; echo text > big/last");
    let before = stage.tree();
    // The process that moved it is still busy when another removes it.
    let script = r#"python3 -c "
import os, threading
os.rename('big', 'moved')
remover = threading.Thread(target=os.remove, args=['moved/last']); remover.start()
while remover.is_alive(): pass""#;
    stage.run("", script);
    stage.sh(&format!("whodid undo {}", stage.session()));
    assert!(stage.tree() == before);
}

#[test]
fn a_move_with_no_room_for_copies_lets_no_file_be_removed_unsaved() {
    let limit = "echo 'evidence_per_session = \"1 KiB\"' >> ~/store/config.toml";
    let stage = Stage::new(&format!("mkdir big; seq 900 > big/a; {limit}"));
    let before = stage.tree();
    assert_eq!(stage.run("", "mv big moved; rm moved/a 2>&1 | grep -q quota")["reason"], "budget_spent");
    stage.sh(&format!("rm ~/store/config.toml; whodid undo {}", stage.session()));
    assert_eq!(stage.tree(), before);
}

#[test]
fn a_bind_mount_in_another_mount_namespace() {
    let script = "unshare -rm sh -ec 'mount --bind . ../bound; mount -t tmpfs none ../own; echo x > ../own/f; echo x >> ../bound/a'";
    check("mkdir ../bound ../own", script, &["modified a"]);
}

#[test]
fn a_descriptor_that_the_command_inherits() {
    let stage = Stage::new("echo one > log");
    stage.sh("whodid run --trace --report ../report.json -- sh -c 'sleep 0.2; echo two >&7' 7>>log");
    assert_eq!(stage.rows(&["net", "path", "added"]), ["modified log 1"]);
}

#[test]
fn what_changes_nothing_or_is_scratch_is_counted_and_not_listed() {
    let script = ": >> a; touch b; echo x > gone; rm gone; mkdir -p src; ! rmdir src 2>/dev/null
        echo x > $TMPDIR/f; mkdir out; echo x > out/f; mkdir -p ~/.cache ~/.bun/install/cache; echo x > ~/.claude.json; echo x >> c";
    let stage = Stage::new(&format!("{FILES}; echo out/ > .gitignore"));
    let report = stage.run("", script);
    let counts =
        json!({"receipts": 1, "unchanged": 3, "transient": 1, "unlisted": 8, "refused": 0, "unseen": 0});
    assert_eq!((&report["trace"], stage.nets()), (&counts, vec!["modified c".into()]));
    assert!(
        report["not_seen"].as_array().unwrap().contains(&json!({"kind": "ignored_folder", "path": "out"}))
    );
    let said = stage.sh(&format!("whodid undo {}; git diff --exit-code", stage.session()));
    assert!(said.contains("stays as it is in ignored folders, such as out"), "{said}");
}

#[test]
fn files_outside_the_workspace_are_recorded_and_secrets_are_not_kept() {
    let stage = Stage::new("echo PASSWORD=canary > .env");
    stage.run("", "echo alias >> ~/.bashrc; echo more >> .env; mv .env settings");
    assert_eq!(stage.nets(), ["added ~/.bashrc", "moved .env", "moved settings"]);
    assert_eq!(stage.rows(&["evidence"]), ["available", "unavailable", "unavailable"]);
}

#[test]
fn diff_blame_and_commits_cover_traced_receipts() {
    let stage = Stage::new(FILES);
    stage.run("", "sed -i s/two/TWO/ a; git commit -qam traced");
    let session = stage.session();
    stage.sh(&format!("whodid diff {session} | git apply -R --check"));
    assert_eq!(stage.json("blame a")["lines"][1]["session"], session);
    let commit = &stage.json(&format!("commits {session}"))["commits"][0];
    assert_eq!(commit["same_content"], json!([{"session": session, "path": "a"}]));
}

#[test]
fn a_write_right_after_a_change_of_root_is_not_taken_for_one_to_our_own_path() {
    let script = r#"unshare -r python3 -c "
import os
open('a', 'a').write('x'); os.chroot('src'); open('/x', 'a').write('x')""#;
    let stage = Stage::new(FILES);
    assert_eq!(stage.run("", script)["trace"]["unseen"], 1);
    assert_eq!(
        (stage.nets(), &stage.changes()["unknown"][0]["seen"]),
        (vec!["modified a".into()], &json!(["src/x"]))
    );
}
