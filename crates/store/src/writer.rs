//! Appends, with group commit and no thread of its own.
//!
//! Callers take turns to decide and append. The last one, who sees nobody waiting, syncs for all.

use crate::disk::Access;
use crate::journal::{Header, Journal, Phase};
use crate::link::OpenLink;
use crate::log::{NewRows, Packing};
use crate::snapshot::{Snapshot, Tail};
use crate::view::View;
use crate::{Error, Lock, Result, Shared, error::contain, lock};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use whodid_events::{Event, Position, Record, RootNo, SessionNo, Time, frame};

/// A writer that is alone checkpoints once the journal has this many bytes. Every new process reads
/// them, and they make about one row. Writers in a crowd go on until the journal is full.
const CHECKPOINT_BYTES: usize = 56 << 10;
/// Or this many events, since each new process also folds them, however small they are.
const CHECKPOINT_EVENTS: usize = 512;
/// The most callers that share one commit, so that other processes get their turn.
const MAX_GROUP: usize = 256;
/// The most roots whose chains a writer remembers beyond a checkpoint.
const MAX_CHAINS: usize = 4096;

#[derive(Default)]
pub(crate) struct Writer {
    waiting: AtomicUsize,
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    /// The writer's snapshot between groups.
    idle: Option<Snapshot>,
    group: Option<Group>,
    /// How many callers the previous group had.
    crowd: usize,
}

/// Callers that share one commit. The journal is locked while there is one.
struct Group {
    transaction: Transaction,
    members: usize,
    committed: Arc<OnceLock<Result<()>>>,
}

/// A snapshot that no other writer can move, and that takes appends. Its views see them at once.
pub struct Transaction {
    snapshot: Snapshot,
    link: Option<OpenLink>,
    /// So many bytes of the tail's links are in the journal.
    journaled: usize,
}

impl std::ops::Deref for Transaction {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Writer {
    pub fn write<T, E: From<Error>>(
        &self,
        shared: &Arc<Shared>,
        decide: impl FnOnce(&mut Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        let mut turn = lock(&self.turn);
        self.waiting.fetch_sub(1, Ordering::SeqCst);
        let mut group = turn.group.take().map_or_else(|| Group::begin(shared, turn.idle.take()), Ok)?;
        group.members += 1;
        let decided = contain(|| decide(&mut group.transaction));
        let committed = group.committed.clone();
        if self.waiting.load(Ordering::SeqCst) > 0 && group.members < MAX_GROUP {
            turn.group = Some(group);
        } else {
            let is_alone = std::mem::replace(&mut turn.crowd, group.members) <= 1 && group.members == 1;
            turn.idle = group.commit(is_alone);
        }
        drop(turn);
        committed.wait().clone()?;
        decided
    }
}

impl Group {
    fn begin(shared: &Arc<Shared>, idle: Option<Snapshot>) -> Result<Self> {
        let snapshot = idle.map_or_else(|| Snapshot::open(shared, Access::Write), Ok)?;
        let transaction = contain(|| Transaction::begin(snapshot))?;
        Ok(Self { transaction, members: 0, committed: Arc::default() })
    }

    /// Returns the snapshot if it can be used again. Dropping it also unlocks the journal.
    fn commit(self, is_alone: bool) -> Option<Snapshot> {
        let Self { mut transaction, committed, .. } = self;
        let has_appended = transaction.link.is_some() || transaction.tail.links.len() > transaction.journaled;
        let mut result = committed.get_or_init(|| contain(|| transaction.commit())).clone();
        let Tail { links, records, .. } = &transaction.tail;
        let is_due = links.len() >= CHECKPOINT_BYTES || records.len() >= CHECKPOINT_EVENTS;
        if result.is_ok() && has_appended && is_alone && is_due {
            // The events are safe in the journal, so a failure here is nobody's error.
            result = contain(|| transaction.checkpoint_unless_busy());
        }
        let mut snapshot = transaction.snapshot;
        snapshot.release();
        if let Err(error) = result.and_then(|()| snapshot.journal.unlock()) {
            tracing::warn!(%error, "a commit or a checkpoint failed");
            snapshot.shared.reopen_later();
            return None;
        }
        Some(snapshot)
    }
}

impl Transaction {
    pub(crate) fn begin(mut snapshot: Snapshot) -> Result<Self> {
        snapshot.journal.lock()?;
        snapshot.refresh()?;
        Ok(Self { journaled: snapshot.tail.links.len(), snapshot, link: None })
    }

    /// The position that the next event will have.
    pub fn next_position(&self) -> Position {
        self.position().next()
    }

    /// Appends an event to the stream of `root`.
    pub fn append(
        &mut self,
        root: RootNo,
        session: SessionNo,
        time: Time,
        event: impl Into<Event>,
    ) -> Result<Position> {
        let (position, event) = (self.next_position(), event.into());
        let link = match &mut self.link {
            Some(link) if link.root == root && link.frames.len() < OpenLink::FULL => link,
            _ => {
                self.seal();
                let previous = self
                    .tail
                    .chains
                    .get(&root)
                    .map_or_else(|| self.log()?.chain(root), |chain| Ok(*chain))?;
                let frames = Vec::with_capacity(OpenLink::FULL + OpenLink::FULL / 4);
                self.link.insert(OpenLink { root, first: position, count: 0, frames, previous })
            }
        };
        let size = frame::encode(session, time, &event, &mut link.frames);
        link.count += 1;
        self.snapshot.tail.records.push(Record { position, root, session, time, size, event }.into());
        Ok(position)
    }

    pub(crate) fn seal(&mut self) {
        if let Some(link) = self.link.take() {
            let Tail { chains, links, .. } = &mut self.snapshot.tail;
            chains.insert(link.root, link.seal(links));
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.seal();
        let Snapshot { journal, tail, .. } = &mut self.snapshot;
        match &tail.links[self.journaled..] {
            [] => Ok(()),
            new if Journal::has_room(tail.header, new.len()) => journal.append(&mut tail.header, new),
            _ => self.checkpoint(),
        }
    }

    /// While the journal has room, no writer waits for a rebuild.
    fn checkpoint_unless_busy(&mut self) -> Result<()> {
        match Lock::before_flush(&self.shared.layout, self.tail.header.generation)? {
            Some(_no_flush) => self.checkpoint(),
            None => Ok(()),
        }
    }

    /// Moves the tail into redb, with the views' changes, in one commit. Then the journal starts over.
    fn checkpoint(&mut self) -> Result<()> {
        let _span = tracing::debug_span!("checkpoint", events = self.tail.records.len()).entered();
        let (position, database) = (self.position(), self.database());
        let mut views = Vec::new();
        for &spec in &self.shared.options.views {
            // A view that is far behind, is damaged or panics must not stop the log. It is left to a reader.
            match contain(|| self.is_near(spec)?.then(|| self.with_view(spec, View::changes)).transpose()) {
                Ok(changes) => views.extend(changes),
                Err(error) => tracing::warn!(view = spec.name, %error, "a view was left behind"),
            }
        }
        self.snapshot.release();
        let rows = NewRows::pack(&self.tail.links, Packing::Plain)?;
        self.journal.publish(Header { phase: Phase::Checkpoint, ..self.tail.header })?;
        database.write(|writing| {
            if writing.position()? != self.tail.header.base {
                return Err(Error::Damaged("the journal does not follow the log"));
            }
            rows.write(writing, position)?;
            views.iter().try_for_each(|changes| changes.write(writing))
        })?;
        // A crowd of roots would otherwise look its chains up again after each checkpoint.
        let mut chains = std::mem::take(&mut self.snapshot.tail.chains);
        if chains.len() > MAX_CHAINS {
            chains.clear();
        }
        self.snapshot.tail = Tail { chains, ..Tail::at(database.generation, position) };
        self.journal.publish(self.tail.header)
    }
}
