//! One repository's history, joined with the calls and sessions of one snapshot.

use crate::ledger::{Core, wait};
use crate::query::Names;
use crate::session::SessionFacts;
use crate::{Error, Result, StoreError};
use foldhash::HashMap;
use std::{collections::BTreeSet, sync::Arc};
use whodid_events::*;
use whodid_projections::commits::{Join, Party, Recorded};
use whodid_projections::views::{Committable, Lineage};
use whodid_store::Snapshot;
use whodid_workspace::GitHistory;

/// Who made each commit. What a commit changes, and who edited that, is read only when it is opened.
pub struct Repository<'a> {
    pub core: &'a Core,
    pub workspace: Workspace,
    pub view: Arc<Committable>,
    pub lineage: Arc<Lineage>,
    pub names: Names,
    pub join: Join,
    /// Its worktrees, with those that sessions have worked in and that are gone.
    pub folders: BTreeSet<CanonicalPath>,
    /// Whether older commits were left out.
    pub is_cut: bool,
}

impl Core {
    /// A session's repository, which it may have created after it started.
    pub(super) fn repository_of(&self, session: &SessionFacts) -> Result<Workspace> {
        let workspace = self.read(|snapshot| session.rows(snapshot))?.0.workspace;
        if workspace.repository.is_some() { Ok(workspace) } else { self.locate(workspace.folder.as_path()) }
    }
}

impl<'a> Repository<'a> {
    /// `wanted` are commits that no branch need lead to.
    pub fn read(core: &'a Core, snapshot: &Snapshot, workspace: Workspace, wanted: &[GitId]) -> Result<Self> {
        let repository = workspace.repository.as_ref().ok_or(Error::NotInGit)?;
        let history = core.git.history(&workspace, wanted, core.limits().commits_searched as usize);
        let GitHistory { commits, worktrees, is_cut } = wait(history).map_err(Error::Workspace)?;
        let (lineage, view) = (snapshot.view::<Lineage>()?, snapshot.view::<Committable>()?);
        let folders = worktrees.iter().map(|worktree| worktree.folder.clone());
        let folders = folders.chain(view.folders(repository)?).collect();
        let join = Join::new(Recorded {
            repository: FolderTag::of(repository),
            named: named(&lineage, &commits)?,
            calls: view.calls()?,
            worktrees,
            commits,
        });
        Ok(Self { core, workspace, view, lineage, names: Names::new(snapshot)?, join, folders, is_cut })
    }

    /// Oldest first.
    pub fn commits(&self) -> &[Commit] {
        &self.join.recorded.commits
    }

    /// A session together with its descendants.
    pub fn party(&self, no: SessionNo) -> Result<Party> {
        let lacking = || StoreError::Damaged("a view names a session that the log lacks");
        let top = self.lineage.session(no)?.ok_or_else(lacking)?;
        let root = self.lineage.root(top.root)?.ok_or_else(lacking)?;
        let members = top.parent.map(|_| self.lineage.lineage_of(&top)).transpose()?;
        Ok(Party {
            root: top.root,
            started: top.started,
            active: members.iter().flatten().map(|member| member.active).max().unwrap_or(root.active),
            members: members.map(|members| members.iter().map(|member| member.no).collect()),
            is_here: root.project == *self.workspace.project() || self.folders.contains(&root.project),
            mode: root.mode,
            id: top.id,
        })
    }
}

/// A trailer holds a whole id, with or without its `agent:`.
fn named(lineage: &Lineage, commits: &[Commit]) -> Result<HashMap<usize, Vec<(RootNo, SessionNo)>>> {
    let (mut named, mut known) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
    for (index, commit) in commits.iter().enumerate() {
        for id in &commit.trailers {
            if !known.contains_key(id) {
                known.insert(id, lineage.known_as(&id.as_str().into())?.map(|row| (row.root, row.no)));
            }
            named.entry(index).or_default().extend(known[id]);
        }
    }
    Ok(named)
}
