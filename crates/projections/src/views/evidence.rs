//! Which contents each root keeps, and how many bytes that is.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// References from roots to evidence. A content counts once in each root that keeps it.
///
/// Expiry removes only a root's [`Holding`], since every new process folds it until the next
/// checkpoint. A row counts if it names the `since` of the holding that its root has now.
#[derive(Default, Clone)]
pub struct EvidenceIndex {
    kept: Table<(RootNo, Digest), Position>,
    roots: Table<RootNo, Holding>,
    sessions: Table<(SessionNo, Position), u64>,
    /// Roots that hold evidence, by the hour of their last operation.
    by_age: Table<(u64, RootNo), ()>,
    total: Table<(), Total>,
}

/// The evidence of the whole store.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// Its size before compression.
    pub bytes: u64,
    /// The latest event that let some go.
    pub released: Position,
}

fn hour(time: Time) -> u64 {
    time.0 / 3_600_000
}

/// The evidence of one root that has any.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    /// Its size before compression.
    pub bytes: u64,
    /// When the root last began or ended an operation. Its evidence's lifetime counts from here.
    pub last_operation: Time,
    /// The first event whose evidence it still holds.
    pub since: Position,
}

impl EvidenceIndex {
    /// Whether `root` keeps this content.
    pub fn keeps(&self, root: RootNo, digest: Digest) -> Result<bool> {
        Ok(self.kept.get((root, digest))? == Some(self.holding(root)?.since))
    }

    /// Whether the content of `state` can be had, as far as the log knows.
    pub fn availability(&self, root: RootNo, state: &State) -> Result<Evidence> {
        let Some(file) = state.file() else {
            return Ok(if state.is_known() { Evidence::None } else { Evidence::Unavailable });
        };
        Ok(match file.keeping {
            Keeping::Kept | Keeping::Skipped if self.keeps(root, file.digest)? => Evidence::Available,
            Keeping::Kept => Evidence::Expired,
            Keeping::Oversized => Evidence::Oversized,
            Keeping::Binary => Evidence::Binary,
            Keeping::Skipped | Keeping::SensitivePath | Keeping::Secret => Evidence::Unavailable,
        })
    }

    /// What `root` holds.
    pub fn holding(&self, root: RootNo) -> Result<Holding> {
        Ok(self.roots.get(root)?.unwrap_or_default())
    }

    /// The roots that hold evidence and began no operation after `idle_since`, by the hour of
    /// their last one.
    pub fn idle(&self, idle_since: Time) -> Result<impl Iterator<Item = Result<(RootNo, Holding)>>> {
        let roots =
            self.by_age.scan(Span::all().before((hour(idle_since) + 1, RootNo(0))), Order::Ascending)?;
        let holdings = roots.map(|row| row.and_then(|((_, root), ())| Ok((root, self.holding(root)?))));
        Ok(holdings
            .filter(move |row| !matches!(row, Ok((_, holding)) if holding.last_operation > idle_since)))
    }

    /// The bytes that `session` was the first in its root to keep.
    pub fn session_bytes(&self, root: RootNo, session: SessionNo) -> Result<u64> {
        Ok(self.sessions.get((session, self.holding(root)?.since))?.unwrap_or(0))
    }

    /// What all roots hold.
    pub fn total(&self) -> Result<Total> {
        Ok(self.total.get(())?.unwrap_or_default())
    }

    /// Every reference.
    pub fn references(&self) -> Result<impl Iterator<Item = Result<(RootNo, Digest)>>> {
        let holdings = self.roots.scan(Span::all(), Order::Ascending)?;
        let since: foldhash::HashSet<_> = holdings.map(|row| Ok(row?.1.since)).collect::<Result<_>>()?;
        let rows = self.kept.scan(Span::all(), Order::Ascending)?;
        Ok(rows.filter_map(move |row| row.map(|(key, at)| since.contains(&at).then_some(key)).transpose()))
    }

    fn keep<'a>(&mut self, record: &Record, resources: impl Iterator<Item = &'a Resource>) -> Result<()> {
        let (mut bytes, mut any) = (0, false);
        let since = self.roots.alter(record.root, |holding| holding.since)?.unwrap_or(record.position);
        for file in resources.flat_map(|resource| [&resource.before, &resource.after]).filter_map(State::kept)
        {
            any = true;
            if self.kept.update((record.root, file.digest), |kept| kept.replace(since))? != Some(since) {
                bytes += file.size;
            }
        }
        self.roots.update(record.root, |holding| {
            if any {
                holding.get_or_insert_default();
            }
            let Some(holding) = holding else { return };
            let was = holding.last_operation;
            *holding = Holding { bytes: holding.bytes + bytes, last_operation: was.max(record.time), since };
            if was == Time(0) || hour(was) != hour(holding.last_operation) {
                self.by_age.remove((hour(was), record.root));
                self.by_age.insert((hour(holding.last_operation), record.root), ());
            }
        })?;
        if bytes > 0 {
            self.sessions.upsert((record.session, since), |held| *held += bytes)?;
            self.total.upsert((), |total| total.bytes += bytes)?;
        }
        Ok(())
    }

    fn release(&mut self, &Record { root, position, .. }: &Record) -> Result<()> {
        let freed = self.roots.update(root, Option::take)?.unwrap_or_default();
        self.by_age.remove((hour(freed.last_operation), root));
        self.total.upsert((), |total| *total = Total { bytes: total.bytes - freed.bytes, released: position })
    }
}

impl Projector for EvidenceIndex {
    const NAME: &'static str = "evidence";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        let Self { kept, roots, sessions, by_age, total } = self;
        vec![kept, roots, sessions, by_age, total]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        match &record.event {
            Event::Intended(intent) => self.keep(record, intent.resources.iter()),
            Event::Settled(Settled { basis: Basis::Denied(_), .. }) => Ok(()),
            Event::Settled(settled) => {
                let changes = settled.receipts.iter().filter(|receipt| receipt.is_change());
                self.keep(record, changes.map(|receipt| &receipt.resource))
            }
            Event::EvidenceExpired(_) | Event::Forgotten(_) => self.release(record),
            _ => Ok(()),
        }
    }
}
