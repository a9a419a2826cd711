//! Repositories as people have them.

use super::*;
use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

#[tokio::test]
async fn renames_removals_links_and_byte_names_link_when_packed_in_either_hash() {
    for format in ["sha1", "sha256"] {
        let world = World::new().await;
        world.sh(&format!("git init -q --object-format {format} && mkdir d && touch d/in old gone && git add . && git commit -qm base"));
        pass(&world, 60);
        let a = world.start("a").await;
        let change =
            Change::new().rename("old", "new").rename("d", "e").delete("gone").symlink("link", "new");
        world.apply(&a, change.write(OsStr::from_bytes(b"caf\xe9\n"), "1").write("~/漢", "2")).await;
        world.run_call(&a, "call", "git add -A && git commit -m x").await;
        world.sh("git tag -am v1 v1 && git gc -q --prune=now");
        let commit = at(&world, "v1").await;
        assert_eq!(direct(&commit), [r#"a call: "caf\351\n" d/in e/in gone link new old ./~/漢"#]);
        assert!(same_content(&commit).contains(&"a link".into()));
        assert_eq!(commit.hash.as_str(), world.sh("git rev-parse HEAD").trim());
    }
}

#[tokio::test]
async fn worktrees_keep_their_own_spans_even_once_removed() {
    let world = repository().await;
    world.sh("git worktree add -q trees/one && git worktree add -q trees/two");
    let (root, mut children) = (world.start("root").await, Vec::new());
    for name in ["one", "two"] {
        let new = NewSession::new(name).folder(world.path("trees").join(name));
        children.push(root.spawn_with(new, Edge::Task).await.unwrap());
        write(&world, children.last().unwrap(), &format!("edit-{name}"), name, name).await;
    }
    for (child, name) in children.iter().zip(["one", "two"]) {
        let call = world.shell(child, Call::new("Bash", "git add . && git commit -qm x").key(name)).await;
        world.sh(&format!("cd trees/{name} && git add . && git commit -qm {name}"));
        call.close(Outcome::Applied).await.unwrap();
    }
    for script in ["true", "git worktree remove trees/two"] {
        world.sh(script);
        assert_eq!(direct(&at(&world, "one").await), ["root one: one"], "{script}");
        assert_eq!(direct(&at(&world, "two").await), ["root two: two"], "{script}");
        assert_eq!(at(&world, "two").await.links[0].made_by, Some("two".into()));
        assert_eq!(subjects(&of(&children[1]).await.commits).len(), 2);
    }
}

#[tokio::test]
async fn a_merge_links_the_edit_that_resolved_it() {
    let world = repository().await;
    world.sh("git switch -qc side && echo side > base && git commit -qam side
        git switch -q main && echo own > base && git commit -qam own");
    pass(&world, 60);
    let a = world.start("a").await;
    assert_eq!(world.run_call(&a, "merge", "git merge side").await, Outcome::Failed);
    write(&world, &a, "w", "base", "both\n").await;
    world.run_call(&a, "continue", "git add . && git merge --continue").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a continue: base"]);
}

#[tokio::test]
async fn the_edge_of_a_shallow_clone_has_no_known_paths() {
    let world = World::new().await;
    world.sh("git init -q ../origin && cd ../origin && touch f && git add . && git commit -qm one
        git commit -q --allow-empty -m two && git clone -q --depth 1 \"file://$PWD\" ../work");
    pass(&world, 60);
    let a = world.start("a").await;
    write(&world, &a, "w", "f", "1").await;
    world.run_call(&a, "call", "git commit -am three").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a call: f"]);
    let edge = at(&world, "HEAD^").await;
    assert_eq!((edge.paths, grades(&edge)), (None, vec![]));
}

#[tokio::test]
async fn a_folder_outside_git_says_so_and_may_become_a_repository() {
    let world = World::new().await;
    let a = world.start("a").await;
    write(&world, &a, "w", "f", "1").await;
    assert!(matches!(a.commits(CommitRequest::default()).await, Err(Error::NotInGit)));
    let timeline = a.timeline(Page::first()).await.unwrap();
    assert_eq!((timeline.in_git, timeline.entries.len()), (false, 1));
    world.sh("git init -q");
    assert_eq!(of(&a).await.commits, []);
    let head = world.ledger.commits(CommitRequest::default().folder(world.path("")).revision("HEAD")).await;
    assert!(matches!(head, Err(Error::UnknownRevision(_))));
    world.run_call(&a, "call", "git add . && git commit -qm first").await;
    assert_eq!(direct(&of(&a).await.commits[0]), ["a call: f"]);
}

#[tokio::test]
async fn history_pages_takes_ranges_and_says_where_it_was_cut() {
    let world = World::limited(Limits { commits_searched: 4, ..Limits::default() }).await;
    world.sh("git init -q && for n in 1 2 3 4 5 6; do git commit -q --allow-empty -m $n; done
        touch f && git stash -qu && git notes add -m note");
    let (request, page) = (CommitRequest::default().folder(world.path("")), Page::first().rows(3));
    let first = world.ledger.commits(request.clone().page(page)).await.unwrap();
    let second = world.ledger.commits(request.clone().page(page.next(first.next))).await.unwrap();
    assert_eq!((subjects(&first.commits), subjects(&second.commits)), (vec!["6", "5", "4"], vec!["3"]));
    assert_eq!((second.next, second.cut), (None, true));
    let range = world.ledger.commits(request.revision("HEAD~3..HEAD~")).await.unwrap();
    assert_eq!(subjects(&range.commits), ["5", "4"]);
    assert_eq!(at(&world, "HEAD~5").await.subject.as_str(), "1");
}

#[tokio::test]
async fn linking_writes_nothing_and_runs_no_program_of_the_repositorys() {
    let world = repository().await;
    let a = world.start("a").await;
    write(&world, &a, "w", "f", "1").await;
    world.run_call(&a, "call", "git add . && git commit -m x").await;
    world.sh("echo '* filter=x diff=x' > .gitattributes
        for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv; do
            git config $key \"touch $PWD/.git/ran\"
        done");
    let before = World::tree_of(&world.path(".git"));
    assert_eq!(same_content(&at(&world, "HEAD").await), ["a f"]);
    assert_eq!(World::tree_of(&world.path(".git")), before);
}

#[tokio::test]
async fn a_commits_paths_are_those_that_git_lists() {
    let world = repository().await;
    let a = world.start("a").await;
    let names = ["a", "a.b", "a0", "b/c", "b/d/e", "b-", "z", "~"];
    let everything = names.iter().fold(Change::new(), |change, name| change.write(name, *name));
    world.apply(&a, everything).await;
    for (script, shared) in [
        ("true", vec!["a", "a.b", "a0", "b-", "b/c", "b/d/e", "z", "./~"]),
        ("rm a && mkdir a && echo 1 > a/x && chmod +x a0", vec!["a", "a0"]),
        ("rm -r b && ln -s z b && echo 2 > z", vec!["b/c", "b/d/e", "z"]),
        ("rm -r a '~' && echo 3 > a && echo 4 > 0", vec!["a", "./~"]),
        ("rm z && mkdir z && git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),z", vec!["z"]),
        ("git update-index --cacheinfo 160000,$(git rev-parse HEAD),z", vec!["z"]),
        ("true", vec![]),
    ] {
        world.sh(&format!("{script} && git add -A && git commit -q --allow-empty -m next"));
        let listed = whodid_testkit::git(&world.path(""), &["diff", "--no-renames", "--name-only", "HEAD^"]);
        let commit = at(&world, "HEAD").await;
        assert_eq!(commit.paths, Some(listed.lines().count() as u64), "{script}");
        assert_eq!(commit.links[0].shared_paths, shared, "{script}");
    }
}

#[tokio::test]
async fn a_file_that_one_operation_turns_into_a_folder_links_its_removal() {
    let world = repository().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().delete("base").mkdir("base").write("base/inner", "1")).await;
    world.run_call(&a, "call", "git add -A && git commit -m x").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a call: base base/inner"]);
}

#[tokio::test]
async fn same_bytes_count_in_any_worktree_and_only_under_the_same_path() {
    let world = repository().await;
    world.sh("git worktree add -q one && git worktree add -q one/two");
    for (id, folder, path) in [("a", "one", "x"), ("b", "one/two", "x"), ("c", "one", "y"), ("d", "", "z")] {
        let session = world.ledger.start(id, world.path(folder)).await.unwrap();
        write(&world, &session, "write", path, "same").await;
    }
    // `two/x` is also the name, in the worktree around it, of the file that `b` wrote.
    world.sh("mkdir two && for name in two/x x z; do printf same > $name; done && echo other > y");
    world.sh("git add two x y z && git commit -qm all");
    assert_eq!(same_content(&at(&world, "HEAD").await), ["a x", "b x", "d z"]);
}
