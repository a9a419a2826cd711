//! After a guarded run: gathers all that changed, from the files, from Git and from receipts.

use super::preflight::Watched;
use super::verdict::{Findings, Validation, Writer};
use super::{Ending, Standing};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::trace::Seen;
use crate::{NotSeen, Result, audit, query};
use std::collections::BTreeSet;
use whodid_events::*;
use whodid_projections::views::NetState;
use whodid_workspace::{Comparison, Difference, Leaf, Region};

impl Core {
    pub(super) fn validate(
        &self,
        session: &SessionFacts,
        watched: &Watched,
        ending: &Ending,
    ) -> Result<Validation> {
        let (call, mut findings) = (watched.call, Findings::new());
        let compare = || self.compare_since(session, call, self.guard_budget());
        let (seen, mut comparison) = match &watched.traced {
            Some(traced) => traced.settle(self, compare),
            None => (None, compare()),
        };
        self.follow_new_links(session, watched, &mut comparison);
        match watched.checkout.as_ref().map(|checkout| checkout.as_ref().ok()?.changed_since().ok()) {
            Some(Some(paths)) => findings.extend(paths.into_iter().map(|path| (path, Writer::Unknown))),
            Some(None) => comparison.unseen.push((UnseenKind::Git, None)),
            None => {}
        }
        let (comparison, in_git) = (comparison.in_order(), findings.keys().cloned().collect());
        self.query(session, |view| add_writers(view, watched, &comparison.differences, &mut findings))?;
        for path in &ending.reported {
            let [itself, target] = [Leaf::Keep, Leaf::Follow]
                .map(|leaf| self.resolve_for(session, &watched.folder.join(path), leaf));
            let written_through = target.ok().filter(|target| findings.contains_key(&target.path));
            for found in [itself?].into_iter().chain(written_through) {
                findings.insert(found.path, Writer::Run(session.id.clone()));
            }
        }
        let has_gap = comparison.unseen.iter().any(|(kind, place)| match kind {
            UnseenKind::Unreadable | UnseenKind::Ignored => {
                !place.as_ref().is_some_and(|place| watched.scope.excuses(place))
            }
            kind => kind.is_gap(),
        });
        let comparison = match &seen {
            Some(seen) => seen.without_ignored(comparison),
            None => comparison,
        };
        let audit = self.audit(session, call, &comparison)?;
        let name = |path: &CanonicalPath| SeenPath(self.logical(session, path.as_path()));
        let excused = seen
            .as_ref()
            .filter(|_| watched.own_writes_only)
            .map(|seen| excuse(seen, &in_git, watched, &mut findings));
        let mut judged = Validation::judge(session.id.clone(), &watched.scope, findings, has_gap, name);
        if let Some(seen) = seen {
            judged.add_trace(seen, &excused.unwrap_or_default(), name);
        }
        let validation = Validation { exit: ending.exit, not_seen: NotSeen::by(&audit), ..judged };
        let judged = validation.event(call, self.limits().audit_paths);
        if !self.end_call(
            session,
            CallClosed::new(call, ending.outcome),
            vec![audit.into(), judged.clone().into()],
        )? {
            self.append(session, judged)?;
        }
        Ok(validation)
    }

    /// What a link made during the run leads to has no baseline, so its times must tell.
    fn follow_new_links(&self, session: &SessionFacts, watched: &Watched, comparison: &mut Comparison) {
        let links = comparison.differences.iter().filter(|difference| {
            difference.after.is_some_and(|now| now.kind == Some(Kind::Symlink))
                && watched.scope.contains(&difference.path)
        });
        let watches = self.beyond(session, watched, links.map(|link| &link.path));
        if watches.is_empty() {
            return;
        }
        match wait(self.probe.written_since(session.baseline(watched.call), &watches, self.guard_budget())) {
            Ok(Comparison { differences, unseen }) => {
                comparison.differences.extend(differences);
                comparison.unseen.extend(unseen);
            }
            Err(_) => comparison.unseen.push((UnseenKind::NoBaseline, None)),
        }
    }
}

/// Takes out of `findings`, and returns, the changes outside the scope that a whole trace shows not
/// to be the run's. What was staged or committed may be the run's doing if it wrote in Git's folder.
fn excuse(
    seen: &Seen,
    in_git: &BTreeSet<CanonicalPath>,
    watched: &Watched,
    findings: &mut Findings,
) -> Vec<CanonicalPath> {
    let others = findings.extract_if(.., |path, writer| {
        let may_be_own = matches!(writer, Writer::Run(_))
            || !seen.is_whole()
            || seen.wrote_in_git && in_git.contains(path);
        !may_be_own && watched.scope.standing(path) == Standing::Outside
    });
    others.map(|(path, _)| path).collect()
}

/// Adds each difference with the session whose receipts explain it, and then all that the run's own
/// receipts name, even if it has been put back.
fn add_writers(
    view: &query::Scope,
    watched: &Watched,
    differences: &[Difference],
    findings: &mut Findings,
) -> Result<()> {
    let is_needed_folder = |difference: &Difference| {
        let is_new_folder = difference.before.is_none()
            && difference.after.is_some_and(|now| now.kind == Some(Kind::Directory));
        is_new_folder && watched.scope.needs(&difference.path)
    };
    for difference in differences.iter().filter(|difference| !is_needed_folder(difference)) {
        let by = audit::writer(view.snapshot, watched.call, difference)?
            .map(|no| view.names.id(no))
            .transpose()?;
        findings.insert(difference.path.clone(), by.map_or(Writer::Unknown, Writer::Other));
    }
    let net = view.snapshot.view::<NetState>()?;
    for row in net.rows(view.session.no, None)? {
        let row = row?;
        let latest =
            row.change.as_ref().map(|change| change.latest).filter(|latest| latest.position > watched.call);
        // A trace can't tell a missing parent from any other new folder.
        let may_be_parent = row.confidence == Confidence::Traced && row.net() == Net::Added;
        let leads_in = |folder| {
            watched.scope.needs(folder)
                || may_be_parent && watched.scope.reaches(folder) && !watched.scope.contains(folder)
        };
        let is_implied = row.implicit || row.kind == Kind::Directory && leads_in(row.target.canonical());
        // An interrupted operation shows that the file differs, and not who wrote it.
        if let Some(latest) = latest.filter(|_| !is_implied)
            && query::receipt(view.snapshot, latest)?.outcome != Outcome::Interrupted
        {
            let by = view.names.id(query::record(view.snapshot, latest.position)?.session)?;
            findings.insert(row.target.canonical().clone(), Writer::Run(by));
        }
    }
    Ok(())
}
