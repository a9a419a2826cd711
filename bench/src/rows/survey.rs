//! Every command and reading route, on small and large stores and workspaces. It has no baseline: the
//! columns show what grows with what.

use super::edit::edit;
use super::server::{Talk, request};
use crate::binary::{hook, output, whodid, wrapped};
use crate::timing::{settle, timed};
use crate::tree::{self, Tree};
use crate::{history, table};
use serde_json::json;
use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

/// A workspace, and a store whose history is all in that workspace.
struct Scene {
    name: &'static str,
    files: usize,
    roots: u64,
    events: u64,
}

const SCENES: [Scene; 4] = [
    Scene { name: "10 files, 1,000 events", files: 10, roots: 1, events: 1_000 },
    Scene { name: "1,000 files, 100,000 events in 1,000 roots", files: 1_000, roots: 1_000, events: 100_000 },
    Scene {
        name: "100,000 files, 1M events in 10,000 roots",
        files: 100_000,
        roots: 10_000,
        events: 1_000_000,
    },
    Scene { name: "1,000 files, 1M events in one root", files: 1_000, roots: 1, events: 1_000_000 },
];
const HUGE: Scene =
    Scene { name: "1,000 files, 10M events in 1,000 roots", files: 1_000, roots: 1_000, events: 10_000_000 };

/// `OLD` is the history's first root, and `NEW` a session of nine edits and a shell call. `FILE` is one of its files.
const COMMANDS: &[&str] = &[
    "",
    "changes OLD",
    "changes OLD --at 999",
    "log FILE",
    "sessions --all",
    "diff NEW",
    "diff OLD",
    "blame FILE",
    "commits NEW",
    "undo NEW --dry-run",
    "replay OLD --to 999",
    "export NEW",
    "run -- true",
];
/// These work through the whole store, and are timed once.
const CHORES: &[&str] = &["export --all", "backup ../copy", "rebuild", "gc", "forget NEW"];
const ROUTES: &[&str] = &[
    "sessions",
    "files?session=OLD",
    "calls?session=OLD",
    "receipts?session=NEW&path=FILE",
    "file-diff?session=NEW&path=FILE",
    "timeline?session=OLD",
    "related?session=NEW&path=FILE",
    "events?session=OLD&after=0",
    "position?session=OLD",
];
const ROUNDS: usize = 5;

type Column = Vec<(String, Duration)>;

pub fn run() {
    table::grid(&SCENES.map(|scene| (scene.name, survey(&scene.build()))));
}

pub fn huge() {
    table::grid(&[(HUGE.name, survey(&HUGE.build()))]);
}

/// It needs `strace`, which holds each sync up.
pub fn conditions() {
    let tree = SCENES[1].build();
    let mut calls = 0;
    let mut column = |wrapper: &[&str], before: &dyn Fn()| -> Column {
        let mut time = |work: &str| {
            calls += 1;
            let input = json!({ "command": "make", "file_path": tree.work().join("new"), "content": calls.to_string() });
            let call = json!({ "session_id": "bench", "cwd": tree.work(), "hook_event_name": "PreToolUse",
                "tool_name": work, "tool_use_id": calls.to_string(), "tool_input": input });
            let (line, input) = match work {
                "Write" | "Bash" => ("hook claude", call.to_string()),
                line => (line, String::new()),
            };
            let mut command = wrapped(wrapper, &command(&tree, line));
            before();
            timed(|| output(&mut command, input.as_bytes()))
        };
        let works = ["Write", "Bash", "changes NEW", "log FILE", "run -- true"];
        let name = |work: &str| {
            if work.contains(' ') {
                format!("`whodid {work}`")
            } else {
                format!("the opening hook of {work}")
            }
        };
        works.map(|work| (name(work), median(|| time(work)))).into()
    };
    let strace = ["strace", "-f", "-qq", "-o/dev/null", "--seccomp-bpf", "-etrace=fsync,fdatasync,syncfs"];
    let slow = [&strace[..], &["-einject=fsync,fdatasync,syncfs:delay_exit=1000"]].concat();
    let evict = || {
        settle();
        let script = "find store work -type f -exec dd if={} iflag=nocache count=0 status=none ';'";
        output(Command::new("sh").args(["-c", script]).current_dir(tree.top()), b"");
    };
    table::grid(&[
        ("warm", column(&[], &|| ())),
        ("cold", column(&[], &evict)),
        ("under `strace`", column(&strace, &|| ())),
        ("the same, 1 ms more for each sync", column(&slow, &|| ())),
    ]);
}

impl Scene {
    fn build(&self) -> Tree {
        let tree = Tree::repository(self.files);
        history::fill_in(&tree.store(), &tree.work(), self.roots, self.events);
        hook(&tree, "SessionStart", json!({ "source": "startup" }));
        (0..9).for_each(|run| _ = edit(&tree, run));
        shell_call(&tree, "first");
        settle();
        tree
    }
}

fn survey(tree: &Tree) -> Column {
    let run = |line: &str| timed(|| output(&mut command(tree, line), b""));
    let name = |line: &str| format!("`{}`", format!("whodid {line}").trim_end());
    let mut rounds = 1..;
    let mut column =
        vec![("one edit, both hooks".into(), median(|| edit(tree, 30 * rounds.next().unwrap())))];
    column.push((
        "one shell call, both hooks".into(),
        median(|| shell_call(tree, &rounds.next().unwrap().to_string())),
    ));
    column.extend(COMMANDS.iter().map(|line| (name(line), median(|| run(line)))));
    column.extend(routes(tree));
    // The made-up history has no evidence, which it reports.
    let mut verify = command(tree, "verify");
    column.push((name("verify"), timed(|| assert_ne!(verify.output().unwrap().stdout, b""))));
    column.extend(CHORES.iter().map(|line| (name(line), run(line))));
    column
}

fn routes(tree: &Tree) -> Column {
    let socket = tree.top().join("socket");
    let mut server = Talk::to(whodid(tree).args(["serve", "--json", "--until-eof", "--socket"]).arg(&socket));
    server.line();
    let mut http = BufReader::new(UnixStream::connect(socket).unwrap());
    let mut get = |route: &str| timed(|| request(&mut http, &format!("GET /v1/{}", spelt(route)), ""));
    ROUTES.iter().map(|route| (format!("`/v1/{route}`"), median(|| get(route)))).collect()
}

fn shell_call(tree: &Tree, id: &str) -> Duration {
    let call = json!({ "tool_name": "Bash", "tool_use_id": id, "tool_input": { "command": "make" } });
    hook(tree, "PreToolUse", call.clone()) + hook(tree, "PostToolUse", call)
}

fn command(tree: &Tree, line: &str) -> Command {
    let mut command = whodid(tree);
    command.args(spelt(line).split_whitespace()).stderr(Stdio::null());
    command
}

fn spelt(text: &str) -> String {
    text.replace("OLD", "made-up:00000001").replace("NEW", "claude:bench").replace("FILE", &tree::name(0))
}

fn median(mut time: impl FnMut() -> Duration) -> Duration {
    *[(); ROUNDS].map(|()| time()).select_nth_unstable(ROUNDS / 2).1
}
