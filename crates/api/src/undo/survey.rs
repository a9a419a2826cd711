//! Finds the operations to take back, and what stands in the way apart from the files' contents.

use super::picture::{Done, Picture};
use super::{Extent, NotCovered, Obstacle, Refusal, Uncovered};
use crate::ledger::wait;
use crate::query::{Scope, record};
use crate::{Error, Invalid, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use whodid_events::*;
use whodid_projections::views::{Calls, Gate};
use whodid_store::Selection;

/// What the log says of the work that an undo is asked to take back.
#[derive(Default)]
pub(super) struct Survey {
    /// Oldest first.
    pub operations: Vec<Done>,
    pub refused: Vec<Refusal>,
    pub not_covered: Vec<NotCovered>,
    /// What differed while an unknown call ran.
    pub differed: BTreeMap<CanonicalPath, LogicalPath>,
    /// The lineage's workspaces, each with the branch on which it last changed files there.
    pub workspaces: BTreeMap<CanonicalPath, Workspace>,
}

impl Survey {
    pub fn refuse(&mut self, path: LogicalPath, reason: Obstacle) {
        self.refused.push(Refusal { path, reason, by: None });
    }

    /// Whether anything was changed, refused or seen to differ at or below a path with these identities.
    pub fn concerns(&self, identities: &[CanonicalPath], name: &LogicalPath) -> bool {
        let mut changed = self.operations.iter().flat_map(|done| &done.changes);
        let mut noted = self.refused.iter().map(|refusal| &refusal.path).chain(self.differed.values());
        changed.any(|change| identities.iter().any(|path| change.target.canonical().is_within(path)))
            || noted.any(|path| path.as_path().starts_with(name.as_path()))
    }

    /// Not even a partial undo changes a path that differed while an unknown call ran.
    pub fn hold_back_differed(&mut self, picture: &mut Picture) {
        for (path, name) in std::mem::take(&mut self.differed) {
            if picture.places.contains_key(&path) {
                picture.refuse(&path, Obstacle::UnknownCall);
            } else {
                self.refuse(name, Obstacle::UnknownCall);
            }
        }
    }
}

impl Scope<'_> {
    /// `asked` holds the paths that the request names; none for all.
    pub(super) fn survey(&self, extent: Extent, asked: &[CanonicalPath]) -> Result<Survey> {
        let mut survey = Survey::default();
        let has_operation = self.survey_operations(extent, asked, &mut survey)?;
        self.survey_calls(extent, asked, &mut survey)?;
        if let (Extent::Operation(position), false, []) = (extent, has_operation, &*survey.not_covered) {
            return Err(Invalid::NoOperation(position).into());
        }
        if self.root.mode != Mode::Full && !matches!(extent, Extent::Operation(_)) {
            survey.not_covered.push(NotCovered { kind: Uncovered::Unrecorded, call: None });
        }
        for open in self.snapshot.view::<Gate>()?.open_in(Some(self.session.root))? {
            if self.covers(open.root, open.session)? {
                survey.refuse(everywhere(), Obstacle::CallOpen);
                break;
            }
        }
        Ok(survey)
    }

    /// Returns whether the extent takes in any operation.
    fn survey_operations(
        &self,
        extent: Extent,
        asked: &[CanonicalPath],
        survey: &mut Survey,
    ) -> Result<bool> {
        let (after, root) = (Position(self.session.no.0), Some(self.session.root));
        let mut has_operation = false;
        self.snapshot.each(Selection { after, through: self.root.latest, root }, |record| {
            let Record { position, root, session, .. } = *record;
            if let Event::Settled(settled) = &record.event
                && extent.covers(settled.operation(position), position)
                && self.covers(root, session)?
            {
                has_operation = true;
                let changes = settled.receipts.iter().filter(|receipt| receipt.is_change());
                let bounded =
                    changes.clone().filter(|r| settled.left_out > 0 && r.outcome == Outcome::Partial);
                let bounded =
                    bounded.map(|receipt| &receipt.resource.target).filter(|top| bears_on(asked, top));
                bounded.for_each(|top| survey.refuse(top.logical(), Obstacle::Unlisted));
                let changes = Vec::from_iter(changes.map(|receipt| receipt.resource.clone()));
                if !changes.is_empty() {
                    let workspace = self.names.row(session)?.workspace.clone();
                    survey.workspaces.insert(workspace.folder.clone(), workspace);
                    survey.operations.push(Done {
                        position,
                        changes,
                        is_undo: settled.route == Route::USER_UNDO,
                    });
                }
            }
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        Ok(has_operation)
    }

    fn survey_calls(&self, extent: Extent, asked: &[CanonicalPath], survey: &mut Survey) -> Result<()> {
        let (mut has_unlisted, mut has_unaudited) = (false, false);
        for row in self.snapshot.view::<Calls>()?.of(self.session.no, Position::ZERO)? {
            let row = row?;
            if !extent.covers(row.position, row.ended.map_or(Position::MAX, |(ended, _)| ended)) {
                continue;
            }
            let audit = row.audit.map(|position| record(self.snapshot, position)).transpose()?;
            if let Some(Event::Audited(audit)) = audit.as_ref().map(|audit| &audit.event) {
                let seen = audit.seen.iter().filter(|seen| bears_on(asked, seen));
                survey.differed.extend(seen.map(|seen| (seen.canonical().clone(), seen.logical())));
                has_unlisted |= audit.count > audit.seen.len() as u64;
                has_unaudited |= !audit.is_complete();
            } else {
                // A denied call never ran.
                has_unaudited |= row.outcome != Outcome::Denied;
            }
            survey
                .not_covered
                .push(NotCovered { kind: Uncovered::UnknownCall, call: self.unknown_call(row)? });
        }
        // The paths that an audit only counts, or did not see, may be any.
        if has_unlisted {
            survey.refuse(everywhere(), Obstacle::UnknownCall);
        }
        if has_unaudited {
            survey.refuse(everywhere(), Obstacle::Unaudited);
        }
        Ok(())
    }

    /// Refuses what lies in a workspace that is not as the lineage left it, or in Git's own folder.
    pub(super) fn survey_workspaces(&self, picture: &mut Picture, survey: &mut Survey) -> Result<()> {
        let pending = picture.places.iter().filter(|(path, place)| {
            picture.faults.contains_key(path) || !place.now.is_same(&place.wanted.state)
        });
        let pending = Vec::from_iter(pending.map(|(path, _)| path.clone()));
        let holder = |path: &CanonicalPath| survey.workspaces.keys().rfind(|folder| path.is_within(folder));
        let mut refused = Vec::new();
        for (folder, then) in &survey.workspaces {
            let obstacle = match self.core.locate(folder.as_path()) {
                Err(Error::Workspace(error)) if error.kind() == std::io::ErrorKind::NotFound => {
                    // A file that the lineage added looks undone, and may live on in a merge.
                    let held = picture.places.keys().filter(|path| holder(path) == Some(folder));
                    picture.faults.extend(held.map(|path| (path.clone(), (Obstacle::WorkspaceGone, None))));
                    continue;
                }
                Err(error) => return Err(error),
                Ok(_) if wait(self.core.provider.is_rebasing(folder)) => Obstacle::Rebase,
                Ok(now) if now.branch != then.branch && then.repository.is_some() => Obstacle::OtherBranch,
                Ok(_) => continue,
            };
            // On another branch the files may look undone already, so every place counts.
            if picture.places.keys().any(|path| holder(path) == Some(folder)) {
                refused.push((self.core.logical(self.session, folder.as_path()), obstacle));
            }
        }
        for top in self.worktrees_of(picture).iter().filter(|top| !survey.workspaces.contains_key(top)) {
            if wait(self.core.provider.is_rebasing(top)) {
                refused.push((self.core.logical(self.session, top.as_path()), Obstacle::Rebase));
            }
        }
        let repositories =
            Vec::from_iter(survey.workspaces.values().filter_map(|then| then.repository.as_ref()));
        for path in &pending {
            let own_part = holder(path).and_then(|folder| path.below(folder)).unwrap_or(path.as_bytes());
            let is_in_repository = |git: &&CanonicalPath| {
                path.is_within(git) && holder(path).is_none_or(|folder| !folder.is_within(git))
            };
            if own_part.split(|&byte| byte == b'/').any(|name| name == b".git")
                || repositories.iter().any(is_in_repository)
            {
                picture.refuse(path, Obstacle::Git);
            }
        }
        refused.into_iter().for_each(|(path, reason)| survey.refuse(path, reason));
        Ok(())
    }

    /// An agent also edits files in other worktrees than its own, and in nested ones.
    fn worktrees_of(&self, picture: &Picture) -> BTreeSet<CanonicalPath> {
        let folders = BTreeSet::from_iter(picture.places.keys().filter_map(|path| path.as_path().parent()));
        let found =
            folders.iter().filter_map(|folder| folder.ancestors().find_map(|at| self.core.locate(at).ok()));
        found.filter(|workspace| workspace.repository.is_some()).map(|workspace| workspace.folder).collect()
    }
}

/// Whether a change at or below `target` may concern the paths that a request names.
fn bears_on(asked: &[CanonicalPath], target: &Target) -> bool {
    let path = target.canonical();
    asked.is_empty() || asked.iter().any(|named| named.is_within(path) || path.is_within(named))
}

fn everywhere() -> LogicalPath {
    LogicalPath::from_bytes(b".")
}
