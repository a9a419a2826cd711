//! A file's namesakes: the same path in the repository's other worktrees.
//!
//! They are other resources. Git carries their content over in a merge, and no receipt records that.

use super::Names;
use crate::Result;
use crate::ledger::{Core, wait};
use std::collections::BTreeSet;
use whodid_events::{CanonicalPath, LogicalPath, SessionNo, Target};
use whodid_projections::views::Lineage;
use whodid_store::Snapshot;

/// The same path in one other worktree.
pub(crate) struct Namesake {
    /// Its name is as seen from the worktree that was asked about.
    pub target: Target,
    folder: CanonicalPath,
    repository: CanonicalPath,
}

impl Namesake {
    /// Whether the receipts of `session` at this path are of this repository. They are not if it
    /// knew the folder as another one, or as none, before or after the worktree was there.
    pub fn admits(&self, names: &Names, session: SessionNo) -> Result<bool> {
        let known = &names.row(session)?.workspace;
        Ok(known.folder != self.folder || known.repository.as_ref() == Some(&self.repository))
    }
}

impl Core {
    /// The namesakes of `path` in each worktree that Git knows, and in each that a session started
    /// in, also if that is gone.
    pub(super) fn namesakes(&self, snapshot: &Snapshot, path: &CanonicalPath) -> Result<Vec<Namesake>> {
        let Some(own) = self.repository_above(path.as_path()) else { return Ok(Vec::new()) };
        let Some(relative) = path.below(&own.folder) else { return Ok(Vec::new()) };
        let repository = own.project();
        let mut folders = BTreeSet::from_iter(snapshot.view::<Lineage>()?.worktrees(repository)?);
        folders.extend(wait(self.provider.linked_worktrees(repository)));
        // The main worktree is the one that holds the shared folder.
        folders.extend(repository.parent().filter(|_| repository.as_path().ends_with(".git")));
        folders.remove(&own.folder);
        let namesake = |folder: CanonicalPath| {
            let path = folder.join(relative);
            let name = LogicalPath::new(path.as_path(), &own.folder, self.home.as_deref());
            Namesake { target: Target::new(path, name), folder, repository: repository.clone() }
        };
        Ok(folders.into_iter().map(namesake).collect())
    }
}
