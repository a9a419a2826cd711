//! Work that is known only from a transcript: `legacy` roots with `reported` receipts.
//!
//! A transcript's text is not the file's bytes, so no state has a digest and no evidence is kept.

mod admission;
mod receipts;

pub use admission::Intake;
pub(crate) use admission::earlier_root;

use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Call, Error, Invalid, Ledger, NewSession, Result};
use admission::Admission;
use foldhash::HashMap;
use receipts::Targets;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use whodid_events::*;
use whodid_projections::views::{Gate, Lineage};
use whodid_store::{Snapshot, Transaction};

/// A session that a transcript tells of. It starts with the first call that needs it.
pub struct ToldSession {
    /// Its id.
    pub id: SessionId,
    /// The session that spawned it as a task.
    pub parent: Option<Arc<ToldSession>>,
    /// The folder that it worked in, which may be gone.
    pub folder: PathBuf,
    /// The branch that it worked on. Without one, that is the branch checked out now.
    pub branch: Option<Name>,
    /// The session that it was forked from.
    pub forked_from: Option<SessionId>,
    /// When it began.
    pub began: Time,
}

/// A tool call that a transcript tells of.
pub struct ToldCall {
    /// Who made it.
    pub session: Arc<ToldSession>,
    /// Its id. A call is imported once, also if a fork's transcript has a copy.
    pub key: Key,
    /// The route that it would have taken.
    pub route: Route,
    /// When it began.
    pub began: Time,
    /// When it ended.
    pub ended: Time,
    /// How it ended. An opaque call that is `pending` stays open for a later import to close.
    pub outcome: Outcome,
    /// What it did.
    pub deed: ToldDeed,
}

/// What a told call did.
pub enum ToldDeed {
    /// It changed the files that it named.
    Files(Vec<ToldFile>),
    /// It named no file, and its output announced these commits: see [`Announced::in_output`].
    Opaque(Call, Vec<Announced>),
}

/// What a told call did to one file.
pub struct ToldFile {
    /// The file. A relative path starts at the session's workspace.
    pub path: PathBuf,
    /// `write`, `edit`, `patch` or `delete`.
    pub verb: Verb,
    /// Whether the file was there before, if the transcript says.
    pub existed: Option<bool>,
    /// The lines that changed, if the transcript says.
    pub hunks: Option<Vec<Hunk>>,
    /// Where the file went afterwards.
    pub moved_to: Option<PathBuf>,
}

exposed! {
    /// What an import did.
    #[derive(Default)]
    pub struct Imported {
        /// Sessions that it started.
        pub sessions: u64,
        /// Calls that it added.
        pub calls: u64,
        /// Calls that the ledger had, or that its root has no place for, because it is recorded live or was forgotten.
        pub known: u64,
        /// Calls that had no room in their root's budget, or no valid id or path. Their root has a gap.
        pub refused: u64,
    }
}

impl std::ops::AddAssign for Imported {
    fn add_assign(&mut self, more: Self) {
        self.sessions += more.sessions;
        self.calls += more.calls;
        self.known += more.known;
        self.refused += more.refused;
    }
}

impl Ledger {
    /// Records `calls`, with their own times, in one transaction. They come in the order in which
    /// they ended. No file is read or changed.
    ///
    /// A root that is recorded live takes none. If its recording began midway, the calls from before
    /// that go to a root of their own: `agent:earlier:id` for `agent:id`.
    #[tracing::instrument(level = "debug", skip_all, fields(calls = calls.len()))]
    pub async fn import(&self, calls: Vec<ToldCall>) -> Result<Imported> {
        self.run(move |core| {
            let (admissions, sessions, users, workspaces, targets, done) = Default::default();
            let mut importer = Importer { core, admissions, sessions, users, workspaces, targets, done };
            core.write(|transaction| {
                importer.users = users_of_keys(transaction, &calls)?;
                calls.into_iter().try_for_each(|call| importer.take(transaction, call))
            })?;
            Ok(importer.done)
        })
        .await
    }
}

/// What imports have made of each of these roots.
pub async fn intakes(ledger: &Ledger, roots: Vec<SessionId>) -> Result<Vec<Intake>> {
    ledger
        .run(move |core| core.read(|snapshot| roots.iter().map(|id| Intake::of(snapshot, id)).collect()))
        .await
}

/// The roots that had used each valid key before this batch.
fn users_of_keys(snapshot: &Snapshot, calls: &[ToldCall]) -> Result<HashMap<Key, Vec<RootNo>>> {
    let gate = snapshot.view::<Gate>()?;
    let mut keys: Vec<_> = calls.iter().map(|call| &call.key).filter(|key| key.is_valid()).collect();
    // In order, each page of the index is read once.
    keys.sort_unstable_by_key(|key| key.as_str());
    keys.into_iter().map(|key| Ok((key.clone(), gate.roots_with(key)?))).collect()
}

struct Importer<'a> {
    core: &'a Core,
    admissions: HashMap<SessionId, Admission>,
    sessions: HashMap<SessionId, Standing>,
    /// For each valid key of the batch, the roots that have used it, in order.
    users: HashMap<Key, Vec<RootNo>>,
    workspaces: HashMap<PathBuf, Workspace>,
    targets: Targets,
    done: Imported,
}

#[derive(Clone)]
enum Standing {
    /// Nothing can be added to it.
    Closed,
    New,
    Started(Arc<SessionFacts>),
}

impl Importer<'_> {
    fn take(&mut self, transaction: &mut Transaction, call: ToldCall) -> Result<()> {
        let call = match self.admit(transaction, call)? {
            Some(call) if !self.is_known(transaction, &call)? => call,
            _ => {
                self.done.known += 1;
                return Ok(());
            }
        };
        let (told, time) = (call.session.clone(), call.ended);
        let reason =
            match self.start(transaction, &told).and_then(|session| self.append(transaction, &session, call))
            {
                Ok(()) => {
                    self.done.calls += 1;
                    return Ok(());
                }
                Err(error) if error.denial() == Some(DenialKind::Budget) => GapReason::Budget,
                Err(Error::Denied(_) | Error::Invalid(_)) => GapReason::BadInput,
                Err(error) => return Err(error),
            };
        self.done.refused += 1;
        let Standing::Started(root) = self.standing(transaction, told.root())? else { return Ok(()) };
        if !root.rows(transaction)?.1.gap_reasons.contains(&reason) {
            root.append(transaction, time, Gap { reason })?;
        }
        Ok(())
    }

    /// The call, in the session that can take it.
    fn admit(&mut self, snapshot: &Snapshot, call: ToldCall) -> Result<Option<ToldCall>> {
        let id = &call.session.root().id;
        if !self.admissions.contains_key(id) {
            self.admissions.insert(id.clone(), Admission::of(snapshot, id)?);
        }
        let is_in = |root| self.users.get(&call.key).is_some_and(|users| users.contains(&root));
        let call = match self.admissions[id] {
            Admission::All => call,
            Admission::Before(root, since) if call.ended_before(since) && !is_in(root) => {
                ToldCall { session: call.session.earlier(), ..call }
            }
            Admission::Before(..) | Admission::Nothing => return Ok(None),
        };
        let is_closed = matches!(self.standing(snapshot, &call.session)?, Standing::Closed);
        Ok((!is_closed).then_some(call))
    }

    fn standing(&mut self, snapshot: &Snapshot, told: &ToldSession) -> Result<Standing> {
        if let Some(standing) = self.sessions.get(&told.id) {
            return Ok(standing.clone());
        }
        let row = snapshot.view::<Lineage>()?.named(&told.id)?;
        let standing = match row {
            Some(row) if row.state.is_retired() => Standing::Closed,
            Some(row) => Standing::Started(SessionFacts::of(snapshot, row)?.into()),
            None => Standing::New,
        };
        self.sessions.insert(told.id.clone(), standing.clone());
        Ok(standing)
    }

    /// Some clients' ids are unique only in one session, so a copy must also have the same start or
    /// end. One that was made while the call ran has no end.
    fn is_known(&mut self, transaction: &mut Transaction, call: &ToldCall) -> Result<bool> {
        let own = match self.standing(transaction, call.session.root())? {
            Standing::Started(root) => Some(root.root),
            _ => None,
        };
        for &root in self.users.get(&call.key).into_iter().flatten() {
            let Some(used) = transaction.view::<Gate>()?.key(root, &call.key)? else { continue };
            if Some(root) == own {
                let open = transaction.view::<Gate>()?.open(root, used.operation)?;
                if let Some((open, closed)) = open.zip(closing(call, used.operation)) {
                    transaction.append(root, open.session, call.ended, closed)?;
                }
                return Ok(true);
            }
            let is_live = transaction.view::<Lineage>()?.root(root)?.is_some_and(|root| root.recording);
            let is_same = |a: Time, b: Time| a == b || is_live && a.since(b).max(b.since(a)) < HOOK_LAG;
            let first = crate::query::record(transaction, used.operation)?;
            let last = crate::query::record(transaction, used.result.unwrap_or(used.operation))?;
            let began = if let Event::Settled(settled) = &first.event { settled.began } else { first.time };
            if is_same(began, call.began) || is_same(last.time, call.ended) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn start(&mut self, transaction: &mut Transaction, told: &ToldSession) -> Result<Arc<SessionFacts>> {
        match self.standing(transaction, told)? {
            Standing::Started(session) => return Ok(session),
            Standing::Closed => return Err(DenialKind::Retired.into()),
            Standing::New if !told.id.is_valid() => return Err(Invalid::Id.into()),
            Standing::New => {}
        }
        let parent = told.parent.as_ref().map(|parent| self.start(transaction, parent)).transpose()?;
        let mut new = NewSession::new(&told.id).mode(Mode::Legacy);
        if let Some(source) = told.forked_from.as_ref().filter(|source| source.is_valid()) {
            new = new.forked_from(source);
        }
        let (workspace, parent) = (self.workspace(told), parent.as_ref().map(|parent| (parent, Edge::Task)));
        let session =
            Arc::new(self.core.append_start(transaction, new, Some(workspace), parent, told.began)?);
        self.sessions.insert(told.id.clone(), Standing::Started(session.clone()));
        self.done.sessions += 1;
        Ok(session)
    }

    fn workspace(&mut self, told: &ToldSession) -> Workspace {
        let found =
            self.workspaces.entry(told.folder.clone()).or_insert_with(|| locate(self.core, &told.folder));
        Workspace { branch: told.branch.clone().or_else(|| found.branch.clone()), ..found.clone() }
    }

    fn append(
        &mut self,
        transaction: &mut Transaction,
        session: &SessionFacts,
        call: ToldCall,
    ) -> Result<()> {
        let class =
            if matches!(call.deed, ToldDeed::Files(_)) { RouteClass::Ledger } else { RouteClass::Opaque };
        let spec = self
            .core
            .registry
            .get(&call.route)
            .filter(|spec| spec.class == class)
            .ok_or(DenialKind::Route)?;
        if !call.key.is_valid() {
            return Err(Invalid::Id.into());
        }
        let by = (call.route.clone(), spec.origin);
        let (time, count, event) = match &call.deed {
            ToldDeed::Files(files) => {
                let receipts = self.targets.receipts(self.core, session, files, call.outcome)?;
                let (count, basis) = (receipts.len(), Basis::Reported(call.key.clone()));
                (call.ended, count, Settled::new(basis, call.began, by, receipts).into())
            }
            ToldDeed::Opaque(opaque, _) => {
                let request = (call.key.clone(), Fingerprint::default());
                (call.began, 1, self.core.opening(session, request, by, opaque, call.began))
            }
        };
        self.core.check_room(transaction, session, count, &event)?;
        let position = session.append(transaction, time, event)?;
        if let Some(roots) = self.users.get_mut(&call.key) {
            roots.insert(roots.partition_point(|root| *root < session.root), session.root);
        }
        closing(&call, position)
            .map_or(Ok(()), |closed| session.append(transaction, call.ended, closed).map(drop))
    }
}

/// A folder that is gone belongs to the repository that held it, if one did.
fn locate(core: &Core, folder: &Path) -> Workspace {
    match folder.ancestors().find_map(|above| Some((above, core.locate(above).ok()?))) {
        Some((above, found)) if above == folder || found.repository.is_some() => found,
        _ => Workspace { folder: CanonicalPath::new(folder), repository: None, branch: None },
    }
}

/// How far a hook's time for a call may be from its transcript's.
const HOOK_LAG: std::time::Duration = std::time::Duration::from_secs(60);

/// The end of an opaque call that opened at `position`, if it has ended.
fn closing(told: &ToldCall, position: Position) -> Option<CallClosed> {
    let ToldDeed::Opaque(_, announced) = &told.deed else { return None };
    (told.outcome != Outcome::Pending).then(|| CallClosed {
        call: position,
        outcome: told.outcome,
        announced: announced.clone(),
    })
}

impl ToldSession {
    fn root(&self) -> &Self {
        std::iter::successors(Some(self), |session| session.parent.as_deref()).last().unwrap_or(self)
    }
}
