//! Operations that the ledger carries out itself.

use super::admission::Admitted;
use super::context::Grant;
use super::item::Version;
use super::plan::{Doer, Item, Plan};
use crate::ledger::{Core, wait};
use crate::{Change, Context, Denial, Error, Failure, Invalid, Ledger, Operation, Result};
use whodid_events::*;
use whodid_projections::views::{Gate, KeyRow};
use whodid_store::Lock;
use whodid_workspace::{Fault, Stopped, permit};

impl Ledger {
    /// Makes the change that `context` was issued for, and returns its receipts.
    ///
    /// The intent and the preimages are durable before the first byte changes. Each file is replaced
    /// atomically. It stops at the first failure, with [`Error::Failed`]. An exact retry returns the
    /// recorded result and touches nothing.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn apply(&self, context: &Context, change: Change) -> Result<Operation> {
        let context = context.clone();
        self.run(move |core| core.apply(&context, &change)).await
    }
}

impl Core {
    pub fn apply(&self, context: &Context, change: &Change) -> Result<Operation> {
        let grant = self.contexts.find(context)?;
        let operation = self.recording_denial(&grant, self.apply_granted(&grant, context, change))?;
        if let Some(swapped) = operation.receipts.iter().find(|receipt| receipt.outcome == Outcome::Denied)
            && operation.outcome == Outcome::Denied
        {
            return Err(Denial::at(DenialKind::TargetMoved, swapped.path.clone()));
        }
        tracing::debug!(operation = operation.id.0, outcome = %operation.outcome, receipts = operation.receipts.len());
        // A bounded manifest is partial as a record, and was asked for.
        let is_done =
            |receipt: &crate::ReceiptView| matches!(receipt.outcome, Outcome::Applied | Outcome::Partial);
        if operation.failure.is_none() && operation.receipts.iter().all(is_done) {
            return Ok(operation);
        }
        Err(Error::Failed(Failure { operation }.into()))
    }

    fn apply_granted(&self, grant: &Grant, context: &Context, change: &Change) -> Result<Operation> {
        let (asked, request) = (self.now(), grant.check_change(context, change)?);
        // A concurrent retry waits here, and then finds the result.
        let lock = self.lock(grant)?;
        if let Some(used) = self.read(|snapshot| grant.check_fresh(snapshot, request, asked))? {
            return self.recorded(grant, used);
        } else if !self.provider.writes_safely() {
            return Err(DenialKind::UnsafeProvider.into());
        }
        let (plan, owner) = (self.plan(grant, change, Doer::Ledger)?, lock.own()?);
        let (intent, began) = match self.admit(grant, request, Manner::Apply { owner }, &plan)? {
            Admitted::New(intent, began) => (intent, began),
            Admitted::Retry(used) => return self.recorded(grant, used),
        };
        let kept = if plan.failure.is_none() { self.keep_evidence(&plan) } else { Ok(None) };
        let ending = match (&plan.failure, &kept) {
            (Some((place, cause)), _) => Ending::Before(Some(*place), cause.clone()),
            (_, Ok(Some(place))) => Ending::Before(Some(*place), Name::new(&Fault::Changed.to_string())),
            (_, Err(error)) => Ending::Before(None, Name::new(&error.for_log())),
            (_, Ok(None)) => Ending::After(wait(self.provider.perform(permit(owner), &plan.actions)).err()),
        };
        let settled = self.settled(Basis::Intent(intent), began, grant, plan, &ending);
        let operation = self.append_settled(&grant.session, settled)?;
        kept.map(|_| operation)
    }

    fn lock(&self, grant: &Grant) -> Result<Lock> {
        let is_recursive = |end: &super::endpoint::Endpoint| {
            end.verb == Verb::Restore
                || end.is_folder && matches!(end.verb, Verb::Move | Verb::Delete | Verb::Trash)
        };
        if grant.endpoints.iter().any(is_recursive) {
            return Ok(self.store().lock_all_paths()?);
        }
        let parents: Vec<_> = grant.endpoints.iter().flat_map(|end| end.parents()).collect();
        Ok(self
            .store()
            .lock_paths(grant.endpoints.iter().map(|end| end.target.canonical()).chain(&parents))?)
    }

    /// The result of the earlier request with the same key. If its process died, it is settled now.
    fn recorded(&self, grant: &Grant, used: KeyRow) -> Result<Operation> {
        let session = &grant.session;
        if let Some(open) =
            self.read(|snapshot| Ok(snapshot.view::<Gate>()?.open(session.root, used.operation)?))?
        {
            self.settle_if_overdue(&open)?;
        }
        self.read(|snapshot| {
            crate::query::result_of(snapshot, session, used.operation)?.ok_or(Invalid::StillOpen.into())
        })
    }

    fn settled(&self, basis: Basis, began: Time, grant: &Grant, plan: Plan, ending: &Ending) -> Settled {
        let receipts =
            plan.items.into_iter().enumerate().map(|(place, item)| self.receipt(place, item, ending));
        let settled = Settled::new(basis, began, (grant.route.clone(), grant.origin), receipts.collect());
        let failure = match ending {
            Ending::Before(_, cause) => Some(cause.clone()),
            Ending::After(stopped) => stopped.as_ref().map(|stopped| Name::new(&stopped.fault.to_string())),
        };
        let has_changed = settled.receipts.iter().any(Receipt::is_change);
        let outcome = match settled.outcome {
            Outcome::Aborted => Outcome::Aborted,
            _ if failure.is_some() && has_changed => Outcome::Partial,
            _ if matches!(ending, Ending::After(Some(Stopped { fault: Fault::Swapped, .. }))) => {
                Outcome::Denied
            }
            _ if failure.is_some() => Outcome::Failed,
            outcome => outcome,
        };
        Settled { outcome, failure, left_out: plan.left_out, ..settled }
    }

    fn receipt(&self, place: usize, item: Item, ending: &Ending) -> Receipt {
        let untouched = |outcome| Receipt::untouched(item.resource(), outcome, Confidence::Performed);
        let stopped = match ending {
            Ending::Before(None, _) => return untouched(Outcome::Aborted),
            Ending::Before(at, _) if *at == Some(place) => return untouched(Outcome::Failed),
            Ending::Before(..) => return untouched(Outcome::NotStarted),
            Ending::After(stopped) => {
                stopped.as_ref().zip(item.actions.as_ref()).filter(|(stop, own)| stop.at < own.end)
            }
        };
        let (mut resource, confidence) = (item.resource(), Confidence::Performed);
        let look = || self.look(item.target()).unwrap_or(Version::UNKNOWN).state;
        let outcome = match stopped {
            Some((stop, own)) if stop.at < own.start => return untouched(Outcome::NotStarted),
            Some((Stopped { fault: Fault::Swapped, .. }, own)) if own.len() == 1 => {
                return untouched(Outcome::Denied);
            }
            // The action may be half done. Any state but the old and the new one is somebody else's.
            Some(_) => match look() {
                now if now.is_same(&resource.after) && !now.is_same(&resource.before) => Outcome::Applied,
                State::Absent if item.actions.as_ref().is_some_and(|own| own.len() > 1) => {
                    let resource = Resource { after: State::Absent, ..resource };
                    return Receipt {
                        resource,
                        outcome: Outcome::Partial,
                        confidence,
                        hunks: None,
                        disturbed: false,
                    };
                }
                now @ State::Directory { .. }
                    if resource.before.is_absent() && now.has_same_content(&resource.after) =>
                {
                    resource.after = now;
                    Outcome::Partial
                }
                // It may have been done, and the file can't be read to tell.
                State::Unknown => {
                    resource.after = State::Unknown;
                    return Receipt {
                        resource,
                        outcome: Outcome::Interrupted,
                        confidence,
                        hunks: None,
                        disturbed: false,
                    };
                }
                _ => return untouched(Outcome::Failed),
            },
            None if item.is_bounded => Outcome::Partial,
            None => Outcome::Applied,
        };
        if resource.after.file().is_some_and(|file| file.size > self.limits().hashed_file) {
            // Later reads know such a file by its inode and time, which it has only now.
            resource.after = look();
        }
        Receipt { resource, outcome, confidence, hunks: item.hunks, disturbed: false }
    }
}

/// How far an admitted plan got.
enum Ending {
    /// No action was tried: because of the item at this place, or else because of the store.
    Before(Option<usize>, Name),
    /// The actions were done, or stopped.
    After(Option<Stopped>),
}
