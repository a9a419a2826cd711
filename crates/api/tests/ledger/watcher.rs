//! A watcher makes audits cheaper, and never different.

use crate::audits::{Disturbance, disturb, disturbances, let_files_age};
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use whodid::host::CanonicalPath;
use whodid::port::*;
use whodid::*;
use whodid_events::RootNo;
use whodid_testkit::{World, patient_limits};
use whodid_workspace::LocalWatcher;

const AMPLE: ScanBudget = ScanBudget { entries: u64::MAX, time: Duration::from_secs(600), hashed: 1 << 20 };

/// One tree, audited by a probe that has a watcher and by one that has none.
struct Twins {
    top: tempfile::TempDir,
    watcher: Option<LocalWatcher>,
    watches: u64,
    probes: [LocalProbe; 2],
    calls: u64,
}

impl Twins {
    fn new(watches: u64) -> Self {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name);
        ["work", "beside", "doors"].iter().for_each(|name| fs::create_dir(at(name)).unwrap());
        let probes = [
            LocalProbe::new(at("watched")).with_watcher(at("doors"), AMPLE.time),
            LocalProbe::new(at("plain")),
        ];
        let mut twins = Self { top, watcher: None, watches, probes, calls: 0 };
        twins.restart();
        twins
    }

    fn at(&self, name: &str) -> PathBuf {
        self.top.path().canonicalize().unwrap().join(name)
    }

    /// It has no thread that reads the kernel's queue, so that the queue can overflow.
    fn restart(&mut self) {
        self.watcher = None;
        self.watcher = Some(LocalWatcher::start(self.at("watched"), self.at("doors"), self.watches).unwrap());
    }

    async fn open(&mut self, depth: Depth) -> BaselineId {
        let (id, watch) = (self.next_call(), watch(&self.at("work"), depth));
        for probe in &self.probes {
            probe.watch(id, std::slice::from_ref(&watch), AMPLE).await.unwrap();
        }
        id
    }

    fn next_call(&mut self) -> BaselineId {
        self.calls += 1;
        BaselineId { root: RootNo(1), call: Position(self.calls) }
    }

    /// Fires more watches than the kernel queues events for, so that those that follow are lost.
    async fn overflow(&mut self) {
        let id = self.next_call();
        self.probes[0].watch(id, &[watch(BALLAST.0.as_path(), Depth::Quick)], AMPLE).await.unwrap();
        BALLAST.1.iter().for_each(|file| fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap());
    }

    async fn close(&self, id: BaselineId) -> [Comparison; 2] {
        [self.probes[0].compare(id, AMPLE).await.unwrap(), self.probes[1].compare(id, AMPLE).await.unwrap()]
    }
}

/// A watch that fires queues two events.
static BALLAST: LazyLock<(PathBuf, Vec<PathBuf>)> = LazyLock::new(|| {
    let queue: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ballast");
    fs::create_dir_all(&folder).unwrap();
    let files = Vec::from_iter((0..=queue / 2).map(|number| folder.join(number.to_string())));
    files.iter().filter(|file| !file.exists()).for_each(|file| fs::write(file, "").unwrap());
    (folder.canonicalize().unwrap(), files)
});

fn watch(folder: &Path, depth: Depth) -> Watch {
    Watch { path: CanonicalPath::new(folder), depth, except: Vec::new() }
}

fn paths(comparison: &Comparison) -> BTreeSet<PathBuf> {
    comparison.differences.iter().map(|difference| difference.path.as_path().into()).collect()
}

#[derive(Debug, Clone)]
enum Step {
    Disturb(Disturbance),
    /// The same with one end outside the tree: a hard link there, or a move out.
    Outward(Disturbance),
    /// A write through such a link, or a move back in.
    Inward(Disturbance),
    Ignore(String, &'static str),
    Open(Depth),
    /// Any call, or else the latest.
    Close(Option<prop::sample::Index>),
    Overflow,
    Restart,
    Stop,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let rules = prop::sample::select(&["a", "b", "/c", "*\n!a", ""][..]);
    let opens = prop::sample::select(&[Depth::Quick, Depth::Thorough][..]).prop_map(Step::Open);
    let changes = prop_oneof![
        6 => disturbances().prop_map(Step::Disturb),
        2 => disturbances().prop_map(Step::Outward),
        2 => disturbances().prop_map(Step::Inward),
        1 => ("([ab]/){0,2}", rules).prop_map(|(folder, rules)| Step::Ignore(folder, rules)),
    ]
    .boxed();
    // A change that is alone in its call can't be found through another one's event.
    let alone =
        (opens.clone(), prop::bool::weighted(0.02), changes.clone()).prop_map(|(open, is_lost, change)| {
            let rest = [change, Step::Close(None), open.clone(), Step::Close(None)];
            Vec::from_iter([open].into_iter().chain(is_lost.then_some(Step::Overflow)).chain(rest))
        });
    let step = prop_oneof![
        216 => changes,
        32 => opens,
        48 => any::<prop::sample::Index>().prop_map(|which| Step::Close(Some(which))),
        1 => Just(Step::Overflow),
        3 => Just(Step::Restart),
        1 => Just(Step::Stop),
    ];
    prop::collection::vec(prop_oneof![3 => step.prop_map(|step| vec![step]), 1 => alone], 15..50)
        .prop_map(|steps| steps.concat())
}

async fn play(steps: &[Step], watches: u64, ages: bool) {
    let (mut twins, mut open) = (Twins::new(watches), Vec::new());
    let (work, beside) = (twins.at("work"), twins.at("beside"));
    for path in ["a/a/a", "a/b/c", "a/c", "b/a/b", "b/b"].map(|path| work.join(path)) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, "")).unwrap();
    }
    fs::hard_link(work.join("a/b/c"), beside.join("a")).unwrap();
    for step in [Step::Open(Depth::Quick)].iter().chain(steps) {
        (ages && matches!(step, Step::Open(_) | Step::Close(_))).then(let_files_age);
        match step {
            Step::Disturb(change) => drop(disturb([&work, &work], change)),
            Step::Outward((verb, from, to, byte)) => {
                drop(disturb(
                    [&work, &beside],
                    &([5, 8, 8][*verb as usize % 3], from.clone(), to[..1].into(), *byte),
                ));
            }
            Step::Inward((verb, from, to, byte)) => {
                drop(disturb([&beside, &work], &(*verb, from[..1].into(), to.clone(), *byte)));
            }
            Step::Ignore(folder, rules) => drop(fs::write(work.join(folder).join(".gitignore"), rules)),
            Step::Open(depth) => open.push((twins.open(*depth).await, World::tree_of(&work))),
            Step::Close(which) => {
                let which = which.map_or(open.len() - 1, |which| which.index(open.len()));
                let ((id, before), after) = (&open[which], World::tree_of(&work));
                let [watched, plain] = twins.close(*id).await;
                // Whether a fresh file's digest is known, and so whether a touch shows, goes by the clock.
                let counts = |path: &PathBuf| {
                    let path = path.strip_prefix(&work).unwrap();
                    ages || before.get(path) != after.get(path)
                };
                let [ours, theirs] =
                    [&watched, &plain].map(|found| Vec::from_iter(paths(found).into_iter().filter(counts)));
                assert_eq!((ours, watched.unseen), (theirs, plain.unseen));
            }
            Step::Overflow => twins.overflow().await,
            Step::Restart => twins.restart(),
            Step::Stop => twins.watcher = None,
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(64, 11))]

    #[test]
    fn a_watched_audit_equals_a_full_scan(
        steps in steps(),
        watches in prop_oneof![4 => Just(u64::MAX), 1 => 0..16u64],
        ages in prop::bool::weighted(0.1),
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(play(&steps, watches, ages));
    }
}

#[tokio::test]
async fn a_change_whose_event_is_lost_in_an_overflow_is_seen() {
    let mut twins = Twins::new(u64::MAX);
    let file = twins.at("work/deep/file");
    fs::create_dir(file.parent().unwrap()).and_then(|()| fs::write(&file, "one")).unwrap();
    let id = twins.open(Depth::Quick).await;
    twins.overflow().await;
    fs::write(&file, "three").unwrap();
    assert_eq!(paths(&twins.close(id).await[0]), [file].into());
}

#[tokio::test]
async fn a_watched_audit_looks_only_where_something_happened() {
    let world = World::new().await;
    (0..400).for_each(|number| world.put(format!("{}/{number}", number % 20), ""));
    let watcher = world.ledger.watch().await.unwrap().unwrap();
    watcher.prime(world.path("")).await.unwrap();
    assert_eq!(watcher.watches(), Watches { held: 421, is_short: false });
    assert!(world.builder().open().await.unwrap().watch().await.unwrap().is_none());

    let frugal =
        world.builder().limits(Limits { audit_entries: 100, ..patient_limits() }).open().await.unwrap();
    let session = frugal.start("a", world.path("")).await.unwrap();
    let through_a_link = || {
        let link = world.top().join("link");
        fs::hard_link(world.path("7/7"), &link).and_then(|()| fs::write(&link, "new")).unwrap();
        fs::remove_file(link).unwrap();
    };
    let call = crate::audits::around(&world, &session, through_a_link).await;
    assert_eq!((call.audit, call.seen == ["7/7"]), (AuditState::Complete, true));
    drop(watcher);
    assert_eq!(crate::audits::around(&world, &session, || ()).await.audit, AuditState::Incomplete);
}

#[tokio::test]
async fn a_held_delivery_makes_up_for_one_that_died_and_a_plain_one_does_not() {
    let world = World::new().await;
    let session = world.start("a").await;
    for (key, is_held, audit) in [("1", true, AuditState::Complete), ("2", false, AuditState::Incomplete)] {
        let call = Call::new("Bash", "work").key(key);
        drop(world.shell(&session, call.clone()).await);
        fs::remove_dir_all(world.store().join("audits")).unwrap();
        let again = world.shell(&session, if is_held { call.held() } else { call }).await;
        again.close(Outcome::Applied).await.unwrap();
        assert_eq!(world.changes(&session).await.unknown.pop().unwrap().audit, audit);
    }
}

#[tokio::test]
async fn a_second_prepare_stores_the_preimage_that_the_first_died_before() {
    let world = World::new().await;
    world.put("file", "before\n");
    let (session, change) = (world.start("a").await, Change::new().write("file", "after\n").key("1"));
    drop(world.prepare(&session, change.clone()).await);
    let evidence = world.store().join("evidence");
    World::tree_of(&evidence).keys().for_each(|path| drop(fs::remove_file(evidence.join(path))));
    let lease = world.prepare(&session, change).await;
    world.put("file", "after\n");
    lease.commit(Report::done()).await.unwrap();
    assert!(world.patch(&session).await.ends_with(b"-before\n+after\n"));
}
