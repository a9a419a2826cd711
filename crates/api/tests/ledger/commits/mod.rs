//! Commits, against real Git. The clock stands still unless a test moves it.

mod calls;
mod links;
mod repositories;
mod spans;
mod timeline;

use std::time::Duration;
use whodid::*;
use whodid_testkit::World;

/// A repository whose one commit, `base`, is two hours old.
async fn repository() -> World {
    let world = World::new().await;
    world.sh("git init -qb main && echo base > base && git add . && git commit -qm base");
    pass(&world, 7200);
    world
}

fn pass(world: &World, seconds: u64) {
    world.clock.advance(Duration::from_secs(seconds));
}

async fn write(world: &World, session: &Session, key: &str, path: &str, text: &str) -> Operation {
    world.apply(session, Change::new().write(path, text).key(key)).await
}

async fn at(world: &World, revision: &str) -> CommitView {
    let request = CommitRequest::default().folder(world.path("")).revision(revision);
    let [commit] = world.ledger.commits(request).await.unwrap().commits.try_into().unwrap();
    commit
}

async fn of(session: &Session) -> Commits {
    session.commits(CommitRequest::default()).await.unwrap()
}

fn subjects(commits: &[CommitView]) -> Vec<&str> {
    commits.iter().map(|commit| commit.subject.as_str()).collect()
}

/// Each link as `session kind confidence`.
fn grades(commit: &CommitView) -> Vec<String> {
    commit.links.iter().map(|link| format!("{} {} {}", link.session, link.kind, link.confidence)).collect()
}

/// Each direct link as `session call: paths`.
fn direct(commit: &CommitView) -> Vec<String> {
    let shown = |link: &CommitLink| {
        let paths: String = link.linked_paths.iter().map(|path| format!(" {path}")).collect();
        format!("{} {}:{paths}", link.session, link.call.as_ref().map_or("-", Key::as_str))
    };
    commit.links.iter().filter(|link| link.kind.is_direct()).map(shown).collect()
}

fn same_content(commit: &CommitView) -> Vec<String> {
    commit.same_content.iter().map(|same| format!("{} {}", same.session, same.path)).collect()
}

const NONE: [&str; 0] = [];
