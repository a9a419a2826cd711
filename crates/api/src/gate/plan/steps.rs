//! What each kind of step does to the planner's picture of the files.

use super::{Doer, Expectation, Planner};
use crate::change::{Deed, Step};
use crate::gate::endpoint::Endpoint;
use crate::gate::item::Version;
use crate::ledger::wait;
use crate::rewrite::Rewrite;
use crate::{Budget, Denial, Invalid, Result};
use whodid_events::*;
use whodid_workspace::{Effect, ReadLimits, Rest};

const MISSING: &str = "nothing is there";
const TAKEN: &str = "something is already there";

impl Planner<'_> {
    /// Plays one step, which takes its paths off `endpoints`.
    pub fn play<'e>(
        &mut self,
        step: &Step,
        endpoints: &mut impl Iterator<Item = &'e Endpoint>,
    ) -> Result<()> {
        let mut next = || endpoints.next().ok_or(Invalid::Path);
        let endpoint = next()?;
        let creates = matches!(
            step.deed,
            Deed::Rewrite(_) | Deed::Declare | Deed::Mkdir | Deed::Symlink(_) | Deed::Restore
        );
        let role = if step.verb == Verb::Move { Role::Source } else { step.role };
        let place = self.declare_named(endpoint, role, creates)?;
        if step.expected.as_ref().is_some_and(|expected| !expected.is_met_by(self.state(place))) {
            return Err(Denial::at(DenialKind::Unexpected, endpoint.target.logical()));
        }
        let opens = matches!(step.deed, Deed::Rewrite(_) | Deed::Chmod(_));
        if opens && self.doer == Doer::Ledger && *self.state(place) == State::Special {
            return Err(Denial::at(DenialKind::SpecialFile, endpoint.target.logical()));
        }
        let is_absent = self.state(place).is_absent();
        let declared = &mut self.item(place).declared;
        declared.artifact = step.artifact.clone().or(declared.artifact.take());
        // A later change to the content or the mode leaves the verb of an earlier step.
        if is_absent || !(opens || matches!(step.deed, Deed::Declare)) {
            (declared.verb, declared.role, declared.peer) = (step.verb, role, None);
        }
        match &step.deed {
            Deed::Rewrite(rewrite) => self.rewrite(place, rewrite),
            Deed::Declare if self.doer == Doer::Ledger => Err(Invalid::NothingToApply.into()),
            Deed::Declare => self.failing(place, ""),
            Deed::Mkdir => self.make_folder(place),
            Deed::Symlink(_) if !is_absent => self.failing(place, TAKEN),
            Deed::Symlink(text) => {
                self.simply(place, Effect::Symlink(text.clone()), State::Symlink(text.clone()))
            }
            Deed::Chmod(mode) => self.chmod(place, *mode),
            Deed::Move(_) => self.relocate(place, next()?),
            Deed::Delete | Deed::DeleteTree | Deed::Trash if is_absent => self.failing(place, MISSING),
            Deed::Delete => self.simply(place, Effect::Remove, State::Absent),
            Deed::DeleteTree => self.delete_tree(place),
            Deed::Trash => self.trash(place),
            Deed::Restore if !is_absent => self.failing(place, TAKEN),
            Deed::Restore => self.restore(place),
        }
    }

    fn failing(&mut self, place: usize, cause: &str) -> Result<()> {
        self.fail(place, cause);
        Ok(())
    }

    fn simply(&mut self, place: usize, effect: Effect, after: State) -> Result<()> {
        let number = self.act(place, effect)?;
        self.leave(place, number, Version::bare(after))
    }

    pub fn make_folder(&mut self, place: usize) -> Result<()> {
        let mode = 0o777 & !self.core.provider.umask();
        match self.state(place) {
            State::Directory { .. } => Ok(()),
            State::Absent => self.simply(place, Effect::Mkdir(mode), State::Directory { mode }),
            _ => self.failing(place, "it is not a folder"),
        }
    }

    fn rewrite(&mut self, place: usize, rewrite: &Rewrite) -> Result<()> {
        let mut old = self.plan.items[place].after.clone();
        if rewrite.needs_content() && old.content.is_none() && old.state.file().is_some() {
            let limits = self.core.read_limits();
            let content = if self.doer == Doer::Ledger { self.core.limits().payload } else { limits.content };
            old = self.read_again(place, old, ReadLimits { content, ..limits });
        }
        let new = match (&old.state, &old.content) {
            (State::File(_) | State::Absent | State::Unknown, _) if !rewrite.needs_content() => {
                rewrite.apply(&[])
            }
            (State::File(_), Some(content)) => rewrite.apply(content),
            (State::File(_), None) => Err("the file is too large to edit"),
            (State::Absent, _) => rewrite.apply(&[]).or(Err(MISSING)),
            _ => Err("it is not a file"),
        };
        match new {
            Ok(content) => {
                let new = self.core.file_version(
                    self.plan.items[place].target(),
                    self.core.file_mode(&old.state),
                    content,
                );
                self.write(place, new)
            }
            Err(cause) => self.failing(place, cause),
        }
    }

    /// A second write to a path replaces the first, so that the file changes once.
    fn write(&mut self, place: usize, new: Version) -> Result<()> {
        let effect = Effect::Write {
            content: new.content.clone().unwrap_or_default(),
            mode: new.state.mode().unwrap_or(0),
        };
        let number = match self.pending_write(place) {
            Some(number) => {
                self.plan.actions[number].effect = effect;
                number
            }
            None => self.act(place, effect)?,
        };
        self.leave(place, number, new)
    }

    fn pending_write(&self, place: usize) -> Option<usize> {
        let Expectation::MadeBy(number) = self.plan.items[place].expected else { return None };
        matches!(self.plan.actions[number].effect, Effect::Write { .. }).then_some(number)
    }

    fn chmod(&mut self, place: usize, mode: u32) -> Result<()> {
        let mut new = self.plan.items[place].after.clone();
        match &mut new.state {
            State::File(FileState { mode: bits, .. }) | State::Directory { mode: bits } => *bits = mode,
            _ => return self.failing(place, MISSING),
        }
        let number = match self.plan.items[place].expected {
            _ if self.pending_write(place).is_some() => return self.write(place, new),
            Expectation::MadeBy(number) if matches!(self.plan.actions[number].effect, Effect::Mkdir(_)) => {
                self.plan.actions[number].effect = Effect::Mkdir(mode);
                number
            }
            _ => self.act(place, Effect::Chmod(mode))?,
        };
        let is_only_step = self.item(place).actions.is_none();
        self.leave(place, number, new)?;
        if is_only_step {
            self.without_evidence(place);
        }
        Ok(())
    }

    /// The paths below `folder`, if it is one, of which each will take `cost` resources.
    fn descendants(
        &mut self,
        place: usize,
        folder: &CanonicalPath,
        state: &State,
        cost: usize,
    ) -> Result<Vec<Vec<u8>>> {
        if !matches!(state, State::Directory { .. }) {
            return Ok(Vec::new());
        }
        let rest = if self.bounded { Rest::Count } else { Rest::Stop };
        match wait(self.core.provider.list(folder, self.room() / cost, rest)) {
            Ok(manifest) if manifest.left_out > 0 && !self.bounded => Err(Budget::Resources.into()),
            Ok(manifest) => {
                self.plan.left_out += manifest.left_out * cost as u64;
                self.item(place).is_bounded = manifest.left_out > 0;
                Ok(manifest.entries)
            }
            Err(fault) => self.failing(place, &fault.to_string()).map(|()| Vec::new()),
        }
    }

    /// The paths below an item. Their picture would be out of date if an earlier step made any.
    fn content_of(&mut self, place: usize, cost: usize) -> Result<(Target, Vec<Vec<u8>>)> {
        let (top, state) = (self.plan.items[place].target().clone(), self.state(place).clone());
        let folder = top.canonical().as_path();
        if let (State::Directory { .. }, Doer::Ledger) = (&state, self.doer)
            && let Some((path, &made)) = self.made.range(folder.to_owned()..).next()
            && path.starts_with(folder)
        {
            return Err(Invalid::Rewritten(self.plan.items[made].target().logical()).into());
        }
        let mut below = self.descendants(place, top.canonical(), &state, cost)?;
        below.retain(|path| {
            self.places.get(&top.canonical().join(path)).is_none_or(|&known| !self.state(known).is_absent())
        });
        Ok((top, below))
    }

    fn delete_tree(&mut self, place: usize) -> Result<()> {
        let (top, below) = self.content_of(place, 1)?;
        let whole = self.item(place).is_bounded.then(|| self.act(place, Effect::RemoveTree)).transpose()?;
        // In reverse, so that a folder's content goes before the folder.
        for path in below.iter().rev().map(|path| &path[..]).chain([&[][..]]) {
            let place = self.declare(top.join(path), Verb::Delete, Role::Target)?;
            let number = whole.map_or_else(|| self.act(place, Effect::Remove), Ok)?;
            self.leave(place, number, Version::ABSENT)?;
        }
        Ok(())
    }

    fn trash(&mut self, place: usize) -> Result<()> {
        let (top, below) = self.content_of(place, 1)?;
        let slot = match wait(self.core.provider.trash_slot(top.canonical())) {
            Ok(slot) => slot,
            Err(error) => return self.failing(place, &error.to_string()),
        };
        let number = self.act(place, Effect::Trash(slot.clone()))?;
        self.item(place).declared.peer = Some(Target::new(slot, top.logical()).into());
        for path in [&[][..]].into_iter().chain(below.iter().map(|path| &path[..])) {
            let place = self.declare(top.join(path), Verb::Trash, Role::Target)?;
            self.leave(place, number, Version::ABSENT)?;
        }
        Ok(())
    }

    fn restore(&mut self, place: usize) -> Result<()> {
        let top = self.plan.items[place].target().clone();
        let slot = match wait(self.core.provider.find_trashed(top.canonical())) {
            Ok(Some(slot)) => slot,
            Ok(None) => return self.failing(place, "the trash holds nothing from there"),
            Err(error) => return self.failing(place, &error.to_string()),
        };
        let (core, limits) = (self.core, self.core.read_limits());
        let trashed = |path: &[u8]| {
            wait(core.provider.read(&slot.join(path), limits)).map(|read| core.version(&top.join(path), read))
        };
        let below =
            self.descendants(place, &slot, &trashed(b"").map_or(State::Unknown, |top| top.state), 1)?;
        let number = self.act(place, Effect::Restore(slot.clone()))?;
        self.item(place).declared.peer = Some(Target::new(slot.clone(), top.logical()).into());
        for path in [&[][..]].into_iter().chain(below.iter().map(|path| &path[..])) {
            let place = self.declare(top.join(path), Verb::Restore, Role::Target)?;
            match trashed(path) {
                Ok(version) => self.leave(place, number, version)?,
                Err(fault) => self.fail(place, &fault.to_string()),
            }
            if !below.is_empty() {
                self.without_evidence(place);
            }
        }
        Ok(())
    }

    fn relocate(&mut self, source: usize, to: &Endpoint) -> Result<()> {
        let destination = self.declare_named(to, Role::Destination, true)?;
        if self.state(source).is_absent() {
            return self.failing(source, MISSING);
        } else if to.target.canonical().is_within(self.plan.items[source].target().canonical()) {
            return self.failing(destination, "it is the source, or lies in it");
        } else if !self.state(destination).is_absent() && self.doer == Doer::Ledger {
            return self.failing(destination, TAKEN);
        }
        let (from, below) = self.content_of(source, 2)?;
        let number = self.act(source, Effect::Move(to.target.canonical().clone()))?;
        self.carry(source, destination, number)?;
        for path in below {
            let source = self.declare(from.join(&path), Verb::Move, Role::Source)?;
            let destination = self.declare(to.target.join(&path), Verb::Move, Role::Destination)?;
            self.carry(source, destination, number)?;
            self.without_evidence(source);
            self.without_evidence(destination);
        }
        Ok(())
    }

    /// Notes that action `number` takes what is at one item to another.
    fn carry(&mut self, source: usize, destination: usize, number: usize) -> Result<()> {
        let (from, to) =
            (self.plan.items[source].target().clone(), self.plan.items[destination].target().clone());
        let super::Item { after, expected, came_from, .. } = self.item(source);
        let (mut moved, expected, came_from) = (after.clone(), *expected, came_from.unwrap_or(source));
        if to.is_sensitive() {
            // Under either name, a file that is withheld under one is withheld.
            for state in [&mut moved.state, &mut self.item(source).before.state] {
                if let State::File(file) = state {
                    file.keeping = Keeping::SensitivePath;
                }
            }
        }
        self.leave(source, number, Version::ABSENT)?;
        self.item(source).hunks = Some(Vec::new());
        self.item(destination).came_from = Some(came_from);
        moved.content = moved.content.filter(|_| self.held <= super::HELD_BYTES);
        self.leave(destination, number, moved)?;
        self.item(destination).expected = expected;
        for (place, role, peer) in [(source, Role::Source, to), (destination, Role::Destination, from)] {
            let declared = &mut self.item(place).declared;
            (declared.verb, declared.role, declared.peer) = (Verb::Move, role, Some(peer.into()));
        }
        Ok(())
    }
}
