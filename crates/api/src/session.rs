//! Sessions: starting them, spawning them, and their life afterwards.

use crate::ledger::{Core, wait};
use crate::{Error, Invalid, Ledger, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::views::{Lineage, RootRow, SessionRow};
use whodid_store::{Snapshot, Transaction};

/// One agent conversation, subagent or wrapped command. Clones are cheap.
#[derive(Clone)]
pub struct Session {
    pub(crate) ledger: Ledger,
    pub(crate) facts: Arc<SessionFacts>,
}

/// What never changes about a session.
#[derive(Debug, Clone)]
pub(crate) struct SessionFacts {
    pub id: SessionId,
    pub no: SessionNo,
    pub root: RootNo,
    /// Its own workspace. Relative paths start here, and operations stay in it.
    pub folder: CanonicalPath,
    /// Its root's workspace. Logical paths are relative to this, so that no two files share one.
    pub root_folder: CanonicalPath,
    /// Other folders that its operations may reach: for an undo, those of the undone sessions.
    pub reach: Vec<CanonicalPath>,
    /// The position as of which its queries answer, unless that is now.
    pub at: Option<Position>,
}

/// A session that is about to start.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewSession {
    id: SessionId,
    folder: Option<PathBuf>,
    title: Option<Summary>,
    origin: Origin,
    mode: Mode,
    retention: Option<Retention>,
    forked_from: Option<SessionId>,
    /// An undo is a person's act, so it may start under a session that can no longer act itself.
    is_undo: bool,
}

impl NewSession {
    /// A session that an agent drives, recorded from its start.
    pub fn new(id: impl Into<SessionId>) -> Self {
        let (origin, mode) = (Origin::Agent, Mode::Full);
        Self {
            id: id.into(),
            folder: None,
            title: None,
            origin,
            mode,
            retention: None,
            forked_from: None,
            is_undo: false,
        }
    }

    /// The session in which a person takes back the work of `undone`.
    pub(crate) fn undoing(id: String, undone: &SessionId) -> Self {
        Self { is_undo: true, ..Self::new(id).origin(Origin::User).title(&format!("undo of {undone}")) }
    }

    /// The folder in which it works. A child's default is its parent's; a root's, the current one.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().to_owned()), ..self }
    }

    /// What it is about. Only a short summary without secrets is stored.
    pub fn title(self, title: &str) -> Self {
        Self { title: Some(Summary::new(title)), ..self }
    }

    /// On whose behalf it acts.
    pub fn origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// For a root: `partial` if it was already at work, `legacy` if it does not use the ledger yet.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// For a root: what it keeps of archived and deleted children.
    pub fn retention(self, retention: Retention) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// For a root: the session it was forked from. It inherits no receipts.
    pub fn forked_from(self, source: impl Into<SessionId>) -> Self {
        Self { forked_from: Some(source.into()), ..self }
    }
}

impl Ledger {
    /// Starts a root session that works in `folder`, or finds it if it has started.
    pub async fn start(&self, id: impl Into<SessionId>, folder: impl AsRef<Path>) -> Result<Session> {
        self.start_with(NewSession::new(id).folder(folder)).await
    }

    /// Like [`start`](Self::start), with more to say about the session.
    #[tracing::instrument(name = "start", level = "debug", skip_all)]
    pub async fn start_with(&self, new: NewSession) -> Result<Session> {
        self.run(|core| core.start(new, None)).await.map(|facts| self.handle(facts))
    }

    /// The session with exactly this id.
    pub async fn session(&self, id: impl Into<SessionId>) -> Result<Session> {
        let id = id.into();
        let find = move |snapshot: &Snapshot| {
            let row = snapshot.view::<Lineage>()?.named(&id)?.ok_or(Error::UnknownSession(id))?;
            SessionFacts::of(snapshot, row)
        };
        self.run(|core| core.read(find)).await.map(|facts| self.handle(facts))
    }

    pub(crate) fn handle(&self, facts: SessionFacts) -> Session {
        Session { ledger: self.clone(), facts: facts.into() }
    }
}

impl Session {
    /// The host's name for the session.
    pub fn id(&self) -> &SessionId {
        &self.facts.id
    }

    /// The ledger that records it.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Its workspace: the Git top level if there is one, else the folder that it started in.
    pub fn workspace(&self) -> &CanonicalPath {
        &self.facts.folder
    }

    /// Starts a child of this session, or finds it if this session has spawned it.
    pub async fn spawn(&self, id: impl Into<SessionId>, edge: Edge) -> Result<Self> {
        self.spawn_with(NewSession::new(id), edge).await
    }

    /// Like [`spawn`](Self::spawn), with more to say about the child.
    #[tracing::instrument(name = "spawn", level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn spawn_with(&self, new: NewSession, edge: Edge) -> Result<Self> {
        let facts = self.run(move |core, parent| core.start(new, Some((parent, edge)))).await?;
        Ok(self.ledger.handle(facts))
    }

    /// Notes that the session's process has ended. It may be resumed.
    pub async fn end(&self) -> Result<()> {
        self.run(|core, session| core.set_state(session, SessionState::Ended)).await
    }

    /// Puts the session away. It can no longer change files, and its receipts stay with its root.
    pub async fn archive(&self) -> Result<()> {
        self.run(|core, session| core.set_state(session, SessionState::Archived)).await
    }

    /// Deletes a child. Its receipts stay with its root; [`Ledger::forget`] deletes a root.
    pub async fn delete(&self) -> Result<()> {
        if self.facts.is_root() {
            return Err(Invalid::IsRoot(self.id().clone()).into());
        }
        self.run(|core, session| core.set_state(session, SessionState::Deleted)).await
    }

    /// Whether this session's root is being recorded now. An imported one is not.
    pub async fn is_recording(&self) -> Result<bool> {
        self.run(|core, session| core.read(|snapshot| Ok(session.rows(snapshot)?.1.recording))).await
    }

    /// Marks an epoch from which this session's root is recorded. It is `partial` from then on.
    pub async fn begin_recording(&self) -> Result<()> {
        self.run(|core, session| core.set_recording(session, true)).await
    }

    /// Marks an epoch from which the host no longer records this session's root, as before a
    /// rollback. It is `legacy` from then on.
    pub async fn stop_recording(&self) -> Result<()> {
        self.run(|core, session| core.set_recording(session, false)).await
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Core, &Arc<SessionFacts>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let facts = self.facts.clone();
        self.ledger.run(move |core| work(core, &facts)).await
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(self.id()).finish()
    }
}

impl SessionFacts {
    pub fn of(snapshot: &Snapshot, row: SessionRow) -> Result<Self> {
        let root = if row.parent.is_some() {
            snapshot.view::<Lineage>()?.session(row.root.session())?
        } else {
            None
        };
        let root_folder = root.as_ref().unwrap_or(&row).workspace.folder.clone();
        Ok(Self {
            id: row.id,
            no: row.no,
            root: row.root,
            folder: row.workspace.folder,
            root_folder,
            reach: Vec::new(),
            at: None,
        })
    }

    pub fn is_root(&self) -> bool {
        self.no == self.root.session()
    }

    /// The session and its root as they are now. It is an error if the root has been deleted.
    pub fn rows(&self, snapshot: &Snapshot) -> Result<(SessionRow, RootRow)> {
        let lineage = snapshot.view::<Lineage>()?;
        lineage
            .session(self.no)?
            .zip(lineage.root(self.root)?)
            .ok_or_else(|| Error::UnknownSession(self.id.clone()))
    }

    /// Like [`rows`](Self::rows), and a denial unless the session may change files.
    pub fn live_rows(&self, snapshot: &Snapshot) -> Result<(SessionRow, RootRow)> {
        match self.rows(snapshot)? {
            (session, _) if session.state.is_retired() => Err(DenialKind::Retired.into()),
            (_, root) if !root.recording => Err(DenialKind::NotRecording.into()),
            rows => Ok(rows),
        }
    }

    /// Appends an event about this session.
    pub fn append(
        &self,
        transaction: &mut Transaction,
        time: Time,
        event: impl Into<Event>,
    ) -> Result<Position> {
        Ok(transaction.append(self.root, self.no, time, event)?)
    }
}

type Parent<'a> = Option<(&'a Arc<SessionFacts>, Edge)>;

impl Core {
    pub fn locate(&self, folder: &Path) -> Result<Workspace> {
        wait(self.provider.locate(folder)).map_err(Error::Workspace)
    }

    pub fn start(&self, new: NewSession, parent: Parent) -> Result<SessionFacts> {
        if !new.id.is_valid() || new.forked_from.as_ref().is_some_and(|source| !source.is_valid()) {
            return Err(Invalid::Id.into());
        }
        if let Some(started) = self.read(|snapshot| already_started(snapshot, &new.id, parent))? {
            return Ok(started);
        }
        let folder = new.folder.as_deref().or(parent.is_none().then_some(Path::new(".")));
        let workspace = folder.map(|folder| self.locate(folder)).transpose()?;
        self.write(|transaction| self.append_start(transaction, new, workspace, parent, self.now()))
    }

    /// A root needs a `workspace`. A child without one gets its parent's.
    pub fn append_start(
        &self,
        transaction: &mut Transaction,
        new: NewSession,
        workspace: Option<Workspace>,
        parent: Parent,
        time: Time,
    ) -> Result<SessionFacts> {
        if let Some(started) = already_started(transaction, &new.id, parent)? {
            return Ok(started);
        }
        let NewSession { id, title, origin, mode, retention, forked_from, is_undo, .. } = new;
        let no = SessionNo(transaction.next_position().0);
        let (root, workspace, descent) = match parent {
            Some((parent, edge)) => {
                let (row, _) = parent.rows(transaction)?;
                if row.state.is_retired() && !is_undo {
                    return Err(DenialKind::Retired.into());
                } else if row.depth >= self.limits().spawn_depth {
                    return Err(Invalid::TooDeep(self.limits().spawn_depth).into());
                }
                (parent.root, workspace.unwrap_or(row.workspace), Descent::Child { parent: parent.no, edge })
            }
            None => {
                // What a deleted root of this name did is lost.
                let was_forgotten = transaction.view::<Lineage>()?.forgotten(&id)?.is_some();
                let mode = if was_forgotten { mode.max(Mode::Partial) } else { mode };
                let retention = retention.unwrap_or(self.config.retention);
                (
                    RootNo(no.0),
                    workspace.ok_or(Invalid::Path)?,
                    Descent::Root { mode, retention, forked_from },
                )
            }
        };
        let folder = workspace.folder.clone();
        let root_folder = parent.map_or(&folder, |(parent, _)| &parent.root_folder).clone();
        transaction.append(root, no, time, Started { id: id.clone(), workspace, title, origin, descent })?;
        Ok(SessionFacts { id, no, root, folder, root_folder, reach: Vec::new(), at: None })
    }

    /// Appends one event about a session, unless its root has been forgotten.
    pub fn append(&self, session: &SessionFacts, event: impl Into<Event>) -> Result<()> {
        self.write(|transaction| {
            session.rows(transaction)?;
            session.append(transaction, self.now(), event).map(drop)
        })
    }

    pub fn set_state(&self, session: &SessionFacts, state: SessionState) -> Result<()> {
        self.write(|transaction| {
            if session.rows(transaction)?.0.state < state {
                session.append(transaction, self.now(), StateChanged { state })?;
            }
            Ok(())
        })
    }

    fn set_recording(&self, session: &SessionFacts, recording: bool) -> Result<()> {
        self.write(|transaction| {
            if session.rows(transaction)?.1.recording != recording {
                session.append(transaction, self.now(), Epoch { recording })?;
            }
            Ok(())
        })
    }
}

/// The session `id`, if it has started in the same place in a lineage. In another, it is refused.
fn already_started(snapshot: &Snapshot, id: &SessionId, parent: Parent) -> Result<Option<SessionFacts>> {
    let lineage = snapshot.view::<Lineage>()?;
    let Some(row) = lineage.named(id)? else { return Ok(None) };
    match parent {
        _ if row.parent == parent.map(|(parent, edge)| (parent.no, edge)) => {
            SessionFacts::of(snapshot, row).map(Some)
        }
        Some((parent, _)) if lineage.is_within(parent.no, row.no)? => Err(Invalid::Cycle(row.id).into()),
        _ => Err(Invalid::SecondParent(row.id).into()),
    }
}
