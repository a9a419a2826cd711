//! Linking a long history in which every commit is a session's, as whole processes.

use crate::binary::{output, whodid};
use crate::history;
use crate::table;
use crate::timing::{interleaved, settle, timed};
use crate::tree::{self, Tree};
use serde_json::Value;
use std::fmt::Write as _;
use std::process::Command;
use whodid_events::*;
use whodid_store::{Error, Options, Store, Transaction};
use whodid_testkit::git;

const SESSIONS: usize = 1_000;
const COMMITS: usize = 10_000;
const FILES: usize = 2_000;
const FILES_PER_COMMIT: usize = 3;

pub fn run() {
    let tree = Tree::plain(0);
    let hashes = commit_all(&tree);
    record_all(&tree, &hashes);
    let all: Value =
        serde_json::from_slice(&output(whodid(&tree).args(["commits", "--all", "--json"]), b"")).unwrap();
    let is_linked = |commit: &&Value| {
        let lists = [&commit["links"][0]["linked_paths"], &commit["same_content"]];
        lists.iter().all(|list| list.as_array().is_some_and(|list| list.len() == FILES_PER_COMMIT))
    };
    assert_eq!(all["commits"].as_array().unwrap().iter().filter(is_linked).count(), COMMITS);
    settle();
    // The first session is the dearest, since any later commit may hold its bytes.
    for (work, argument) in [
        ("`commits` of the first session; 10,000 commits, 1,000 sessions", "made-up:00000000"),
        ("the same, `--rev HEAD`", "--rev=HEAD"),
        ("the same, `--all`", "--all"),
    ] {
        let mut log = Command::new("git");
        log.args(["log", "--name-only"]).current_dir(tree.work());
        let ours = |_| timed(|| output(whodid(&tree).args(["commits", argument]), b""));
        let times = interleaved(7, ours, |_| timed(|| output(&mut log, b"")));
        table::row(work, "`git log --name-only`", times, table::Target::Within(1.5));
    }
}

/// Ten minutes apart, so that the windows of neighbouring sessions overlap.
fn time(commit: usize) -> Time {
    Time(1_790_000_000_000 + commit as u64 * 600_000)
}

/// The paths that a commit changes, with their new text.
fn changes(commit: usize) -> impl Iterator<Item = (String, String)> {
    (0..FILES_PER_COMMIT).map(move |index| {
        let file = (commit * 7 + index * 331) % FILES;
        (tree::name(file), format!("{}// revision {commit}\n", tree::source(file, 30)))
    })
}

/// Returns the hashes, oldest first.
fn commit_all(tree: &Tree) -> Vec<String> {
    let mut stream = String::new();
    for commit in 0..COMMITS {
        let (seconds, subject) = (time(commit).0 / 1000, format!("Change {commit}"));
        let committer = format!("committer Test <test@example.invalid> {seconds} +0000");
        write!(stream, "commit refs/heads/main\n{committer}\ndata {}\n{subject}\n", subject.len()).unwrap();
        for (path, text) in changes(commit) {
            write!(stream, "M 100644 inline {path}\ndata {}\n{text}\n", text.len()).unwrap();
        }
    }
    git(&tree.work(), &["init", "-q"]);
    output(Command::new("git").args(["fast-import", "--quiet"]).current_dir(tree.work()), stream.as_bytes());
    // Packs it as a clone is packed.
    git(&tree.work(), &["repack", "-adfq"]);
    git(&tree.work(), &["rev-list", "--reverse", "HEAD"]).lines().map(Into::into).collect()
}

fn record_all(tree: &Tree, hashes: &[String]) {
    let folder = CanonicalPath::new(tree.work().canonicalize().unwrap());
    let workspace = Workspace { repository: Some(folder.join(b".git")), folder, branch: None };
    let store = Store::open(&tree.store(), Options::default()).unwrap();
    for (session, hashes) in hashes.chunks(COMMITS / SESSIONS).enumerate() {
        let first = session * (COMMITS / SESSIONS);
        let record = |log: &mut Transaction| {
            let root = RootNo(log.next_position().0);
            let started = history::started(session as u64, workspace.clone());
            log.append(root, root.session(), Time(time(first).0 - 60_000), started)?;
            (first..)
                .zip(hashes)
                .try_for_each(|(commit, hash)| record_one(log, root, &workspace, commit, hash))
        };
        store.write(record).unwrap();
    }
}

/// An edit of each of the commit's files, and the call that makes it.
fn record_one(
    log: &mut Transaction,
    root: RootNo,
    workspace: &Workspace,
    commit: usize,
    hash: &str,
) -> Result<(), Error> {
    let (session, at) = (root.session(), time(commit));
    for (index, (path, text)) in changes(commit).enumerate() {
        let target =
            Target::new(workspace.folder.join(path.as_bytes()), LogicalPath::from_bytes(path.as_bytes()));
        let (size, digest) = (text.len() as u64, Digest::of(text.as_bytes()));
        let after = State::File(FileState { mode: 0o644, size, digest, keeping: Keeping::Skipped });
        let resource = Resource { after, ..Resource::new(target, Verb::Edit, Role::Target, State::Unseen) };
        let (outcome, confidence) = (Outcome::Applied, Confidence::Reported);
        let receipts = vec![Receipt { resource, outcome, confidence, hunks: None, disturbed: false }];
        let (key, began) = (format!("toolu_edit_{commit}_{index}").into(), Time(at.0 - 30_000));
        log.append(
            root,
            session,
            began,
            Settled::new(Basis::Reported(key), began, (Route::AGENT_EDIT, Origin::Agent), receipts),
        )?;
    }
    let site = CommitSite {
        repository: FolderTag::of(workspace.project()),
        worktree: FolderTag::of(&workspace.folder),
    };
    let opened = CallOpened {
        key: format!("toolu_commit_{commit}").into(),
        request: Fingerprint::default(),
        route: Route::SHELL,
        origin: Origin::Agent,
        tool: Name::new("Bash"),
        summary: Summary::new("git commit -a"),
        deadline: Time(u64::MAX),
        commits: Some(CommitIntent {
            sites: vec![site],
            at_most: Some(1),
            fetches: false,
            ends_with_commit: true,
        }),
    };
    let call = log.append(root, session, at, opened)?;
    let announced = Announced::in_output(&format!("[main {hash}] Change"));
    log.append(root, session, Time(at.0 + 100), CallClosed { call, outcome: Outcome::Applied, announced })
        .map(drop)
}
