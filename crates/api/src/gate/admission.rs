//! The checks and the durable intent that come before every operation.

use super::context::Grant;
use super::item::Version;
use super::plan::Plan;
use crate::ledger::Core;
use crate::{Change, Context, Denial, Result};
use whodid_events::*;
use whodid_projections::views::{Gate, KeyRow, OpenWork};
use whodid_store::{Durability, Snapshot, Transaction};

/// What became of an intent.
pub(super) enum Admitted {
    /// It is in the log.
    New(Position, Time),
    /// The same request was there first.
    Retry(KeyRow),
}

enum Attempt {
    Done(Admitted),
    /// An open `apply` has declared one of the paths.
    Behind(OpenWork, LogicalPath),
}

impl Grant {
    pub(super) fn check_change(&self, context: &Context, change: &Change) -> Result<Fingerprint> {
        self.check(
            context,
            change.key.as_ref(),
            &Vec::from_iter(change.paths().map(|(path, verb, _)| (path, verb))),
        )?;
        if change.is_empty() {
            return Err(DenialKind::OtherOperation.into());
        }
        Ok(self.fingerprint(&(&change.steps, change.bounded)))
    }

    /// The earlier use of this key, if it was for the same request. Any other is denied.
    pub(super) fn retry(&self, snapshot: &Snapshot, request: Fingerprint) -> Result<Option<KeyRow>> {
        match snapshot.view::<Gate>()?.key(self.session.root, &self.key)? {
            Some(used) if used.request != request => Err(DenialKind::KeyReused.into()),
            used => Ok(used),
        }
    }

    /// The last two checks before any call on the workspace: the key, then expiry at `asked`.
    pub(super) fn check_fresh(
        &self,
        snapshot: &Snapshot,
        request: Fingerprint,
        asked: Time,
    ) -> Result<Option<KeyRow>> {
        let retry = self.retry(snapshot, request)?;
        if retry.is_none() {
            if asked > self.expires {
                return Err(DenialKind::Expired.into());
            }
            self.session.live_rows(snapshot)?;
        }
        Ok(retry)
    }
}

impl Core {
    /// Reserves the plan's budget and makes its intent durable.
    pub(super) fn admit(
        &self,
        grant: &Grant,
        request: Fingerprint,
        manner: Manner,
        plan: &Plan,
    ) -> Result<Admitted> {
        let branch = self.locate(grant.session.folder.as_path()).ok().map(|workspace| workspace.branch);
        loop {
            let intent = Intended {
                key: grant.key.clone(),
                request,
                route: grant.route.clone(),
                origin: grant.origin,
                manner,
                resources: plan.items.iter().map(|item| item.resource()).collect(),
                left_out: plan.left_out,
            };
            match self.write(|transaction| self.append_intent(transaction, grant, intent, branch.as_ref()))? {
                Attempt::Done(admitted) => return Ok(admitted),
                // What a dead one did must be read from the disk before the disk changes again.
                Attempt::Behind(open, _) if self.settle_if_overdue(&open)? => {}
                Attempt::Behind(_, path) => return Err(Denial::at(DenialKind::Unexpected, path)),
            }
        }
    }

    fn append_intent(
        &self,
        transaction: &mut Transaction,
        grant: &Grant,
        intent: Intended,
        branch: Option<&Option<Name>>,
    ) -> Result<Attempt> {
        if let Some(used) = grant.retry(transaction, intent.request)? {
            return Ok(Attempt::Done(Admitted::Retry(used)));
        }
        let (session, now) = (&grant.session, self.now());
        let (row, _) = session.live_rows(transaction)?;
        if let Some(behind) = self.behind(transaction, &intent)? {
            return Ok(behind);
        }
        let (receipts, event) = (intent.resources.len(), Event::from(intent));
        self.check_room(transaction, session, receipts, &event)?;
        self.make_room_for_evidence(transaction, session, event.resources())?;
        if let Some(branch) = branch.filter(|branch| **branch != row.workspace.branch) {
            session.append(transaction, now, BranchChanged { branch: branch.clone() })?;
        }
        Ok(Attempt::Done(Admitted::New(session.append(transaction, now, event)?, now)))
    }

    /// A lease holds no lock, so it waits only for the dead.
    fn behind(&self, snapshot: &Snapshot, intent: &Intended) -> Result<Option<Attempt>> {
        let gate = snapshot.view::<Gate>()?;
        for Resource { target, .. } in &intent.resources {
            if let Some(open) = gate.applying(target.canonical())?
                && (matches!(intent.manner, Manner::Apply { .. }) || self.is_overdue(&open)?)
            {
                return Ok(Some(Attempt::Behind(open, target.logical())));
            }
        }
        Ok(None)
    }

    /// Makes the plan's preimages durable, and stores what it means to write. Returns the first
    /// item that no longer holds the bytes it was planned on.
    pub(super) fn keep_evidence(&self, plan: &Plan) -> Result<Option<usize>> {
        let versions = plan.items.iter().flat_map(|item| [&item.before, &item.after]);
        let count = versions.filter_map(|version| version.state.kept()).count();
        let (mut blobs, mut changed) = (self.store().blobs().writer(count)?, None);
        for (place, item) in plan.items.iter().enumerate() {
            let mut before = item.before.clone();
            if before.state.kept().is_some() && before.content.is_none() {
                match self.look(item.target()) {
                    Ok(now) if now.state.has_same_content(&before.state) => {
                        before = Version { state: before.state, ..now }
                    }
                    _ => changed = changed.or(Some(place)),
                }
            }
            before.keep(&mut blobs, Durability::Synced)?;
            item.after.keep(&mut blobs, Durability::Unsynced)?;
        }
        Ok(blobs.finish().map(|()| changed)?)
    }
}
