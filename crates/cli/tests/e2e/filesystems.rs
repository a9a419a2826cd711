//! Real mounts and the desktop's own trash tools. Run it in a mount namespace of its own.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{ffi::OsStr, fs, os::unix::fs::symlink};
use whodid::*;
use whodid_testkit::World;

/// A tmpfs in a world's workspace.
struct Mount(PathBuf);

impl Mount {
    fn new(world: &World, name: &str, size: &str) -> Self {
        let folder = world.path(name);
        fs::create_dir_all(&folder).unwrap();
        run(
            Command::new("mount").args(["-t", "tmpfs", "-o", &format!("size={size}"), "none"]).arg(&folder),
            "",
        );
        Self(folder)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        run(Command::new("umount").arg("--lazy").arg(&self.0), "");
    }
}

fn run(command: &mut Command, input: &str) -> String {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(input.as_bytes()).unwrap();
    drop(writer);
    let output = command.stdin(reader).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn fill(world: &World, folder: &str) {
    world.put(format!("{folder}/a"), "small\n");
    world.put(format!("{folder}/b/large"), "x".repeat(1 << 20));
    world.put(format!("{folder}/c"), "last\n");
    symlink("a", world.path(format!("{folder}/link"))).unwrap();
    fs::set_permissions(
        world.path(format!("{folder}/b")),
        std::os::unix::fs::PermissionsExt::from_mode(0o750),
    )
    .unwrap();
}

#[tokio::test]
async fn a_move_to_another_mount_keeps_bytes_modes_and_links() {
    let world = World::new().await;
    let (_other, s) = (Mount::new(&world, "other", "8m"), world.start("s").await);
    fill(&world, "d");
    let before = World::tree_of(&world.path("d"));
    world.apply(&s, Change::new().rename("d", "other/d")).await;
    assert_eq!((World::tree_of(&world.path("other/d")), world.path("d").exists()), (before, false));
    assert!(world.changes(&s).await.into_iter().all(|row| row.net == Net::Moved && row.conflict.is_none()));
}

#[tokio::test]
async fn a_move_that_fills_the_other_mount_is_partial_and_loses_nothing() {
    let world = World::new().await;
    let (_other, s) = (Mount::new(&world, "other", "64k"), world.start("s").await);
    fill(&world, "d");
    let before = World::tree_of(&world.path("d"));
    let Err(Error::Failed(failure)) = world.try_apply(&s, Change::new().rename("d", "other/d")).await else {
        panic!("it fitted")
    };
    assert_eq!((failure.operation.outcome, World::tree_of(&world.path("d"))), (Outcome::Partial, before));
    let copied = Vec::from_iter(World::tree_of(&world.path("other")).into_keys());
    assert_eq!(copied, ["d", "d/a", "d/b"].map(PathBuf::from));
    let changed = world.rows(&s).await.into_iter().filter(|row| !row.starts_with("unchanged"));
    assert_eq!(Vec::from_iter(changed), ["added other/d", "added other/d/a", "added other/d/b"]);
}

#[tokio::test]
async fn a_move_that_cannot_remove_its_source_keeps_both() {
    let world = World::new().await;
    let (source, s) = (Mount::new(&world, "source", "8m"), world.start("s").await);
    fill(&world, "source/d");
    run(Command::new("mount").args(["-o", "remount,ro"]).arg(&source.0), "");
    let Err(Error::Failed(failure)) = world.try_apply(&s, Change::new().rename("source/d", "d")).await else {
        panic!("it was removed")
    };
    assert_eq!(
        (failure.operation.outcome, World::tree_of(&world.path("d"))),
        (Outcome::Partial, World::tree_of(&world.path("source/d")))
    );
}

fn trash_tool(world: &World, tool: &str, arguments: &[&OsStr], input: &str) -> String {
    let mut command = Command::new(tool);
    command.env("HOME", world.top()).env("XDG_DATA_HOME", world.top().join("data")).env("LC_ALL", "C.UTF-8");
    run(command.args(arguments).current_dir(world.path("")), input)
}

#[tokio::test]
async fn the_desktops_tools_and_whodid_restore_what_the_other_trashed() {
    for folder in ["", "other/"] {
        let world = World::new().await;
        let (_other, s) = (Mount::new(&world, "other", "8m"), world.start("s").await);
        let name = format!("{folder}100% caf\u{e9} & more");
        fill(&world, &name);
        let (path, by_user) =
            (world.path(&name), async |change| world.try_by(&s, Route::USER_SIDEBAR, change).await.unwrap());
        let before = World::tree_of(&path);

        by_user(Change::new().trash(&name)).await;
        let listed = trash_tool(&world, "trash-list", &[], "");
        assert!(!path.exists() && listed.lines().any(|line| Path::new(&line[20..]) == path), "{listed}");
        trash_tool(&world, "trash-restore", &[], "0\n");
        assert_eq!(World::tree_of(&path), before);

        trash_tool(&world, "trash-put", &[path.as_os_str()], "");
        assert!(!path.exists());
        by_user(Change::new().restore(&name)).await;
        assert_eq!(World::tree_of(&path), before);
        assert!(!trash_tool(&world, "trash-list", &[], "").contains("more"));
    }
}

#[tokio::test]
async fn a_watched_audit_sees_what_a_mount_hides() {
    let world = World::new().await;
    world.put("deep/covered/file", "one\n");
    let (watcher, s) = (world.ledger.watch().await.unwrap().unwrap(), world.start("s").await);
    watcher.prime(world.path("")).await.unwrap();
    let call = world.shell(&s, Call::new("Bash", "mount")).await;
    let _cover = Mount::new(&world, "deep/covered", "1m");
    call.close(Outcome::Applied).await.unwrap();
    let seen = world.changes(&s).await.unknown.remove(0).seen;
    assert!(seen.iter().any(|path| *path == "deep/covered/file"), "{seen:?}");
}

/// A Python script that prints a line once it has mapped a file, and writes for each line that it reads.
struct Writer {
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Writer {
    fn start(script: &str, file: &Path) -> Self {
        let mut python = Command::new("python3");
        python.args(["-c", script]).arg(file).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = python.spawn().unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap()).lines();
        answers.next().unwrap().unwrap();
        Self { process, answers }
    }

    fn write(&mut self) {
        writeln!(self.process.stdin.as_ref().unwrap()).unwrap();
        self.answers.next().unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_watched_audit_sees_a_write_through_a_map_that_is_still_open() {
    const SCRIPT: &str = "import mmap, sys
file = open(sys.argv[1], 'r+b')
mapped = mmap.mmap(file.fileno(), 0)
print(flush=True)
for page, _ in enumerate(sys.stdin):
    mapped[page * mmap.PAGESIZE] = 1
    # A write to a folio that is still dirty would move no time, so that no scan could see it.
    mapped.flush()
    # The second time, only the descriptor stays.
    if page: mapped.close()
    print(flush=True)";
    let world = World::new().await;
    world.put("deep/file", vec![0; 1 << 18]);
    let mut writer = Writer::start(SCRIPT, &world.path("deep/file"));
    let (_watcher, s) = (world.ledger.watch().await.unwrap().unwrap(), world.start("s").await);
    for writes in [true, false, true] {
        let call = world.shell(&s, Call::new("Bash", "work")).await;
        if writes {
            writer.write();
        }
        call.close(Outcome::Applied).await.unwrap();
        assert_eq!(world.changes(&s).await.unknown.pop().unwrap().seen == ["deep/file"], writes);
    }
    assert!(writer.process.wait().unwrap().success());
}

/// Once its main thread has ended, `/proc` shows nothing of a process's files, even to root.
#[tokio::test]
async fn a_watched_guard_sees_a_write_through_the_map_of_a_hidden_process() {
    const SCRIPT: &str = "import ctypes, mmap, os, sys, threading, time
file = open(sys.argv[1], 'r+b')
mapped = mmap.mmap(file.fileno(), 0)
def write():
    while open('/proc/self/maps').read(): time.sleep(0.01)
    print(flush=True)
    for _ in sys.stdin:
        mapped[0] = 1
        print(flush=True)
    os._exit(0)
threading.Thread(target=write).start()
ctypes.CDLL(None).pthread_exit(None)";
    let world = World::new().await;
    world.put("deep/file", [0; 4096]);
    let mut writer = Writer::start(SCRIPT, &world.path("deep/file"));
    let (_watcher, s) = (world.ledger.watch().await.unwrap().unwrap(), world.start("s").await);
    for (writes, verdict) in [(false, Verdict::Clean), (true, Verdict::Unattributed)] {
        let preflight = s.preflight(Guard::new().allow("docs").no_git(true), Call::new("job", "work")).await;
        let Preflight::Passed(run) = preflight.unwrap() else { panic!("it was refused") };
        if writes {
            writer.write();
        }
        assert_eq!(run.validate(Ending::exit(0)).await.unwrap().verdict, verdict);
    }
    assert!(writer.process.wait().unwrap().success());
}
