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
use whodid_workspace::{Act, Caller, Touch};

/// Past so many bytes of content in memory, receipts are written before another call is let by.
const HELD_BYTES: u64 = 64 << 20;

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
    /// What the run was let make outside its scope, on the way to a write inside.
    pub steps: HashSet<CanonicalPath>,
    refused: HashSet<CanonicalPath>,
    refusals: Vec<(DenialKind, Target, Verb)>,
}

impl Book {
    pub fn new(core: &Arc<Core>, sieve: &Arc<Sieve>, owners: Owners) -> Result<Self> {
        let room = core.read(|snapshot| core.room(snapshot, &owners.run.session))?;
        let (entries, closed, unsealed, held, steps, refused, refusals) = Default::default();
        let (core, sieve) = (core.clone(), sieve.clone());
        Ok(Self { core, sieve, owners, entries, closed, unsealed, room, held, steps, refused, refusals })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.closed.is_empty() && self.refusals.is_empty()
    }

    pub fn is_heavy(&self) -> bool {
        self.held > HELD_BYTES
    }

    fn target(&self, path: &CanonicalPath) -> Target {
        Target::new(path.clone(), self.core.logical(&self.owners.run.session, path.as_path()))
    }

    /// Reads what one call is about to change. Returns whether the budgets have room for it all.
    pub fn admit(&mut self, wishes: &[Wish], caller: &Arc<dyn Caller>) -> Result<bool> {
        let (owner, mut room, mut held) = (self.owners.of(&self.core, &**caller)?, self.room, self.held);
        let mut fresh = Vec::new();
        for Wish { touch, is_carried } in wishes {
            let Some(mut entry) = self.fresh_entry(&touch.path, &owner) else { continue };
            if *is_carried && (held > HELD_BYTES || room.less(entry.cost()).is_err()) {
                entry.before.let_content_go();
            }
            let Ok(left) = room.less(entry.cost()) else { return Ok(false) };
            (room, held) = (left, held + entry.before.weight());
            fresh.push(entry);
        }
        (self.room, self.held) = (room, held);
        for entry in fresh {
            self.unsealed.push_back(entry.target.canonical().clone());
            let earlier = self.entries.insert(entry.target.canonical().clone(), entry);
            self.closed.extend(earlier.filter(|earlier| earlier.after.is_some()));
        }
        for Wish { touch: Touch { path, act, .. }, .. } in wishes {
            let Some(entry) = self.entries.get_mut(path) else { continue };
            if let Some(after) = entry.after.take() {
                self.held = self.held.saturating_sub(after.weight());
                self.unsealed.push_back(path.clone());
            }
            entry.touch(*act, caller);
        }
        Ok(true)
    }

    /// `None` if the path's entry can go on.
    fn fresh_entry(&self, path: &CanonicalPath, owner: &Arc<Owner>) -> Option<Entry> {
        let earlier = self.entries.get(path);
        let left = earlier
            .map_or(Some(None), |earlier| earlier.after.as_ref().map(|after| Some((earlier, after))))?;
        let target = self.target(path);
        let now = Sighting::of(&self.core, &target).unwrap_or(Sighting::UNKNOWN);
        let goes_on = left.is_some_and(|(earlier, after)| {
            earlier.owner.call == owner.call
                && after.file == now.file
                && !after.state().differs_from(now.state())
        });
        (!goes_on).then(|| Entry::new(target, owner.clone(), self.core.now(), now))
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
                    Act::Write | Act::Create | Act::Draft => Verb::Write,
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
        entry.after = after.filter(|_| entry.touches == touches);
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
        core.record_refusals((&run.session, run.route.clone()), &std::mem::take(&mut self.refusals))?;
        (self.room, self.held) = (self.room_left()?, 0);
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
        let Some(mut after) = now.or((extent == Extent::Last).then_some(Sighting::UNKNOWN)) else {
            return Ok(self.put_back(entry));
        };
        let path = entry.target.canonical();
        let is_intended = others.intend(path, after.state());
        if extent != Extent::Last && (is_intended || others.may_claim(path)) {
            return Ok(self.put_back(Entry { after: (!is_busy).then_some(after), ..entry }));
        } else if is_busy {
            let acts = if entry.callers.is_empty() { vec![Act::Write] } else { entry.acts.clone() };
            self.put_back(Entry {
                began: self.core.now(),
                before: after.clone(),
                acts,
                is_sequel: true,
                ..entry.clone()
            });
        }
        if after.state().is_same(entry.before.state()) {
            return Ok((self.count_unchanged(&entry), None).1);
        }
        others.take_out(&mut entry, &mut after)?;
        self.sieve.seen().counts.unseen += u64::from(!after.state().is_known());
        Ok((!is_intended && !after.state().is_same(entry.before.state())).then_some((entry, after)))
    }

    fn put_back(&mut self, entry: Entry) -> Option<Change> {
        let path = entry.target.canonical().clone();
        self.unsealed.extend(entry.after.is_none().then(|| path.clone()));
        self.entries.insert(path, entry);
        None
    }
}
