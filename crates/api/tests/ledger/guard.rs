//! Preflight and validation of guarded runs.

use whodid::*;
use whodid_testkit::{World, git};

/// A repository with `docs` and `src`, an ignored file and folder, and `src/dirty` modified.
async fn repository(world: World) -> World {
    git(&world.path(""), &["init", "-q"]);
    ["docs/a.md", "src/a", "src/dirty", ".env", "target/out"]
        .iter()
        .for_each(|path| world.put(path, "one\n"));
    world.put(".gitignore", ".env\ntarget/\n*.log\n");
    sh(&world, "git add -A; git commit -m first; echo two >> src/dirty");
    world
}

/// Every command of `script` must succeed.
fn sh(world: &World, script: &str) {
    world.sh(&format!("set -e\n{script}"));
}

fn docs() -> Guard {
    Guard::new().allow("docs")
}

async fn begin(session: &Session, guard: Guard) -> GuardedRun {
    match session.preflight(guard, Call::new("run", "job")).await.unwrap() {
        Preflight::Passed(run) => run,
        Preflight::Refused(refusal) => panic!("{refusal:?}"),
    }
}

/// Runs `set_up`, and then `script` under `guard` unless that is refused.
async fn guarded(set_up: &str, guard: Guard, script: &str) -> Validation {
    let world = repository(World::new().await).await;
    sh(&world, set_up);
    match world.start("run").await.preflight(guard, Call::new("run", script)).await.unwrap() {
        Preflight::Passed(run) => {
            sh(&world, script);
            run.validate(Ending::exit(0)).await.unwrap()
        }
        Preflight::Refused(refusal) => refusal,
    }
}

fn outside(validation: &Validation) -> Vec<String> {
    let name = |path: &SeenPath| {
        path.to_string()
            .rsplit_once("/beyond/")
            .map_or(path.to_string(), |(_, name)| format!("beyond/{name}"))
    };
    validation.outside.iter().map(|outside| name(&outside.path)).collect()
}

const MODULE: &str = "git init ../lib; (cd ../lib; echo 1 > f; git add f; git commit -m lib)
    git submodule add ../lib vendor/lib; git commit -m module";

const NO_REFLOG: &str = "git config core.logAllRefUpdates false; rm -r .git/logs";

macro_rules! cases {
    ($check:ident: $($name:ident: $set_up:expr, $script:expr => $paths:expr;)+) => {$(
        #[tokio::test]
        async fn $name() {
            $check(guarded($set_up, docs(), $script).await, &$paths);
        }
    )+};
}

fn fails(validation: Validation, paths: &[&str]) {
    assert_eq!(outside(&validation), paths);
    assert_eq!((validation.verdict, &validation.outside[0].by), (Verdict::Unattributed, &None));
}

cases! { fails:
    appending_to_a_dirty_file_fails: "", "echo more >> src/dirty" => ["src/dirty"];
    changing_an_ignored_file_fails: "", "echo two > .env" => [".env"];
    changing_an_ignored_folder_fails: "", "echo two > target/out; : > target/new" => ["target/new", "target/out"];
    a_disguised_edit_fails: "", "cp -p src/a ../a; echo two > src/a; touch -r ../a src/a" => ["src/a"];
    a_new_mode_or_an_empty_folder_fails: "", "chmod +x src/a; mkdir empty" => ["empty", "src/a"];
    a_name_that_only_starts_like_the_scope_fails: "", ": > docs-old" => ["docs-old"];
    a_committed_edit_fails: "", "echo two > src/a; git commit -m x src/a" => ["src/a"];
    an_edit_that_is_committed_and_reverted_fails: "", "echo two > src/a; git commit -m x src/a; git revert --no-edit HEAD" => ["src/a"];
    a_stashed_edit_fails: "git checkout src", "echo two > src/a; git stash" => ["src/a"];
    a_stashed_new_file_fails: "git checkout src", ": > src/new; git stash -u" => ["src/new"];
    dropping_a_stash_fails: "git stash", "git stash drop" => ["src/dirty"];
    an_edit_left_on_another_branch_fails: "", "git checkout -b side; echo two > src/a; git commit -m x src/a; git checkout main" => ["src/a"];
    checking_out_over_a_dirty_file_fails: "", "git checkout src/dirty" => ["src/dirty"];
    a_rename_out_of_the_scope_fails: "", "mv docs/a.md src/a.md" => ["src/a.md"];
    a_rename_into_the_scope_fails: "", "git mv src/a docs/b.md" => ["src/a"];
    staging_another_file_fails: "", "git add src/dirty" => ["src/dirty"];
    staging_in_an_index_of_version_3_fails: ": > new; git add -N new", "git add src/dirty" => ["src/dirty"];
    staging_in_an_index_of_version_4_fails: "git update-index --index-version 4", "git add src/dirty" => ["src/dirty"];
    staging_in_a_split_index_fails: "git update-index --split-index", "git add src/dirty" => ["src/dirty"];
    hiding_a_file_from_status_fails: "", "git update-index --assume-unchanged src/a" => ["src/a"];
    committing_another_staged_file_fails: "git add src/dirty", ": > docs/b.md; git add docs; git commit -m x" => ["src/dirty"];
    changing_the_git_config_fails: "", "git config alias.x status" => [".git/config"];
    adding_a_git_hook_fails: "", "mkdir -p .git/hooks; : > .git/hooks/pre-commit" => [".git/hooks/pre-commit"];
    adding_a_hook_in_a_folder_elsewhere_fails: "mkdir ../beyond; git config core.hooksPath ../beyond", ": > ../beyond/pre-push" => ["beyond/pre-push"];
    adding_a_hook_in_a_folder_that_is_yet_to_be_made_fails: "git config core.hooksPath ../beyond", "mkdir ../beyond; : > ../beyond/pre-push" => ["beyond/pre-push"];
    adding_a_hook_in_another_part_of_the_git_folder_fails: "mkdir .git/own; git config core.hooksPath .git/own", ": > .git/own/pre-push" => [".git/own/pre-push"];
    adding_a_hook_in_a_linked_folder_fails: "mkdir ../beyond; rm -rf .git/hooks; ln -s ../../beyond .git/hooks", ": > .git/hooks/pre-push" => ["beyond/pre-push"];
    changing_a_linked_hook_fails: "mkdir -p ../beyond .git/hooks; : > ../beyond/x; ln -s ../../../beyond/x .git/hooks/pre-push", "echo two > .git/hooks/pre-push" => ["beyond/x"];
    changing_an_included_config_fails: "git config include.path more", "git config -f .git/more alias.x status" => [".git/more"];
    a_commit_on_another_branch_fails_without_a_reflog: NO_REFLOG, "git checkout -b side; echo two > src/a; git commit -m x src/a; git checkout main" => ["src/a"];
    a_reverted_commit_fails_after_the_reflog_is_emptied: "", "echo two > src/a; git commit -m x src/a; git revert --no-edit HEAD; git reflog expire --expire=now --all" => ["src/a"];
    excluding_a_new_file_fails: "", "mkdir -p .git/info; echo new >> .git/info/exclude; : > new" => [".git/info/exclude", "new"];
    a_write_through_a_link_fails: "ln -s ../src/a docs/link; git add docs; git commit -m x", "echo two > docs/link" => ["src/a"];
    a_write_through_a_link_out_of_the_workspace_fails: "mkdir ../beyond; ln -s ../../beyond docs/link; git add docs; git commit -m x", ": > docs/link/x" => ["beyond/x"];
    a_write_through_a_new_link_fails: "mkdir ../beyond; : > ../beyond/x; : > ../beyond/old; sleep 0.02", "ln -s ../../beyond docs/link; echo two > docs/link/x" => ["beyond/x"];
    a_write_through_a_hard_link_fails: "", "ln src/a docs/hard; echo two > docs/hard; rm docs/hard" => ["src/a"];
    replacing_the_scope_by_a_link_fails: "", "rm -r docs; ln -s src docs; echo two > docs/a" => ["src/a"];
    an_edit_stashed_in_a_submodule_fails: MODULE, "cd vendor/lib; echo 2 > f; git stash" => ["vendor/lib/f"];
    changing_the_config_of_a_submodule_fails: MODULE, "git -C vendor/lib config alias.x status" => [".git/modules/vendor/lib/config"];
}

#[tokio::test]
async fn overwriting_the_index_in_place_is_not_clean() {
    let staged = "cp .git/index ../index; GIT_INDEX_FILE=../index git add src/dirty";
    assert_eq!(guarded(staged, docs(), "cat ../index > .git/index").await.verdict, Verdict::Incomplete);
}

fn passes(validation: Validation, inside: &[&str]) {
    assert_eq!(
        (validation.verdict, outside(&validation)),
        (Verdict::Clean, Vec::new()),
        "{:?}",
        validation.reason
    );
    assert_eq!(validation.inside, inside);
}

cases! { passes:
    adding_pages_beside_dirty_source_passes: "", "mkdir docs/new; : > docs/new/b.md; rm docs/a.md" => ["docs/a.md", "docs/new/b.md"];
    reading_passes: MODULE, "cat src/a .env target/out; git status; git diff; git log; git gc" => [];
    touching_passes: "", "touch src/a src/dirty .env src .git/config; cp src/a src/b; mv src/b src/a" => [];
    committing_in_the_scope_passes: "", "git checkout -b side; : > docs/b.md; git add docs; git commit -m x" => ["docs/b.md"];
    committing_in_the_scope_passes_without_a_reflog: NO_REFLOG, ": > docs/b.md; git add docs; git commit -m x" => ["docs/b.md"];
    a_link_that_is_only_read_passes: "mkdir ../beyond; : > ../beyond/x; sleep 0.02", "ln -s ../../beyond docs/link; cat docs/link/x" => ["docs/link"];
    ignored_and_touched_files_are_no_dirt: ": > docs/build.log; touch docs/a.md", "" => [];
    converted_line_endings_are_no_dirt: "git config core.autocrlf true; rm docs/a.md; git checkout docs; touch docs/a.md", "" => [];
    a_repository_without_a_commit_passes: "rm -rf .git docs; git init", "mkdir docs; : > docs/b.md; git add docs; git commit -m x" => ["docs/b.md"];
}

fn is_refused(validation: Validation, dirty: &[&str]) {
    assert_eq!(
        (validation.verdict, validation.reason, validation.exit),
        (Verdict::Refused, Reason::DirtyScope, None)
    );
    assert_eq!(validation.dirty, dirty);
}

cases! { is_refused:
    a_modified_file_is_dirt: "echo two > docs/a.md", "false" => ["docs/a.md"];
    a_new_mode_is_dirt: "chmod +x docs/a.md", "false" => ["docs/a.md"];
    a_deleted_file_is_dirt: "rm -r docs", "false" => ["docs/a.md"];
    a_staged_file_is_dirt: "echo two > docs/a.md; git add docs", "false" => ["docs/a.md"];
    an_untracked_file_is_dirt: "mkdir docs/new; : > docs/new/b.md", "false" => ["docs/new/b.md"];
    a_rename_out_of_the_scope_is_dirt: "git mv docs/a.md src/a.md", "false" => ["docs/a.md"];
    a_rename_into_the_scope_is_dirt: "git mv src/a docs/b.md", "false" => ["docs/b.md"];
    a_modified_submodule_is_dirt: &format!("{MODULE}; git mv vendor/lib docs/lib; git commit -m x; echo 2 > docs/lib/f"), "false" => ["docs/lib/f"];
}

#[tokio::test]
async fn refusals_can_be_waived_and_need_a_scope() {
    let (dirty, no_git, script) = ("echo two > docs/a.md", "rm -rf .git", ": > src/b");
    assert_eq!(guarded(no_git, docs(), "false").await.reason, Reason::NotGit);
    assert_eq!(guarded("echo junk > .git/index", docs(), "false").await.reason, Reason::GitUnreadable);
    fails(guarded(no_git, docs().no_git(true), script).await, &["src/b"]);
    fails(guarded(dirty, docs().allow_dirty(true), script).await, &["src/b"]);
    passes(guarded(no_git, Guard::new(), script).await, &["src/b"]);
}

#[tokio::test]
async fn patterns_are_paths_or_globs_and_never_cover_git_by_accident() {
    let guard = Guard::new().allow("docs/*.md").allow("app/[id]").allow("new/deep/file").tolerate("**/*.log");
    let script = "mkdir docs/sub app/i new; touch docs/b.md docs/sub/c.md 'app/[id]/x' app/i/x src/x.log";
    let validation = guarded("mkdir -p 'app/[id]'", guard, script).await;
    assert_eq!(validation.inside, ["app/[id]/x", "docs/b.md"]);
    assert_eq!(validation.tolerated, ["src/x.log"]);
    fails(validation, &["app/i/x", "docs/sub/c.md"]);
    fails(
        guarded("git checkout src", Guard::new().allow("."), ": > b; git config a.b c").await,
        &[".git/config"],
    );
    let world = World::new().await;
    let error = world
        .start("run")
        .await
        .preflight(Guard::new().allow("{a,b"), Call::new("run", ""))
        .await
        .unwrap_err();
    assert!(matches!(error, Error::Invalid(Invalid::Glob(..))), "{error}");
}

#[tokio::test]
async fn a_reported_path_outside_the_scope_is_a_violation_that_the_ledger_keeps() {
    let world = repository(World::new().await).await;
    let session = world.start("run").await;
    let run = begin(&session, docs()).await;
    assert_eq!(world.changes(&session).await.run.unwrap().verdict, Verdict::Incomplete);
    let validation =
        run.validate(Ending::exit(3).reported("docs/a.md").reported("docs/../src/a")).await.unwrap();
    assert_eq!(outside(&validation), ["src/a"]);
    assert_eq!(validation.outside[0].by, Some("run".into()));
    let kept = world.changes(&session).await.run.unwrap();
    assert_eq!((kept.verdict, kept.reason, kept.exit), (Verdict::Violation, Reason::WroteOutside, Some(3)));
    assert_eq!(kept.paths, ["src/a"]);
}

#[tokio::test]
async fn receipts_tell_a_childs_violation_from_another_sessions_change() {
    let world = repository(World::new().await).await;
    let (session, other) = (world.start("run").await, world.start("other").await);
    let child = session.spawn("child", Edge::Session).await.unwrap();
    world.apply(&child, Change::new().write("src/earlier", "")).await;
    let run = begin(&session, docs().allow("new/page.md")).await;
    world.apply(&child, Change::new().write("new/page.md", "")).await;
    world.apply(&other, Change::new().write("src/a", "two\n")).await;
    let validation = run.validate(Ending::exit(0)).await.unwrap();
    assert_eq!(outside(&validation), ["src/a"]);
    assert_eq!(
        (validation.verdict, validation.outside[0].by.clone()),
        (Verdict::Unattributed, Some("other".into()))
    );

    let run = begin(&session, docs()).await;
    world.apply(&child, Change::new().write("src/scratch", "")).await;
    world.apply(&child, Change::new().delete("src/scratch")).await;
    let validation = run.validate(Ending::exit(0)).await.unwrap();
    assert_eq!(outside(&validation), ["src/scratch"]);
    assert_eq!(
        (validation.verdict, validation.outside[0].by.clone()),
        (Verdict::Violation, Some("child".into()))
    );
}

#[tokio::test]
async fn a_gap_in_the_audit_never_passes() {
    let world = repository(World::limited(Limits { guard_entries: 5, ..Limits::default() }).await).await;
    let validation = begin(&world.start("run").await, docs()).await.validate(Ending::exit(0)).await.unwrap();
    assert_eq!((validation.verdict, validation.not_seen[0].kind), (Verdict::Incomplete, UnseenKind::Budget));

    let too_deep = format!("mkdir -p target/{}", "d/".repeat(250));
    assert_eq!(guarded(&too_deep, docs(), "").await.reason, Reason::AuditIncomplete);
    for guard in [docs(), Guard::new()] {
        passes(guarded(&too_deep, guard.tolerate("target"), "").await, &[]);
    }
    for damage in ["rm -r ../store/audits", "echo junk > .git/index"] {
        assert_eq!(guarded("", docs(), damage).await.reason, Reason::AuditIncomplete, "{damage}");
    }
}

#[tokio::test]
async fn a_linked_worktree_guards_the_shared_config_and_ignores_its_siblings_commits() {
    let world = repository(World::new().await).await;
    git(&world.path(""), &["worktree", "add", "-q", "../linked"]);
    let session = world.ledger.start("run", world.top().join("linked")).await.unwrap();
    let run = begin(&session, docs()).await;
    sh(&world, "git commit -am elsewhere; git config a.b c");
    let outside = outside(&run.validate(Ending::exit(0)).await.unwrap());
    assert!(matches!(&*outside, [only] if only.ends_with("work/.git/config")), "{outside:?}");
}

#[tokio::test]
async fn a_scope_is_found_among_the_entries_of_a_large_index() {
    let many = "for folder in doc docs docs/deep docs-more src; do
        mkdir -p $folder; seq -f $folder/%0100g 500 | xargs touch; done; git add -A; git commit -m many";
    assert_eq!(guarded(many, docs(), "true").await.verdict, Verdict::Clean);
    let staged = format!("{many}; git update-index --chmod=+x docs/a.md doc/*499 docs-more/*499");
    assert_eq!(guarded(&staged, docs(), "false").await.dirty, ["docs/a.md"]);
}
