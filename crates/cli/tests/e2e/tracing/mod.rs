//! `whodid run --trace`, on a kernel that can trace. A [`Stage`] runs it without privileges.

mod attribution;
mod embedded;
mod processes;
mod random;
mod receipts;
mod scope;

use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, os::unix::fs::chown};
use whodid_testkit::World;

const NOBODY: u32 = 65534;

/// A repository, a home and a store that belong to the user of the tests, or to `nobody` for root.
struct Stage {
    top: PathBuf,
    user: Option<u32>,
    _removed_on_drop: tempfile::TempDir,
}

/// A command that talks in lines.
struct Talk {
    child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Stage {
    /// What `script` makes is committed.
    fn new(script: &str) -> Self {
        Self::below(&std::env::temp_dir(), script)
    }

    fn below(parent: &Path, script: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let (top, user) =
            (folder.path().canonicalize().unwrap(), rustix::process::geteuid().is_root().then_some(NOBODY));
        for folder in ["", "work", "home", "tmp", "bin"].map(|name| top.join(name)) {
            fs::create_dir_all(&folder).and_then(|()| chown(&folder, user, user)).unwrap();
        }
        // The build folder may be closed to that user. Another process copies, so that none of our
        // threads' children holds the copy open.
        assert!(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_whodid"))
                .arg(top.join("bin"))
                .status()
                .unwrap()
                .success()
        );
        let stage = Self { top, user, _removed_on_drop: folder };
        stage.sh(&format!(
            "git config --global user.name Test; git config --global user.email test@example.invalid
            mkdir -m 700 $WHODID_HOME; echo \"{}\" > $WHODID_HOME/config.toml
            git init -qb main; {script}
            git add -A; git commit -qm first --allow-empty; test $(id -u) != 0",
            crate::terminal::settings(""),
        ));
        stage
    }

    fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.top.join("work").join(relative)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", self.top.display()));
        command.envs(
            [("HOME", "home"), ("WHODID_HOME", "home/store"), ("TMPDIR", "tmp")]
                .map(|(name, path)| (name, self.top.join(path))),
        );
        self.user.inspect(|&user| _ = command.uid(user).gid(user));
        command.current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    /// Runs a script that must succeed, untraced, and returns what it printed.
    fn sh(&self, script: &str) -> String {
        let output = self.command("bash").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}\n{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.sh(&format!("whodid {arguments} --json"))).unwrap()
    }

    fn traced(&self, flags: &str, script: &str) -> Command {
        let mut command = self.command("whodid");
        command.args(["run", "--trace", "--report", "../report.json"]).args(flags.split_whitespace());
        command.args(["--", "bash", "-ec", script]);
        command
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.top.join("report.json")).unwrap()).unwrap()
    }

    /// Traces a script that must succeed, and returns the run's report.
    fn run(&self, flags: &str, script: &str) -> Value {
        let (output, report) = (self.traced(flags, script).output().unwrap(), self.report());
        assert_eq!(report["exit"], 0, "{script}\n{output:?}");
        assert_eq!(
            output.status.code(),
            Some(if report["verdict"] == "clean" { 0 } else { 125 }),
            "{output:?}"
        );
        report
    }

    fn session(&self) -> String {
        self.report()["session"].as_str().unwrap().into()
    }

    fn changes(&self) -> Value {
        self.json(&format!("changes {}", self.session()))
    }

    /// Each row of the latest run, as these of its fields.
    fn rows(&self, fields: &[&str]) -> Vec<String> {
        let word = |value: &Value| value.to_string().replace('"', "");
        let line = |row: &Value| {
            Vec::from_iter(
                fields.iter().map(|field| word(row.pointer(&format!("/{field}")).unwrap_or(&Value::Null))),
            )
            .join(" ")
        };
        self.changes()["files"].as_array().unwrap().iter().map(line).collect()
    }

    fn nets(&self) -> Vec<String> {
        self.rows(&["net", "path"])
    }

    fn tree(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        World::tree_of(&self.path(""))
    }
}

impl Talk {
    fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn hear(&mut self) -> String {
        self.lines.next().expect("one more line").unwrap()
    }

    fn go_on(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    fn end(mut self) -> i32 {
        self.go_on();
        self.child.wait().unwrap().code().unwrap()
    }
}

fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}
