//! Which edits link to which commit.

use super::*;

#[tokio::test]
async fn each_commit_links_its_own_edit_however_close_they_are() {
    for (gap, flags) in [(5_000, ""), (100, ""), (100, "-q"), (0, ""), (0, "-q")] {
        let world = repository().await;
        let (a, gap) = (world.start("a").await, Duration::from_millis(gap));
        for round in ["1", "2", "3"] {
            write(&world, &a, &format!("edit-{round}"), "f", round).await;
            world.clock.advance(gap);
            world.run_call(&a, round, &format!("git add . && git commit {flags} -m {round}")).await;
            world.clock.advance(gap);
        }
        let found = of(&a).await.commits;
        assert_eq!(subjects(&found), ["3", "2", "1"]);
        for (commit, round) in found.iter().zip(["3", "2", "1"]) {
            assert_eq!(direct(commit), [format!("a {round}: f")], "{gap:?} {flags}");
            assert_eq!(commit.links[0].linked_calls, [&*format!("edit-{round}")], "{gap:?} {flags}");
        }
    }
}

#[tokio::test]
async fn a_failed_attempt_in_the_same_second_does_not_take_the_commit() {
    let world = repository().await;
    let a = world.start("a").await;
    assert_eq!(world.run_call(&a, "nothing", "git commit -qm x").await, Outcome::Failed);
    write(&world, &a, "w", "f", "1").await;
    world.run_call(&a, "again", "git add . && git commit -qm x").await;
    assert_eq!(direct(&at(&world, "HEAD").await), ["a again: f"]);
}

#[tokio::test]
async fn one_edit_links_to_the_first_commit_only() {
    let world = repository().await;
    let a = world.start("a").await;
    write(&world, &a, "w", "f", "edit\n").await;
    for round in ["1", "2", "3"] {
        pass(&world, 5);
        world.run_call(&a, round, &format!("git add . && git commit -m {round} && echo {round} >> f")).await;
    }
    let found: Vec<_> = of(&a).await.commits.iter().flat_map(direct).collect();
    assert_eq!(found, ["a 3:", "a 2:", "a 1: f"]);
}

#[tokio::test]
async fn an_edit_that_its_spans_commit_lacks_links_to_no_later_one() {
    let world = repository().await;
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("now", "1").write("later", "2").write("sub/now", "3")).await;
    world.run_call(&a, "1", "git add now && git commit -m now").await;
    pass(&world, 5);
    world.run_call(&a, "2", "git add . && git commit -m later").await;
    assert_eq!(direct(&at(&world, "HEAD^").await), ["a 1: now"]);
    let later = at(&world, "HEAD").await;
    assert_eq!(direct(&later), ["a 2:"]);
    assert_eq!(same_content(&later), ["a later", "a sub/now"]);
}

#[tokio::test]
async fn a_failed_edit_a_read_and_a_shells_write_link_nothing() {
    let world = repository().await;
    let a = world.start("a").await;
    world.try_apply(&a, Change::new().edit("base", "not there", "x")).await.unwrap_err();
    world.run_call(&a, "read", "cat base").await;
    world.run_call(&a, "call", "echo more >> base && git commit -am x").await;
    let commit = at(&world, "HEAD").await;
    assert_eq!(direct(&commit), ["a call:"]);
    assert!(commit.links[0].facts.contains(&CommitLink::NO_EDIT) && commit.links[0].shared_paths.is_empty());
}

#[tokio::test]
async fn an_edit_belongs_to_the_span_in_which_it_began() {
    let world = repository().await;
    let a = world.start("a").await;
    let slow = world.prepare(&a, Change::new().write("f", "1")).await;
    world.put("f", "1");
    pass(&world, 5);
    world.run_call(&a, "call", "git add . && git commit -m x").await;
    pass(&world, 5);
    slow.commit(Report::done()).await.unwrap();
    assert_eq!(direct(&at(&world, "HEAD").await), ["a call: f"]);
}

#[tokio::test]
async fn an_edit_earlier_in_the_second_of_a_trailers_commit_counts() {
    let world = repository().await;
    let a = world.start("a").await;
    world.clock.advance(Duration::from_millis(900));
    write(&world, &a, "before", "f", "1").await;
    world.sh("git add . && git commit -qm x -m 'Whodid-Session: a'");
    world.clock.advance(Duration::from_millis(100));
    write(&world, &a, "after", "f", "2").await;
    assert_eq!(at(&world, "HEAD").await.links[0].linked_calls, ["before"]);
}
