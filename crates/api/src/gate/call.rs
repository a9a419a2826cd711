//! Opaque calls: shells, MCP tools and anything else that names no file.

use super::context::Grant;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Context, Ledger, Result, Session};
use std::path::{Path, PathBuf};
use whodid_events::*;
use whodid_projections::views::{Calls, Gate};
use whodid_store::Snapshot;

/// A call of a tool whose effects on files are not declared.
#[derive(Clone)]
#[must_use]
pub struct Call {
    tool: Name,
    command: std::sync::Arc<str>,
    /// Made here, so that no transaction waits for the search for secrets.
    summary: Summary,
    key: Option<Key>,
    pub(crate) folder: Option<PathBuf>,
    is_held: bool,
}

impl Call {
    /// A call of `tool`. Only a short summary of `command`, without secrets, is stored.
    pub fn new(tool: &str, command: &str) -> Self {
        Self {
            tool: Name::new(tool),
            command: command.into(),
            summary: Summary::new(command),
            key: None,
            folder: None,
            is_held: false,
        }
    }

    /// Gives the call's id, by which a second delivery is known and [`Session::resume`] finds it.
    pub fn key(self, key: impl Into<Key>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Names the folder that it runs in. If that is in another workspace than its session's, the
    /// audit covers both.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().to_owned()), ..self }
    }

    /// Vouches that the call has not begun, even if it was delivered before. If the first delivery
    /// died before it had saved the audit's baseline, this one then takes it.
    pub fn held(self) -> Self {
        Self { is_held: true, ..self }
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Call").field("tool", &self.tool).finish_non_exhaustive()
    }
}

/// An opaque call that has its unknown receipt, and has not ended.
#[derive(Debug)]
#[must_use = "a call stays pending until it is closed"]
pub struct OpenCall {
    pub(super) session: Session,
    pub(super) call: Position,
}

impl Session {
    /// Issues a context for an opaque call. It names no file, and opens no `ledger` route.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0, %route))]
    pub async fn authorize_call(&self, route: Route, panel: &Panel, call: &Call) -> Result<Context> {
        let (panel, key) = (panel.clone(), call.key.clone());
        self.run(move |core, session| {
            core.issue(core.grant(session, route, RouteClass::Opaque, panel, key)?)
        })
        .await
    }
}

impl Ledger {
    /// Records that the call which `context` was issued for is about to run, and takes the baseline
    /// of its audit.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn open_call(&self, context: &Context, call: Call) -> Result<OpenCall> {
        let context = context.clone();
        let (facts, call) = self
            .run(move |core| {
                let grant = core.contexts.find(&context)?;
                let (position, is_new) =
                    core.recording_denial(&grant, core.open_call(&grant, &context, &call, &|_| None))?;
                let is_open = || core.read(|snapshot| is_open(snapshot, &grant.session, position));
                if is_new || call.is_held && is_open()? {
                    core.begin_audit(&grant.session, position, call.folder.as_deref());
                }
                Ok((grant.session.clone(), position))
            })
            .await?;
        Ok(OpenCall { session: Session { ledger: self.clone(), facts }, call })
    }
}

impl OpenCall {
    /// The position that names the call.
    pub fn id(&self) -> Position {
        self.call
    }

    /// Records how the call ended, which says nothing of what it changed, and what differs since it
    /// opened. A second word changes nothing.
    #[tracing::instrument(level = "debug", skip_all, fields(call = self.call.0))]
    pub async fn close(self, outcome: Outcome) -> Result<()> {
        self.close_with_output(outcome, "").await
    }

    /// Like [`close`](Self::close), for a call that printed `output`. Of that, only the hashes of
    /// the commits that it announces are kept.
    pub async fn close_with_output(self, outcome: Outcome, output: &str) -> Result<()> {
        let (call, outcome) =
            (self.call, if outcome == Outcome::Pending { Outcome::Interrupted } else { outcome });
        let closed = CallClosed { call, outcome, announced: Announced::in_output(output) };
        self.session.run(move |core, session| core.close_call(session, closed)).await
    }
}

/// Takes word that a call has returned, and goes on in the background. It stays open, and gets an
/// audit of what differs so far, which is how [`end_awaited`](super::end_awaited) knows it.
pub async fn detach(OpenCall { session, call }: OpenCall) -> Result<()> {
    session
        .run(move |core, session| {
            let audit = core.audit(session, call, &core.compare_since(session, call, core.hook_budget()))?;
            core.write(|transaction| {
                if is_open(transaction, session, call)? && !is_detached(transaction, call)? {
                    session.append(transaction, core.now(), audit)?;
                }
                Ok(())
            })
        })
        .await
}

/// Whether the open work at `position` is a call that was [detached](detach).
pub(super) fn is_detached(snapshot: &Snapshot, position: Position) -> Result<bool> {
    Ok(snapshot.view::<Calls>()?.call(position)?.is_some_and(|call| call.audit.is_some()))
}

/// An event about the call at a position, which shares the sync of its opening.
type Sequel<'a> = &'a dyn Fn(Position) -> Option<Event>;

impl Core {
    /// Without a shell parser, only a call's output can tell of a commit.
    #[cfg(not(feature = "git"))]
    pub fn commit_intent(&self, _: &SessionFacts, _: Option<&Path>, _: &str) -> Option<CommitIntent> {
        None
    }

    /// Opens a shell call whose baseline the caller takes.
    pub fn open_run(
        &self,
        session: &std::sync::Arc<SessionFacts>,
        call: &Call,
        sequel: Sequel,
    ) -> Result<Position> {
        let grant =
            self.grant(session, Route::SHELL, RouteClass::Opaque, "guard".into(), call.key.clone())?;
        let context = self.issue(grant)?;
        let grant = self.contexts.find(&context)?;
        match self.recording_denial(&grant, self.open_call(&grant, &context, call, sequel))? {
            (position, true) => Ok(position),
            // A run can't be judged against an earlier run's baseline.
            (_, false) => Err(DenialKind::KeyReused.into()),
        }
    }

    /// The event that opens a call, live or imported.
    pub fn opening(
        &self,
        session: &SessionFacts,
        (key, request): (Key, Fingerprint),
        (route, origin): (Route, Origin),
        call: &Call,
        time: Time,
    ) -> Event {
        Event::from(CallOpened {
            key,
            request,
            route,
            origin,
            tool: call.tool.clone(),
            summary: call.summary.clone(),
            deadline: time + self.limits().lease_deadline,
            commits: self.commit_intent(session, call.folder.as_deref(), &call.command),
        })
    }

    /// Also returns whether this is the call's first delivery.
    fn open_call(
        &self,
        grant: &Grant,
        context: &Context,
        call: &Call,
        sequel: Sequel,
    ) -> Result<(Position, bool)> {
        grant.check(context, call.key.as_ref(), &[])?;
        let (now, request) = (self.now(), grant.fingerprint(&(&call.tool, &*call.command)));
        let by = (grant.route.clone(), grant.origin);
        let opened = self.opening(&grant.session, (grant.key.clone(), request), by, call, now);
        self.write(|transaction| {
            if let Some(used) = grant.check_fresh(transaction, request, now)? {
                return Ok((used.operation, false));
            }
            self.check_room(transaction, &grant.session, 1, &opened)?;
            let position = grant.session.append(transaction, now, opened)?;
            sequel(position).map(|event| grant.session.append(transaction, now, event)).transpose()?;
            Ok((position, true))
        })
    }

    pub(super) fn close_call(&self, session: &SessionFacts, closed: CallClosed) -> Result<()> {
        let call = closed.call;
        if !self.read(|snapshot| is_open(snapshot, session, call))? {
            return Ok(());
        }
        let comparison = self.compare_since(session, call, self.hook_budget());
        let audit = self.audit(session, call, &comparison)?;
        self.end_call(session, closed, vec![audit.into()]).map(drop)
    }

    /// Appends the end of a call, after what was found out about it, and lets its baseline go.
    /// Returns whether the call was still open.
    pub fn end_call(&self, session: &SessionFacts, closed: CallClosed, findings: Vec<Event>) -> Result<bool> {
        let call = closed.call;
        let was_open = self.write(|transaction| {
            let was_open = is_open(transaction, session, call)?;
            for event in findings.into_iter().chain([closed.into()]).filter(|_| was_open) {
                session.append(transaction, self.now(), event)?;
            }
            Ok(was_open)
        })?;
        self.release_baseline(session, call);
        Ok(was_open)
    }
}

fn is_open(snapshot: &Snapshot, session: &SessionFacts, call: Position) -> Result<bool> {
    session.rows(snapshot)?;
    Ok(snapshot.view::<Gate>()?.open(session.root, call)?.is_some())
}
