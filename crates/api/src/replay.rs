//! Stepping through a lineage's events, with what each one changed in each view.

use crate::ledger::Core;
use crate::query::{EventView, Names};
use crate::session::SessionFacts;
use crate::{Error, Invalid, Result, Session};
use std::{fmt::Display, ops::ControlFlow, path::PathBuf};
use whodid_events::*;
use whodid_projections::Projector;
use whodid_projections::views::*;
use whodid_store::Selection;

/// Which events a replay shows. It folds the others too.
#[derive(Debug, Clone, Default)]
pub struct ReplayFilter {
    /// The first position.
    pub from: Option<Position>,
    /// The last position.
    pub to: Option<Position>,
    /// Only what concerns these files, or those in these folders. A relative path starts at the workspace.
    pub paths: Vec<PathBuf>,
    /// Only events of these [kinds](EventView::KINDS), in any case.
    pub kinds: Vec<String>,
}

exposed! {
    /// One event, and what it changed.
    pub struct Step {
        /// The event.
        pub event: EventView,
        /// What it changed in the views of the replayed session.
        pub changes: Vec<ViewChange>,
    }

    /// One field of one view, before and after an event.
    pub struct ViewChange {
        /// The projector's name.
        pub view: &'static str,
        /// The file whose row it is; `None` for a field of the session, its root or a call.
        pub path: Option<LogicalPath>,
        /// The field.
        pub field: &'static str,
        /// Its value before; `None` if it had none.
        pub before: Option<Name>,
        /// Its value after.
        pub after: Option<Name>,
    }
}

/// A replay that is under way. It appends nothing, and never looks at the workspace's files.
pub struct Replay {
    session: Session,
    filter: ReplayFilter,
    /// Every step up to here has been returned.
    shown: Position,
    views: Views,
}

impl Session {
    /// Replays the events of this session and its descendants, from empty views.
    pub fn replay(&self, filter: ReplayFilter) -> Replay {
        let shown = filter.from.map_or(Position::ZERO, Position::previous);
        Replay { session: self.clone(), filter, shown, views: Views::default() }
    }

    /// This session, with queries that answer as of the event at `position`.
    ///
    /// They compare nothing with the disk and append nothing, so they show the conflicts that were
    /// known then. Changes made through it are made now.
    #[must_use]
    pub fn at(&self, position: Position) -> Self {
        self.ledger.handle(SessionFacts { at: Some(position), ..(*self.facts).clone() })
    }
}

impl Replay {
    /// The next steps, about a page of them. None means that the replay is over.
    pub async fn next(&mut self) -> Result<Vec<Step>> {
        // If this future is dropped, the next call folds from zero again.
        let (mut views, filter, shown) = (std::mem::take(&mut self.views), self.filter.clone(), self.shown);
        let page = self
            .session
            .run(move |core, session| Ok((core.steps(session, &filter, shown, &mut views)?, views)));
        let (steps, views) = page.await?;
        (self.shown, self.views) = (shown.max(views.folded), views);
        Ok(steps)
    }
}

impl Core {
    fn steps(
        &self,
        session: &SessionFacts,
        filter: &ReplayFilter,
        shown: Position,
        views: &mut Views,
    ) -> Result<Vec<Step>> {
        let kind = |name: &String| {
            let known = EventView::KINDS.iter().find(|kind| kind.eq_ignore_ascii_case(name));
            known.copied().ok_or_else(|| Invalid::Kind(Name::new(name)))
        };
        let kinds = filter.kinds.iter().map(kind).collect::<Result<Vec<_>, _>>()?;
        let paths =
            Vec::from_iter(filter.paths.iter().flat_map(|path| self.identities(&session.absolute(path))));
        let is_wanted =
            |path: &CanonicalPath| paths.is_empty() || paths.iter().any(|top| path.is_within(top));
        self.read(|snapshot| {
            session.rows(snapshot)?;
            let (names, mut steps, mut rows) = (Names::new(snapshot)?, Vec::new(), 0);
            let through = filter.to.into_iter().chain(session.at).min().unwrap_or(Position::MAX);
            snapshot.each(
                Selection { after: views.folded, through, root: Some(session.root) },
                |record| {
                    let is_shown = record.position > shown
                        && (kinds.is_empty() || kinds.contains(&record.event.name()))
                        && names.concerns(record, session)?;
                    let has_files = is_shown && !names.is_collapsed(record.session)?;
                    let touched = if has_files { views.touched(session.no, record)? } else { Vec::new() };
                    let files =
                        Vec::from_iter(touched.into_iter().filter(|target| is_wanted(target.canonical())));
                    if !is_shown || files.is_empty() && !paths.is_empty() {
                        return views.fold(record).map(ControlFlow::Continue);
                    }
                    let mut event = EventView::of(record, &names)?;
                    let mut resources = record.event.resources();
                    event.receipts.retain(|_| {
                        resources.next().is_some_and(|found| is_wanted(found.target.canonical()))
                    });
                    rows += files.len().max(1) as u64;
                    steps.push(Step { event, changes: views.step(session.no, record, &files)? });
                    Ok::<_, Error>(if rows < self.limits().max_page_rows {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    })
                },
            )?;
            Ok(steps)
        })
    }
}

/// One root's views, in memory. The history of paths needs none: an event adds its receipts to it.
#[derive(Default)]
struct Views {
    folded: Position,
    lineage: Lineage,
    net: NetState,
    conflicts: Conflicts,
    evidence: EvidenceIndex,
    gate: Gate,
    calls: Calls,
}

/// A view, a field, and its value.
type Fact = (&'static str, &'static str, Option<Name>);

fn fact<P: Projector>(field: &'static str, value: Option<impl Display>) -> Fact {
    (P::NAME, field, value.map(|value| Name::new(&value.to_string())))
}

impl Views {
    fn fold(&mut self, record: &Record) -> Result<()> {
        self.folded = record.position;
        self.lineage.fold(record)?;
        self.net.fold(record)?;
        self.conflicts.fold(record)?;
        self.evidence.fold(record)?;
        self.gate.fold(record)?;
        Ok(self.calls.fold(record)?)
    }

    /// The files whose rows `record` may change.
    fn touched(&self, scope: SessionNo, record: &Record) -> Result<Vec<Target>> {
        Ok(match &record.event {
            Event::Observed(observed) => {
                Vec::from_iter(self.net.row(scope, &observed.path)?.map(|row| row.target))
            }
            Event::EvidenceExpired(_) => {
                self.net.rows(scope, None)?.map(|row| Ok(row?.target)).collect::<Result<_>>()?
            }
            event => event.resources().map(|resource| resource.target.clone()).collect(),
        })
    }

    /// Folds `record`, and returns what that changed.
    fn step(&mut self, scope: SessionNo, record: &Record, files: &[Target]) -> Result<Vec<ViewChange>> {
        let subjects = || [None].into_iter().chain(files.iter().map(Some));
        let facts = |views: &Self| -> Result<Vec<_>> {
            let of = |file: Option<&Target>| match file {
                Some(file) => views.file_facts(scope, record.root, file.canonical()),
                None => views.session_facts(scope, record),
            };
            subjects().map(of).collect()
        };
        let before = facts(self)?;
        self.fold(record)?;
        let mut changes = Vec::new();
        for ((file, before), after) in subjects().zip(before).zip(facts(self)?) {
            for ((view, field, before), (.., after)) in before.into_iter().zip(after).filter(|(a, b)| a != b)
            {
                changes.push(ViewChange { view, path: file.map(Target::logical), field, before, after });
            }
        }
        Ok(changes)
    }

    fn session_facts(&self, scope: SessionNo, record: &Record) -> Result<Vec<Fact>> {
        let (session, root) = (self.lineage.session(record.session)?, self.lineage.root(record.root)?);
        let call = match &record.event {
            Event::CallClosed(CallClosed { call, .. })
            | Event::Audited(Audited { call, .. })
            | Event::Judged(Judged { call, .. }) => *call,
            _ => record.position,
        };
        let call = self.calls.call(call)?;
        Ok(vec![
            fact::<Lineage>("state", session.as_ref().map(|session| session.state)),
            fact::<Lineage>("branch", session.and_then(|session| session.workspace.branch)),
            fact::<Lineage>("mode", root.as_ref().map(|root| root.mode)),
            fact::<Lineage>("gaps", Some(root.map_or(0, |root| root.gaps))),
            fact::<Gate>("open", Some(self.gate.open_in(Some(record.root))?.len())),
            fact::<Gate>("denials", Some(self.gate.usage(record.root)?.denials)),
            fact::<Calls>("unknown", Some(self.calls.count(scope)?)),
            fact::<Calls>("outcome", call.as_ref().map(|call| call.outcome)),
            fact::<Calls>("audit", call.and_then(|call| call.audit)),
        ])
    }

    fn file_facts(&self, scope: SessionNo, root: RootNo, path: &CanonicalPath) -> Result<Vec<Fact>> {
        let (row, conflict) = (self.net.row(scope, path)?, self.conflicts.row(scope, path)?);
        let (row, conflict) = (row.as_ref(), conflict.as_ref());
        let change = row.and_then(|row| row.change.as_ref());
        let evidence =
            |state: Option<&State>| state.map(|state| self.evidence.availability(root, state)).transpose();
        Ok(vec![
            fact::<NetState>("net", row.map(NetRow::net)),
            fact::<NetState>(
                "outcome",
                row.map(|row| if row.open > 0 { Outcome::Pending } else { row.outcome }),
            ),
            fact::<NetState>("confidence", row.map(|row| row.confidence)),
            fact::<History>("receipts", row.map(|row| row.receipts + u64::from(row.open))),
            fact::<Conflicts>("kind", conflict.and_then(ConflictRow::kind)),
            fact::<Conflicts>("lines", conflict.and_then(|row| row.departure?.lines)),
            fact::<EvidenceIndex>(
                "first",
                evidence(change.map(|change| &change.first).filter(|s| s.file().is_some()))?,
            ),
            fact::<EvidenceIndex>(
                "last",
                evidence(change.map(|change| &change.last).filter(|s| s.file().is_some()))?,
            ),
        ])
    }
}
