//! Reads what the join needs from Git and from the views.

use crate::ledger::{Core, wait};
use crate::query::Names;
use crate::session::SessionFacts;
use crate::{Error, Result};
use foldhash::HashMap;
use whodid_events::*;
use whodid_projections::commits::{Party, Recorded};
use whodid_projections::views::{AppliedEdit, Committable, Lineage};
use whodid_store::Snapshot;
use whodid_workspace::GitHistory;

/// One repository and the sessions that may have to do with it.
pub struct Gathered {
    pub workspace: Workspace,
    pub recorded: Recorded,
    /// The party of the session that was asked about.
    pub asked: Option<usize>,
    /// Whether older commits were left out.
    pub is_cut: bool,
}

impl Core {
    /// A session's repository, which it may have created after it started.
    pub(super) fn repository_of(&self, session: &SessionFacts) -> Result<Workspace> {
        let workspace = self.read(|snapshot| session.rows(snapshot))?.0.workspace;
        if workspace.repository.is_some() { Ok(workspace) } else { self.locate(workspace.folder.as_path()) }
    }

    /// `wanted` are commits that no branch need lead to.
    pub(super) fn gather(
        &self,
        snapshot: &Snapshot,
        workspace: Workspace,
        session: Option<&SessionFacts>,
        wanted: &[GitId],
    ) -> Result<Gathered> {
        let repository = workspace.repository.as_ref().ok_or(Error::NotInGit)?;
        let history = self.git.history(&workspace, wanted, self.limits().commits_searched as usize);
        let GitHistory { commits, worktrees, is_cut } = wait(history).map_err(Error::Workspace)?;
        let (lineage, view) = (snapshot.view::<Lineage>()?, snapshot.view::<Committable>()?);
        let mut folders: Vec<_> = worktrees.iter().map(|worktree| worktree.folder.clone()).collect();
        let mut parties = parties(&Names::new(snapshot)?, &lineage, repository, &mut folders)?;
        let asked = session.map(|session| party_of(snapshot, session, &mut parties)).transpose()?;
        let recorded = Recorded {
            repository: FolderTag::of(repository),
            named: named(&lineage, &commits)?,
            calls: view.calls()?,
            edits: edits(&view, folders)?,
            worktrees,
            commits,
            parties,
        };
        Ok(Gathered { workspace, recorded, asked, is_cut })
    }
}

/// Every root. Adds to `folders` the worktrees in which sessions have worked, which may be gone by now.
fn parties(
    names: &Names,
    lineage: &Lineage,
    repository: &CanonicalPath,
    folders: &mut Vec<CanonicalPath>,
) -> Result<Vec<Party>> {
    let (mut parties, mut known) = (Vec::new(), folders.iter().cloned().collect::<foldhash::HashSet<_>>());
    for root in lineage.roots()? {
        let (no, root) = root?;
        let top = names.row(no.session())?;
        let is_here = root.project == *repository || known.contains(&root.project);
        if is_here {
            let workspaces = lineage.lineage_of(&top)?.into_iter().map(|member| member.workspace);
            known.extend(workspaces.filter(|own| own.project() == repository).map(|own| own.folder));
        }
        let (id, started) = (top.id.clone(), top.started);
        parties.push(Party { id, root: no, members: None, started, active: root.active, is_here });
    }
    *folders = known.into_iter().collect();
    Ok(parties)
}

/// A child gets a party of its own, beside its root's.
fn party_of(snapshot: &Snapshot, session: &SessionFacts, parties: &mut Vec<Party>) -> Result<usize> {
    let (top, _) = session.rows(snapshot)?;
    let of_root = parties.partition_point(|party| party.root < session.root);
    if session.is_root() {
        return Ok(of_root);
    }
    let members = snapshot.view::<Lineage>()?.lineage_of(&top)?;
    parties.push(Party {
        members: Some(members.iter().map(|member| member.no).collect()),
        started: top.started,
        active: members.iter().fold(top.active, |latest, member| latest.max(member.active)),
        id: top.id,
        ..parties[of_root]
    });
    Ok(parties.len() - 1)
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

type Edits = HashMap<Vec<u8>, Vec<(FolderTag, AppliedEdit)>>;

fn edits(view: &Committable, folders: Vec<CanonicalPath>) -> Result<Edits> {
    let mut edits = Edits::default();
    for folder in &folders {
        // Agents put their worktrees inside the main one.
        let inner: Vec<_> =
            folders.iter().filter(|inner| *inner != folder && inner.is_within(folder)).collect();
        let (tag, mut previous, mut is_own) = (FolderTag::of(folder), None, false);
        for row in view.edits_in(folder)? {
            let (path, edit) = row?;
            if previous.as_ref() != Some(&path) {
                is_own = !inner.iter().any(|inner| path.is_within(inner));
                previous = Some(path.clone());
            }
            if let Some(relative) = path.below(folder).filter(|_| is_own) {
                edits.entry(relative.into()).or_default().push((tag, edit));
            }
        }
    }
    Ok(edits)
}
