//! The paths that the run has touched and that have no receipt yet.

use super::entry::{Entry, Others, Sighting};
use super::owner::{Owner, Owners};
use super::receipts::{Batch, Change};
use super::sieve::{Sieve, Wish};
use crate::Result;
use crate::gate::Room;
use crate::ledger::Core;
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;
use std::sync::Arc;
use whodid_events::*;
use whodid_workspace::{Act, Caller, Outsiders, Touch};

/// Past so many bytes of content in memory, receipts are written before another call is let by.
const HELD_BYTES: u64 = 64 << 20;

/// A call that waits to change paths which get receipts.
pub(super) struct Request {
    pub wishes: Vec<Wish>,
    pub caller: Arc<dyn Caller>,
    /// It has not waited in line, so what the tracer found at its paths still holds.
    pub is_prompt: bool,
}

/// What a call does to a path's entry, before it touches that.
enum Opening {
    /// It begins a new one.
    Fresh(Entry),
    /// It takes up one that the run was done with. These processes hold the file meanwhile.
    Resumed(Option<Outsiders>),
    /// It gives one that is open the preimage that it lacked.
    Mended(Entry),
}

/// Which entries become receipts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// Those that the run is done with.
    Finished,
    /// Also those still being written, as they are now.
    All,
    /// Also those that an open operation might have claimed.
    Last,
}

pub(super) struct Book {
    core: Arc<Core>,
    sieve: Arc<Sieve>,
    pub owners: Owners,
    entries: HashMap<CanonicalPath, Entry>,
    /// Entries whose path was touched again by another call, or after another writer.
    closed: Vec<Entry>,
    /// The paths of the entries that have no `after`.
    pub unsealed: VecDeque<CanonicalPath>,
    /// What the budgets had left at the last write, less what the entries will take.
    room: Room,
    held: u64,
    /// Files were let move with no copy in memory, so nothing may happen to them before their receipts.
    has_bare_move: bool,
    /// What the run was let make outside its scope, on the way to a write inside.
    pub steps: HashSet<CanonicalPath>,
    refused: HashSet<CanonicalPath>,
    refusals: Vec<(DenialKind, Target, Verb)>,
}

impl Book {
    pub fn new(core: &Arc<Core>, sieve: &Arc<Sieve>, owners: Owners) -> Result<Self> {
        let room = core.read(|snapshot| core.room(snapshot, &owners.run.session))?;
        Ok(Self {
            core: core.clone(),
            sieve: sieve.clone(),
            owners,
            entries: HashMap::default(),
            closed: Vec::new(),
            unsealed: VecDeque::new(),
            room,
            held: 0,
            has_bare_move: false,
            steps: HashSet::default(),
            refused: HashSet::default(),
            refusals: Vec::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.closed.is_empty() && self.refusals.is_empty()
    }

    /// What must become receipts before another call is let by.
    pub fn due(&self) -> Option<Extent> {
        if self.has_bare_move {
            Some(Extent::All)
        } else {
            (self.held > HELD_BYTES).then_some(Extent::Finished)
        }
    }

    fn target(&self, path: &CanonicalPath) -> Target {
        Target::new(path.clone(), self.core.logical(&self.owners.run.session, path.as_path()))
    }

    /// Reads what one call is about to change. Returns whether the budgets have room for it all.
    pub fn admit(&mut self, Request { wishes, caller, is_prompt }: &Request) -> Result<bool> {
        let owner = self.owners.of(&self.core, &**caller)?;
        wishes.iter().for_each(|wish| self.make_way(&wish.touch.path, &owner));
        let (mut room, mut held, mut is_bare) = (self.room, self.held, false);
        let mut openings = Vec::new();
        for Wish { touch, is_carried } in wishes {
            let mut opening = self.opening(touch, &owner, *is_prompt);
            if let Some(Opening::Fresh(entry) | Opening::Mended(entry)) = &mut opening {
                if *is_carried && (held > HELD_BYTES || room.less(entry.cost()).is_err()) {
                    entry.before.let_content_go();
                    is_bare = true;
                }
                let Ok(left) = room.less(entry.cost()) else { return Ok(false) };
                (room, held) = (left, held + entry.before.weight());
            }
            openings.push(opening);
        }
        (self.room, self.held) = (room, held);
        self.has_bare_move |= is_bare;
        for (Wish { touch, .. }, opening) in wishes.iter().zip(openings) {
            if let Some(opening) = opening {
                self.open(&touch.path, opening);
            }
            if let Some(entry) = self.entries.get_mut(&touch.path) {
                entry.touch(touch.act, caller);
            }
        }
        Ok(true)
    }

    /// Ends the open entry that another call has at `path`. If that call may still write, nothing
    /// tells the two apart from here on, so what follows is the run's.
    fn make_way(&mut self, path: &CanonicalPath, owner: &Owner) {
        // Until then, all is the run's.
        if !self.owners.has_company {
            return;
        }
        let is_anothers = |entry: &&mut Entry| entry.after.is_none() && entry.owner.call != owner.call;
        let Some(entry) = self.entries.get_mut(path).filter(is_anothers) else { return };
        let (is_busy, run) = (entry.is_busy(&*self.sieve.terrain), self.owners.run.clone());
        if is_busy && entry.owner.call == run.call {
            return;
        }
        let Some(now) = Sighting::of(&self.core, &entry.target) else {
            entry.owner = run;
            return;
        };
        let shared =
            is_busy.then(|| Entry { owner: run.clone(), ..entry.sequel(self.core.now(), now.clone()) });
        let Ok(room) = shared.as_ref().map_or(Ok(self.room), |shared| self.room.less(shared.cost())) else {
            entry.owner = run;
            return;
        };
        let ended = (entry.target.clone(), entry.touches);
        self.room = room;
        self.seal(ended, Some(now));
        if let Some(shared) = shared {
            self.open(path, Opening::Fresh(shared));
        }
    }

    /// `None` if the path's entry is open and can go on as it is.
    fn opening(
        &self,
        Touch { path, act, size, .. }: &Touch,
        owner: &Arc<Owner>,
        is_prompt: bool,
    ) -> Option<Opening> {
        let earlier = self.entries.get(path);
        if let Some(open) = earlier.filter(|earlier| earlier.after.is_none()) {
            return open.with_preimage(&self.core).map(Opening::Mended);
        }
        // Asked first, so that no write of theirs falls between the reading and the answer.
        let outsiders =
            if matches!(act, Act::Write | Act::Chmod) { self.sieve.terrain.outsiders(path) } else { None };
        let target = self.target(path);
        let now = match size {
            None if is_prompt => Sighting::ABSENT,
            _ => Sighting::of(&self.core, &target).unwrap_or(Sighting::UNKNOWN),
        };
        let is_as_left = |left: &Sighting| left.file == now.file && !left.state().differs_from(now.state());
        let goes_on = earlier.is_some_and(|earlier| {
            earlier.owner.call == owner.call && earlier.after.as_ref().is_some_and(is_as_left)
        });
        if goes_on {
            return Some(Opening::Resumed(outsiders));
        }
        let mut fresh = Entry::new(target, owner.clone(), self.core.now(), now);
        fresh.share_with(outsiders);
        Some(Opening::Fresh(fresh))
    }

    fn open(&mut self, path: &CanonicalPath, opening: Opening) {
        match opening {
            Opening::Fresh(entry) => {
                let earlier = self.entries.insert(path.clone(), entry);
                self.closed.extend(earlier.filter(|earlier| earlier.after.is_some()));
                self.unsealed.push_back(path.clone());
            }
            Opening::Resumed(outsiders) => {
                let Some(entry) = self.entries.get_mut(path) else { return };
                self.held = self.held.saturating_sub(entry.after.take().map_or(0, |after| after.weight()));
                entry.share_with(outsiders);
                self.unsealed.push_back(path.clone());
            }
            Opening::Mended(entry) => {
                self.entries.insert(path.clone(), entry);
            }
        }
    }

    /// Each path gets one denied receipt, however often the run tries.
    pub fn refuse<'a>(&mut self, kind: DenialKind, touches: impl Iterator<Item = &'a Touch>) {
        let mut seen = self.sieve.seen();
        seen.counts.refused += 1;
        seen.fault = seen.fault.or((kind == DenialKind::Budget).then_some(Reason::BudgetSpent));
        for Touch { path, act, is_folder, .. } in touches {
            if (self.refused.len() as u64) < self.core.limits().resources_per_operation
                && self.refused.insert(path.clone())
            {
                let verb = match act {
                    Act::Create if *is_folder => Verb::Mkdir,
                    Act::Write | Act::Inherit | Act::Create | Act::Draft => Verb::Write,
                    Act::Chmod => Verb::Chmod,
                    Act::Remove => Verb::Delete,
                    Act::Leave | Act::Arrive => Verb::Move,
                };
                seen.stopped.extend((kind == DenialKind::Outside).then(|| path.clone()));
                self.refusals.push((kind, self.target(path), verb));
            }
        }
    }

    /// The next path that the run is done with, if the one in line is, and how often it was touched.
    ///
    /// No call may be let by meanwhile: an open that must not block fails while its file is leased.
    pub fn next_to_seal(&mut self) -> Option<(Target, u64)> {
        let path = self.unsealed.pop_front()?;
        let entry = self.entries.get_mut(&path).filter(|entry| entry.after.is_none())?;
        if entry.is_busy(&*self.sieve.terrain) {
            self.unsealed.push_back(path);
            return None;
        }
        Some((entry.target.clone(), entry.touches))
    }

    /// Takes `after` as what the run left, unless the run has touched the path again meanwhile.
    pub fn seal(&mut self, (target, touches): (Target, u64), after: Option<Sighting>) {
        let path = target.canonical();
        let after = after.map(|after| self.hold(after));
        let Some(entry) = self.entries.get_mut(path) else { return };
        let after = after.filter(|_| entry.touches == touches);
        entry.after = after.map(|after| entry.own_part(after, &*self.sieve.terrain));
        if entry.after.is_none() {
            self.unsealed.push_back(path.clone());
        } else if entry.is_unchanged()
            && let Some(entry) = self.entries.remove(path)
        {
            self.held = self.held.saturating_sub(2 * entry.before.weight());
            self.count_unchanged(&entry);
        }
    }

    fn hold(&mut self, mut after: Sighting) -> Sighting {
        if self.held > 2 * HELD_BYTES {
            after.let_content_go();
        }
        self.held += after.weight();
        after
    }

    fn count_unchanged(&self, entry: &Entry) {
        let counts = &mut self.sieve.seen().counts;
        if entry.before.state().is_absent()
            && entry.acts.iter().any(|act| matches!(act, Act::Remove | Act::Leave))
        {
            counts.transient += 1;
        } else if !entry.is_sequel {
            counts.unchanged += 1;
        }
    }

    /// Whether the entry of `path` holds all that has happened there since its one open operation began.
    pub fn has_rest(&self, path: &CanonicalPath) -> Result<bool> {
        let Some(entry) = self.entries.get(path).filter(|entry| !entry.is_disturbed) else {
            return Ok(false);
        };
        self.core.read(|snapshot| Others::new(&self.core, snapshot, &self.owners.run)?.begin_alike(entry))
    }

    /// Puts receipts and refusals in the log.
    pub fn write(&mut self, extent: Extent) -> Result<()> {
        let (core, run) = (self.core.clone(), self.owners.run.clone());
        let mut batch = Batch { spare: self.room_left()?.evidence(), ..Batch::default() };
        core.read(|snapshot| {
            let others = Others::new(&core, snapshot, &run)?;
            for entry in std::mem::take(&mut self.closed) {
                batch.add(Vec::from_iter(self.conclude(entry, &others, Extent::Last)?));
            }
            self.unsealed.clear();
            let entries = std::mem::take(&mut self.entries).into_values();
            let changes = entries.filter_map(|entry| self.conclude(entry, &others, extent).transpose());
            batch.add(changes.collect::<Result<_>>()?);
            Ok(())
        })?;
        let (owners, events): (Vec<_>, Vec<_>) = batch.events.into_iter().unzip();
        let receipts = events.iter().map(|settled| settled.receipts.len() as u64).sum::<u64>();
        core.append_traced(owners.iter().map(|owner| &owner.session).zip(events).collect(), &batch.evidence)?;
        self.sieve.seen().counts.receipts += receipts;
        core.record_refusals(&run.session, run.route.clone(), &std::mem::take(&mut self.refusals))?;
        (self.room, self.held, self.has_bare_move) = (self.room_left()?, 0, false);
        Ok(())
    }

    fn room_left(&self) -> Result<Room> {
        let room = self.core.read(|snapshot| self.core.room(snapshot, &self.owners.run.session))?;
        let mut entries = self.entries.values().chain(&self.closed);
        Ok(entries.try_fold(room, |room, entry| room.less(entry.cost())).unwrap_or_default())
    }

    /// The run's change to a path, if it is due. What is not, or is still being written, is put back.
    fn conclude(&mut self, mut entry: Entry, others: &Others, extent: Extent) -> Result<Option<Change>> {
        let is_busy = entry.is_busy(&*self.sieve.terrain);
        let now = match &entry.after {
            Some(after) => Some(after.clone()),
            None if is_busy && extent == Extent::Finished => None,
            None => Sighting::of(&self.core, &entry.target).map(|now| self.hold(now)),
        };
        let Some(now) = now.or((extent == Extent::Last).then_some(Sighting::UNKNOWN)) else {
            self.put_back(entry);
            return Ok(None);
        };
        let is_intended = others.intend(entry.path(), now.state());
        let must_wait = extent != Extent::Last && (is_intended || others.may_claim(entry.path()));
        if must_wait && is_busy {
            self.put_back(entry);
            return Ok(None);
        }
        let mut after = match entry.after {
            Some(_) => now.clone(),
            None => entry.own_part(now.clone(), &*self.sieve.terrain),
        };
        if must_wait {
            self.put_back(Entry { after: Some(after), ..entry });
            return Ok(None);
        } else if is_busy {
            self.put_back(entry.sequel(self.core.now(), now));
        }
        if after.state().is_same(entry.before.state()) {
            self.count_unchanged(&entry);
            return Ok(None);
        }
        let is_too_late = others.take_out(&mut entry, &mut after)?;
        let is_change = !is_intended && !after.state().is_same(entry.before.state());
        self.sieve.seen().counts.unseen += u64::from(!after.state().is_known() || is_change && is_too_late);
        Ok((is_change && !is_too_late).then_some((entry, after)))
    }

    fn put_back(&mut self, entry: Entry) {
        if entry.after.is_none() {
            self.unsealed.push_back(entry.path().clone());
        }
        self.entries.insert(entry.path().clone(), entry);
    }
}
