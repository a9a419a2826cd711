//! A picture of the files, on which operations are played backwards. It only reads the disk.

use super::Obstacle;
use super::reversal::{Held, Run};
use crate::Result;
use crate::query::Scope;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;
use whodid_events::*;
use whodid_workspace::Fault::Swapped;

/// The changes of one operation that is to be taken back.
pub(super) struct Done {
    pub position: Position,
    pub changes: Vec<Resource>,
    /// Whether an earlier undo made them.
    pub is_undo: bool,
}

/// One path: what the disk holds, and what it should hold.
pub(super) struct Place {
    pub target: Target,
    pub now: State,
    pub wanted: Held,
}

/// Why a path must stay as it is, and whose receipt is the cause.
pub(super) type Fault = (Obstacle, Option<SessionNo>);

pub(super) struct Picture<'a> {
    pub scope: &'a Scope<'a>,
    /// The paths that the request names; none for all.
    asked: &'a [CanonicalPath],
    pub places: BTreeMap<CanonicalPath, Place>,
    /// By the path that a file has on the disk.
    pub faults: BTreeMap<CanonicalPath, Fault>,
    /// Receipts that follow on from each other are taken back as one, so that only the two ends
    /// need evidence.
    runs: HashMap<CanonicalPath, (Target, Run)>,
    /// Where the operations left a link. Nothing is below one until it is taken back.
    links: HashSet<CanonicalPath>,
}

impl<'a> Picture<'a> {
    /// The files as they would be without `operations`, which are oldest first.
    pub fn without(scope: &'a Scope<'a>, operations: &[Done], asked: &'a [CanonicalPath]) -> Result<Self> {
        let (places, faults, runs) = Default::default();
        let changes = operations.iter().flat_map(|done| &done.changes);
        let links = changes.filter(|change| change.after.kind() == Some(Kind::Symlink));
        let links = links.map(|link| link.target.canonical().clone()).collect();
        let mut picture = Self { scope, asked, places, faults, runs, links };
        operations.iter().rev().try_for_each(|done| picture.take_back(done))?;
        for (target, run) in std::mem::take(&mut picture.runs).into_values() {
            picture.reverse(&target, &run)?;
        }
        Ok(picture)
    }

    pub fn is_asked(&self, path: &CanonicalPath) -> bool {
        self.asked.is_empty() || self.asked.iter().any(|folder| path.is_within(folder))
    }

    /// The place of `target`, read from the disk the first time.
    pub fn place(&mut self, target: &Target) -> &mut Place {
        let path = target.canonical();
        self.places.entry(path.clone()).or_insert_with(|| {
            let now = match self.scope.core.look(target) {
                Ok(version) => version.state,
                Err(Swapped) if path.ancestors().any(|folder| self.links.contains(&folder)) => State::Absent,
                Err(_) => State::Unknown,
            };
            Place { target: target.clone(), wanted: Held::at(path, now.clone()), now }
        })
    }

    /// The moves of one operation happen at once: every file is lifted before any is put down.
    fn take_back(&mut self, done: &Done) -> Result<()> {
        let run = |before: &State, after: &State| Run {
            before: before.clone(),
            after: after.clone(),
            ended: done.position,
        };
        let moves = moves(&done.changes);
        let (mut lifted, mut sources, mut destinations) =
            (Vec::new(), HashSet::default(), HashSet::default());
        for (source, destination) in moves {
            // An undo that was cut short had moved the file, and not yet rewritten it.
            if !(done.is_undo && destination.after == State::Unknown) {
                self.add(&destination.target, run(&source.before, &destination.after))?;
            }
            lifted.push((source, self.lift(&destination.target)?));
            sources.insert(source.target.canonical());
            destinations.insert(destination.target.canonical());
        }
        for Resource { target, before, after, .. } in &done.changes {
            let before = if sources.contains(target.canonical()) { &State::Absent } else { before };
            match after {
                _ if destinations.contains(target.canonical()) => {
                    self.add(target, run(before, &State::Absent))?
                }
                // An undo that was cut short had at most cleared the place.
                State::Unknown if done.is_undo => {
                    if self.settled(target)?.wanted.state.is_absent() {
                        self.add(target, run(before, &State::Absent))?;
                    }
                }
                _ => self.add(target, run(before, after))?,
            }
        }
        lifted.into_iter().try_for_each(|(source, file)| self.put_down(source, file))
    }

    /// Takes in a run that is older than any so far.
    fn add(&mut self, target: &Target, run: Run) -> Result<()> {
        if run.before.is_same(&run.after) {
            return Ok(());
        }
        if let Some((_, later)) = self.runs.get_mut(target.canonical())
            && later.before.is_same(&run.after)
        {
            later.before = run.before;
            return Ok(());
        }
        let later = self.runs.insert(target.canonical().clone(), (target.clone(), run));
        later.map_or(Ok(()), |(target, later)| self.reverse(&target, &later))
    }

    /// The place of `target`, with every run so far taken back.
    fn settled(&mut self, target: &Target) -> Result<&mut Place> {
        if let Some((target, run)) = self.runs.remove(target.canonical()) {
            self.reverse(&target, &run)?;
        }
        Ok(self.place(target))
    }

    fn reverse(&mut self, target: &Target, run: &Run) -> Result<()> {
        if run.before.is_same(&run.after) {
            return Ok(());
        }
        let (scope, held) = (self.scope, self.place(target).wanted.clone());
        if self.faults.contains_key(&held.home) {
            return Ok(());
        }
        match scope.reversed(&held, run)? {
            Ok(reversed) => self.place(target).wanted = reversed,
            Err(obstacle) => {
                let by = if obstacle == Obstacle::Overlap { scope.spoiler(target, run)? } else { None };
                self.faults.insert(held.home, (obstacle, by));
            }
        }
        Ok(())
    }

    fn lift(&mut self, target: &Target) -> Result<Held> {
        let is_asked = self.is_asked(target.canonical());
        let vacant = Held::at(target.canonical(), State::Absent);
        let mut file = std::mem::replace(&mut self.settled(target)?.wanted, vacant);
        file.is_asked |= is_asked;
        Ok(file)
    }

    fn put_down(&mut self, source: &Resource, mut file: Held) -> Result<()> {
        let Resource { target, before: moved, .. } = source;
        file.is_asked |= self.is_asked(target.canonical());
        let there = &mut self.settled(target)?.wanted;
        let home = there.home.clone();
        match (file.state.is_absent(), there.state.is_absent()) {
            (false, true) => *there = file,
            // It has been moved back already.
            (true, false) if there.state.is_same(moved) => {
                self.faults.remove(&file.home);
            }
            _ => {
                let by = self.scope.last_writer(target, &self.places[target.canonical()].now)?;
                let fault = *self.faults.entry(file.home).or_insert((Obstacle::Overlap, by));
                self.faults.entry(home).or_insert(fault);
            }
        }
        Ok(())
    }
}

/// The source and the destination of each file or link that was moved. A folder's move is the
/// removal of one folder and the making of another, so that what others put in it stays put.
fn moves(changes: &[Resource]) -> Vec<(&Resource, &Resource)> {
    let destinations: Vec<_> = changes.iter().filter(|change| change.role == Role::Destination).collect();
    if destinations.is_empty() {
        return Vec::new();
    }
    let sources =
        changes.iter().filter(|change| matches!(change.before.kind(), Some(Kind::File | Kind::Symlink)));
    let mut sources: HashMap<_, _> = sources.map(|source| (source.target.canonical(), source)).collect();
    destinations
        .into_iter()
        .filter_map(|destination| {
            Some((sources.remove(destination.peer.as_ref()?.canonical())?, destination))
        })
        .collect()
}
