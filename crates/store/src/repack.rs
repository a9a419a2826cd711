//! Copies the log into a new file, which is the only way to erase: redb zeroes nothing.
//!
//! Links are copied byte for byte, and views are built again from them. Writers wait only for the
//! last stretch. The journal's header names the current file, so writing it is the switch.

use crate::build::{Progress, Report};
use crate::copy::Copy;
use crate::database::Database;
use crate::disk::Access;
use crate::journal::{Header, Phase};
use crate::layout::Layout;
use crate::{Chore, Error, Result, Snapshot, Store, Transaction, error::contain};
use redb::StorageBackend;
use whodid_events::RootNo;

/// Writers are stopped once a round has copied at most so many events, or after so many rounds.
const LAST_EVENTS: u64 = 4096;
const MAX_ROUNDS: usize = 8;

/// The size of the redb file before and after a repack.
#[derive(Debug, Clone, Copy)]
pub struct Repacked {
    /// Bytes before.
    pub before: u64,
    /// Bytes after.
    pub after: u64,
}

impl Store {
    /// Repacks the log without the events of `erase`. Those that `last` appends become durable with
    /// the switch, and only with it.
    ///
    /// `purge` removes what the caller keeps of erased roots in the store's folder. It runs after the
    /// switch. If it does not end, the next repack or [`finish_repack`](Self::finish_repack) runs its own.
    pub fn repack<E: From<Error>>(
        &self,
        erase: &[RootNo],
        report: &(dyn Fn(Progress) + Sync),
        last: impl FnOnce(&mut Transaction) -> Result<(), E>,
        purge: impl FnOnce() -> Result<(), E>,
    ) -> Result<Repacked, E> {
        let _only_one = self.wait_for(Chore::Repack)?;
        let layout = &self.shared.layout;
        let size =
            |generation| Ok::<_, Error>(layout.file(Layout::log_name(generation), Access::Read)?.len()?);
        contain(|| {
            let (old, id) = self
                .read(|snapshot| Ok::<_, Error>((snapshot.tail.header.generation, snapshot.store_id()?)))?;
            let before = size(old)?;
            let must_purge = !erase.is_empty()
                || layout.generations().map_err(Error::from)?.iter().any(|&left| left < old);
            let switched = self.copy_and_switch(old + 1, id, erase, report, last);
            // After a failure too, since the new file may be all that is filling the disk.
            let cleaned = self.clean_up(must_purge.then_some(purge));
            switched?;
            cleaned?;
            Ok(Repacked { before, after: size(old + 1)? })
        })
    }

    /// Erases what an interrupted repack left behind, unless one is running.
    pub fn finish_repack<E: From<Error>>(&self, purge: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let Some(_only_one) = self.try_begin(Chore::Repack)? else { return Ok(()) };
        let generations = self.shared.layout.generations().map_err(Error::from)?;
        if generations.len() > 1 { contain(|| self.clean_up(Some(purge))) } else { Ok(()) }
    }

    fn copy_and_switch<E: From<Error>>(
        &self,
        generation: u64,
        id: u64,
        erase: &[RootNo],
        report: Report,
        last: impl FnOnce(&mut Transaction) -> Result<(), E>,
    ) -> Result<(), E> {
        let layout = &self.shared.layout;
        Database::create(layout, generation, id)?;
        layout.sync().map_err(Error::from)?;
        let (mut copy, options) = (Copy::new(layout, generation, erase)?, &self.shared.options);
        for _ in 0..MAX_ROUNDS {
            let from = copy.through;
            self.read(|snapshot| copy.catch_up(snapshot))?;
            copy.build(options, report)?;
            if copy.through.0 - from.0 <= LAST_EVENTS {
                break;
            }
        }
        let mut transaction = Transaction::begin(Snapshot::open(&self.shared, Access::Write)?)?;
        last(&mut transaction)?;
        transaction.seal();
        copy.catch_up(&transaction)?;
        copy.build(options, report)?;
        let header = Header::at(generation, copy.through);
        drop(copy);
        // Others see the header before it is durable, so it says so until it is.
        transaction.journal.switch(Header { phase: Phase::Switch, ..header })?;
        Ok(transaction.journal.publish(header)?)
    }

    /// The old file goes last, so that it stays as the sign of work left to do.
    fn clean_up<E: From<Error>>(&self, purge: Option<impl FnOnce() -> Result<(), E>>) -> Result<(), E> {
        let (layout, current) = (&self.shared.layout, self.erase_old_entries()?);
        let mut others = layout.generations().map_err(Error::from)?;
        others.retain(|&other| other != current);
        if let Some(purge) = purge.filter(|_| others.iter().any(|&other| other < current)) {
            purge()?;
            layout.disk.sync_filesystem(layout.folder()).map_err(Error::from)?;
        }
        let removed = others.into_iter().try_for_each(|other| layout.remove(Layout::log_name(other)));
        Ok(removed.and_then(|()| layout.sync()).map_err(Error::from)?)
    }

    /// Returns the current generation.
    fn erase_old_entries(&self) -> Result<u64> {
        let transaction = Transaction::begin(Snapshot::open(&self.shared, Access::Write)?)?;
        let header = transaction.tail.header;
        // A switch whose sync failed must not be undone by a crash once the old file is gone.
        transaction.journal.switch(header)?;
        transaction.journal.erase_after(header.synced)?;
        Ok(header.generation)
    }
}
