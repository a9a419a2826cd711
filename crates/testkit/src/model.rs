//! A naive model of Files Changed: it keeps every receipt in a list, and works each answer out
//! from scratch. It shares no code with the ledger.

use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use whodid::{ConflictKind, Net};

/// The files that steps work on.
pub const FILES: [&str; 4] = ["a", "b", "c", "d"];

/// Something that happens. Sessions are numbered in the order in which they start.
#[derive(Debug, Clone)]
pub enum Step {
    /// A session starts: a root, or a child of this one.
    Start(Option<usize>),
    /// A session asks for a change. With `true`, it makes the change itself under a lease.
    Act(usize, Act, bool),
    /// Somebody outside the ledger writes or removes a file.
    Outside(&'static str, Option<String>),
    /// A session's view is read, which compares it with the disk.
    Look(usize),
    /// The ledger is closed and opened.
    Restart,
    /// Enough else happens for a checkpoint.
    Checkpoint,
    /// The log is repacked, which builds every view from zero.
    Repack,
}

/// A change that a session asks for. It may be impossible.
#[derive(Debug, Clone)]
pub enum Act {
    /// Creates or replaces a file.
    Write(&'static str, String),
    /// Replaces the only occurrence of one text by another.
    Edit(&'static str, String, String),
    /// Removes a file.
    Delete(&'static str),
    /// Moves a file to a free name.
    Move(&'static str, &'static str),
}

#[derive(Debug, Clone)]
struct Receipt {
    session: usize,
    path: &'static str,
    before: Option<String>,
    after: Option<String>,
    /// For a move's destination, its source.
    from: Option<&'static str>,
}

/// What Files Changed must say of one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelRow {
    /// The path.
    pub path: String,
    /// What the lineage did.
    pub net: Net,
    /// How it departs from the lineage's receipts.
    pub conflict: Option<ConflictKind>,
    /// How many receipts it has.
    pub receipts: u64,
    /// The sessions that touched it.
    pub sessions: BTreeSet<usize>,
}

/// The sessions, the files, and every receipt.
#[derive(Debug, Clone)]
pub struct Model {
    /// Each session's parent.
    pub parents: Vec<Option<usize>>,
    /// What each file holds.
    pub disk: BTreeMap<&'static str, String>,
    /// Whether the latest act could be done.
    pub was_possible: bool,
    receipts: Vec<Receipt>,
}

impl Default for Model {
    fn default() -> Self {
        let disk = [("a", "1\n2\n3\n".into()), ("b", "4\n".into())].into();
        Self { parents: vec![None], disk, was_possible: true, receipts: Vec::new() }
    }
}

impl Model {
    /// Any step that names only sessions which have started.
    pub fn steps(&self) -> BoxedStrategy<Step> {
        let (session, file) = (0..self.parents.len(), || prop::sample::select(&FILES[..]));
        let line = || (1..6).prop_map(|number| format!("{number}\n"));
        let text = || prop::collection::vec(line(), 0..4).prop_map(|lines| lines.concat());
        let act = prop_oneof![
            3 => (file(), text()).prop_map(|(path, text)| Act::Write(path, text)),
            3 => (file(), line(), text()).prop_map(|(path, old, new)| Act::Edit(path, old, new)),
            1 => file().prop_map(Act::Delete),
            2 => (file(), file()).prop_map(|(from, to)| Act::Move(from, to)),
        ];
        prop_oneof![
            4 => prop::option::weighted(0.7, session.clone()).prop_map(Step::Start),
            20 => (session.clone(), act, any::<bool>()).prop_map(|(session, act, leased)| Step::Act(session, act, leased)),
            4 => (file(), prop::option::weighted(0.8, text())).prop_map(|(path, text)| Step::Outside(path, text)),
            6 => session.prop_map(Step::Look),
            1 => prop_oneof![Just(Step::Restart), Just(Step::Checkpoint), Just(Step::Repack)],
        ]
        .boxed()
    }

    /// Takes one step.
    pub fn take(&mut self, step: &Step) {
        match step {
            Step::Start(parent) => self.parents.push(*parent),
            Step::Outside(path, text) => drop(self.set(path, text.clone())),
            Step::Act(session, act, _) => self.act(*session, act),
            Step::Look(_) | Step::Restart | Step::Checkpoint | Step::Repack => {}
        }
    }

    fn set(&mut self, path: &'static str, text: Option<String>) -> Option<String> {
        match text {
            Some(text) => self.disk.insert(path, text),
            None => self.disk.remove(path),
        }
    }

    fn act(&mut self, session: usize, act: &Act) {
        let held = |path| self.disk.get(path).cloned();
        let (possible, mut results) = match act {
            Act::Write(path, text) => (true, vec![(*path, Some(text.clone()), None)]),
            Act::Edit(path, old, new) => {
                let is_unique = held(path).is_some_and(|text| text.matches(old).count() == 1);
                (is_unique, vec![(*path, held(path).map(|text| text.replace(old, new)), None)])
            }
            Act::Delete(path) => (held(path).is_some(), vec![(*path, None, None)]),
            Act::Move(from, to) => (
                held(from).is_some() && held(to).is_none(),
                vec![(*from, None, None), (*to, held(from), Some(*from))],
            ),
        };
        results.dedup_by_key(|(path, ..)| *path);
        self.was_possible = possible;
        for (path, after, from) in results {
            let after = if possible { after } else { self.disk.get(path).cloned() };
            let before = self.set(path, after.clone());
            self.receipts.push(Receipt { session, path, before, after, from });
        }
    }

    /// Whether `session` is `top` or one of its descendants.
    pub fn is_within(&self, session: usize, top: usize) -> bool {
        session == top || self.parents[session].is_some_and(|parent| self.is_within(parent, top))
    }

    /// Whether `session` has a receipt that changed `path`.
    pub fn has_changed(&self, session: usize, path: &str) -> bool {
        self.receipts.iter().any(|r| r.session == session && r.path == path && r.before != r.after)
    }

    fn changes(&self, top: usize) -> Vec<&Receipt> {
        self.receipts.iter().filter(|r| self.is_within(r.session, top) && r.before != r.after).collect()
    }

    /// What each file that a lineage changed held before it did.
    pub fn first_found(&self, top: usize) -> BTreeMap<&'static str, Option<String>> {
        self.changes(top).iter().rev().map(|receipt| (receipt.path, receipt.before.clone())).collect()
    }

    /// Where each file that the lineage found, and moved, is now: its new name to its first.
    fn homes(&self, top: usize) -> BTreeMap<&'static str, &'static str> {
        let (changes, mut homes, mut in_flight) = (self.changes(top), BTreeMap::new(), None);
        for (place, receipt) in changes.iter().enumerate() {
            let earlier = changes[..place].iter().filter(|earlier| earlier.path == receipt.path);
            let is_original =
                receipt.before.is_some() && earlier.clone().all(|r| r.before.is_some() && r.after.is_some());
            match (receipt.from, &receipt.before, &receipt.after) {
                (Some(_), ..) => drop((
                    homes.remove(receipt.path),
                    in_flight.take().map(|home| homes.insert(receipt.path, home)),
                )),
                (_, _, None) => {
                    in_flight = homes.remove(receipt.path).or(is_original.then_some(receipt.path))
                }
                (_, None, _) => drop(homes.remove(receipt.path)),
                _ => {}
            }
        }
        homes
    }

    /// The rows of a session's view, in path order.
    pub fn rows(&self, top: usize) -> Vec<ModelRow> {
        let homes = self.homes(top);
        let row = |path: &'static str| {
            let all: Vec<_> =
                self.receipts.iter().filter(|r| r.path == path && self.is_within(r.session, top)).collect();
            let changes: Vec<_> = all.iter().filter(|r| r.before != r.after).collect();
            let ends = changes.first().zip(changes.last()).map(|(first, last)| (&first.before, &last.after));
            let net = match ends {
                None => Net::Unchanged,
                Some((None, None)) => Net::Transient,
                Some((None, _)) if homes.contains_key(path) => Net::Moved,
                Some((None, _)) => Net::Added,
                Some((_, None)) if homes.values().any(|home| *home == path) => Net::Moved,
                Some((_, None)) => Net::Deleted,
                Some((first, last)) if first == last => Net::Reverted,
                Some(_) => Net::Modified,
            };
            let overwritten = ends.is_some_and(|(_, last)| last.as_ref() != self.disk.get(path));
            let interleaved = changes.windows(2).any(|pair| pair[0].after != pair[1].before);
            let conflict = overwritten
                .then_some(ConflictKind::Overwritten)
                .or(interleaved.then_some(ConflictKind::Interleaved));
            let sessions = all.iter().map(|receipt| receipt.session).collect();
            ModelRow { path: path.into(), net, conflict, receipts: all.len() as u64, sessions }
        };
        FILES.into_iter().map(row).filter(|row| row.receipts > 0).collect()
    }
}
