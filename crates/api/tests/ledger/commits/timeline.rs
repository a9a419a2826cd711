//! The timeline, and what relates to what.

use super::*;

#[tokio::test]
async fn direct_links_replace_same_path_neighbours() {
    let world = repository().await;
    let a = world.start("a").await;
    let edit = write(&world, &a, "w", "base", "changed\n").await.id;
    let timeline = a.timeline(Page::first()).await.unwrap();
    assert_eq!((subjects(&timeline.commits), timeline.neighbours), (vec!["base"], true));
    assert_eq!(grades(&of(&a).await.commits[0]), ["a file-context none"]);
    let related = a.related(Selected::Call(edit)).await.unwrap();
    assert_eq!((related.commits, related.neighbours), (vec![at(&world, "HEAD").await.hash], true));

    world.run_call(&a, "call", "git commit -am own").await;
    pass(&world, 86_400);
    world.sh("echo later > base && git commit -qam later");
    let timeline = a.timeline(Page::first()).await.unwrap();
    assert_eq!((subjects(&timeline.commits), timeline.neighbours), (vec!["own"], false));
    assert_eq!(subjects(&of(&a).await.commits), ["own"]);
    assert_eq!(a.related(Selected::Call(edit)).await.unwrap().commits, [at(&world, "HEAD^").await.hash]);
}

#[tokio::test]
async fn a_commit_relates_to_its_call_and_its_linked_edits() {
    let world = repository().await;
    let a = world.start("a").await;
    for (round, paths) in [("1", ["f", "g"]), ("2", ["f", "h"])] {
        for path in paths {
            write(&world, &a, &format!("{path}{round}"), path, round).await;
        }
        world.run_call(&a, round, &format!("git add . && git commit -m {round}")).await;
        pass(&world, 5);
    }
    world.run_call(&a, "ls", "ls").await;
    let Timeline { entries, commits, .. } = a.timeline(Page::first()).await.unwrap();
    assert_eq!(subjects(&commits), ["1", "2"]);
    let positions: Vec<_> = entries.iter().map(|entry| entry.position).collect();
    let [f1, g1, call1, f2, _, call2, ls] = positions[..] else { panic!("{entries:?}") };
    let [one, two] = [0, 1].map(|index| commits[index].hash.clone());
    for (selected, hashes, calls, paths) in [
        (Selected::Commit(one.clone()), vec![&one], vec![f1, g1, call1], vec!["f", "g"]),
        (Selected::Call(call1), vec![&one], vec![f1, g1, call1], vec!["f", "g"]),
        (Selected::Call(f2), vec![&two], vec![f2, call2], vec!["f"]),
        (Selected::Path(LogicalPath::unquote("f")), vec![&one, &two], vec![f1, call1, f2, call2], vec!["f"]),
        (Selected::Call(ls), vec![], vec![], vec![]),
    ] {
        let related = a.related(selected.clone()).await.unwrap();
        assert_eq!((Vec::from_iter(&related.commits), related.calls), (hashes, calls), "{selected:?}");
        assert_eq!(related.paths, paths, "{selected:?}");
    }
}

#[tokio::test]
async fn entries_stand_where_they_began_and_page() {
    let world = repository().await;
    let (a, other) = (world.start("a").await, world.start("other").await);
    let slow = world.prepare(&a, Change::new().write("slow", "1")).await;
    pass(&world, 1);
    world.run_call(&a, "call", "git commit --allow-empty -m x").await;
    write(&world, &other, "w", "theirs", "1").await;
    world.put("slow", "1");
    slow.commit(Report::done()).await.unwrap();
    write(&world, &a, "w", "last", "1").await;

    let page = Page::first().rows(2);
    let first = a.timeline(page).await.unwrap();
    assert_eq!(
        Vec::from_iter(first.entries.iter().map(|entry| entry.kind)),
        [EntryKind::Edit, EntryKind::Call]
    );
    let second = a.timeline(page.next(first.next).unwrap()).await.unwrap();
    assert_eq!((second.entries.len(), second.next), (1, None));
    assert_eq!(second.entries[0].paths, ["last"]);
    assert_eq!((first.commits.len(), second.commits.len()), (1, 0));
}

#[tokio::test]
async fn neighbours_are_the_newest_commits_that_share_a_path_however_far_back() {
    let world = repository().await;
    let a = world.start("a").await;
    write(&world, &a, "w", "base", "changed\n").await;
    let commit = |number| {
        let path = if number % 5 == 0 { "base" } else { "other" };
        format!(
            "commit refs/heads/main\ncommitter T <t@example.invalid> {number} +0000\ndata <<E\n{number}\nE\nM 644 inline {path}\ndata <<E\n{number}\nE\n"
        )
    };
    std::fs::write(world.path("stream"), String::from_iter((1..=1100).map(commit))).unwrap();
    world.sh("git fast-import --quiet --force < stream");
    let expected = Vec::from_iter((105..=1100).step_by(5).map(|number| number.to_string()));
    assert_eq!(subjects(&a.timeline(Page::first()).await.unwrap().commits), expected);
}

#[tokio::test]
async fn a_commit_finds_its_few_edits_among_many_others() {
    let world = repository().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    // The gaps between committed paths, and between a file's contents, grow past what is stepped over.
    let name = |number: usize| format!("f{number:03}");
    for round in 0..12 {
        for (session, who) in [(&b, "b"), (&a, "a")] {
            let write = |change: Change, number| change.write(name(number), format!("{who}{round}"));
            world.apply(session, (0..82).fold(Change::new(), write)).await;
        }
    }
    let paths = Vec::from_iter((0..10).map(|number| name(number * number)));
    world.sh("touch e f000x g");
    world.run_call(&a, "call", &format!("git add e f000x g {} && git commit -m some", paths.join(" "))).await;
    let commit = at(&world, "HEAD").await;
    assert_eq!(direct(&commit), [format!("a call: {}", paths.join(" "))]);
    assert_eq!((commit.links[0].linked_calls.len(), commit.links[1].shared_paths.len()), (12, 10));
    assert_eq!(same_content(&commit), Vec::from_iter(paths.iter().map(|path| format!("a {path}"))));
}

#[tokio::test]
async fn a_timeline_of_the_past_has_no_later_edit() {
    let world = repository().await;
    let a = world.start("a").await;
    let first = write(&world, &a, "1", "f", "1").await.id;
    let then = world.ledger.position().await.unwrap();
    write(&world, &a, "2", "f", "2").await;
    let entries = a.at(then).timeline(Page::first()).await.unwrap().entries;
    assert_eq!(Vec::from_iter(entries.iter().map(|entry| entry.position)), [first]);
}
