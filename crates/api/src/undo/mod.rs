//! Takes a lineage's work back, and leaves everybody else's.
//!
//! The operations are played backwards on a picture of the files. The picture's differences from
//! the disk then go through the gate as one change, which expects the states that were read.

mod moves;
mod picture;
mod preview;
mod report;
mod reversal;
mod shifts;
mod steps;
mod survey;

pub use report::*;

use crate::ledger::Core;
use crate::query::Scope;
use crate::session::SessionFacts;
use crate::{Change, NewSession, Result, Session};
use picture::Picture;
use shifts::{Shift, Shifts};
use std::sync::Arc;
use steps::Steps;
use survey::Survey;
use whodid_events::*;

impl Session {
    /// Takes back what this session and its descendants did. Others' later changes survive by a
    /// three-way merge.
    ///
    /// If any of it can't be taken back, nothing is written and the status is `refused`, unless the
    /// request allows a partial undo. The receipts belong to a new child of this session, whose
    /// origin is `user`. So this session's rows read `reverted`, undoing that child undoes the undo,
    /// and running an interrupted undo again finishes it.
    ///
    /// ```
    /// use whodid::{Change, Ledger, Panel, Route, UndoRequest, UndoStatus};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let (store, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let ledger = Ledger::open(&store).await?;
    /// let chat = ledger.start("chat-42", &workspace).await?;
    /// let change = Change::new().write("new.rs", "fn main() {}\n");
    /// ledger.apply(&chat.authorize(Route::AGENT_WRITE, &Panel::from("window"), &change).await?, change).await?;
    ///
    /// let undo = chat.undo(UndoRequest::default()).await?;
    /// assert_eq!(undo.status, UndoStatus::Done);
    /// assert!(!workspace.path().join("new.rs").exists());
    /// # Ok(()) }
    /// ```
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn undo(&self, request: UndoRequest) -> Result<Undo> {
        self.run(move |core, session| {
            // An undo acts on the files as they are, so it must know all that has happened to them.
            let session = &Arc::new(SessionFacts { at: None, ..(**session).clone() });
            let Plan { mut report, work } = core.query(session, |scope| scope.plan_undo(&request))?;
            if !(request.dry_run || report.restored.is_empty()) {
                report.recorded_as = Some(core.carry_out(session, work)?);
            }
            Ok(report)
        })
        .await
    }
}

struct Plan {
    report: Undo,
    work: Work,
}

struct Work {
    change: Change,
    /// About what the change will declare.
    resources: Vec<Resource>,
    /// The workspaces of the sessions whose work is taken back.
    reach: Vec<CanonicalPath>,
}

impl Scope<'_> {
    fn plan_undo(&self, request: &UndoRequest) -> Result<Plan> {
        let named = Vec::from_iter(
            request.paths.iter().map(|path| self.core.identities(&self.session.absolute(path))),
        );
        let asked = named.concat();
        let mut survey = self.survey(request.extent, &asked)?;
        self.follow_moves(&mut survey.operations)?;
        for identities in named {
            let name = self.core.logical(self.session, identities[0].as_path());
            if !survey.concerns(&identities, &name) {
                survey.refuse(name, Obstacle::NotChanged);
            }
        }
        let mut picture = Picture::without(self, &survey.operations, &asked)?;
        if !asked.is_empty() {
            picture.narrow();
        }
        self.survey_workspaces(&mut picture, &mut survey)?;
        survey.hold_back_differed(&mut picture);
        let reach = Vec::from_iter(survey.workspaces.keys().cloned());
        let (shifts, kept, steps) = self.feasible(&mut picture, &survey, &reach)?;

        let Survey { mut refused, not_covered, .. } = survey;
        let is_stopped = refused.iter().any(|refusal| refusal.reason.stops_everything());
        refused.retain(|refusal| !is_stopped || refusal.reason.stops_everything());
        for (path, &(reason, by)) in picture.faults.iter().filter(|_| !is_stopped) {
            let by = by.map(|no| self.names.id(no)).transpose()?;
            refused.push(Refusal { path: picture.places[path].target.logical(), reason, by });
        }
        let status = match refused[..] {
            [] => UndoStatus::Done,
            _ if request.partial && !is_stopped && !shifts.is_empty() => UndoStatus::Partial,
            _ => UndoStatus::Refused,
        };
        let if_done = |paths| if status == UndoStatus::Refused { Vec::new() } else { paths };
        let report = Undo {
            session: self.session.id.clone(),
            status,
            dry_run: request.dry_run,
            recorded_as: None,
            restored: if_done(shifts.values().map(|shift| shift.target.logical()).collect()),
            refused,
            kept: if_done(kept),
            trashed: if_done(steps.trashed),
            irreversible: if_done(steps.irreversible),
            not_covered,
            patch: (request.dry_run && !is_stopped).then(|| preview::patch(self.core, &shifts)),
        };
        let resources = shifts.values().map(Shift::resource).collect();
        Ok(Plan { report, work: Work { change: steps.change, resources, reach } })
    }

    /// The changes that can be made, the folders that stay, and the steps. Leaving one path alone
    /// may hold others back, so this goes on until nothing more is refused.
    fn feasible(
        &self,
        picture: &mut Picture,
        survey: &Survey,
        reach: &[CanonicalPath],
    ) -> Result<(Shifts, Vec<LogicalPath>, Steps)> {
        let folders = Vec::from_iter(reach.iter().chain([&self.session.folder]).chain(&self.core.granted));
        loop {
            let (shifts, kept) = picture.shifts(&survey.operations)?;
            let steps = Steps::of(self.core, &shifts);
            let outside = shifts.keys().filter(|path| !folders.iter().any(|folder| path.is_within(folder)));
            let stuck = steps.stuck.iter().map(|(path, keeping)| match keeping {
                Keeping::Binary => (path, Obstacle::Binary),
                Keeping::Oversized => (path, Obstacle::Oversized),
                _ => (path, Obstacle::Unavailable),
            });
            let faults = Vec::from_iter(outside.map(|path| (path, Obstacle::Outside)).chain(stuck));
            if faults.is_empty() {
                return Ok((shifts, kept, steps));
            }
            faults.into_iter().for_each(|(path, obstacle)| picture.refuse(path, obstacle));
        }
    }
}

impl Core {
    /// Applies the change in a session of its own, and returns that session's id.
    fn carry_out(&self, undone: &Arc<SessionFacts>, work: Work) -> Result<SessionId> {
        let Work { change, resources, reach } = work;
        let workspace =
            self.locate(undone.folder.as_path()).or_else(|_| self.locate(undone.root_folder.as_path()))?;
        let facts = self.write(|transaction| {
            // A root that is not being recorded takes no receipts, so the undo is then a root too.
            let parent = undone.rows(transaction)?.1.recording.then_some((undone, Edge::Session));
            let no = SessionNo(transaction.next_position().0);
            let root = if parent.is_some() { undone.root } else { RootNo(no.0) };
            // An undo for which there is no room starts no session.
            self.check_budgets(transaction, &SessionFacts { no, root, ..(**undone).clone() }, resources)?;
            let new = NewSession::undoing(format!("undo-{}", transaction.next_position()), &undone.id);
            self.append_start(transaction, new, Some(workspace), parent, self.now())
        })?;
        let session = Arc::new(SessionFacts { reach, ..facts });
        let context = self.authorize(&session, Route::USER_UNDO, "undo".into(), &change);
        let applied = context.and_then(|context| self.apply(&context, &change));
        let ended = self.set_state(&session, SessionState::Ended);
        applied.and(ended).map(|()| session.id.clone())
    }
}
