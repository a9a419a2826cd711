//! A file's namesakes: the same path in the repository's other worktrees.
//!
//! They are other resources. Git carries their content over in a merge, and no receipt records that.

use crate::Result;
use crate::ledger::{Core, wait};
use std::collections::BTreeSet;
use whodid_events::{CanonicalPath, LogicalPath, Target};
use whodid_projections::views::Lineage;
use whodid_store::Snapshot;

impl Core {
    /// The namesakes of `path` in each linked worktree, and in each that a session started in, also if
    /// that is gone. They are named as seen from the worktree of `path`.
    pub(super) fn namesakes(&self, snapshot: &Snapshot, path: &CanonicalPath) -> Result<Vec<Target>> {
        let Some(own) = self.repository_above(path.as_path()) else { return Ok(Vec::new()) };
        let Some(relative) = path.below(&own.folder) else { return Ok(Vec::new()) };
        let lineage = snapshot.view::<Lineage>()?;
        let mut folders = BTreeSet::from_iter(wait(self.provider.linked_worktrees(own.project())));
        for root in lineage.recent_in(own.project())? {
            let Some(top) = lineage.session(root?.session())? else { continue };
            let workspaces = lineage.lineage_of(&top)?.into_iter().map(|member| member.workspace);
            folders.extend(workspaces.filter(|one| one.repository == own.repository).map(|one| one.folder));
        }
        folders.remove(&own.folder);
        let namesake = |folder: CanonicalPath| {
            let path = folder.join(relative);
            let name = LogicalPath::new(path.as_path(), &own.folder, self.home.as_deref());
            Target::new(path, name)
        };
        Ok(folders.into_iter().map(namesake).collect())
    }
}
