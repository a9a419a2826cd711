//! Kinds of link, and their order.

use super::*;

#[tokio::test]
async fn links_rank_by_confidence_then_call_then_shared_paths_then_nearness_then_id() {
    let world = repository().await;
    let long_ago = world.start("long-ago").await;
    write(&world, &long_ago, "w", "one", "old").await;
    pass(&world, 46 * 60);
    let _idle = world.start("idle").await;
    pass(&world, 60);
    let (few, many, maker) =
        (world.start("few").await, world.start("many").await, world.start("maker").await);
    let _others =
        (world.start("near-2").await, world.start("near-1").await, world.start("codex:named").await);
    world.ledger.start("elsewhere", world.top()).await.unwrap();
    write(&world, &few, "w", "one", "1").await;
    world.apply(&many, Change::new().write("one", "11").write("two", "2")).await;
    world.run_call(&maker, "call-7", "git add . && git commit -m work -m 'Whodid-Session: named'").await;

    let commit = at(&world, "HEAD").await;
    let expected = [
        "codex:named explicit explicit",
        "maker observed-commit high",
        "many observed-overlap high",
        "few observed-overlap high",
        "near-1 candidate medium",
        "near-2 candidate medium",
        "idle candidate medium",
        "elsewhere candidate low",
        "long-ago file-context none",
    ];
    assert_eq!(grades(&commit), expected);
    assert_eq!(direct(&commit), ["codex:named -:", "maker call-7:"]);
    let mut strengths: Vec<_> = commit.links.iter().map(|link| link.strength.as_str()).collect();
    strengths.dedup();
    assert_eq!(strengths, ["direct", "observed", "candidate", "contextual"]);
    assert!(commit.links.iter().all(|link| !link.facts.is_empty() && link.linked_paths.is_empty()));
}

#[tokio::test]
async fn a_trailer_must_be_a_trailer_with_a_whole_id() {
    let world = repository().await;
    let session = world.start("claude:abc").await;
    write(&world, &session, "w", "f", "1").await;
    pass(&world, 86_400);
    for (body, expected) in [
        ("harness-session: claude:abc", &["claude:abc -: f"][..]),
        ("Whodid-Session: claude:ab", &[]),
        ("Whodid-Session: claude:abc\n\nwas only mentioned", &[]),
    ] {
        world.sh(&format!("git add . && git commit -q --allow-empty -m subject -m '{body}'"));
        assert_eq!(direct(&at(&world, "HEAD").await), expected, "{body}");
    }
}

#[tokio::test]
async fn two_seconds_outside_a_call_count_and_three_do_not() {
    let world = repository().await;
    let session = world.start("a").await;
    let start = world.ledger.now().0 / 1000;
    let call = world.shell(&session, Call::new("Bash", "git commit").key("call")).await;
    pass(&world, 10);
    call.close(Outcome::Applied).await.unwrap();
    for (second, counts) in [(start - 3, false), (start - 2, true), (start + 12, true), (start + 13, false)] {
        world.sh(&format!("GIT_COMMITTER_DATE='@{second} +0900' git commit -q --allow-empty -m x"));
        assert_eq!(direct(&at(&world, "HEAD").await).len(), usize::from(counts), "{}", second - (start - 3));
    }
}

#[tokio::test]
async fn committer_time_is_used_and_author_time_is_not() {
    let world = repository().await;
    let (session, during) = (world.start("a").await, world.ledger.now().0 / 1000);
    world.run_call(&session, "call", "git commit -q --allow-empty --date 2001-01-01T00:00:00 -m x").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a call:"]);
    pass(&world, 86_400);
    world.sh(&format!("git commit -q --allow-empty --date '@{during} +0000' -m y"));
    assert_eq!(grades(&at(&world, "HEAD").await), NONE);
}

#[tokio::test]
async fn the_window_ends_45_minutes_after_the_session() {
    let world = repository().await;
    world.start("a").await;
    for (seconds, expected) in [(45 * 60, &["a candidate medium"][..]), (1, &[])] {
        pass(&world, seconds);
        world.sh("git commit -q --allow-empty -m x");
        assert_eq!(grades(&at(&world, "HEAD").await), expected);
    }
}

#[tokio::test]
async fn committing_anothers_edit_is_not_editing() {
    let world = repository().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    write(&world, &a, "w", "f", "a's\n").await;
    world.run_call(&b, "call", "git add . && git commit -m 'wrap up'").await;
    let commit = at(&world, "HEAD").await;
    assert_eq!(grades(&commit), ["b observed-commit high", "a observed-overlap high"]);
    assert_eq!((direct(&commit), same_content(&commit)), (vec!["b call:".into()], vec!["a f".into()]));
    assert!(commit.links[0].facts.iter().any(|fact| fact.starts_with("No edit was seen")));
    assert_eq!(commit.links[0].limitation, "The changes in it can be older than the session.");
    assert_eq!(commit.links[1].linked_paths, NONE);
}

#[tokio::test]
async fn what_an_undo_leaves_is_not_the_undone_sessions_content() {
    let world = repository().await;
    world.put("base", "a person's\n");
    let a = world.start("a").await;
    write(&world, &a, "w", "base", "a's\n").await;
    assert_eq!(a.undo(UndoRequest::default()).await.unwrap().restored, ["base"]);
    world.sh("git commit -qam 'by hand'");
    assert_eq!(same_content(&at(&world, "HEAD").await), NONE);
}

#[tokio::test]
async fn a_commit_in_another_repository_shares_no_path() {
    let world = repository().await;
    let a = world.start("a").await;
    write(&world, &a, "w", "f", "same\n").await;
    let call = world.shell(&a, Call::new("Bash", "git commit -am x")).await;
    world.sh("git init -q ../other && cp f ../other && cd ../other && git add . && git commit -qm 'by hand'");
    call.close(Outcome::Failed).await.unwrap();
    let there = CommitRequest::default().folder(world.top().join("other")).revision("HEAD");
    let commit = &world.ledger.commits(there.clone()).await.unwrap().commits[0];
    assert_eq!(grades(commit), ["a candidate low"]);
    assert!(commit.links[0].shared_paths.is_empty() && commit.same_content.is_empty());
    let own = of(&a).await;
    assert_eq!((own.commits.len(), own.unmatched_calls), (0, 1));

    pass(&world, 60);
    world.run_call(&a, "there", "git -C ../other commit -q --allow-empty -m agent").await;
    assert_eq!(direct(&world.ledger.commits(there).await.unwrap().commits[0]), ["a there:"]);
}

#[tokio::test]
async fn same_content_survives_amend_rebase_squash_and_autocrlf() {
    let world = repository().await;
    let a = world.start("a").await;
    world.sh("git config core.autocrlf true && git switch -qc work");
    write(&world, &a, "w", "f", "one\r\ntwo\r\n").await;
    write(&world, &a, "x", "g", "replaced\n").await;
    world.run_call(&a, "call", "echo other > g && git add . && git commit -m first").await;
    assert_eq!(world.sh("git show HEAD:f"), "one\ntwo\n");
    for rewrite in [
        "git commit -q --amend -m amended",
        "git switch -q main && git commit -q --allow-empty -m on && git switch -q work && git rebase -q main",
        "git switch -q main && git merge -q --squash work && git commit -qm squashed && git branch -D work",
    ] {
        pass(&world, 86_400);
        world.sh(rewrite);
        let commit = at(&world, "HEAD").await;
        assert_eq!((same_content(&commit), direct(&commit)), (vec!["a f".into()], vec![]), "{rewrite}");
    }
    world.run_call(&a, "next", "git commit --allow-empty -m next").await;
    let own = of(&a).await;
    assert!(subjects(&own.commits).contains(&"squashed") && own.unmatched_calls == 1);
}

#[tokio::test]
async fn a_root_covers_its_subagents_and_a_child_only_itself() {
    let world = repository().await;
    let root = world.start("root").await;
    let child = root.spawn("child", Edge::Task).await.unwrap();
    write(&world, &root, "w1", "own", "1").await;
    write(&world, &child, "w2", "sub", "2").await;
    world.run_call(&root, "call", "git add . && git commit -m both").await;
    let commit = &of(&root).await.commits[0];
    assert_eq!(direct(commit), ["root call: own sub"]);
    assert_eq!(commit.links[0].linked_calls, ["w1", "w2"]);
    assert_eq!(same_content(commit), ["root own", "child sub"]);
    assert_eq!(
        grades(&of(&child).await.commits[0]),
        ["root observed-commit high", "child observed-overlap high"]
    );
}

#[tokio::test]
async fn weak_links_past_the_limit_are_counted() {
    let world = World::limited(Limits { links_per_commit: 1, ..Limits::default() }).await;
    world.sh("git init -q && git commit -q --allow-empty -m x");
    let (_, _, asked) = (world.start("a").await, world.start("b").await, world.start("c").await);
    let commit = &of(&asked).await.commits[0];
    assert_eq!(
        (grades(commit), commit.more_links),
        (vec!["a candidate medium".into(), "c candidate medium".into()], 1)
    );
}

#[tokio::test]
async fn each_of_a_files_many_editors_shares_it_with_a_commit() {
    let (world, mut editors) = (repository().await, Vec::new());
    for number in 0..40 {
        editors.push(world.start(&format!("{number:02}")).await);
    }
    // The first few come back.
    for (turn, editor) in editors.iter().chain(&editors[..5]).enumerate() {
        write(&world, editor, &turn.to_string(), "shared", &turn.to_string()).await;
    }
    world.sh("git add . && git commit -qm all");
    let roomy = world.builder().limits(Limits { links_per_commit: 50, ..Limits::default() });
    let request = CommitRequest::default().folder(world.path("")).revision("HEAD");
    let found = roomy.open().await.unwrap().commits(request).await.unwrap();
    let expected = editors.iter().map(|editor| format!("{} observed-overlap high", editor.id()));
    assert_eq!(grades(&found.commits[0]), Vec::from_iter(expected));
}
