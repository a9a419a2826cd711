//! What relates to a commit, a call or a path.

use super::lane::Lane;
use crate::query::{Scope, receipt};
use crate::{Result, Session};
use foldhash::HashMap;
use std::collections::BTreeSet;
use whodid_events::*;
use whodid_projections::views::AppliedEdit;

exposed! {
    /// What relates to one thing in a session's timeline.
    pub struct Related {
        /// The hashes of commits.
        pub commits: Vec<Name>,
        /// The positions that name calls and operations.
        pub calls: Vec<Position>,
        /// Paths, as Files Changed names them.
        pub paths: Vec<LogicalPath>,
        /// Whether the session has no direct commit, so that only a shared path relates these.
        pub neighbours: bool,
    }
}

/// Something that is selected in a session's view.
#[derive(Debug, Clone, PartialEq)]
pub enum Selected {
    /// A commit, by its whole hash.
    Commit(Name),
    /// A call or an operation, by the position that names it.
    Call(Position),
    /// A row of Files Changed.
    Path(LogicalPath),
}

impl Session {
    /// What relates to `selected`. A commit and the call that made it relate to each other and to the
    /// edits that link to the commit. An edit or a path relates to those commits and their calls.
    pub async fn related(&self, selected: Selected) -> Result<Related> {
        self.run(move |core, session| {
            core.query(session, |scope| {
                let identities = match &selected {
                    Selected::Path(path) => core.identities(&core.named(session, path)),
                    Selected::Commit(_) | Selected::Call(_) => Vec::new(),
                };
                let (calls, paths) = Default::default();
                let (mut search, lane) =
                    (Search { scope, selected, identities, calls, paths }, scope.lane()?);
                Ok(Related {
                    commits: lane.as_ref().map_or(Ok(Vec::new()), |lane| search.commits(lane))?,
                    calls: Vec::from_iter(search.calls),
                    paths: Vec::from_iter(search.paths),
                    neighbours: lane.is_some_and(|lane| lane.are_neighbours),
                })
            })
        })
        .await
    }
}

/// A selection, and the calls and paths that have been found to relate to it.
struct Search<'a> {
    scope: &'a Scope<'a>,
    selected: Selected,
    /// What a selected path may stand for.
    identities: Vec<CanonicalPath>,
    calls: BTreeSet<Position>,
    paths: BTreeSet<LogicalPath>,
}

impl Search<'_> {
    /// The hashes of the related commits.
    fn commits(&mut self, lane: &Lane) -> Result<Vec<Name>> {
        let (mut commits, mut known) = (Vec::new(), HashMap::default());
        let operation = if let Selected::Call(call) = self.selected { Some(call) } else { None };
        for (commit, link) in lane.commits.iter().zip(lane.repository.links_to(&lane.commits, &lane.party)?) {
            let (hash, call) =
                (lane.repository.commits()[commit.index].id.name(), link.call.map(|(_, call)| call.began.1));
            let is_whole = self.selected == Selected::Commit(hash.clone())
                || call.map(Selected::Call).as_ref() == Some(&self.selected);
            let mut is_related = is_whole;
            for (path, edit) in &link.edits {
                is_related |= self.pick(path, edit, is_whole)?;
            }
            // A neighbour has every edit of the paths that it shares.
            for edited in commit.shared_with(&lane.party).filter(|_| lane.are_neighbours) {
                if is_whole || operation.is_some() || self.may_name(&edited.path) {
                    if !known.contains_key(&edited.path) {
                        let pick = |any, edit| self.pick(&edited.path, edit, is_whole).map(|is| is || any);
                        known.insert(
                            &edited.path,
                            lane.edits_of(edited, operation)?.iter().try_fold(false, pick)?,
                        );
                    }
                    is_related |= known[&edited.path];
                }
            }
            if is_related {
                commits.push(hash);
                self.calls.extend(call);
            }
        }
        Ok(commits)
    }

    /// Takes in an edit of `path` if it is selected, or if its `whole` commit is.
    fn pick(&mut self, path: &[u8], edit: &AppliedEdit, whole: bool) -> Result<bool> {
        let is_selected = whole || self.selected == Selected::Call(edit.began.1);
        if !is_selected && !self.may_name(path) {
            return Ok(false);
        }
        let target = receipt(self.scope.snapshot, edit.id)?.resource.target;
        let is_picked = is_selected || self.identities.contains(target.canonical());
        if is_picked {
            self.calls.insert(edit.began.1);
            self.paths.insert(target.logical());
        }
        Ok(is_picked)
    }

    /// Whether the selection may be this path below the top level, which spares reading receipts.
    fn may_name(&self, path: &[u8]) -> bool {
        self.identities.iter().any(|identity| identity.as_bytes().ends_with(path))
    }
}
