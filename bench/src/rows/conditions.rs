//! The work that people and agents wait for, with cold files and with slow syncs.

use super::import::write_transcripts;
use crate::agent::{edit, shell_call};
use crate::binary::{output, watched};
use crate::scene::{self, command};
use crate::shadow_git::ShadowGit;
use crate::slow_disk;
use crate::table::{self, Column};
use crate::timing::{Laps, median, runtime, settle, timed};
use crate::tree::{self, Tree};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{collections::HashMap, fs, path::Path, time::Duration};
use whodid::{Change, Ledger, Route, Upkeep};
use whodid_testkit::{git, panel};

const ROUNDS: usize = 9;
const DELAY: Duration = Duration::from_millis(1);
const BARE_SYNC: &str = "one bare sync of a small write";

pub fn run() {
    let tree = scene::USUAL.build();
    write_transcripts(&tree, 10_000_000);
    let mut stage = Stage { shadow: ShadowGit::new(&tree), tree: &tree, serial: scene::EDITS };
    let (mut warm, mut cold, mut slow) = (Laps::default(), Laps::default(), Laps::default());
    stage.play(&mut |name, work| warm.add(name, work()));
    stage.play(&mut |name, work| {
        evict(tree.top());
        cold.add(name, work());
    });
    let mut counts = HashMap::<String, Vec<u64>>::new();
    slow_disk::with(DELAY, |syncs: &AtomicU64| {
        stage.play(&mut |name, work| {
            let before = syncs.load(Ordering::SeqCst);
            slow.add(name, work());
            counts.entry(name.into()).or_default().push(syncs.load(Ordering::SeqCst) - before);
        });
    });
    assert_eq!(counts[BARE_SYNC], [1; ROUNDS], "the slow disk must catch a raw system call");
    let slow = slow.medians();
    let cells = slow.iter().map(|(name, _)| (name.clone(), median(&counts[name]).to_string())).collect();
    table::grid(&[
        Column::of_times("warm", warm.medians()),
        Column::of_times("cold", cold.medians()),
        Column { name: "syncs", cells },
        Column::of_times("1 ms more for each sync", slow),
    ]);
}

/// Runs a named piece of work, which returns the part of its time that counts.
type Sample<'a> = &'a mut dyn FnMut(&str, &mut dyn FnMut() -> Duration);

struct Stage<'a> {
    tree: &'a Tree,
    shadow: ShadowGit,
    /// Makes each call's id and content new.
    serial: usize,
}

impl Stage<'_> {
    fn play(&mut self, sample: Sample) {
        let sample: Sample = &mut |name, work| {
            settle();
            sample(name, work);
        };
        (0..ROUNDS).for_each(|_| self.baselines(sample));
        (0..ROUNDS).for_each(|_| self.agent(sample, ""));
        watched(self.tree, || (0..ROUNDS).for_each(|_| self.agent(sample, ", with `watch`")));
        (0..ROUNDS).for_each(|_| self.person(sample));
    }

    fn next(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn scribble(&self, serial: usize) {
        fs::write(self.tree.work().join(tree::name(900)), tree::source(serial, 30)).unwrap();
    }

    fn baselines(&mut self, sample: Sample) {
        let (serial, work) = (self.next(), self.tree.work());
        let bare = fs::File::create(self.tree.top().join("bare")).unwrap();
        sample(BARE_SYNC, &mut || {
            rustix::io::write(&bare, b"new").unwrap();
            timed(|| rustix::fs::fdatasync(&bare).unwrap())
        });
        sample("shadow Git around an edit or a shell call", &mut || {
            self.shadow.around(|| self.scribble(serial))
        });
        sample("`git status` twice", &mut || {
            timed(|| [(); 2].map(|()| git(&work, &["status", "--porcelain"])))
        });
    }

    fn agent(&mut self, sample: Sample, with: &str) {
        let (serial, tree) = (self.next(), self.tree);
        sample(&format!("one edit, both hooks{with}"), &mut || edit(tree, serial));
        sample(&format!("one shell call, both hooks{with}"), &mut || {
            shell_call(tree, &serial.to_string(), || self.scribble(serial))
        });
        let mut run = command(tree, "run --allow src/part0/module2 -- true");
        sample(&format!("guarded run of `true`{with}"), &mut || timed(|| output(&mut run, b"")));
    }

    fn person(&mut self, sample: Sample) {
        let (serial, tree) = (self.next(), self.tree);
        let session = format!("host-{serial}-");
        self.apply(sample, &session, serial);
        let [mut undo, mut changes, mut log, mut import] =
            [&format!("undo {session}"), "changes NEW", "log FILE", "import"].map(|line| command(tree, line));
        import.env("WHODID_HOME", tree.top().join(format!("store-{serial}")));
        sample("`undo` of one file", &mut || timed(|| output(&mut undo, b"")));
        sample("`changes`", &mut || timed(|| output(&mut changes, b"")));
        sample("`log PATH`", &mut || timed(|| output(&mut log, b"")));
        sample("`import` of 200 sessions, 10 MB, into a new store", &mut || {
            timed(|| output(&mut import, b""))
        });
    }

    fn apply(&self, sample: Sample, session: &str, serial: usize) {
        let (runtime, builder) = (runtime(), Ledger::builder(self.tree.store()).upkeep(Upkeep::Manual));
        let ledger = runtime.block_on(builder.open()).unwrap();
        let session = runtime.block_on(ledger.start(session, self.tree.work())).unwrap();
        let change = Change::new().write(tree::name(901), tree::source(serial, 100));
        let apply = async || {
            ledger
                .apply(&session.authorize(Route::AGENT_WRITE, &panel(), &change).await?, change.clone())
                .await
        };
        sample("`apply` of one 4 KiB file", &mut || timed(|| runtime.block_on(apply()).unwrap()));
    }
}

/// Drops the content of each file below `folder` from the page cache. Their inodes stay cached.
fn evict(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            evict(&entry.path());
        } else if kind.is_file() {
            rustix::fs::fadvise(fs::File::open(entry.path()).unwrap(), 0, None, rustix::fs::Advice::DontNeed)
                .unwrap();
        }
    }
}
