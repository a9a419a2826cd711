//! Orders an undo's changes as the steps of one [`Change`].

use super::shifts::{Shift, Shifts, Way, below, is_folder};
use crate::ledger::Core;
use crate::{Change, Expected};
use foldhash::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use whodid_events::*;

/// A longer chain of moves, each waiting for the next one's place, is broken like a cycle.
const MAX_WAITING: usize = 128;

/// The steps of an undo.
#[derive(Default)]
pub(super) struct Steps {
    pub change: Change,
    pub trashed: Vec<LogicalPath>,
    pub irreversible: Vec<LogicalPath>,
    /// Files that must make way before they can move, and whose content can't be kept meanwhile.
    pub stuck: Vec<(CanonicalPath, Keeping)>,
}

struct Sequencer<'a> {
    core: &'a Core,
    shifts: &'a Shifts,
    steps: Steps,
    /// Where the file at each path is going.
    leaving: HashMap<&'a CanonicalPath, &'a CanonicalPath>,
    begun: HashSet<&'a CanonicalPath>,
    cleared: HashSet<&'a CanonicalPath>,
    /// The paths whose steps wait for others.
    waiting: Vec<&'a CanonicalPath>,
    /// The bytes of files that were removed to break a cycle of moves, by their old path.
    carried: HashMap<&'a CanonicalPath, Option<Arc<Vec<u8>>>>,
}

impl Steps {
    /// The first step on each path expects the state that was planned on.
    pub fn of(core: &Core, shifts: &Shifts) -> Self {
        let moves = shifts.iter().filter_map(|(path, shift)| match &shift.way {
            Way::From(home) => Some((home, path)),
            _ => None,
        });
        let (begun, cleared, waiting, carried) = Default::default();
        let steps = Self { change: Change::physical(), ..Self::default() };
        let mut sequencer =
            Sequencer { core, shifts, steps, leaving: moves.collect(), begun, cleared, waiting, carried };
        // A folder is closed to writing only after the work in it.
        let closes = |shift: &Shift| {
            is_folder(&shift.now)
                && is_folder(&shift.wanted)
                && shift.wanted.mode().is_some_and(|m| m & 0o300 != 0o300)
        };
        let (first, last): (Vec<_>, Vec<_>) = shifts.keys().partition(|path| !closes(&shifts[*path]));
        sequencer.begun.extend(&last);
        first.into_iter().for_each(|path| sequencer.reach(path));
        last.into_iter().rev().for_each(|path| sequencer.make(&shifts[path], &shifts[path].now, None));
        sequencer.steps
    }
}

impl<'a> Sequencer<'a> {
    fn step(&mut self, found: &State, add: impl FnOnce(Change) -> Change) {
        let change = std::mem::take(&mut self.steps.change);
        self.steps.change = add(change).expecting(Expected::State(found.clone()));
    }

    /// Adds the steps that give `path` what it should hold, after those that they depend on.
    fn reach(&mut self, path: &CanonicalPath) {
        let Some((path, shift)) = self.shifts.get_key_value(path) else { return };
        if !self.begun.insert(path) {
            return;
        } else if shift.wanted.is_absent() {
            return self.clear(path);
        }
        self.waiting.push(path);
        if let Some(parent) = path.parent() {
            self.reach(&parent);
        }
        let stays = shift.way == Way::InPlace
            && !self.leaving.contains_key(path)
            && shift.now.kind() == shift.wanted.kind()
            && shift.now.mode().is_some();
        if !stays {
            self.clear(path);
        }
        match &shift.way {
            Way::InPlace => self.make(shift, if stays { &shift.now } else { &State::Absent }, None),
            Way::From(home) => match self.carried.remove(home) {
                Some(content) => self.make(shift, &State::Absent, content),
                None => {
                    let moved = &self.shifts[home].now;
                    self.step(moved, |change| change.rename(home.as_path(), path.as_path()));
                    self.make(shift, moved, None);
                }
            },
            Way::Restored => self.step(&State::Absent, |change| change.restore(path.as_path())),
            Way::RestoredWithin => {}
        }
        self.waiting.pop();
    }

    /// Adds the steps that leave nothing at `path`.
    fn clear(&mut self, path: &'a CanonicalPath) {
        let (shifts, Shift { target, now, .. }) = (self.shifts, &self.shifts[path]);
        if now.is_absent() || !self.cleared.insert(path) {
            return;
        }
        let unkept = now.file().map(|file| file.keeping).filter(|keeping| *keeping != Keeping::Kept);
        if let Some(&to) = self.leaving.get(path) {
            if self.begun.contains(to) && !self.waiting.contains(&to) {
                return;
            } else if self.waiting.len() < MAX_WAITING && !self.waiting.iter().any(|open| to.is_within(open))
            {
                return self.reach(to);
            }
            let read = self.core.look(target).ok().filter(|read| read.state.is_same(now));
            let content = read.and_then(|read| read.content);
            if now.file().is_some() && (unkept.is_some() || content.is_none()) {
                self.steps.stuck.push((path.clone(), unkept.unwrap_or(Keeping::Skipped)));
            }
            self.carried.insert(path, content);
        }
        if is_folder(now) {
            below(shifts, path).rev().for_each(|(inner, _)| self.clear(inner));
        }
        if *now == State::Special {
            self.steps.irreversible.push(target.logical());
        }
        if unkept.is_some() {
            self.steps.trashed.push(target.logical());
            self.step(now, |change| change.trash(path.as_path()));
        } else {
            self.step(now, |change| change.delete(path.as_path()));
        }
    }

    /// Adds the steps that turn `found`, which is nothing or of the right kind, into what is wanted.
    fn make(&mut self, shift: &Shift, found: &State, carried: Option<Arc<Vec<u8>>>) {
        let (path, mut state) = (shift.target.canonical().as_path(), found.clone());
        match (&shift.wanted, shift.content.clone().or(carried)) {
            (State::File(file), Some(content)) => {
                if found.file().is_some_and(|old| old.keeping != Keeping::Kept) {
                    self.steps.irreversible.push(shift.target.logical());
                }
                self.step(found, |change| change.write_shared(path, content));
                state = State::File(FileState { mode: self.core.file_mode(found), ..*file });
            }
            (State::Directory { .. }, _) if found.is_absent() => {
                self.step(found, |change| change.mkdir(path));
                state = State::Directory { mode: 0o777 & !self.core.provider.umask() };
            }
            (State::Symlink(text), _) if found.is_absent() => {
                self.step(found, |change| change.symlink(path, OsStr::from_bytes(&text.0)));
            }
            _ => {}
        }
        if let Some(mode) = shift.wanted.mode().filter(|mode| Some(*mode) != state.mode()) {
            self.step(&state, |change| change.chmod(path, mode));
        }
    }
}
