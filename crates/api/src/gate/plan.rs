//! Works out every resource of a change, and the actions that do it, before anything is touched.
//!
//! Steps are played in order on a picture of the files, so several on one path make one resource.

mod steps;

use super::context::Grant;
use super::endpoint::Endpoint;
use super::item::{Version, skip_evidence};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Budget, Change, Denial, Invalid, Result};
use foldhash::HashMap;
use std::{collections::BTreeMap, ops::Range, path::PathBuf};
use whodid_events::*;
use whodid_workspace::{Action, Effect, Fault, ReadLimits, Stamp};

/// Preimages stay in memory up to this many bytes. Later ones are read again when they are needed.
const HELD_BYTES: u64 = 16 << 20;

/// Who will do the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doer {
    Ledger,
    Caller,
}

/// A change, worked out.
#[derive(Default)]
pub(crate) struct Plan {
    pub items: Vec<Item>,
    pub actions: Vec<Action>,
    pub left_out: u64,
    /// The first item whose step can't be done, and why.
    pub failure: Option<(usize, Name)>,
}

/// One resource of a plan.
pub(crate) struct Item {
    /// Its `before` and `after` are filled in by [`Item::resource`].
    declared: Resource,
    pub before: Version,
    pub after: Version,
    pub hunks: Option<Vec<Hunk>>,
    /// The actions that touch it.
    pub actions: Option<Range<usize>>,
    /// Whether it is a folder whose manifest is bounded.
    pub is_bounded: bool,
    expected: Expectation,
    /// The item whose file was moved here.
    came_from: Option<usize>,
}

/// What the next action on a path will find.
#[derive(Clone, Copy)]
enum Expectation {
    Found(Option<Stamp>),
    /// Whatever this action makes.
    MadeBy(usize),
}

impl Item {
    pub fn target(&self) -> &Target {
        &self.declared.target
    }

    pub fn resource(&self) -> Resource {
        Resource {
            before: self.before.state.clone(),
            after: self.after.state.clone(),
            ..self.declared.clone()
        }
    }
}

struct Planner<'a> {
    core: &'a Core,
    session: &'a SessionFacts,
    doer: Doer,
    bounded: bool,
    physical: bool,
    plan: Plan,
    places: HashMap<CanonicalPath, usize>,
    /// The device and inode of each file that a step names.
    named_files: HashMap<(u64, u64), usize>,
    /// The items at which an action has left something. A folder sorts right before its content.
    made: BTreeMap<PathBuf, usize>,
    held: u64,
}

impl Core {
    /// Resolves the grant's paths again, reads them, and plays the steps.
    pub(super) fn plan(&self, grant: &Grant, change: &Change, doer: Doer) -> Result<Plan> {
        let session = &*grant.session;
        let endpoints = self.endpoints(session, change)?;
        for (now, granted) in endpoints.iter().zip(&grant.endpoints) {
            if now.target.canonical() != granted.target.canonical() {
                return Err(Denial::at(DenialKind::TargetMoved, granted.target.logical()));
            }
            self.check_reach(session, now)?;
        }
        let (plan, places, named_files, made) = Default::default();
        let mut planner = Planner {
            core: self,
            session,
            doer,
            bounded: change.bounded,
            physical: change.physical,
            plan,
            places,
            named_files,
            made,
            held: 0,
        };
        let mut endpoints = endpoints.iter();
        change.steps.iter().try_for_each(|step| planner.play(step, &mut endpoints))?;
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    fn item(&mut self, place: usize) -> &mut Item {
        &mut self.plan.items[place]
    }

    /// The state that a path has after the steps so far.
    fn state(&self, place: usize) -> &State {
        &self.plan.items[place].after.state
    }

    /// How many more resources the operation may have.
    fn room(&self) -> usize {
        (self.core.limits().resources_per_operation as usize).saturating_sub(self.plan.items.len())
    }

    /// Finds the item for `target`, or reads the path and adds one.
    fn declare(&mut self, target: Target, verb: Verb, role: Role) -> Result<usize> {
        if let Some(&place) = self.places.get(target.canonical()) {
            return Ok(place);
        } else if self.room() == 0 {
            return Err(Budget::Resources.into());
        }
        let place = self.plan.items.len();
        let read = wait(self.core.provider.read(target.canonical(), self.core.read_limits()));
        let stamp = read.as_ref().ok().and_then(|reading| reading.stamp);
        let (before, fault) = match read {
            Ok(reading) => (self.core.version(&target, reading), None),
            Err(Fault::Swapped) if self.replaces_link_above(target.canonical()) => (Version::ABSENT, None),
            Err(Fault::Swapped) => return Err(Denial::at(DenialKind::TargetMoved, target.logical())),
            Err(fault) => (Version::UNKNOWN, Some(fault)),
        };
        self.places.insert(target.canonical().clone(), place);
        self.plan.items.push(Item {
            declared: Resource::new(target, verb, role, State::Unknown),
            after: before.clone(),
            before,
            hunks: Some(Vec::new()),
            actions: None,
            is_bounded: false,
            expected: Expectation::Found(stamp),
            came_from: None,
        });
        fault.inspect(|fault| self.fail(place, &fault.to_string()));
        Ok(place)
    }

    /// Whether the steps so far make a folder where a link on the way to `path` is.
    fn replaces_link_above(&self, path: &CanonicalPath) -> bool {
        let above = path.ancestors().filter_map(|folder| self.places.get(&folder));
        above.map(|&place| &self.plan.items[place]).any(|Item { before, after, .. }| {
            matches!((&before.state, &after.state), (State::Symlink(_), State::Directory { .. }))
        })
    }

    /// Declares a path that a step names, after its missing parents if the step creates it.
    fn declare_named(&mut self, endpoint: &Endpoint, role: Role, creates: bool) -> Result<usize> {
        for parent in if creates { endpoint.parents() } else { Vec::new() } {
            let logical = self.parent_name(endpoint, &parent);
            let place = self.declare(Target::new(parent, logical), Verb::Mkdir, Role::ImplicitParent)?;
            self.make_folder(place)?;
        }
        let place = self.declare(endpoint.target.clone(), endpoint.verb, role)?;
        if let (Expectation::Found(Some(stamp)), None) =
            (self.item(place).expected, self.item(place).came_from)
            && !self.physical
            && *self.named_files.entry(stamp.file).or_insert(place) != place
        {
            return Err(Denial::at(DenialKind::SameFile, endpoint.target.logical()));
        }
        Ok(place)
    }

    /// The caller's name for a missing ancestor of an endpoint.
    fn parent_name(&self, endpoint: &Endpoint, parent: &CanonicalPath) -> LogicalPath {
        let (logical, below) = (endpoint.target.logical(), endpoint.target.canonical().below(parent));
        let above = below.and_then(|below| logical.as_bytes().strip_suffix(below)?.strip_suffix(b"/"));
        above.map_or_else(|| self.core.logical(self.session, parent.as_path()), LogicalPath::from_bytes)
    }

    /// Notes that a step can't be done. A caller who does the work may manage all the same.
    fn fail(&mut self, place: usize, cause: &str) {
        match self.doer {
            Doer::Ledger => drop(self.plan.failure.get_or_insert((place, Name::new(cause)))),
            Doer::Caller => self.item(place).after = Version::UNKNOWN,
        }
        self.let_go(place);
    }

    /// Adds an action on an item's path, and returns its number.
    fn act(&mut self, place: usize, effect: Effect) -> Result<usize> {
        let (number, doer) = (self.plan.actions.len(), self.doer);
        let item = self.item(place);
        let expected = match item.expected {
            Expectation::Found(stamp) => stamp,
            Expectation::MadeBy(_) if doer == Doer::Caller => None,
            Expectation::MadeBy(_) => return Err(Invalid::Rewritten(item.target().logical()).into()),
        };
        let path = item.target().canonical().clone();
        self.plan.actions.push(Action { path, expected, effect });
        Ok(number)
    }

    /// Notes that action `number` leaves `after` at an item's path.
    fn leave(&mut self, place: usize, number: usize, after: Version) -> Result<()> {
        // A caller's lines are counted from what it turns out to have written.
        let hunks = if self.doer == Doer::Ledger { self.hunks(place, &after) } else { None };
        let item = self.item(place);
        item.hunks = hunks;
        item.expected =
            if after.state.is_absent() { Expectation::Found(None) } else { Expectation::MadeBy(number) };
        item.actions = Some(item.actions.take().map_or(number, |earlier| earlier.start)..number + 1);
        item.after = after;
        let (path, is_made) = (item.target().canonical().as_path().to_owned(), !item.after.state.is_absent());
        if is_made {
            self.made.insert(path, place)
        } else {
            self.made.remove(&path)
        };
        self.let_go(place);
        Ok(())
    }

    /// The lines that differ between `after` and what an item, or the file that was moved there, held.
    fn hunks(&self, place: usize, after: &Version) -> Option<Vec<Hunk>> {
        let base = self.plan.items[place].came_from.filter(|_| !after.state.is_absent()).unwrap_or(place);
        let old = self.plan.items[base].before.clone();
        if old.state.has_same_content(&after.state) { old } else { self.with_content(base, old) }
            .hunks_to(after)
    }

    /// Drops a preimage from memory once enough are held.
    fn let_go(&mut self, place: usize) {
        self.held += self.item(place).before.content.as_ref().map_or(0, |content| content.len() as u64);
        if self.held > HELD_BYTES {
            let Item { before, after, actions, .. } = self.item(place);
            before.content = None;
            after.content.take_if(|_| actions.is_none());
        }
    }

    /// `version`, with its bytes read from where an item's file still is, if they are not at hand.
    fn with_content(&self, place: usize, version: Version) -> Version {
        if version.content.is_some()
            || version.state.file().is_none_or(|file| file.keeping == Keeping::Oversized)
        {
            return version;
        }
        self.read_again(place, version, self.core.read_limits())
    }

    fn read_again(&self, place: usize, version: Version, limits: ReadLimits) -> Version {
        let items = &self.plan.items;
        let home = items[items[place].came_from.unwrap_or(place)].target().canonical();
        let reading = wait(self.core.provider.read(home, limits)).ok();
        let content =
            reading.filter(|read| read.state.has_same_content(&version.state)).and_then(|read| read.content);
        Version { content, ..version }
    }

    /// Nothing needs the bytes of a file that keeps them, so they use no budget.
    fn without_evidence(&mut self, place: usize) {
        let Item { before, after, .. } = self.item(place);
        for version in [before, after] {
            skip_evidence(&mut version.state);
            version.content = None;
        }
    }
}
