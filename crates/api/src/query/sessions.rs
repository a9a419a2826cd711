//! Lists and finds sessions.

use super::{Names, Page};
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Error, Ledger, Result, Session};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;
use whodid_events::*;
use whodid_projections::views::{Calls, Lineage, NetState, RootRow, SessionRow};
use whodid_store::Snapshot;

/// A root that has not ended counts as at work for so long after its last activity.
const AT_WORK: Duration = Duration::from_secs(10 * 60);
/// An ambiguous prefix names at most so many of its sessions.
pub(super) const MAX_CANDIDATES: usize = 10;

exposed! {
    /// One page of sessions.
    pub struct Sessions {
        /// Each root, latest first, followed by its descendants.
        pub sessions: Vec<SessionView>,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// One session.
    pub struct SessionView {
        /// The host's name for it.
        pub id: SessionId,
        /// The session that spawned it.
        pub parent: Option<SessionId>,
        /// How it was spawned.
        pub edge: Option<Edge>,
        /// How many edges lie between it and its root.
        pub depth: u32,
        /// How much of its root is recorded.
        pub mode: Mode,
        /// When its root's recording last began or stopped, unless it ran from the start.
        pub epoch: Option<Time>,
        /// For a root, the session it was forked from.
        pub forked_from: Option<SessionId>,
        /// On whose behalf it acts.
        pub origin: Origin,
        /// Where it is in its life.
        pub state: SessionState,
        /// What it is about.
        pub title: Option<Summary>,
        /// The branch on which it last worked.
        pub branch: Option<Name>,
        /// When it began.
        pub started: Time,
        /// When it last did anything; for a root, when any of its sessions did.
        pub active: Time,
        /// The position at which it began: the first as of which it can be viewed.
        pub position: Position,
        /// The position at which any session of its root last did anything.
        pub latest: Position,
        /// The resources that it and its descendants touched.
        pub files: u64,
        /// Their calls whose effects are not known.
        pub unknown: u64,
        /// The files that they changed most often.
        pub most_edited: Vec<LogicalPath>,
    }
}

impl Ledger {
    /// The sessions of the repository that holds `folder`, in any worktree; with `None`, all.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn sessions(&self, folder: Option<&Path>, page: Page) -> Result<Sessions> {
        let folder = folder.map(Path::to_owned);
        self.run(move |core| {
            let workspace = folder.map(|folder| core.locate(&folder)).transpose()?;
            core.take_in_gap_notes()?;
            core.read(|snapshot| core.sessions(snapshot, workspace.as_ref(), page))
        })
        .await
    }

    /// The one session whose id begins with `prefix`, with or without its `agent:`. A prefix of a
    /// session and of its descendants means that session. A subagent is also found by the start of
    /// its own part of the id.
    pub async fn find(&self, prefix: &str) -> Result<Session> {
        let prefix = SessionId::from(prefix);
        self.run(move |core| core.read(|snapshot| find(snapshot, prefix)))
            .await
            .map(|facts| self.handle(facts))
    }

    /// The latest root of the workspace that holds `folder`, else of its repository. It is
    /// [`Error::Ambiguous`] if several are at work.
    pub async fn latest(&self, folder: &Path) -> Result<Option<Session>> {
        let folder = folder.to_owned();
        let latest = self.run(move |core| {
            let workspace = core.locate(&folder)?;
            core.take_in_gap_notes()?;
            core.read(|snapshot| core.latest(snapshot, &workspace))
        });
        Ok(latest.await?.map(|facts| self.handle(facts)))
    }
}

impl Session {
    /// This session and then its descendants, each after its parent.
    pub async fn lineage(&self) -> Result<Vec<SessionView>> {
        self.run(|core, session| {
            core.query(session, |scope| {
                let rows = tree_order(scope.names.lineage.lineage_of(&*scope.names.row(session.no)?)?);
                let view = |row: &SessionRow| {
                    view(scope.snapshot, &scope.names, &*scope.names.row(row.no)?, &scope.root)
                };
                rows.iter().map(view).collect()
            })
        })
        .await
    }
}

impl Core {
    fn sessions(&self, snapshot: &Snapshot, workspace: Option<&Workspace>, page: Page) -> Result<Sessions> {
        let names = Names::new(snapshot)?;
        let lineage = &*names.lineage;
        let nearest = workspace.map(|workspace| project(lineage, workspace)).transpose()?.flatten();
        // A cursor is the last session listed. Its root is found again wherever it now stands.
        let after = page.position().map(|after| lineage.session(SessionNo(after.0))).transpose()?;
        let after = after.map(|row| row.ok_or(crate::Invalid::Cursor)).transpose()?;
        let from = after.as_ref().map(|after| lineage.root(after.root)).transpose()?.flatten();
        let roots = lineage.latest_first(
            nearest.as_ref().or(workspace.map(Workspace::project)),
            from.map_or(Time(u64::MAX), |root| root.active),
        )?;
        let roots = roots
            .skip_while(|root| matches!((root, &after), (Ok((no, _)), Some(after)) if *no != after.root));
        let members_of = |(no, root): (RootNo, RootRow)| -> Result<Vec<_>> {
            let (rows, root) = (lineage.lineage_of(&*names.row(no.session())?)?, Rc::new(root));
            Ok(tree_order(rows).into_iter().map(|row| Ok((row, root.clone()))).collect())
        };
        let members = roots.flat_map(|root| {
            root.map_err(Error::from).and_then(members_of).unwrap_or_else(|error| vec![Err(error)])
        });
        let is_listed = |member: &Result<(SessionRow, _)>| matches!((member, &after), (Ok((row, _)), Some(after)) if row.no != after.no);
        let members = members.skip_while(is_listed).skip(after.iter().count());
        let (members, next) = page.take(self.limits(), members, |(row, _)| Position(row.no.0).into())?;
        Ok(Sessions {
            sessions: members
                .iter()
                .map(|(row, root)| view(snapshot, &names, row, root))
                .collect::<Result<_>>()?,
            next,
        })
    }

    fn latest(&self, snapshot: &Snapshot, workspace: &Workspace) -> Result<Option<SessionFacts>> {
        let (lineage, now) = (snapshot.view::<Lineage>()?, self.now());
        let (project, mut roots) = (project(&lineage, workspace)?, Vec::<(bool, RootRow, SessionRow)>::new());
        for no in lineage.recent_in(project.as_ref().unwrap_or(workspace.project()))? {
            let no = no?;
            let Some((root, row)) = lineage.root(no)?.zip(lineage.session(no.session())?) else { continue };
            // The index is by the minute, so look a little past the first that is found here.
            let latest_here =
                roots.iter().find(|(is_here, ..)| *is_here).map(|(_, root, _)| root.active.min(now));
            if latest_here.is_some_and(|latest| latest.since(root.active) > AT_WORK + Duration::from_secs(60))
            {
                break;
            }
            roots.push((row.workspace.folder == workspace.folder, root, row));
        }
        roots.sort_by_key(|(is_here, root, _)| std::cmp::Reverse((*is_here, root.active, root.latest)));
        let is_at_work = |(is_here, root, row): &&(bool, RootRow, SessionRow)| {
            *is_here
                && root.recording
                && row.state == SessionState::Active
                && now.since(root.active) <= AT_WORK
        };
        let at_work: Vec<_> = roots.iter().filter(is_at_work).map(|(.., row)| row.id.clone()).collect();
        if at_work.len() > 1 {
            return Err(Error::Ambiguous(at_work));
        }
        roots.into_iter().next().map(|(.., row)| SessionFacts::of(snapshot, row)).transpose()
    }
}

/// Outside Git, the nearest folder at or above the workspace in which a root has worked.
fn project(lineage: &Lineage, workspace: &Workspace) -> Result<Option<CanonicalPath>> {
    let folders = std::iter::successors(Some(workspace.folder.clone()), CanonicalPath::parent);
    for folder in folders.take_while(|_| workspace.repository.is_none()) {
        if lineage.recent_in(&folder)?.next().is_some() {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

fn find(snapshot: &Snapshot, prefix: SessionId) -> Result<SessionFacts> {
    let lineage = snapshot.view::<Lineage>()?;
    if let Some(row) = lineage.named(&prefix)? {
        return SessionFacts::of(snapshot, row);
    }
    let mut fits = if prefix.is_valid() {
        lineage.starting_with(prefix.as_str())?.collect::<Result<Vec<_>, _>>()?
    } else {
        Vec::new()
    };
    let has_whole = fits.iter().any(|(_, is_whole)| *is_whole);
    fits.retain(|(_, is_whole)| *is_whole == has_whole);
    fits.sort_unstable();
    let mut tops = Vec::<SessionRow>::new();
    for (no, _) in fits {
        let mut is_covered = tops.len() >= MAX_CANDIDATES;
        for top in &tops {
            is_covered = is_covered
                || lineage.is_within(no, top.no)?
                    && lineage.session(no)?.is_some_and(|row| row.id.as_str().starts_with(top.id.as_str()));
        }
        tops.extend(if is_covered { None } else { lineage.session(no)? });
    }
    match <[_; 1]>::try_from(tops) {
        Ok([row]) => SessionFacts::of(snapshot, row),
        Err(tops) if tops.is_empty() => SessionFacts::of(snapshot, super::subagent::find(&lineage, prefix)?),
        Err(tops) => Err(Error::Ambiguous(tops.into_iter().map(|row| row.id).collect())),
    }
}

/// Puts each session's descendants right after it. The first row is the top.
fn tree_order(rows: Vec<SessionRow>) -> Vec<SessionRow> {
    let mut children = foldhash::HashMap::<_, Vec<_>>::default();
    let mut rows = rows.into_iter();
    let (mut todo, mut ordered) = (Vec::from_iter(rows.next()), Vec::new());
    rows.rev().for_each(|row| children.entry(row.parent.map(|(parent, _)| parent)).or_default().push(row));
    while let Some(row) = todo.pop() {
        todo.extend(children.remove(&Some(row.no)).unwrap_or_default());
        ordered.push(row);
    }
    ordered
}

fn view(snapshot: &Snapshot, names: &Names, row: &SessionRow, root: &RootRow) -> Result<SessionView> {
    let (totals, is_root) = (snapshot.view::<NetState>()?.totals(row.no)?, row.parent.is_none());
    Ok(SessionView {
        id: row.id.clone(),
        parent: row.parent.map(|(parent, _)| names.id(parent)).transpose()?,
        edge: row.parent.map(|(_, edge)| edge),
        depth: row.depth,
        mode: root.mode,
        epoch: root.epoch.map(|(_, time)| time),
        forked_from: root.forked_from.clone().filter(|_| is_root),
        origin: row.origin,
        state: row.state,
        title: row.title.clone(),
        branch: row.workspace.branch.clone(),
        started: row.started,
        active: if is_root { root.active } else { row.active },
        position: Position(row.no.0),
        latest: root.latest,
        files: totals.resources,
        unknown: snapshot.view::<Calls>()?.count(row.no)?,
        most_edited: totals.most_edited.iter().map(|(_, target)| target.logical()).collect(),
    })
}
