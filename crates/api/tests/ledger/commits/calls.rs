//! Which calls create commits.

use super::*;

/// `main` and `side` have diverged by one commit each, `new` is staged on demand, and `../other` is
/// a clone.
async fn diverged() -> (World, Session) {
    let world = repository().await;
    world.sh("git switch -qc side && echo side > side && git add . && git commit -qm side
        git format-patch -1 --stdout > ../side.patch
        git switch -q main && echo own > own && git add . && git commit -qm own
        git clone -q . ../other && mkdir sub
        git config alias.ci commit && git config alias.again ci && git config alias.lg 'log --grep commit'
        git config alias.save '!f() { git add -A && git commit -m \"$1\"; }; f' && git config alias.loop loop");
    pass(&world, 60);
    let session = world.start("a").await;
    (world, session)
}

#[tokio::test]
async fn every_way_of_committing_is_found_from_the_command_alone() {
    let (world, session) = diverged().await;
    let commands = [
        "git commit --allow-empty -m x",
        "git commit --allow-empty -m --dry-run",
        "git commit --allow-empty -m x && false",
        "git commit --allow-empty -m x && [ -e missing ]",
        "! git commit --allow-empty -m x",
        "git commit --allow-empty -m x && git commit -m nothing",
        "top=TOP; cd /; dir=\"${top}/work\"; cd \"$dir\" && git commit -q --allow-empty -m x",
        "git commit --amend --allow-empty -m amended",
        "git commit --allow-empty -m \"$(cat <<'END'\nsubject\n\nit's got (a body\nEND\n)\"",
        "git merge --no-edit side",
        "git pull --no-rebase --no-edit . side",
        "git cherry-pick side",
        "git revert --no-edit HEAD",
        "git rebase side",
        "git pull --rebase . side",
        "git am ../side.patch",
        "git ci --allow-empty -m x",
        "git again --allow-empty -m x",
        "touch new && git save x",
        "git -c alias.go=commit go --allow-empty -m x",
        "cd / && git -C TOP/work commit --allow-empty -m x",
        "cd .. && git -C work -C sub --no-pager -c a.b=c commit --allow-empty -m x",
        "cd .. && git --git-dir=work/.git --work-tree work commit --allow-empty -m x",
        "cd .. && GIT_DIR=work/.git GIT_WORK_TREE=work git commit --allow-empty -m x",
        "(cd ../other && git status); git commit --allow-empty -m x 2>&1 | tail -1",
        "cd \"$(git rev-parse --show-toplevel)\" && \"git\" com'mit' --allow-empty -m x",
        "env A=b timeout 60 sh -ec 'cd sub; git commit --allow-empty -m x'",
        "if true; then for n in 1; do eval git commit --allow-empty -m x; done; fi",
        "out=$(git commit --allow-empty -m x)",
    ];
    let start = world.sh("git rev-parse HEAD");
    for (number, command) in commands.into_iter().enumerate() {
        let (key, command) =
            (format!("call-{number}"), command.replace("TOP", world.top().to_str().unwrap()));
        let call = world.shell(&session, Call::new("Bash", &command).key(&*key)).await;
        let (outcome, output) = world.try_sh(&command);
        call.close(outcome).await.unwrap();
        assert_eq!(direct(&at(&world, "HEAD").await), [format!("a {key}:")], "{command}\n{output}");
        world.sh(&format!("git reset -q --hard {start}"));
        pass(&world, 60);
    }
}

#[tokio::test]
async fn a_command_may_make_the_worktree_in_which_it_commits() {
    let (world, session) = diverged().await;
    world
        .run_call(
            &session,
            "call",
            "git worktree add -q ../new && cd ../new && git commit -q --allow-empty -m x",
        )
        .await;
    assert_eq!(direct(&at(&world, "new").await), ["a call:"]);
}

#[tokio::test]
async fn look_alikes_did_not_make_what_a_person_commits_meanwhile() {
    let (world, session) = diverged().await;
    for command in [
        "git log --grep commit",
        "git lg",
        "git loop",
        "git commit --dry-run",
        "git ci -m x --dry-run",
        "git commit -h",
        "git merge --abort",
        "git merge-base main side",
        "git cherry-pick -n side; git reset --hard",
        "git rebase --abort",
        "echo git commit -m x",
        "echo 'git commit' # && git commit",
        "cat <<END\ngit commit -m x\nEND",
        "unused() { git commit -m x; }",
        "git -C ../other commit --allow-empty -m elsewhere",
        "cd ../other && git commit --allow-empty -m elsewhere",
        "there=../other; cd $there && git commit --allow-empty -m elsewhere",
        "d=sub; if true; then d=../other; fi; cd $d && git commit --allow-empty -m elsewhere",
        "d=sub; for d in ../other; do git -C $d commit --allow-empty -m elsewhere; done",
        "git add -A && git commit -m \"$(echo nothing is left)\" 2>&1",
        "GIT_DIR=../other/.git git commit --allow-empty -m elsewhere",
        "git log --oneline -1; git rev-parse HEAD; git reset --hard; git branch -vv",
        "true",
    ] {
        let call = world.shell(&session, Call::new("Bash", command)).await;
        world.sh("git commit -q --allow-empty -m 'by hand'");
        let (outcome, output) = world.try_sh(command);
        call.close_with_output(outcome, &output).await.unwrap();
        assert_eq!(grades(&at(&world, "HEAD").await), ["a candidate medium"], "{command}");
        pass(&world, 60);
    }
}

#[tokio::test]
async fn a_fetched_commit_is_not_the_calls_even_if_it_was_made_meanwhile() {
    let (world, session) = diverged().await;
    for command in ["git pull ../other main", "git fetch ../other main && git merge FETCH_HEAD"] {
        world.sh("git -C ../other commit -q --allow-empty -m theirs");
        assert_eq!(world.run_call(&session, command, command).await, Outcome::Applied);
        assert_eq!(direct(&at(&world, "HEAD").await), NONE, "{command}");
        pass(&world, 60);
    }
    world.sh("git commit -q --allow-empty -m ours");
    pass(&world, 60);
    world.sh("git -C ../other commit -q --allow-empty -m theirs && git fetch -q ../other main:theirs");
    world.run_call(&session, "merge", "git merge --no-edit theirs").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a merge:"]);
    assert_eq!(direct(&at(&world, "HEAD^2").await), NONE);
}

#[tokio::test]
async fn without_a_reflog_the_time_decides_unless_the_call_fetches() {
    let (world, session) = diverged().await;
    world.sh("git config core.logAllRefUpdates false && rm -r .git/logs && git -C ../other commit -q --allow-empty -m x");
    world.run_call(&session, "pull", "git pull -q ../other main").await;
    assert_eq!(direct(&at(&world, "HEAD").await), NONE);
    pass(&world, 60);
    world.run_call(&session, "commit", "git commit -q --allow-empty -m y").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a commit:"]);
}

#[tokio::test]
async fn a_script_is_known_by_its_output_and_old_output_proves_nothing() {
    let (world, session) = diverged().await;
    world.put("../release.sh", "git commit --allow-empty -m release | tee ../log");
    world.run_call(&session, "script", "sh ../release.sh").await;
    pass(&world, 60);
    let reader = world.start("b").await;
    world.run_call(&reader, "cat", "cat ../log").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a script:"]);
}

#[tokio::test]
async fn a_call_that_announced_its_one_commit_made_no_other() {
    let (world, session) = diverged().await;
    world.sh("git commit -q --allow-empty -m 'by hand'");
    world.run_call(&session, "call", "git commit --allow-empty -m agent").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a call:"]);
    assert_eq!(direct(&at(&world, "HEAD^").await), NONE);
    pass(&world, 60);
    world.sh("git commit -q --amend --allow-empty -m reworded");
    assert_eq!(direct(&at(&world, "HEAD^").await), NONE);
}

#[tokio::test]
async fn a_quiet_call_does_not_take_a_persons_commit_for_certain() {
    const QUIET: &str = "git commit -q --allow-empty -m agent";
    let (world, session) = diverged().await;
    world.sh("git commit -q --allow-empty -m 'just before it'");
    pass(&world, 2);
    world.run_call(&session, "after", QUIET).await;
    assert_eq!(direct(&at(&world, "HEAD^").await), NONE);
    let own = at(&world, "HEAD").await;
    assert_eq!((direct(&own), own.links[0].ambiguous), (vec!["a after:".into()], false));

    pass(&world, 60);
    let call = world.shell(&session, Call::new("Bash", QUIET)).await;
    world.sh(&format!("git commit -q --allow-empty -m 'during it' && {QUIET}"));
    call.close(Outcome::Applied).await.unwrap();
    for revision in ["HEAD^", "HEAD"] {
        let link = &at(&world, revision).await.links[0];
        assert!(link.ambiguous && link.limitation.starts_with("Somebody else may"), "{link:?}");
    }
}

#[tokio::test]
async fn two_calls_around_one_commit_are_ambiguous_until_something_decides() {
    const COMMIT: &str = "git commit --allow-empty -m x";
    let (world, a) = diverged().await;
    let b = world.start("b").await;
    for (round, is_told) in [("1", false), ("2", true)] {
        let first = world.shell(&a, Call::new("Bash", COMMIT).key(round)).await;
        let second = world.shell(&b, Call::new("Bash", COMMIT).key(round)).await;
        let output = world.sh(COMMIT);
        first.close(Outcome::Applied).await.unwrap();
        second.close_with_output(Outcome::Applied, if is_told { &output } else { "" }).await.unwrap();
        pass(&world, 60);
    }
    let (unsure, decided) = (at(&world, "HEAD^").await, at(&world, "HEAD").await);
    assert_eq!(direct(&unsure), ["a 1:", "b 1:"]);
    assert!(unsure.links.iter().all(|link| link.ambiguous && link.limitation.contains("ambiguous")));
    assert_eq!((direct(&decided), decided.links[0].ambiguous), (vec!["b 2:".into()], false));
}

#[tokio::test]
async fn a_call_that_never_ran_or_never_ended_does_not_take_later_commits() {
    let (world, session) = diverged().await;
    let denied = world.shell(&session, Call::new("Bash", "git commit -m x")).await;
    world.sh("git commit -q --allow-empty -m 'by hand'");
    denied.close(Outcome::Denied).await.unwrap();
    assert_eq!(direct(&at(&world, "HEAD").await), NONE);
    pass(&world, 60);
    let lost = world.shell(&session, Call::new("Bash", "git commit -m x").key("lost")).await;
    world.sh("git commit -q --allow-empty -m 'during it'");
    pass(&world, 600);
    world.sh("git commit -q --allow-empty -m later");
    lost.close(Outcome::Interrupted).await.unwrap();
    assert_eq!(direct(&at(&world, "HEAD").await), NONE);
    assert!(at(&world, "HEAD^").await.links[0].facts.contains(&"The call's end was not seen."));
}

#[tokio::test]
async fn a_command_past_the_parsers_bounds_is_still_recorded() {
    let (world, session) = diverged().await;
    let deep = format!("{}git commit{}", "$(".repeat(20_000), ")".repeat(20_000));
    let doubling: String = (0..60).map(|n| format!("v{}=$v{n}$v{n}; ", n + 1)).collect();
    let doubling = format!("v0=git; {doubling}");
    for command in
        [deep, doubling, "f() { f; f; git x; }; f".into(), "git ".repeat(1 << 20), "git -C '".into()]
    {
        world.shell(&session, Call::new("Bash", &command)).await.close(Outcome::Failed).await.unwrap();
    }
    assert_eq!(session.unknown_calls(Page::first()).await.unwrap().unknown.len(), 5);
}
