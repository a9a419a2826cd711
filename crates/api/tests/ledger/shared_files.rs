//! Sessions and an outside writer take turns on shared files, beside a model that tags every line.

use crate::blame::owners;
use crate::undo::{undo, undo_again};
use proptest::prelude::*;
use std::{fs, process::Command};
use whodid::*;
use whodid_testkit::World;

/// The last writer is recorded by nothing.
const WRITERS: [&str; 4] = ["a", "b", "c", "-"];
const LINES: usize = 40;

/// Replaces `removed` lines of a file by `added` new ones, or with neither, renames the file.
#[derive(Debug, Clone, Copy)]
struct Turn {
    writer: usize,
    file: usize,
    at: prop::sample::Index,
    removed: usize,
    added: usize,
}

fn turns() -> impl Strategy<Value = Vec<Turn>> {
    let turn = (0..WRITERS.len(), 0..2usize, any::<prop::sample::Index>(), 0..3usize, 0..3usize);
    let turn = turn.prop_map(|(writer, file, at, removed, added)| Turn { writer, file, at, removed, added });
    prop::collection::vec(turn, 1..12)
}

/// A line that no other line equals.
struct Line {
    text: String,
    added_by: &'static str,
    removed_by: Option<&'static str>,
}

/// Every line that a file ever had, in order.
struct Model {
    name: String,
    lines: Vec<Line>,
    /// Its text before each turn that changed it, with that turn's writer.
    history: Vec<(&'static str, String)>,
}

impl Model {
    fn live(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.removed_by.is_none())
    }

    fn text(&self) -> String {
        self.live().map(|line| line.text.as_str()).collect()
    }

    fn edit(&mut self, turn: Turn, number: usize) {
        let (writer, first) = (WRITERS[turn.writer], turn.at.index(self.live().count()));
        self.history.push((writer, self.text()));
        let live = Vec::from_iter((0..self.lines.len()).filter(|&at| self.lines[at].removed_by.is_none()));
        live[first..].iter().take(turn.removed).for_each(|&at| self.lines[at].removed_by = Some(writer));
        let new = |n| Line { text: format!("{writer} {number}.{n}\n"), added_by: writer, removed_by: None };
        self.lines.splice(live[first]..live[first], (0..turn.added).map(new));
    }

    /// The lines that there would be if `writer` had done nothing, in no particular order.
    fn without(&self, writer: &str) -> Vec<&str> {
        let stays = |line: &&Line| line.added_by != writer && line.removed_by.is_none_or(|by| by == writer);
        sorted(self.lines.iter().filter(stays).map(|line| line.text.as_str()))
    }

    /// Takes each run of `writer`'s edits out with `git merge-file`, newest first.
    fn merged_by_git(&self, world: &World, writer: &str) -> Option<String> {
        let (mut text, mut after) = (self.text(), self.text());
        for run in self.history.chunk_by(|a, b| (a.0 == writer) == (b.0 == writer)).rev() {
            let (by, before) = &run[0];
            if *by == writer {
                for (name, content) in [("now", &text), ("base", &after), ("undone", before)] {
                    fs::write(world.top().join(name), content).unwrap();
                }
                let mut git = Command::new("git");
                let merged = git.args(["merge-file", "-p", "now", "base", "undone"]).current_dir(world.top());
                let merged = merged.output().unwrap();
                text = merged.status.success().then(|| String::from_utf8(merged.stdout).unwrap())?;
            }
            after.clone_from(before);
        }
        Some(text)
    }
}

fn sorted<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines = Vec::from_iter(lines);
    lines.sort_unstable();
    lines
}

/// Only the writers in `movers` rename files.
async fn play(world: &World, turns: &[Turn], movers: &[&str]) -> [Model; 2] {
    let mut files = ["x", "y"].map(|name| {
        let line = |n| Line { text: format!("{name} {n}\n"), added_by: "-", removed_by: None };
        Model { name: name.into(), lines: (0..LINES).map(line).collect(), history: Vec::new() }
    });
    files.iter().for_each(|file| world.put(&file.name, file.text()));
    for (number, &turn) in turns.iter().enumerate() {
        let (file, writer) = (&mut files[turn.file], WRITERS[turn.writer]);
        let change = if turn.removed + turn.added > 0 {
            file.edit(turn, number);
            Change::new().write(&file.name, file.text())
        } else if movers.contains(&writer) {
            let old = std::mem::replace(&mut file.name, format!("moved/{number}"));
            Change::new().rename(old, &file.name)
        } else {
            continue;
        };
        match writer {
            "-" => world.put(&file.name, file.text()),
            _ => drop(world.apply(&world.start(writer).await, change).await),
        }
    }
    files
}

#[tokio::main(flavor = "current_thread")]
async fn undo_one_writer(turns: &[Turn]) -> UndoStatus {
    let world = World::new().await;
    let files = play(&world, turns, &["b", "c"]).await;
    let by_git = files.each_ref().map(|file| file.merged_by_git(&world, "a"));
    let (before, undone) = (world.tree(), undo(&world.start("a").await).await);
    assert_eq!(undone.status == UndoStatus::Done, by_git.iter().all(Option::is_some), "{:?}", undone.refused);
    if undone.status == UndoStatus::Done {
        for (file, by_git) in files.iter().zip(by_git) {
            assert_eq!(sorted(world.text(&file.name).split_inclusive('\n')), file.without("a"));
            assert_eq!(Some(world.text(&file.name)), by_git);
        }
        assert_eq!(undo(&world.start("a").await).await.recorded_as, None);
    }
    if undone.recorded_as.is_some() {
        assert_eq!(undo_again(&world, &undone).await.status, UndoStatus::Done);
    }
    assert_eq!(world.tree(), before);
    undone.status
}

#[tokio::main(flavor = "current_thread")]
async fn undo_the_mover(turns: &[Turn]) -> UndoStatus {
    let world = World::new().await;
    let files = play(&world, turns, &["a"]).await;
    let (before, undone) = (world.tree(), undo(&world.start("a").await).await);
    if undone.recorded_as.is_some() {
        assert_eq!(world.tree().len(), 2);
        for (file, name) in files.iter().zip(["x", "y"]) {
            assert_eq!(sorted(world.text(name).split_inclusive('\n')), file.without("a"));
        }
        assert_eq!(undo_again(&world, &undone).await.status, UndoStatus::Done);
    }
    assert_eq!(world.tree(), before);
    undone.status
}

#[tokio::main(flavor = "current_thread")]
async fn blame_every_line(turns: &[Turn]) {
    let world = World::new().await;
    for file in play(&world, turns, &WRITERS[..3]).await {
        assert_eq!(owners(&world, &file.name).await, Vec::from_iter(file.live().map(|line| line.added_by)));
    }
}

/// Both endings must occur, or the property says little.
fn holds_done_or_refused(property: fn(&[Turn]) -> UndoStatus) {
    let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
    let check = |turns: Vec<Turn>| {
        let status = property(&turns);
        seen.borrow_mut().insert(status);
        Ok(())
    };
    proptest::test_runner::TestRunner::new(crate::seeded(48, 7)).run(&turns(), check).unwrap();
    assert_eq!(Vec::from_iter(seen.take()), [UndoStatus::Done, UndoStatus::Refused]);
}

#[test]
fn an_undo_is_refused_untouched_or_removes_one_writers_lines_as_git_would() {
    holds_done_or_refused(undo_one_writer);
}

#[test]
fn an_undo_of_moves_brings_everyone_elses_lines_home() {
    holds_done_or_refused(undo_the_mover);
}

proptest! {
    #![proptest_config(crate::seeded(48, 7))]

    #[test]
    fn blame_agrees_with_the_model(turns in turns()) {
        blame_every_line(&turns);
    }
}
