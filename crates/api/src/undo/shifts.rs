//! Decides which of a picture's differences from the disk an undo will make.

use super::Obstacle;
use super::picture::{Done, Fault, Picture, Place};
use crate::Result;
use crate::gate::skip_evidence;
use crate::ledger::wait;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;
use std::sync::Arc;
use whodid_events::*;
use whodid_workspace::Rest;

/// One path that is to change.
pub(super) struct Shift {
    pub target: Target,
    pub now: State,
    pub wanted: State,
    pub way: Way,
    /// The bytes to write, unless the file has them already.
    pub content: Option<Arc<Vec<u8>>>,
}

impl Shift {
    /// What it will declare. A file that keeps its bytes needs no evidence.
    pub fn resource(&self) -> Resource {
        let (mut before, mut after) = (self.now.clone(), self.wanted.clone());
        if before.has_same_content(&after) {
            skip_evidence(&mut before);
            skip_evidence(&mut after);
        }
        Resource { after, ..Resource::new(self.target.clone(), Verb::Write, Role::Target, before) }
    }
}

/// Where what a path should hold comes from.
#[derive(PartialEq)]
pub(super) enum Way {
    /// It is made, changed or removed where it is.
    InPlace,
    /// It is moved here from this path.
    From(CanonicalPath),
    /// It comes back from the trash.
    Restored,
    /// It comes back from the trash, within its folder.
    RestoredWithin,
}

/// Sorted, so that a folder comes before all that it holds.
pub(super) type Shifts = BTreeMap<CanonicalPath, Shift>;

/// The entries of `map` that lie below `folder`.
pub(super) fn below<'m, T>(
    map: &'m BTreeMap<CanonicalPath, T>,
    folder: &CanonicalPath,
) -> impl DoubleEndedIterator<Item = (&'m CanonicalPath, &'m T)> + use<'m, T> {
    let followed_by = |byte| CanonicalPath::from_bytes(&[folder.as_bytes(), &[byte]].concat());
    map.range(followed_by(b'/')..followed_by(b'/' + 1))
}

pub(super) fn is_folder(state: &State) -> bool {
    matches!(state, State::Directory { .. })
}

impl Picture<'_> {
    /// Leaves out what the request does not name. The folders around a named path come and go with it.
    pub fn narrow(&mut self) {
        let is_named =
            |(path, place): &(&CanonicalPath, &Place)| place.wanted.is_asked || self.is_asked(path);
        let mut chosen = self.linked(self.places.iter().filter(is_named).map(|(path, _)| (path.clone(), ())));
        let around: HashSet<_> = chosen.keys().flat_map(CanonicalPath::ancestors).collect();
        let comes_or_goes = |path: &CanonicalPath| {
            self.places.get(path).is_some_and(|place| is_folder(&place.now) != is_folder(&place.wanted.state))
        };
        chosen.extend(self.linked(around.into_iter().filter(comes_or_goes).map(|path| (path, ()))));
        self.places.retain(|path, _| chosen.contains_key(path));
        self.faults.retain(|path, _| chosen.contains_key(path));
    }

    /// `paths` and every path that a move ties to one of them, which takes that one's value.
    fn linked<T: Copy>(&self, paths: impl Iterator<Item = (CanonicalPath, T)>) -> BTreeMap<CanonicalPath, T> {
        let mut ties = HashMap::<_, Vec<_>>::default();
        for (path, Place { wanted, .. }) in &self.places {
            if wanted.home != *path && !wanted.state.is_absent() {
                ties.entry(path).or_default().push(&wanted.home);
                ties.entry(&wanted.home).or_default().push(path);
            }
        }
        let mut found: BTreeMap<_, _> = paths.collect();
        let mut todo = Vec::from_iter(found.clone());
        while let Some((path, value)) = todo.pop() {
            for tied in ties.remove(&path).unwrap_or_default() {
                todo.push((tied.clone(), *found.entry(tied.clone()).or_insert(value)));
            }
        }
        found
    }

    /// Leaves a path as it is. A file moves back whole or not at all, so see [`Self::shifts`].
    pub fn refuse(&mut self, path: &CanonicalPath, obstacle: Obstacle) {
        self.faults.entry(path.clone()).or_insert((obstacle, None));
    }

    /// The changes that can be made, and the folders that stay because they are not empty. What
    /// can't be made is in the picture's faults afterwards.
    pub fn shifts(&mut self, operations: &[Done]) -> Result<(Shifts, Vec<LogicalPath>)> {
        loop {
            let faults: Vec<(CanonicalPath, Fault)> = std::mem::take(&mut self.faults).into_iter().collect();
            self.faults = self.linked(faults.into_iter());
            let (known, mut shifts) = (self.faults.len(), self.differences());
            let kept = self.keep_occupied_folders(&mut shifts);
            self.check_parents(&shifts);
            operations.iter().rev().for_each(|done| self.prefer_trash(done, &mut shifts));
            self.fetch_contents(&mut shifts)?;
            if self.faults.len() == known {
                return Ok((shifts, kept));
            }
        }
    }

    fn differences(&self) -> Shifts {
        let open = self.places.iter().filter(|(path, _)| !self.faults.contains_key(path));
        let shift = |path: &CanonicalPath, Place { target, now, wanted }: &Place| {
            let is_movable = |there: &State| {
                there.file().and(wanted.state.file()).is_some()
                    || there.kind() == Some(Kind::Symlink) && *there == wanted.state
            };
            let is_moved = wanted.home != *path
                && self
                    .places
                    .get(&wanted.home)
                    .is_some_and(|home| is_movable(&home.now) && !home.now.is_same(&home.wanted.state));
            let way = if is_moved { Way::From(wanted.home.clone()) } else { Way::InPlace };
            Shift {
                target: target.clone(),
                now: now.clone(),
                wanted: wanted.state.clone(),
                way,
                content: None,
            }
        };
        open.filter(|(_, place)| place.now != place.wanted.state && !place.now.is_same(&place.wanted.state))
            .map(|(path, place)| (path.clone(), shift(path, place)))
            .collect()
    }

    /// A folder goes only if it will be empty.
    fn keep_occupied_folders(&mut self, shifts: &mut Shifts) -> Vec<LogicalPath> {
        let going = shifts.iter().filter(|(_, shift)| is_folder(&shift.now) && !is_folder(&shift.wanted));
        let mut kept = Vec::new();
        for folder in Vec::from_iter(going.rev().map(|(path, _)| path.clone())) {
            let inside = Vec::from_iter(below(shifts, &folder).map(|(_, shift)| shift.wanted.is_absent()));
            let listed = wait(self.scope.core.provider.list(&folder, inside.len(), Rest::Stop));
            let is_emptied = !inside.contains(&false)
                && listed.is_ok_and(|listed| {
                    listed.left_out == 0
                        && listed.entries.iter().all(|entry| shifts.contains_key(&folder.join(entry)))
                });
            if is_emptied {
                continue;
            }
            match shifts.remove(&folder) {
                Some(shift) if shift.wanted.is_absent() => kept.push(shift.target.logical()),
                _ => self.refuse(&folder, Obstacle::Overlap),
            }
        }
        kept.reverse();
        kept
    }

    /// Nothing can be made below a file or a link.
    fn check_parents(&mut self, shifts: &Shifts) {
        for (path, _) in shifts.iter().filter(|(_, shift)| shift.now.is_absent()) {
            let nearest = path.ancestors().find_map(|folder| {
                let state = shifts.get(&folder).map(|shift| shift.wanted.clone()).unwrap_or_else(|| {
                    let name = self.scope.core.logical(self.scope.session, folder.as_path());
                    self.place(&Target::new(folder, name)).now.clone()
                });
                (!state.is_absent()).then_some(state)
            });
            if nearest.is_some_and(|state| !is_folder(&state)) {
                self.refuse(path, Obstacle::Overlap);
            }
        }
    }

    /// What `done` put in the trash comes back from there, if it is still just what is wanted.
    fn prefer_trash(&self, done: &Done, shifts: &mut Shifts) {
        let (core, trashed) =
            (self.scope.core, done.changes.iter().filter(|change| change.verb == Verb::Trash));
        for (top, slot) in
            trashed.filter_map(|top| Some((top.target.canonical(), top.peer.as_ref()?.canonical())))
        {
            let paths =
                Vec::from_iter([top].into_iter().chain(below(shifts, top).map(|(path, _)| path)).cloned());
            let is_as_wanted = |path: &CanonicalPath| {
                let (shift, inner) = shifts.get(path).zip(path.below(top))?;
                let read = wait(core.provider.read(&slot.join(inner), core.read_limits())).ok()?;
                Some(shift.now.is_absent() && shift.way == Way::InPlace && read.state.is_same(&shift.wanted))
            };
            let holds_no_more = || {
                !is_folder(&shifts[top].wanted)
                    || wait(core.provider.list(slot, paths.len() - 1, Rest::Stop))
                        .is_ok_and(|listed| listed.left_out == 0)
            };
            if paths.iter().all(|path| is_as_wanted(path) == Some(true))
                && holds_no_more()
                && wait(core.provider.find_trashed(top)).is_ok_and(|newest| newest.as_ref() == Some(slot))
            {
                for path in paths {
                    let way = if path == *top { Way::Restored } else { Way::RestoredWithin };
                    shifts.entry(path).and_modify(|shift| shift.way = way);
                }
            }
        }
    }

    fn fetch_contents(&mut self, shifts: &mut Shifts) -> Result<()> {
        for (path, shift) in shifts.iter_mut().filter(|(_, shift)| shift.wanted.file().is_some()) {
            let start = match &shift.way {
                Way::InPlace => &shift.now,
                Way::From(home) => &self.places[home].now,
                Way::Restored | Way::RestoredWithin => continue,
            };
            if start.has_same_content(&shift.wanted) {
                continue;
            }
            match self.scope.content(&self.places[path].wanted)? {
                Ok(content) => shift.content = Some(content),
                Err(obstacle) => self.refuse(path, obstacle),
            }
            self.place(&shift.target).wanted.content.clone_from(&shift.content);
        }
        Ok(())
    }
}
