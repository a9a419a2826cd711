//! What each lineage did to each resource, from its first state to its last.

use crate::fold::*;
use crate::text::Tally;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// One row for every resource that a session or its descendants ever touched.
#[derive(Default, Clone)]
pub struct NetState {
    ancestry: Ancestry,
    rows: Table<(SessionNo, CanonicalPath), NetRow>,
    totals: Table<SessionNo, Totals>,
}

/// One resource in one lineage.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NetRow {
    /// The resource, under the name by which it was first touched.
    pub target: Target,
    /// Its latest kind.
    pub kind: Kind,
    /// Whether it was only ever a missing parent folder.
    pub implicit: bool,
    /// Where it was first declared.
    pub declared: ReceiptId,
    /// How many receipts it has.
    pub receipts: u64,
    /// How many operations on it are open.
    pub open: u32,
    /// The outcome of its latest receipt.
    pub outcome: Outcome,
    /// The weakest confidence of its changes; with none, of its latest receipt.
    pub confidence: Confidence,
    /// The sessions that touched it.
    pub sessions: Vec<SessionNo>,
    /// Their origins.
    pub origins: Vec<Origin>,
    /// The latest link to its owning artifact.
    pub artifact: Option<Summary>,
    /// What changed, if anything did.
    pub change: Option<NetChange>,
}

/// A lineage's changes to one resource, taken together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NetChange {
    /// The state before the first.
    pub first: State,
    /// The state after the last.
    pub last: State,
    /// The last.
    pub latest: ReceiptId,
    /// The last one's verb.
    pub verb: Verb,
    /// How many there are.
    pub count: u64,
    /// Their lines, if each has its ranges and none was a move.
    pub lines: Option<Tally>,
    /// Whether each began where the one before it ended, and none was a move. The lineage's own
    /// diff is then simply that of `first` and `last`.
    pub plain: bool,
    /// Where the file that is here now was before the lineage moved it.
    pub from: Option<Box<Target>>,
    /// Where the file that was here is now, if the lineage moved it.
    pub to: Option<Box<Target>>,
}

/// Counts over one lineage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// Rows.
    pub resources: u64,
    /// Receipts, pending ones included.
    pub receipts: u64,
    /// Resources that bounded manifests do not list.
    pub left_out: u64,
    /// The files with the most changes, and how many.
    pub most_edited: Vec<(u64, Target)>,
}

impl NetRow {
    /// What the lineage did.
    pub fn net(&self) -> Net {
        let Some(change) = &self.change else { return Net::Unchanged };
        match (&change.first, &change.last) {
            (_, State::Unknown) => Net::Unknown,
            (State::Absent, State::Absent) => Net::Transient,
            (_, State::Absent) if change.to.is_some() => Net::Moved,
            (_, State::Absent) if change.verb == Verb::Trash => Net::Trashed,
            (_, State::Absent) => Net::Deleted,
            (State::Absent, _) if change.from.is_some() => Net::Moved,
            (State::Absent, _) => Net::Added,
            (State::Unknown, _) => Net::Unknown,
            (first, last) if first.is_same(last) => Net::Reverted,
            _ => Net::Modified,
        }
    }

    fn new(declared: ReceiptId, resource: &Resource, confidence: Confidence) -> Self {
        let folder = (resource.verb == Verb::Mkdir).then_some(Kind::Directory);
        Self {
            target: resource.target.clone(),
            kind: resource.before.kind().or(resource.after.kind()).or(folder).unwrap_or(Kind::File),
            implicit: true,
            declared,
            receipts: 0,
            open: 0,
            outcome: Outcome::Pending,
            confidence,
            sessions: Vec::new(),
            origins: Vec::new(),
            artifact: None,
            change: None,
        }
    }

    fn touch(&mut self, session: SessionNo, origin: Origin, resource: &Resource) {
        self.implicit &= resource.role == Role::ImplicitParent;
        if let Err(place) = self.sessions.binary_search(&session) {
            self.sessions.insert(place, session);
        }
        if let Err(place) = self.origins.binary_search(&origin) {
            self.origins.insert(place, origin);
        }
    }

    /// `from` is the first home of a file that this receipt moves here. Returns the first home of
    /// a file that this receipt removes for good.
    fn settle(&mut self, id: ReceiptId, receipt: &Receipt, from: Option<Box<Target>>) -> Option<Box<Target>> {
        let Resource { before, after, verb, role, peer, artifact, .. } = &receipt.resource;
        self.receipts += 1;
        self.outcome = receipt.outcome;
        if self.change.is_none() || receipt.is_change() && receipt.confidence > self.confidence {
            self.confidence = receipt.confidence;
        }
        if !receipt.is_change() {
            return None;
        }
        self.kind = after.kind().or(before.kind()).unwrap_or(self.kind);
        self.artifact = artifact.clone().or(self.artifact.take());
        let change = self.change.get_or_insert_with(|| NetChange {
            first: before.clone(),
            last: before.clone(),
            latest: id,
            verb: *verb,
            count: 0,
            lines: Some(Tally::default()),
            plain: true,
            from: None,
            to: None,
        });
        change.plain &= change.last.is_same(before) && after.is_known() && *verb != Verb::Move;
        change.lines = change.lines.take().zip(receipt.hunks.as_ref().filter(|_| *verb != Verb::Move)).map(
            |(mut lines, hunks)| {
                if change.last.differs_from(before) {
                    lines.interrupt();
                }
                lines.take_in(hunks);
                lines
            },
        );
        change.last = after.clone();
        change.latest = id;
        change.verb = *verb;
        change.count += 1;
        match role {
            Role::Source if after.is_absent() && !change.first.is_absent() && change.from.is_none() => {
                change.to.clone_from(peer);
            }
            Role::Source => {}
            Role::Destination => {
                change.from = from.filter(|from| from.canonical() != self.target.canonical())
            }
            _ if after.is_absent() => return change.from.take(),
            _ if before.is_absent() => change.from = None,
            _ => {}
        }
        None
    }
}

impl Totals {
    const MOST_EDITED: usize = 3;

    fn rank(&mut self, row: &NetRow) {
        let Some(change) = row.change.as_ref().filter(|_| row.kind != Kind::Directory) else { return };
        let top = &mut self.most_edited;
        match top.iter().position(|(_, target)| target.canonical() == row.target.canonical()) {
            Some(place) => top[place].0 = change.count,
            None if top.get(Self::MOST_EDITED - 1).is_some_and(|least| least.0 >= change.count) => return,
            None => top.push((change.count, row.target.clone())),
        }
        top.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        top.truncate(Self::MOST_EDITED);
    }
}

impl NetState {
    /// One row of a session's view.
    pub fn row(&self, scope: SessionNo, path: &CanonicalPath) -> Result<Option<NetRow>> {
        self.rows.get((scope, path))
    }

    /// The rows of a session's view, in path order, after `after`.
    pub fn rows(
        &self,
        scope: SessionNo,
        after: Option<&CanonicalPath>,
    ) -> Result<impl Iterator<Item = Result<NetRow>> + use<'_>> {
        let span = Span::prefix((scope,)).after((scope, after.unwrap_or(&CanonicalPath::default())));
        Ok(self.rows.scan(span, Order::Ascending)?.map(|row| Ok(row?.1)))
    }

    /// Counts over a session's view.
    pub fn totals(&self, scope: SessionNo) -> Result<Totals> {
        Ok(self.totals.get(scope)?.unwrap_or_default())
    }

    fn declare(&mut self, scope: SessionNo, record: &Record, intent: &Intended) -> Result<()> {
        let confidence = intent.manner.pending_confidence();
        let mut new_rows = 0;
        for (resource, index) in intent.resources.iter().zip(0..) {
            self.rows.update((scope, resource.target.canonical()), |row| {
                new_rows += u64::from(row.is_none());
                let id = ReceiptId { position: record.position, index };
                let row = row.get_or_insert_with(|| NetRow::new(id, resource, confidence));
                row.touch(record.session, intent.origin, resource);
                row.open += 1;
            })?;
        }
        self.totals.upsert(scope, |totals| {
            totals.resources += new_rows;
            totals.receipts += intent.resources.len() as u64;
        })
    }

    fn settle(&mut self, scope: SessionNo, record: &Record, settled: &Settled) -> Result<()> {
        let was_open = matches!(settled.basis, Basis::Intent(_));
        let mut totals = self.totals.upsert(scope, std::mem::take)?;
        if !matches!(settled.basis, Basis::Denied(_)) && settled.outcome != Outcome::Aborted {
            totals.left_out += settled.left_out;
        }
        for (receipt, index) in settled.receipts.iter().zip(0..) {
            let (id, resource) = (ReceiptId { position: record.position, index }, &receipt.resource);
            let from = self.first_home(scope, receipt)?;
            if let Some(from) = &from {
                self.redirect(scope, from, Some(resource.target.clone().into()))?;
            }
            let orphaned = self.rows.update((scope, resource.target.canonical()), |row| {
                totals.resources += u64::from(row.is_none());
                totals.receipts += u64::from(!was_open);
                let row = row.get_or_insert_with(|| NetRow::new(id, resource, receipt.confidence));
                row.touch(record.session, settled.origin, resource);
                row.open = row.open.saturating_sub(was_open.into());
                let orphaned = row.settle(id, receipt, from);
                totals.rank(row);
                orphaned
            })?;
            if let Some(home) = orphaned {
                self.redirect(scope, &home, None)?;
            }
        }
        self.totals.upsert(scope, |stored| *stored = totals)
    }

    /// Where a file that `receipt` moves in was before the lineage touched it, unless the lineage
    /// made it. A move's source comes before its destination, so the source's row is current.
    fn first_home(&self, scope: SessionNo, receipt: &Receipt) -> Result<Option<Box<Target>>> {
        let Resource { role: Role::Destination, peer: Some(source), .. } = &receipt.resource else {
            return Ok(None);
        };
        let row = self.row(scope, source.canonical())?.filter(|_| receipt.is_change());
        let change = row.and_then(|row| row.change).filter(|change| change.last.is_absent());
        Ok(change.and_then(|change| change.from.or((!change.first.is_absent()).then(|| source.clone()))))
    }

    fn redirect(&mut self, scope: SessionNo, home: &Target, to: Option<Box<Target>>) -> Result<()> {
        let to = to.filter(|to| to.canonical() != home.canonical());
        self.rows.alter((scope, home.canonical()), |row| row.change.as_mut().map(|change| change.to = to))?;
        Ok(())
    }
}

impl Projector for NetState {
    const NAME: &'static str = "net";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![self.ancestry.table(), &mut self.rows, &mut self.totals]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        self.ancestry.fold(record);
        match &record.event {
            Event::Intended(intent) => {
                self.ancestry.scopes(record)?.try_for_each(|scope| self.declare(scope, record, intent))
            }
            Event::Settled(settled) => {
                self.ancestry.scopes(record)?.try_for_each(|scope| self.settle(scope, record, settled))
            }
            _ => Ok(()),
        }
    }
}
