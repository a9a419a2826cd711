//! From what changed to a verdict. Nothing here reads a file or the log.

use super::scope::{Standing, WriteScope};
use crate::trace::Seen;
use crate::{NotSeen, TraceCounts};
use std::collections::BTreeMap;
use whodid_events::*;

exposed! {
    /// How a guarded run stands against its scope.
    pub struct Validation {
        /// The run's session.
        pub session: SessionId,
        /// The verdict.
        pub verdict: Verdict,
        /// Why.
        pub reason: Reason,
        /// The command's exit status, if it ran.
        pub exit: Option<i32>,
        /// What changed in the scope.
        pub inside: Vec<SeenPath>,
        /// What changed outside it, or was owned up to there.
        pub outside: Vec<Outside>,
        /// What changed outside it, and does not fail the run.
        pub tolerated: Vec<SeenPath>,
        /// The uncommitted paths for which preflight refused.
        pub dirty: Vec<SeenPath>,
        /// What the audit did not look at.
        pub not_seen: Vec<NotSeen>,
        /// The paths outside the scope at which a traced write was stopped.
        pub stopped: Vec<SeenPath>,
        /// What tracing saw, unless the run was not traced or an outer run traced it.
        pub trace: Option<TraceCounts>,
    }

    /// A change outside a run's scope.
    pub struct Outside {
        /// Where.
        pub path: SeenPath,
        /// The session that owned up to it. `None` means that the writer is unknown.
        pub by: Option<SessionId>,
    }

    /// What the ledger keeps of a session's latest guarded run.
    pub struct RunVerdict {
        /// The verdict.
        pub verdict: Verdict,
        /// Why.
        pub reason: Reason,
        /// The command's exit status, if it ran.
        pub exit: Option<i32>,
        /// The first paths at fault.
        pub paths: Vec<SeenPath>,
    }
}

/// Every path that changed, and who is known to have changed it.
pub(super) type Findings = BTreeMap<CanonicalPath, Writer>;

pub(super) enum Writer {
    Unknown,
    /// A session outside the run's lineage.
    Other(SessionId),
    /// The run's session or a descendant.
    Run(SessionId),
}

impl Validation {
    /// A verdict with nothing listed. With [`Reason::NotValidated`], it is that of a run under way.
    pub fn new(session: SessionId, reason: Reason) -> Self {
        let (inside, outside, tolerated, dirty, not_seen, stopped, trace) = Default::default();
        Self {
            session,
            verdict: reason.verdict(),
            reason,
            exit: None,
            inside,
            outside,
            tolerated,
            dirty,
            not_seen,
            stopped,
            trace,
        }
    }

    /// The gravest finding decides.
    pub(super) fn judge(
        session: SessionId,
        scope: &WriteScope,
        findings: Findings,
        has_gap: bool,
        name: impl Fn(&CanonicalPath) -> SeenPath,
    ) -> Self {
        let (mut lists, mut is_own) = (Self::new(session, Reason::NotValidated), false);
        for (path, writer) in findings {
            match scope.standing(&path) {
                Standing::Inside => lists.inside.push(name(&path)),
                Standing::Tolerated => lists.tolerated.push(name(&path)),
                Standing::Outside => {
                    is_own |= matches!(writer, Writer::Run(_));
                    let by = if let Writer::Run(id) | Writer::Other(id) = writer { Some(id) } else { None };
                    lists.outside.push(Outside { path: name(&path), by });
                }
            }
        }
        let reason = if is_own {
            Reason::WroteOutside
        } else if !lists.outside.is_empty() {
            Reason::ChangedOutside
        } else if has_gap {
            Reason::AuditIncomplete
        } else if scope.is_limited() {
            Reason::WithinScope
        } else {
            Reason::NoScope
        };
        Self { verdict: reason.verdict(), reason, ..lists }
    }

    /// Adds what a trace saw. `excused` are others' changes outside the scope.
    pub(super) fn add_trace(
        &mut self,
        seen: Seen,
        excused: &[CanonicalPath],
        name: impl Fn(&CanonicalPath) -> SeenPath,
    ) {
        self.tolerated.extend(excused.iter().map(&name));
        self.stopped.extend(seen.stopped.iter().map(&name));
        self.reason = match (self.reason, seen.fault) {
            (Reason::WroteOutside, _) => Reason::WroteOutside,
            _ if !seen.stopped.is_empty() => Reason::StoppedOutside,
            (reason, Some(fault)) if reason.verdict() == Verdict::Clean => fault,
            (Reason::WithinScope, _) if !excused.is_empty() => Reason::OwnWritesWithinScope,
            (reason, _) => reason,
        };
        (self.verdict, self.trace) = (self.reason.verdict(), Some(seen.counts));
    }

    /// Its record, with at most `paths` of those at fault.
    pub(super) fn event(&self, call: Position, paths: u64) -> Judged {
        let at_fault =
            self.outside.iter().map(|outside| &outside.path).chain(&self.dirty).chain(&self.stopped);
        let paths = at_fault.take(paths as usize).map(|path| path.0.clone()).collect();
        Judged { call, verdict: self.verdict, reason: self.reason, paths, exit: self.exit }
    }
}

impl From<Judged> for RunVerdict {
    fn from(Judged { verdict, reason, paths, exit, .. }: Judged) -> Self {
        Self { verdict, reason, exit, paths: paths.into_iter().map(SeenPath).collect() }
    }
}
