//! Opaque calls: shells, MCP tools and anything else that names no file.

use super::context::Grant;
use crate::ledger::Core;
use crate::session::SessionFacts;
use crate::{Context, Ledger, Result, Session};
use whodid_events::*;
use whodid_projections::views::Gate;

/// A call of a tool whose effects on files are not declared.
#[derive(Clone)]
#[must_use]
pub struct Call {
    tool: Name,
    command: std::sync::Arc<str>,
    key: Option<Key>,
}

impl Call {
    /// A call of `tool`. Only a short summary of `command`, without secrets, is stored.
    pub fn new(tool: &str, command: &str) -> Self {
        Self { tool: Name::new(tool), command: command.into(), key: None }
    }

    /// Gives the call's id, by which a second delivery is known and [`Session::resume`] finds it.
    pub fn key(self, key: impl Into<Key>) -> Self {
        Self { key: Some(key.into()), ..self }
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
            core.issue(core.grant(session, (route, RouteClass::Opaque), panel, key)?)
        })
        .await
    }
}

impl Ledger {
    /// Records that the call which `context` was issued for is about to run.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn open_call(&self, context: &Context, call: Call) -> Result<OpenCall> {
        let context = context.clone();
        let (facts, call) = self
            .run(move |core| {
                let grant = core.contexts.find(&context)?;
                let position = core.recording_denial(&grant, core.open_call(&grant, &context, call))?;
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

    /// Records how the call ended, which says nothing of what it changed. A second word changes nothing.
    #[tracing::instrument(level = "debug", skip_all, fields(call = self.call.0))]
    pub async fn close(self, outcome: Outcome) -> Result<()> {
        let (call, outcome) =
            (self.call, if outcome == Outcome::Pending { Outcome::Interrupted } else { outcome });
        self.session.run(move |core, session| core.close_call(session, call, outcome)).await
    }
}

impl Core {
    fn open_call(&self, grant: &Grant, context: &Context, call: Call) -> Result<Position> {
        grant.check(context, call.key.as_ref(), &[])?;
        let (now, request) = (self.now(), grant.fingerprint(&(&call.tool, &*call.command)));
        let opened = Event::from(CallOpened {
            key: grant.key.clone(),
            request,
            route: grant.route.clone(),
            origin: grant.origin,
            tool: call.tool,
            summary: Summary::new(&call.command),
            deadline: now + self.limits().lease_deadline,
        });
        self.write(|transaction| {
            if let Some(used) = grant.check_fresh(transaction, request, now)? {
                return Ok(used.operation);
            }
            self.check_room(transaction, &grant.session, 1, &opened)?;
            grant.session.append(transaction, now, opened)
        })
    }

    pub(super) fn close_call(&self, session: &SessionFacts, call: Position, outcome: Outcome) -> Result<()> {
        self.write(|transaction| {
            session.rows(transaction)?;
            if transaction.view::<Gate>()?.open(session.root, call)?.is_some() {
                session.append(transaction, self.now(), CallClosed { call, outcome })?;
            }
            Ok(())
        })
    }
}
