//! Ends open work: a lease with its caller's word, and anything else from the disk.

use super::claim::{Case, Claim, Owned, Word};
use super::item::{Version, skip_evidence};
use crate::ledger::{Core, wait};
use crate::query::{self, Operation};
use crate::session::SessionFacts;
use crate::{Error, Invalid, Result, StoreError, change};
use foldhash::HashMap;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::views::{Gate, History, Lineage, OpenWork, Work};
use whodid_store::{Durability, Snapshot, Transaction};
use whodid_workspace::permit;

pub(super) type Claims = HashMap<CanonicalPath, Claim>;

/// The contents that receipts refer to and their intent did not.
type NewEvidence = Vec<(Version, Durability)>;

impl Core {
    /// Ends the open work, of one root or of all, that is past its deadline or whose process died.
    pub fn settle_overdue(&self, root: Option<RootNo>) -> Result<()> {
        let open = self.read(|snapshot| Ok(snapshot.view::<Gate>()?.open_in(root)?))?;
        open.iter().try_for_each(|open| self.settle_if_overdue(open).map(drop))
    }

    pub(super) fn is_overdue(&self, open: &OpenWork) -> Result<bool> {
        Ok(match open.work {
            Work::Operation(Manner::Apply { owner }) => !self.store().is_alive(owner)?,
            Work::Operation(Manner::Lease { deadline }) | Work::Call { deadline } => self.now() > deadline,
        })
    }

    /// Returns whether it was overdue.
    pub(super) fn settle_if_overdue(&self, open: &OpenWork) -> Result<bool> {
        let is_overdue = self.is_overdue(open)?;
        if is_overdue {
            self.settle_without_result(open)?;
        }
        Ok(is_overdue)
    }

    pub(super) fn settle_without_result(&self, open: &OpenWork) -> Result<()> {
        let settled = self.read(|snapshot| {
            let row = snapshot.view::<Lineage>()?.session(open.session)?;
            row.map(|row| SessionFacts::of(snapshot, row)).transpose()
        });
        let settled = settled.and_then(|session| match (session, open.work) {
            (None, _) => Ok(()),
            (Some(session), Work::Call { .. }) => {
                self.close_call(&session, CallClosed::new(open.position, Outcome::Interrupted))
            }
            (Some(session), Work::Operation(_)) => {
                self.settle(&session, open.position, Word::None, Claims::default()).map(drop)
            }
        });
        // Its root may be deleted meanwhile.
        if let Err(Error::UnknownSession(_)) = settled { Ok(()) } else { settled }
    }

    /// Reads the operation's resources from the disk, and appends their receipts.
    pub(super) fn settle(
        &self,
        session: &SessionFacts,
        operation: Position,
        word: Word,
        mut claims: Claims,
    ) -> Result<Operation> {
        let (record, is_legacy) = match self.read(|snapshot| Stage::of(snapshot, session, operation))? {
            Stage::Open { intent, spans_epoch } => (intent, spans_epoch),
            Stage::Ended(result) => return Ok(result),
        };
        let Event::Intended(intent) = &record.event else { return Err(Invalid::StillOpen.into()) };
        let sources: HashMap<_, _> =
            intent.resources.iter().map(|source| (source.target.canonical(), &source.before)).collect();
        let (mut receipts, mut evidence) = (Vec::new(), NewEvidence::new());
        for declared in &intent.resources {
            let path = declared.target.canonical();
            let source = declared.peer.as_ref().filter(|_| declared.role == Role::Destination);
            let base = source
                .and_then(|source| sources.get(source.canonical()).copied())
                .unwrap_or(&declared.before);
            let mut case = self.case(declared, base, claims.remove(path).unwrap_or_default(), word)?;
            let owned = match intent.manner {
                Manner::Lease { .. } if self.leads_elsewhere(session, declared) => Some(Owned::unknown()),
                _ => self.judge_after_others(&mut case, operation)?,
            };
            let mut receipt = receipt(case, owned, &mut evidence);
            if let Manner::Apply { owner } = intent.manner {
                receipt.confidence = Confidence::Performed;
                // A file that can't be removed now must not keep the operation open for ever.
                let _ = wait(self.provider.tidy(permit(owner), path));
            }
            receipt.confidence = if is_legacy { Confidence::Reported } else { receipt.confidence };
            receipts.push(receipt);
        }
        let mut settled = Settled::new(
            Basis::Intent(operation),
            record.time,
            (intent.route.clone(), intent.origin),
            receipts,
        );
        (settled.recovered, settled.left_out) = (word == Word::None, intent.left_out);
        if intent.left_out > 0 && settled.outcome == Outcome::Applied {
            settled.outcome = Outcome::Partial;
        }
        self.append_with_evidence(session, settled, &evidence)
    }

    /// Whether a lease's path now names another file, so that its write may have gone there.
    fn leads_elsewhere(&self, session: &SessionFacts, declared: &Resource) -> bool {
        let named = self.named(session, &declared.target.logical());
        wait(self.provider.resolve(&named, change::leaf(declared.verb)))
            .is_ok_and(|now| now.path != *declared.target.canonical())
    }

    /// Judges a resource, and leaves out what other operations did to it since `operation` began.
    fn judge_after_others(&self, case: &mut Case, operation: Position) -> Result<Option<Owned>> {
        let Some(theirs) = self.left_by_others(case.declared, operation)? else {
            return Ok(self.judge(case));
        };
        let is_all_theirs = theirs.is_same(&case.now.state);
        if is_all_theirs && case.word != Word::Done {
            return Ok(None);
        }
        // An edit, or the text that its tool found, already tells where the caller started.
        let start_is_unsaid = case.claim.found.is_none()
            && case.claim.rewrites.first().is_none_or(|whole| !whole.needs_content() && !is_all_theirs)
            && case.declared.verb != Verb::Move;
        let mut owned = self.judge(case);
        if let Some(owned) = owned.as_mut().filter(|owned| start_is_unsaid && owned.after.state.is_known()) {
            owned.found = Some(self.recall(&theirs)?);
        }
        Ok(owned)
    }

    /// The other state to which an unbroken run of receipts after `since` took a declared resource.
    fn left_by_others(&self, declared: &Resource, since: Position) -> Result<Option<State>> {
        self.read(|snapshot| {
            let (path, mut reached) = (declared.target.canonical(), declared.before.clone());
            for entry in
                snapshot.view::<History>()?.between(path, (since, Position::MAX), Order::Ascending)?
            {
                let Some(entry) = Some(entry?).filter(|entry| entry.is_change) else { continue };
                let resource = query::receipt(snapshot, entry.id)?.resource;
                if !resource.before.is_same(&reached) {
                    break;
                }
                reached = resource.after;
            }
            Ok(reached.differs_from(&declared.before).then_some(reached))
        })
    }

    /// Appends the outcome of an intent, unless it has one, and returns whichever it now has.
    pub(super) fn append_settled(&self, session: &SessionFacts, settled: Settled) -> Result<Operation> {
        self.append_with_evidence(session, settled, &[])
    }

    fn append_with_evidence(
        &self,
        session: &SessionFacts,
        mut settled: Settled,
        evidence: &[(Version, Durability)],
    ) -> Result<Operation> {
        let operation = settled.operation(Position::ZERO);
        let (result, may_keep) = self.write(|transaction| {
            session.rows(transaction)?;
            let mut may_keep = false;
            if transaction.view::<Gate>()?.open(session.root, operation)?.is_some() {
                may_keep = !evidence.is_empty()
                    && self.fit_evidence(transaction, session, &mut settled, evidence)?;
                session.append(transaction, self.now(), settled)?;
            }
            Ok((query::result_of(transaction, session, operation)?, may_keep))
        })?;
        if may_keep {
            self.keep_all(evidence.iter())?;
        }
        result.ok_or(StoreError::Damaged("an operation has neither ended nor stayed open").into())
    }

    /// Returns whether there is room for `evidence`. The change has happened, so if there is none,
    /// its receipts go without.
    pub(super) fn fit_evidence(
        &self,
        transaction: &mut Transaction,
        session: &SessionFacts,
        settled: &mut Settled,
        evidence: &[(Version, Durability)],
    ) -> Result<bool> {
        let resources = settled.receipts.iter().map(|receipt| &receipt.resource);
        let made = self.make_room_for_evidence(transaction, session, resources);
        if let Err(Error::Denied(_)) = made {
            skip(settled, evidence);
            return Ok(false);
        }
        made.map(|()| true)
    }

    /// Stores contents that events in the log refer to.
    pub(super) fn keep_all<'a>(
        &self,
        mut evidence: impl Iterator<Item = &'a (Version, Durability)> + Clone,
    ) -> Result<()> {
        let mut blobs = self.store().blobs().writer(evidence.clone().count())?;
        evidence.try_for_each(|(version, durability)| version.keep(&mut blobs, *durability))?;
        Ok(blobs.finish()?)
    }
}

/// How far an operation is.
enum Stage {
    Open { intent: std::sync::Arc<Record>, spans_epoch: bool },
    Ended(Operation),
}

impl Stage {
    fn of(snapshot: &Snapshot, session: &SessionFacts, operation: Position) -> Result<Self> {
        let (_, root) = session.rows(snapshot)?;
        Ok(match query::result_of(snapshot, session, operation)? {
            Some(result) => Self::Ended(result),
            None => Self::Open {
                intent: query::record(snapshot, operation)?,
                spans_epoch: root.epoch.is_some_and(|(epoch, _)| epoch > operation),
            },
        })
    }
}

fn receipt(case: Case, owned: Option<Owned>, evidence: &mut NewEvidence) -> Receipt {
    let Case { declared, base, word, .. } = case;
    let Some(Owned { found, mut after, outcome, confidence }) = owned else {
        let outcome =
            if matches!(word, Word::Done | Word::Failed) { Outcome::Failed } else { Outcome::Aborted };
        return Receipt::untouched(declared.clone(), outcome, Confidence::Declared);
    };
    let mut resource = declared.clone();
    let hunks = if declared.role == Role::Source {
        Some(Vec::new())
    } else {
        found.as_ref().unwrap_or(&base).hunks_to(&after)
    };
    match (&mut after.state, &declared.after) {
        (State::File(file), State::File(intended)) if file.digest == intended.digest => {
            file.keeping = intended.keeping
        }
        _ => evidence.extend(after.state.kept().map(|_| (after.clone(), Durability::Unsynced))),
    }
    resource.after = after.state;
    let disturbed = found.is_some();
    if let Some(found) = found.filter(|_| declared.role != Role::Destination) {
        resource.before = found.state.clone();
        evidence.push((found, Durability::Synced));
    }
    Receipt { resource, outcome, confidence, hunks, disturbed }
}

fn skip(settled: &mut Settled, evidence: &[(Version, Durability)]) {
    let new: foldhash::HashSet<_> =
        evidence.iter().filter_map(|(version, _)| Some(version.state.kept()?.digest)).collect();
    for Receipt { resource: Resource { before, after, .. }, .. } in &mut settled.receipts {
        for state in [before, after]
            .into_iter()
            .filter(|state| state.kept().is_some_and(|file| new.contains(&file.digest)))
        {
            skip_evidence(state);
        }
    }
}
