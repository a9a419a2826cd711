//! Sessions, their spawn edges, and how much of each root is recorded.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// Sessions and roots.
#[derive(Default, Clone)]
pub struct Lineage {
    sessions: Table<SessionNo, SessionRow>,
    roots: Table<RootNo, RootRow>,
    /// Each id, and each id without its `agent:`.
    names: Table<(String, SessionNo), IsWhole>,
    /// What follows the last slash of each id that has one, with and without an `agent:`.
    own_names: Table<(String, SessionNo), ()>,
    /// Each worktree that a session started in, by its repository.
    worktrees: Table<(CanonicalPath, CanonicalPath), ()>,
    members: Table<(RootNo, SessionNo), ()>,
    /// Roots by project and by the minute of their last activity. Each is also under [`anywhere`].
    recent: Table<(CanonicalPath, u64, RootNo), ()>,
    tombstones: Table<SessionId, Time>,
}

type IsWhole = bool;

/// One session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionRow {
    /// Its number.
    pub no: SessionNo,
    /// Its stream.
    pub root: RootNo,
    /// The host's name for it.
    pub id: SessionId,
    /// The session that spawned it, and how.
    pub parent: Option<(SessionNo, Edge)>,
    /// How many edges lie between it and its root.
    pub depth: u32,
    /// On whose behalf it acts.
    pub origin: Origin,
    /// Where it is in its life.
    pub state: SessionState,
    /// Where it works, with the branch it last worked on.
    pub workspace: Workspace,
    /// What it is about; gone once it is retired.
    pub title: Option<Summary>,
    /// When it began.
    pub started: Time,
    /// When it last did anything.
    pub active: Time,
}

/// What holds for a whole root.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RootRow {
    /// How much of it is recorded.
    pub mode: Mode,
    /// Whether changes go through the ledger now.
    pub recording: bool,
    /// Where recording last began or stopped, unless it ran from the start.
    pub epoch: Option<(Position, Time)>,
    /// How many gaps it has.
    pub gaps: u64,
    /// The reasons for them, each once.
    pub gap_reasons: Vec<GapReason>,
    /// What stays of its retired children.
    pub retention: Retention,
    /// The session it was forked from.
    pub forked_from: Option<SessionId>,
    /// Its repository, or its folder outside Git.
    pub project: CanonicalPath,
    /// When any of its sessions last did anything.
    pub active: Time,
    /// The event at which that was.
    pub latest: Position,
}

impl Lineage {
    /// A session by its number.
    pub fn session(&self, no: SessionNo) -> Result<Option<SessionRow>> {
        self.sessions.get(no)
    }

    /// A root by its number.
    pub fn root(&self, root: RootNo) -> Result<Option<RootRow>> {
        self.roots.get(root)
    }

    /// The session with exactly this id.
    pub fn named(&self, id: &SessionId) -> Result<Option<SessionRow>> {
        for row in self.names.scan(Span::prefix((id.as_str().to_owned(),)), Order::Ascending)? {
            if let ((_, no), true) = row? {
                return self.session(no);
            }
        }
        Ok(None)
    }

    /// The session with this id, or else the only one whose id is this after its `agent:`.
    pub fn known_as(&self, id: &SessionId) -> Result<Option<SessionRow>> {
        if !id.is_valid() {
            return Ok(None);
        }
        let rows = self.names.scan(Span::prefix((id.as_str().to_owned(),)), Order::Ascending)?;
        match rows.take(2).collect::<Result<Vec<_>>>()?[..] {
            [((_, no), _)] => self.session(no),
            _ => self.named(id),
        }
    }

    /// The sessions whose id begins with `prefix`, with or without its `agent:`, and whether
    /// `prefix` is all of it. A session may come twice.
    pub fn starting_with(&self, prefix: &str) -> Result<impl Iterator<Item = Result<(SessionNo, bool)>>> {
        let rows = self.names.scan(Span::prefix(StartsWith(prefix.as_bytes())), Order::Ascending)?;
        Ok(rows.map(move |row| row.map(|((name, no), _)| (no, name == prefix))))
    }

    /// The sessions whose id has a slash, and `prefix` after the last one. A session may come twice.
    pub fn own_name_starting_with(
        &self,
        prefix: &str,
    ) -> Result<impl Iterator<Item = Result<SessionNo>> + use<'_>> {
        let rows = self.own_names.scan(Span::prefix(StartsWith(prefix.as_bytes())), Order::Ascending)?;
        Ok(rows.map(|row| row.map(|((_, no), ())| no)))
    }

    /// The worktrees of a repository that sessions started in.
    pub fn worktrees(&self, repository: &CanonicalPath) -> Result<Vec<CanonicalPath>> {
        let rows = self.worktrees.scan(Span::prefix((repository,)), Order::Ascending)?;
        rows.map(|row| row.map(|((_, folder), ())| folder)).collect()
    }

    /// A session and its descendants, each parent before its children.
    pub fn lineage_of(&self, top: &SessionRow) -> Result<Vec<SessionRow>> {
        let mut found = vec![top.clone()];
        for member in
            self.members.scan(Span::prefix((top.root,)).after((top.root, top.no)), Order::Ascending)?
        {
            let session = self.session(member?.0.1)?.ok_or(ViewError::Damaged)?;
            let is_found = |(parent, _)| found.binary_search_by_key(&parent, |known| known.no).is_ok();
            if session.parent.is_some_and(is_found) {
                found.push(session);
            }
        }
        Ok(found)
    }

    /// Whether `session` is `top` or one of its descendants.
    pub fn is_within(&self, mut session: SessionNo, top: SessionNo) -> Result<bool> {
        while session > top {
            let parent = self.session(session)?.and_then(|row| row.parent).map(|(parent, _)| parent);
            session = parent.filter(|parent| *parent < session).unwrap_or_default();
        }
        Ok(session == top)
    }

    /// The roots of a project, by the minute of their last activity, latest first.
    pub fn recent_in(
        &self,
        project: &CanonicalPath,
    ) -> Result<impl Iterator<Item = Result<RootNo>> + use<'_>> {
        let rows = self.recent.scan(Span::prefix((project,)), Order::Descending)?;
        Ok(rows.map(|row| row.map(|((.., root), ())| root)))
    }

    /// The roots of a project or of all, the most recently active first. They start with the minute of `from`.
    pub fn latest_first(
        &self,
        project: Option<&CanonicalPath>,
        from: Time,
    ) -> Result<impl Iterator<Item = Result<(RootNo, RootRow)>> + use<'_>> {
        let project = project.cloned().unwrap_or_else(anywhere);
        let span = Span::prefix((&project,)).before((&project, minute(from) + 1, RootNo(0)));
        let (mut keys, mut sorted) = (self.recent.scan(span, Order::Descending)?.peekable(), Vec::new());
        let mut next = move || {
            let mut current = None;
            // The index is by the minute, so the roots of each are sorted here.
            while let Some(key) = keys.next_if(|key| match key {
                Ok(((_, minute, _), ())) => current.map_or(sorted.is_empty(), |current| current == *minute),
                Err(_) => true,
            }) {
                let ((_, minute, no), ()) = key?;
                current = Some(minute);
                sorted.push((no, self.root(no)?.ok_or(ViewError::Damaged)?));
            }
            if current.is_some() {
                sorted.sort_by_key(|(_, root)| (root.active, root.latest));
            }
            Ok(sorted.pop())
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    /// The roots of every project that were active in the minute of `time`, or later.
    pub fn active_since(&self, time: Time) -> Result<impl Iterator<Item = Result<RootNo>> + use<'_>> {
        let span = Span::prefix((anywhere(),)).from((anywhere(), minute(time), RootNo(0)));
        Ok(self.recent.scan(span, Order::Ascending)?.map(|row| row.map(|((.., root), ())| root)))
    }

    /// Every root, oldest first.
    pub fn roots(&self) -> Result<impl Iterator<Item = Result<(RootNo, RootRow)>>> {
        self.roots.scan(Span::all(), Order::Ascending)
    }

    /// When the root with this id was deleted, if it was.
    pub fn forgotten(&self, id: &SessionId) -> Result<Option<Time>> {
        self.tombstones.get(id)
    }

    fn start(&mut self, record: &Record, started: &Started) -> Result<()> {
        let Record { session: no, root, time, position, .. } = *record;
        let (parent, depth) = match &started.descent {
            Descent::Child { parent, edge } => {
                (Some((*parent, *edge)), self.session(*parent)?.map_or(0, |row| row.depth) + 1)
            }
            Descent::Root { mode, retention, forked_from } => {
                let project = started.workspace.project().clone();
                for project in [&project, &anywhere()] {
                    self.recent.insert_new((project, minute(time), root), ());
                }
                let row = RootRow {
                    mode: *mode,
                    recording: *mode != Mode::Legacy,
                    epoch: (*mode == Mode::Partial).then_some((position, time)),
                    gaps: 0,
                    gap_reasons: Vec::new(),
                    retention: *retention,
                    forked_from: forked_from.clone(),
                    project,
                    active: time,
                    latest: position,
                };
                self.roots.insert_new(root, row);
                (None, 0)
            }
        };
        let Started { id, workspace, title, origin, .. } = started.clone();
        self.add_names(id.as_str(), no);
        if let Some(repository) = &workspace.repository {
            self.worktrees.insert((repository, &workspace.folder), ());
        }
        self.members.insert_new((root, no), ());
        let state = SessionState::Active;
        let row = SessionRow {
            no,
            root,
            id,
            parent,
            depth,
            origin,
            state,
            workspace,
            title,
            started: time,
            active: time,
        };
        self.sessions.insert_new(no, row);
        Ok(())
    }

    fn add_names(&mut self, id: &str, no: SessionNo) {
        for (name, is_whole) in spellings(id) {
            self.names.insert_new((name, no), is_whole);
        }
        for (name, _) in id.rsplit_once('/').into_iter().flat_map(|(_, own)| spellings(own)) {
            self.own_names.insert_new((name, no), ());
        }
    }
}

/// A name, and the same without its `agent:`.
fn spellings(name: &str) -> impl Iterator<Item = (String, IsWhole)> {
    let short = name.split_once(':').map(|(_, short)| (short.to_owned(), false));
    [(name.to_owned(), true)].into_iter().chain(short)
}

/// Stands for every project.
fn anywhere() -> CanonicalPath {
    CanonicalPath::from_bytes(b"")
}

fn minute(time: Time) -> u64 {
    time.0 / 60_000
}

impl SessionRow {
    fn take_in(&mut self, record: &Record) {
        self.active = self.active.max(record.time);
        match &record.event {
            Event::StateChanged(StateChanged { state }) => {
                self.state = *state;
                self.title.take_if(|_| state.is_retired());
            }
            Event::BranchChanged(changed) => self.workspace.branch.clone_from(&changed.branch),
            Event::Intended(_) | Event::CallOpened(_) if self.state == SessionState::Ended => {
                self.state = SessionState::Active;
            }
            _ => {}
        }
    }
}

impl RootRow {
    fn take_in(&mut self, record: &Record) {
        self.active = self.active.max(record.time);
        self.latest = record.position;
        if let Event::Epoch(Epoch { recording }) = record.event {
            self.mode = if recording { Mode::Partial } else { Mode::Legacy };
            self.recording = recording;
            self.epoch = Some((record.position, record.time));
        }
    }

    fn add_gap(&mut self, reason: GapReason) {
        self.mode = self.mode.max(Mode::Partial);
        self.gaps += 1;
        if !self.gap_reasons.contains(&reason) {
            self.gap_reasons.push(reason);
        }
    }
}

impl Projector for Lineage {
    const NAME: &'static str = "lineage";
    const VERSION: u32 = 3;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        let Self { sessions, roots, names, own_names, worktrees, members, recent, tombstones } = self;
        vec![sessions, roots, names, own_names, worktrees, members, recent, tombstones]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        // Bookkeeping that others do on a root's behalf is no activity of its own.
        match &record.event {
            Event::Observed(_) | Event::EvidenceExpired(_) => return Ok(()),
            Event::Gap(gap) => {
                return self.roots.alter(record.root, |root| root.add_gap(gap.reason)).map(drop);
            }
            Event::Forgotten(forgotten) => self.tombstones.insert(&forgotten.id, record.time),
            Event::Started(started) => self.start(record, started)?,
            _ => {}
        }
        self.sessions.alter(record.session, |session| session.take_in(record))?;
        self.roots.alter(record.root, |root| {
            let was = minute(root.active);
            root.take_in(record);
            if was != minute(root.active) {
                for project in [&root.project, &anywhere()] {
                    self.recent.remove((project, was, record.root));
                    self.recent.insert_new((project, minute(root.active), record.root), ());
                }
            }
        })?;
        Ok(())
    }
}
