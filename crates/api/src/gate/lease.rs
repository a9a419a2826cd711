//! Operations that the caller carries out, between `prepare` and `commit` or `abort`.

use super::admission::Admitted;
use super::claim::Word;
use super::context::Grant;
use super::plan::Doer;
use super::settlement::Claims;
use crate::change::Deed;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Change, Context, Ledger, Operation, Result, Session};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::views::KeyRow;
use whodid_workspace::Leaf;

/// An operation whose intent and preimages are durable, and whose work is the caller's to do.
///
/// It holds no lock and outlives its process. If it is dropped, [`Session::resume`] finds it again;
/// [`Session::end_open_work`] or its deadline settles it from the disk. It ends once:
///
/// ```compile_fail,E0382
/// async fn finish(prepared: whodid::Prepared) {
///     let _ = prepared.abort().await;
///     let _ = prepared.commit(whodid::Report::done()).await;
/// }
/// ```
#[derive(Debug)]
#[must_use = "a prepared operation stays pending until it is committed or aborted"]
pub struct Prepared {
    session: Session,
    operation: Position,
    change: Change,
}

/// What a caller says of its work on a prepared operation.
#[derive(Clone)]
#[must_use]
pub struct Report {
    word: Word,
    change: Option<Change>,
    found: Vec<(PathBuf, Arc<Vec<u8>>)>,
}

impl Report {
    /// The work was done.
    pub fn done() -> Self {
        Self { word: Word::Done, change: None, found: Vec::new() }
    }

    /// The work failed, possibly after changing bytes.
    pub fn failed() -> Self {
        Self { word: Word::Failed, ..Self::done() }
    }

    /// Says what was written, in place of the change that was prepared. A resumed operation has
    /// only the digests of that one. The receipts own these edits and no other difference.
    pub fn wrote(self, change: Change) -> Self {
        Self { change: Some(change), ..self }
    }

    /// Says what text the caller found in a file just before it wrote.
    pub fn found(mut self, path: impl AsRef<Path>, text: impl Into<Vec<u8>>) -> Self {
        self.found.push((path.as_ref().to_owned(), Arc::new(text.into())));
        self
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Report").field("done", &(self.word == Word::Done)).finish_non_exhaustive()
    }
}

impl Ledger {
    /// Records the intent and the preimages of a change that the caller will make itself.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn prepare(&self, context: &Context, change: Change) -> Result<Prepared> {
        let (context, steps) = (context.clone(), change.clone());
        let (facts, operation) = self
            .run(move |core| {
                let grant = core.contexts.find(&context)?;
                let operation = core.recording_denial(&grant, core.prepare(&grant, &context, &steps))?;
                Ok((grant.session.clone(), operation))
            })
            .await?;
        Ok(Prepared { session: Session { ledger: self.clone(), facts }, operation, change })
    }
}

impl Prepared {
    /// A lease that was found by its key. What its change was to write is no longer at hand.
    pub(super) fn resumed(session: Session, operation: Position) -> Self {
        Self { session, operation, change: Change::new() }
    }

    /// The position that names the operation.
    pub fn id(&self) -> Position {
        self.operation
    }

    /// The result, if the operation has already ended. After a retry of `prepare`, the caller must
    /// then not do the work again.
    pub async fn result(&self) -> Result<Option<Operation>> {
        let operation = self.operation;
        self.session
            .run(move |core, session| {
                core.read(|snapshot| crate::query::result_of(snapshot, session, operation))
            })
            .await
    }

    /// Reads the files again, and records what the caller did. A second report changes nothing.
    #[tracing::instrument(level = "debug", skip_all, fields(operation = self.operation.0))]
    pub async fn commit(self, report: Report) -> Result<Operation> {
        let Self { session, operation, change } = self;
        session
            .run(move |core, session| {
                let claims = core.claims(session, &report, &change);
                let result = core.settle(session, operation, report.word, claims)?;
                if report.word == Word::Done {
                    core.note_late_work(session, &result)?;
                }
                Ok(result)
            })
            .await
    }

    /// Gives the operation up. If files changed all the same, that is recorded.
    #[tracing::instrument(level = "debug", skip_all, fields(operation = self.operation.0))]
    pub async fn abort(self) -> Result<Operation> {
        let operation = self.operation;
        self.session
            .run(move |core, session| core.settle(session, operation, Word::Aborted, Claims::default()))
            .await
    }
}

impl Core {
    /// Takes the caller's word that the work behind `result` is done. If the lease had been settled
    /// from a disk that did not show it, no receipt has that work, which is a gap.
    pub(super) fn note_late_work(&self, session: &SessionFacts, result: &Operation) -> Result<()> {
        let has_lapsed =
            result.outcome != Outcome::Applied && result.receipts.iter().any(|receipt| receipt.recovered);
        if has_lapsed { self.append(session, Gap { reason: GapReason::LateResult }) } else { Ok(()) }
    }

    fn prepare(&self, grant: &Grant, context: &Context, change: &Change) -> Result<Position> {
        let (asked, request) = (self.now(), grant.check_change(context, change)?);
        if let Some(used) = self.read(|snapshot| grant.check_fresh(snapshot, request, asked))? {
            return self.prepare_again(grant, change, &used);
        }
        let plan = self.plan(grant, change, Doer::Caller)?;
        let manner = Manner::Lease { deadline: self.now() + self.limits().lease_deadline };
        let operation = match self.admit(grant, request, manner, &plan)? {
            Admitted::New(operation, _) => operation,
            Admitted::Retry(used) => return self.prepare_again(grant, change, &used),
        };
        // A preimage that changed while it was read is `unavailable`, like one that is lost.
        if let Err(error) = self.keep_evidence(&plan) {
            self.settle(&grant.session, operation, Word::Aborted, Claims::default())?;
            return Err(error);
        }
        Ok(operation)
    }

    /// The first delivery may have died before it had stored the evidence. If the files are still as
    /// it found them, that is made up for.
    fn prepare_again(&self, grant: &Grant, change: &Change, used: &KeyRow) -> Result<Position> {
        let intent = self.read(|snapshot| crate::query::record(snapshot, used.operation))?;
        let is_lacking =
            |state: &State| state.kept().is_some() && self.recall(state).is_ok_and(|it| it.content.is_none());
        if used.result.is_none()
            && intent.event.resources().any(|it| is_lacking(&it.before) || is_lacking(&it.after))
            && let Ok(plan) = self.plan(grant, change, Doer::Caller)
            && plan.items.iter().map(|item| item.resource()).eq(intent.event.resources().cloned())
        {
            self.keep_evidence(&plan)?;
        }
        Ok(used.operation)
    }

    /// What the report says of each file. A path that no longer resolves says nothing.
    fn claims(&self, session: &SessionFacts, report: &Report, prepared: &Change) -> Claims {
        let resolve = |path: &Path| {
            self.endpoint(session, path, Verb::Write, Leaf::Follow).map(|end| end.target.canonical().clone())
        };
        let (mut claims, mut unsaid) = (Claims::default(), foldhash::HashSet::default());
        for step in &report.change.as_ref().unwrap_or(prepared).steps {
            match (&step.deed, resolve(&step.path)) {
                (Deed::Rewrite(rewrite), Ok(path)) => {
                    claims.entry(path).or_default().rewrites.push(rewrite.clone())
                }
                (Deed::Chmod(mode), Ok(path)) => claims.entry(path).or_default().mode = Some(*mode),
                (Deed::Declare | Deed::Delete, Ok(path)) => unsaid.extend([path]),
                (Deed::Move(to), Ok(path)) => {
                    if let (Some(claim), Ok(to)) = (claims.remove(&path), resolve(to)) {
                        claims.insert(to, claim);
                    }
                }
                _ => {}
            }
        }
        claims.retain(|path, _| !unsaid.contains(path));
        for (path, text) in &report.found {
            if let Ok(path) = resolve(path) {
                claims.entry(path).or_default().found = Some(text.clone());
            }
        }
        claims
    }
}
