//! One path, from the run's first touch to its last, and how much of the difference is the run's.

use super::owner::Owner;
use crate::gate::{Room, Version, skip_evidence};
use crate::ledger::{Core, wait};
use crate::{Result, query};
use foldhash::HashMap;
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::views::{Gate, History, Work};
use whodid_store::Snapshot;
use whodid_workspace::{Act, Caller, Fault, Outsiders, Terrain};

/// About what a receipt takes in the log, apart from its paths.
const RECEIPT_BYTES: u64 = 160;

/// What was at a path, and its device and inode.
#[derive(Clone)]
pub(super) struct Sighting {
    pub version: Version,
    pub file: Option<(u64, u64)>,
}

impl Sighting {
    pub const ABSENT: Self = Self { version: Version::ABSENT, file: None };
    pub const UNKNOWN: Self = Self { version: Version::UNKNOWN, file: None };

    /// `None` if it changes too fast to be read.
    pub fn of(core: &Core, target: &Target) -> Option<Self> {
        match wait(core.provider.read(target.canonical(), core.read_limits())) {
            Ok(read) => {
                Some(Self { file: read.stamp.map(|stamp| stamp.file), version: core.version(target, read) })
            }
            // A physical path names nothing once one of its folders is a link.
            Err(Fault::Swapped) => Some(Self::ABSENT),
            Err(Fault::Changed) => None,
            Err(Fault::Io(_)) => Some(Self::UNKNOWN),
        }
    }

    pub fn state(&self) -> &State {
        &self.version.state
    }

    /// The bytes that it holds in memory.
    pub fn weight(&self) -> u64 {
        self.version.content.as_ref().map_or(0, |content| content.len() as u64)
    }

    pub fn let_content_go(&mut self) {
        skip_evidence(&mut self.version.state);
        self.version.content = None;
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub target: Target,
    pub owner: Arc<Owner>,
    pub began: Time,
    pub before: Sighting,
    /// What the run left. It is read as soon as the run is done with the path, so that what others
    /// write later is not taken for the run's.
    pub after: Option<Sighting>,
    /// The calls that may not have had their effect yet.
    pub callers: Vec<Arc<dyn Caller>>,
    pub touches: u64,
    /// Each way in which it was touched, once.
    pub acts: Vec<Act>,
    /// It goes on from a receipt, because its file was still being written.
    pub is_sequel: bool,
    /// Another writer is known to have come between the two readings.
    pub is_disturbed: bool,
    /// The untraced processes that held the file when the run last set out to write it.
    pub outsiders: Outsiders,
    /// Somebody was seen to hold the file since then.
    pub was_open: bool,
}

impl Entry {
    pub fn new(target: Target, owner: Arc<Owner>, began: Time, before: Sighting) -> Self {
        Self {
            target,
            owner,
            began,
            before,
            after: None,
            callers: Vec::new(),
            touches: 0,
            acts: Vec::new(),
            is_sequel: false,
            is_disturbed: false,
            outsiders: Outsiders::default(),
            was_open: false,
        }
    }

    /// The entry that goes on from `now`, for a file that is still being written.
    pub fn sequel(&self, began: Time, now: Sighting) -> Self {
        let acts = if self.callers.is_empty() && !self.is_inherited() {
            vec![Act::Write]
        } else {
            self.acts.clone()
        };
        Self { began, before: now, acts, is_sequel: true, is_disturbed: false, ..self.clone() }
    }

    /// The same with the bytes of `before`, if those were let go and the file still has them.
    pub fn with_preimage(&self, core: &Core) -> Option<Self> {
        self.before.state().file().filter(|file| file.keeping == Keeping::Skipped)?;
        let before =
            Sighting::of(core, &self.target).filter(|now| now.state().is_same(self.before.state()))?;
        Some(Self { before, ..self.clone() })
    }

    pub fn path(&self) -> &CanonicalPath {
        self.target.canonical()
    }

    /// Notes who else holds the file as the run takes it up; `None` if nobody holds it.
    pub fn share_with(&mut self, outsiders: Option<Outsiders>) {
        self.was_open = outsiders.is_some();
        self.outsiders = outsiders.unwrap_or_default();
    }

    /// What its receipt and its preimage take of the budgets.
    pub fn cost(&self) -> Room {
        let metadata = RECEIPT_BYTES + 2 * self.path().as_bytes().len() as u64;
        Room::cost(1, metadata, self.before.state().kept().map_or(0, |file| file.size))
    }

    pub fn touch(&mut self, act: Act, caller: &Arc<dyn Caller>) {
        self.callers.push(caller.clone());
        self.touches += 1;
        if !self.acts.contains(&act) {
            self.acts.push(act);
        }
    }

    /// Whether the run may still change the path without another call that we would see.
    pub fn is_busy(&mut self, terrain: &dyn Terrain) -> bool {
        self.callers.retain(|caller| !caller.is_done());
        if self.after.is_some() {
            return false;
        } else if !self.callers.is_empty() {
            return true;
        } else if !terrain.is_open(self.path()) {
            return false;
        }
        // Most files are closed by the next round, which spares the search for who holds them.
        !std::mem::replace(&mut self.was_open, true) || terrain.is_open_in_trace(self.path())
    }

    /// `now`, unless its bytes may be those of an outsider who has the file open too.
    pub fn own_part(&mut self, now: Sighting, terrain: &dyn Terrain) -> Sighting {
        let writes_in_place =
            self.acts.iter().any(|act| !matches!(act, Act::Remove | Act::Leave | Act::Arrive));
        // Whoever handed a file to the command holds it too, and is no other writer.
        if !self.was_open || !writes_in_place || self.is_inherited() {
            return now;
        }
        let later = terrain.outsiders(self.path()).unwrap_or_default();
        let earlier = std::mem::replace(&mut self.outsiders, later);
        let earlier = if self.before.file == now.file { earlier } else { Outsiders::default() };
        let is_rewritten = now.state().file().is_some() && !now.state().has_same_content(self.before.state());
        if is_rewritten && earlier.may_have_written(&self.outsiders) {
            self.is_disturbed = true;
            return Sighting::UNKNOWN;
        }
        now
    }

    fn is_inherited(&self) -> bool {
        self.acts.contains(&Act::Inherit)
    }

    pub fn is_unchanged(&self) -> bool {
        self.after.as_ref().is_some_and(|after| after.state().is_same(self.before.state()))
    }

    /// Whether the run itself may have put another file, or none, under the name.
    pub fn may_have_replaced(&self) -> bool {
        self.acts.iter().any(|act| !matches!(act, Act::Write | Act::Inherit | Act::Chmod))
    }
}

/// What others have recorded, or are about to, of the paths that the run touched.
pub(super) struct Others<'a> {
    core: &'a Core,
    snapshot: &'a Snapshot,
    history: Arc<History>,
    run: &'a Owner,
    declared: HashMap<CanonicalPath, Declared>,
}

/// What the root's latest open operation on a path says of it.
struct Declared {
    found: State,
    intended: State,
    /// A call opened after it.
    is_overtaken: bool,
    /// No other operation on the path is open.
    is_alone: bool,
}

/// The receipts that a path has got since its entry began.
struct Span {
    first: State,
    last: State,
    /// The root of the last.
    root: RootNo,
}

impl<'a> Others<'a> {
    pub fn new(core: &'a Core, snapshot: &'a Snapshot, run: &'a Owner) -> Result<Self> {
        let open = snapshot.view::<Gate>()?.open_in(Some(run.session.root))?;
        let last_call =
            open.iter().rfind(|open| matches!(open.work, Work::Call { .. })).map(|open| open.position);
        let mut declared = HashMap::default();
        for operation in open.iter().filter(|open| matches!(open.work, Work::Operation(_))) {
            let is_overtaken = last_call > Some(operation.position);
            for resource in query::record(snapshot, operation.position)?.event.resources() {
                let (path, found, intended) =
                    (resource.target.canonical(), resource.before.clone(), resource.after.clone());
                let is_alone = !declared.contains_key(path);
                declared.insert(path.clone(), Declared { found, intended, is_overtaken, is_alone });
            }
        }
        Ok(Self { core, snapshot, history: snapshot.view()?, run, declared })
    }

    /// Whether an open operation means to leave exactly `after` at `path`, and so will record it.
    pub fn intend(&self, path: &CanonicalPath, after: &State) -> bool {
        self.declared.get(path).is_some_and(|declared| declared.intended.has_same_content(after))
    }

    /// Whether an open operation may yet own what is at `path`. A failed edit's lease can stay
    /// open, so one counts only until a later call begins.
    pub fn may_claim(&self, path: &CanonicalPath) -> bool {
        self.declared.get(path).is_some_and(|declared| !declared.is_overtaken)
    }

    /// Whether the entry and its path's one open operation began with the same state, and no
    /// receipt has come since.
    pub fn begin_alike(&self, entry: &Entry) -> Result<bool> {
        let only = self.declared.get(entry.path()).filter(|declared| declared.is_alone);
        Ok(only.is_some_and(|it| it.found.is_same(entry.before.state()))
            && self.span_during(entry)?.is_none())
    }

    /// Takes out of the entry what others' receipts account for. Returns whether what is left came
    /// before a receipt of the run's own root, which it would seem to take back if it followed it.
    pub fn take_out(&self, entry: &mut Entry, after: &mut Sighting) -> Result<bool> {
        let recalled =
            |state: &State| Ok::<_, crate::Error>(Sighting { version: self.core.recall(state)?, file: None });
        let is_own = |root| root == self.run.session.root;
        match self.span_during(entry)? {
            // They came after the run was done.
            Some(Span { first, root, .. }) if first.is_same(after.state()) => return Ok(is_own(root)),
            Some(Span { first, last, root }) if last.is_same(after.state()) => {
                *after = recalled(&first)?;
                return Ok(is_own(root));
            }
            Some(Span { first, last, .. }) if first.is_same(entry.before.state()) => {
                entry.before = recalled(&last)?
            }
            Some(_) => entry.is_disturbed = true,
            // What the run wrote went with the file that somebody else has replaced.
            None if !entry.may_have_replaced()
                && entry.before.file.is_some()
                && entry.before.file != after.file =>
            {
                (entry.is_disturbed, *after) = (true, Sighting::UNKNOWN);
            }
            None => {}
        }
        Ok(false)
    }

    fn span_during(&self, entry: &Entry) -> Result<Option<Span>> {
        let (since, mut span) = ((self.run.call, Position::MAX), None::<Span>);
        for found in self.history.between(entry.path(), since, Order::Descending)? {
            let found = found?;
            if found.time < entry.began
                || found.confidence == Confidence::Traced && found.root == self.run.session.root
            {
                break;
            } else if found.is_change {
                let Resource { before, after, .. } = query::receipt(self.snapshot, found.id)?.resource;
                if found.time == entry.began && after.is_same(entry.before.state()) {
                    break;
                } else if after.is_known() {
                    let (last, root) = span.map_or((after, found.root), |span| (span.last, span.root));
                    span = Some(Span { first: before, last, root });
                }
            }
        }
        Ok(span)
    }
}
