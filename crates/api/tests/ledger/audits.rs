//! What differed while an opaque call ran.

use proptest::prelude::*;
use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use whodid::*;
use whodid_testkit::{World, git, patient_limits};

async fn last_call(world: &World, session: &Session) -> UnknownCall {
    world.changes(session).await.unknown.pop().unwrap()
}

pub async fn around(world: &World, session: &Session, work: impl FnOnce()) -> UnknownCall {
    let call = world.shell(session, Call::new("Bash", "work")).await;
    work();
    call.close(Outcome::Applied).await.unwrap();
    last_call(world, session).await
}

fn set_modified(path: &Path, time: SystemTime) {
    File::open(path).unwrap().set_modified(time).unwrap();
}

fn stored(world: &World) -> Vec<PathBuf> {
    fs::read_dir(world.store().join("audits")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn is_stored(world: &World, text: &str) -> bool {
    World::tree_of(&world.store()).values().any(|(_, bytes)| bstr::ByteSlice::contains_str(&**bytes, text))
}

/// Waits until no file is so fresh that a scan would read it for that reason alone.
pub fn let_files_age() {
    std::thread::sleep(Duration::from_millis(40));
}

#[tokio::test]
async fn content_mode_links_creation_and_removal_are_seen_and_become_no_row() {
    let world = World::new().await;
    ["edited", "mode", "gone/deep/file", "same", "becomes-folder"]
        .iter()
        .for_each(|path| world.put(path, "one"));
    symlink("edited", world.path("link")).unwrap();
    let session = world.start("a").await;
    let call = around(&world, &session, || {
        world.put("edited", "two");
        world.put("new/deep/file", "");
        fs::create_dir(world.path("empty")).unwrap();
        fs::set_permissions(world.path("mode"), Permissions::from_mode(0o755)).unwrap();
        fs::remove_dir_all(world.path("gone")).unwrap();
        ["link", "becomes-folder"].iter().for_each(|path| fs::remove_file(world.path(path)).unwrap());
        world.put("becomes-folder/x", "");
        symlink("same", world.path("link")).unwrap();
    })
    .await;
    let expected = [
        "becomes-folder",
        "becomes-folder/x",
        "edited",
        "empty",
        "gone/deep/file",
        "link",
        "mode",
        "new/deep/file",
    ];
    assert_eq!(call.seen, expected);
    assert_eq!((call.seen_count, call.audit), (8, AuditState::Complete));
    assert!(world.rows(&session).await.is_empty());
}

#[tokio::test]
async fn a_disguised_edit_is_a_change_and_a_touch_is_none_once_a_digest_is_known() {
    let world = World::new().await;
    let (file, session) = (world.path("file"), world.start("a").await);
    world.put("file", "one");
    let_files_age();
    for text in ["two", "six"] {
        let modified = file.metadata().unwrap().modified().unwrap();
        let disguised = || {
            world.put("file", text);
            set_modified(&file, modified);
        };
        assert_eq!(around(&world, &session, disguised).await.seen, ["file"]);
    }
    let_files_age();
    assert_eq!(around(&world, &session, || set_modified(&file, SystemTime::now())).await.seen_count, 0);
}

#[tokio::test]
async fn ignored_files_are_seen_and_ignored_folders_are_skipped_by_the_rules_at_the_start() {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    world.put(".git/info/exclude", "cache\n");
    world.put(".gitignore", "\u{feff}target/\r\n\r\n.env\r\nbuild*\r\n!build-scripts\r\nnode_modules");
    ["target/old", "cache/old", "src/a", "build-scripts/a"].iter().for_each(|path| world.put(path, ""));
    let call = around(&world, &world.start("a").await, || {
        world.put(".gitignore", "src\nhidden\n");
        for path in
            [".env", "target/new", "cache/new", "src/a", "hidden/a", "build-scripts/a", "node_modules/x/y"]
        {
            world.put(path, "new");
        }
    })
    .await;
    assert_eq!(call.seen, [".env", ".gitignore", "build-scripts/a", "hidden/a", "node_modules", "src/a"]);
    let skipped = call.not_seen.iter().filter(|gap| gap.kind == UnseenKind::Ignored);
    assert_eq!(Vec::from_iter(skipped.flat_map(|gap| gap.path.clone())), ["cache", "node_modules", "target"]);
    assert_eq!(call.audit, AuditState::Complete);
}

#[tokio::test]
async fn edits_in_a_nested_repository_and_a_submodule_are_seen_and_no_git_folder_is_touched() {
    let world = World::new().await;
    let library = world.top().join("library");
    git(world.top(), &["init", "-q", "library"]);
    git(&library, &["commit", "-q", "--allow-empty", "-m", "first"]);
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["init", "-q", "nested"]);
    git(
        &world.path(""),
        &["-c", "protocol.file.allow=always", "submodule", "-q", "add", "../library", "module"],
    );
    world.put(".gitignore", "out\n");
    let git_folders = || [".git", "nested/.git"].map(|folder| World::tree_of(&world.path(folder)));
    let before = git_folders();
    let edit = || ["module/a", "nested/out/b"].iter().for_each(|path| world.put(path, ""));
    assert_eq!(around(&world, &world.start("a").await, edit).await.seen, ["module/a", "nested/out/b"]);
    assert_eq!(git_folders(), before);
}

#[tokio::test]
async fn receipts_explain_a_path_only_if_they_account_for_all_of_its_change() {
    let world = World::new().await;
    ["explained", "before", "after"].iter().for_each(|path| world.put(path, "one"));
    let (a, b) = (world.start("a").await, world.start("b").await);
    let call = world.shell(&a, Call::new("Bash", "sleep 9")).await;
    world.put("before", "by a shell");
    let change = Change::new().write("explained", "two").write("before", "two").write("after", "two");
    world.apply(&b, change.write("new/file", "two")).await;
    world.apply(&a, Change::new().write("explained", "three")).await;
    world.put("after", "six");
    call.close(Outcome::Applied).await.unwrap();
    assert_eq!(last_call(&world, &a).await.seen, ["after", "before"]);
}

#[tokio::test]
async fn a_call_that_overlaps_a_conflict_is_listed_and_never_named_as_its_writer() {
    let world = World::new().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    around(&world, &b, || world.put("file", "earlier\n")).await;
    world.apply(&a, Change::new().write("file", "mine\n")).await;
    let call = around(&world, &b, || world.put("file", "theirs\n")).await;
    around(&world, &b, || world.put("other", "")).await;
    for kind in [ConflictKind::Overwritten, ConflictKind::Interleaved] {
        let conflict = world.row(&a, "file").await.conflict.unwrap();
        assert_eq!((conflict.kind, conflict.by), (kind, None));
        assert_eq!(Vec::from_iter(conflict.seen_during.iter().map(|seen| seen.position)), [call.position]);
        world.apply(&a, Change::new().write("file", format!("{kind}\n"))).await;
    }
}

#[tokio::test]
async fn the_list_is_bounded_and_is_never_exported_or_shared() {
    let world = World::limited(Limits { audit_paths: 2, ..patient_limits() }).await;
    let write = || (1..=5).for_each(|n| world.put(format!("private-{n}"), ""));
    let call = around(&world, &world.start("a").await, write).await;
    assert_eq!((call.seen.len(), call.seen_count), (2, 5));
    for boundary in Boundary::ALL {
        let is_shown = serde_json::to_string(&call.at(boundary)).unwrap().contains("private-1");
        assert_eq!(is_shown, matches!(boundary, Boundary::View | Boundary::Detail), "{boundary:?}");
    }
}

#[tokio::test]
async fn past_its_budget_an_audit_is_incomplete_and_is_not_tried_again_at_once() {
    let world = World::limited(Limits { audit_entries: 20, ..patient_limits() }).await;
    let session = world.start("a").await;
    let grow = || (0..30).for_each(|n| world.put(format!("big/{n}"), ""));
    assert_eq!(around(&world, &session, grow).await.audit, AuditState::Incomplete);
    let call = around(&world, &session, || fs::remove_dir_all(world.path("big")).unwrap()).await;
    assert_eq!((call.audit, call.not_seen[0].kind), (AuditState::Incomplete, UnseenKind::Budget));
    // A scan would fit now.
    assert_eq!(around(&world, &session, || ()).await.audit, AuditState::Incomplete);
    let raised = world.builder().open().await.unwrap().session("a").await.unwrap();
    assert_eq!(around(&world, &raised, || ()).await.audit, AuditState::Complete);
}

#[tokio::test]
async fn a_lost_or_torn_baseline_is_a_gap_and_the_next_audit_is_whole() {
    let world = World::new().await;
    world.put("src/a", "");
    let session = world.start("a").await;
    let damages: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, vec![0; file.metadata().unwrap().len() as usize]).unwrap(),
    ];
    for (round, (damage, name)) in
        damages.iter().flat_map(|damage| [(damage, "pack-"), (damage, "call-")]).enumerate()
    {
        let call = around(&world, &session, || {
            stored(&world)
                .iter()
                .filter(|file| file.to_string_lossy().contains(name))
                .for_each(|file| damage(file));
            fs::write(world.path("src/a"), "x".repeat(round + 1)).unwrap();
        });
        assert_eq!(call.await.audit, AuditState::Incomplete, "round {round}");
        let call = around(&world, &session, || world.put("src/a", "")).await;
        assert_eq!((call.audit, call.seen_count), (AuditState::Complete, 1), "round {round}");
    }
}

#[tokio::test]
async fn overlapping_calls_have_their_own_baselines_which_outlive_the_process() {
    let world = World::new().await;
    let session = world.start("a").await;
    let _first = world.shell(&session, Call::new("Bash", "first").key("1")).await;
    world.put("one", "");
    let _again = world.shell(&session, Call::new("Bash", "first").key("1")).await;
    assert_eq!(around(&world, &session, || world.put("two", "")).await.seen, ["two"]);
    assert_eq!(world.changes(&session).await.unknown[0].audit, AuditState::Pending);
    world.clock.advance(Duration::from_secs(25 * 60 * 60));
    world.builder().open().await.unwrap().upkeep().await.unwrap();
    let first = world.changes(&session).await.unknown.remove(0);
    assert_eq!(first.outcome, Outcome::Interrupted);
    assert_eq!(first.seen, ["one", "two"]);
    assert!(!stored(&world).iter().any(|file| file.to_string_lossy().contains("call-")));
}

#[tokio::test]
async fn a_call_in_another_worktree_is_audited_there_too() {
    let world = World::new().await;
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["commit", "-q", "--allow-empty", "-m", "first"]);
    git(&world.path(""), &["worktree", "add", "-q", "trees/one"]);
    world.put(".gitignore", "trees\n");
    let session = world.start("a").await;
    let call = world.shell(&session, Call::new("Bash", "work").folder("trees/one")).await;
    ["here", "trees/one/there"].iter().for_each(|path| world.put(path, ""));
    call.close(Outcome::Applied).await.unwrap();
    assert_eq!(last_call(&world, &session).await.seen, ["here", "trees/one/there"]);
}

#[tokio::test]
async fn a_store_in_the_workspace_is_not_audited_and_baselines_are_private() {
    let world = World::new().await;
    let session = world.ledger.start("a", world.top()).await.unwrap();
    assert_eq!(around(&world, &session, || world.put("file", "")).await.seen, ["work/file"]);
    assert_eq!(world.store().join("audits").metadata().unwrap().mode() & 0o777, 0o700);
    assert!(stored(&world).iter().all(|file| file.metadata().unwrap().mode() & 0o777 == 0o600));
}

#[tokio::test]
async fn forgetting_a_root_leaves_none_of_its_paths_and_spares_other_roots_baselines() {
    let world = World::new().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    around(&world, &a, || world.put("canary-name", "")).await;
    let _left_open = world.shell(&a, Call::new("Bash", "hangs")).await;
    fs::remove_file(world.path("canary-name")).unwrap();
    world.put("kept", "");
    let call = world.shell(&b, Call::new("Bash", "work")).await;
    assert!(is_stored(&world, "canary-name"));
    world.ledger.forget(&a).await.unwrap();
    assert!(!is_stored(&world, "canary-name"));
    world.put("later", "");
    call.close(Outcome::Applied).await.unwrap();
    let call = last_call(&world, &b).await;
    assert_eq!(call.audit, AuditState::Complete);
    assert_eq!(call.seen, ["later"]);
}

#[tokio::test]
async fn the_next_upkeep_or_gc_purges_the_baselines_that_an_interrupted_forget_left() {
    for is_gc in [false, true] {
        let world = World::new().await;
        let session = world.start("a").await;
        around(&world, &session, || world.put("canary-name", "")).await;
        // A folder in the place of the baselines' lock stops it just after its switch.
        let lock = world.store().join("audits/lock");
        fs::remove_file(&lock).and_then(|()| fs::create_dir(&lock)).unwrap();
        assert!(world.ledger.forget(&session).await.is_err());
        assert!(world.ledger.forgotten("a").await.unwrap().is_some() && is_stored(&world, "canary-name"));
        fs::remove_dir(&lock).unwrap();
        if is_gc { world.ledger.gc().await.map(drop) } else { world.ledger.upkeep().await }.unwrap();
        assert!(!is_stored(&world, "canary-name"));
    }
}

#[tokio::test]
async fn snapshots_grow_by_what_changed_and_stay_bounded() {
    let world = World::new().await;
    (0..600).for_each(|n| world.put(format!("{}/{n:0200}", n % 2), ""));
    let session = world.start("a").await;
    let size = || stored(&world).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    let_files_age();
    around(&world, &session, || ()).await;
    let first = size();
    around(&world, &session, || world.put("top", "")).await;
    assert!(size() - first < first / 100);
    for round in 0..40 {
        assert_eq!(around(&world, &session, || world.put("0/x", round.to_string())).await.seen, ["0/x"]);
    }
    assert!(size() < 12 * first, "{} after {first}", size());
}

/// A verb, two paths and a byte.
pub type Disturbance = (u8, String, String, u8);

pub fn disturbances() -> impl Strategy<Value = Disturbance> {
    (0..11u8, "[ab](/[abc]){0,2}", "[ab](/[abc]){0,2}", 0..3u8)
}

/// One random change. One that the filesystem refuses, such as a write below a file, does nothing.
pub fn disturb(tops: [&Path; 2], (verb, from, to, byte): &Disturbance) -> std::io::Result<()> {
    let (path, other) = (tops[0].join(from), tops[1].join(to));
    match verb {
        0..3 => fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, [*byte])),
        3 => fs::create_dir_all(path),
        4 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(path)),
        5 => fs::rename(path, other),
        6 => symlink(other, path),
        7 => fs::set_permissions(path, Permissions::from_mode(0o700 + u32::from(*byte))),
        8 => fs::hard_link(path, other),
        9 => File::open(path)?.set_modified(SystemTime::UNIX_EPOCH),
        _ => {
            let modified = path.metadata()?.modified()?;
            fs::write(&path, [*byte]).and_then(|()| File::open(path)?.set_modified(modified))
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(48, 4))]

    #[test]
    fn an_audit_equals_a_comparison_of_all_contents(
        rounds in prop::collection::vec(prop::collection::vec(disturbances(), 0..20), 2..6),
        ages in any::<bool>(),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let world = World::new().await;
            let session = world.start("a").await;
            for changes in &rounds {
                let before = world.tree();
                ages.then(let_files_age);
                let work = || changes.iter().for_each(|change| drop(disturb([&world.path(""); 2], change)));
                let seen = around(&world, &session, work).await.seen;
                let after = world.tree();
                let differing: BTreeSet<_> = before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
                let is_implied = |path: &PathBuf| {
                    before.contains_key(path) != after.contains_key(path)
                        && differing.iter().any(|other| other.parent() == Some(path))
                };
                let expected = differing.iter().filter(|path| !is_implied(path)).map(|path| path.as_path());
                assert_eq!(BTreeSet::from_iter(seen.iter().map(|path| path.0.as_path())), expected.collect());
            }
        });
    }
}
