//! Before a guarded run: its baseline, and the reasons not to start it.

use super::scope::{Standing, WriteScope};
use super::{Guard, Validation};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::trace::Traced;
use crate::{Call, Error, Result, StoreError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use whodid_events::*;
use whodid_workspace::{Checkout, Depth, Leaf, ReadLimits, Region, ScanBudget, Watch};

/// What a run is judged against.
pub(crate) struct Watched {
    pub call: Position,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub scope: Arc<WriteScope>,
    /// `None` where Git has no bearing on the verdict.
    pub checkout: Option<std::io::Result<Box<dyn Checkout>>>,
    /// What links in the scope lead to, outside the workspace.
    pub linked: Vec<Watch>,
    pub traced: Option<Traced>,
    pub own_writes_only: bool,
}

type Refusal = (Reason, Vec<CanonicalPath>);

impl Core {
    pub fn guard_budget(&self) -> ScanBudget {
        ScanBudget {
            entries: self.limits().guard_entries,
            time: self.limits().guard_time,
            ..self.hook_budget()
        }
    }

    pub(super) fn preflight(
        self: &Arc<Self>,
        session: &Arc<SessionFacts>,
        guard: &Guard,
        call: &Call,
    ) -> Result<Result<Watched, Validation>> {
        let folder = session.absolute(call.folder.as_deref().unwrap_or(Path::new(".")));
        let scope = Arc::new(self.write_scope(session, guard, &folder)?);
        let is_in_git = self.locate(session.folder.as_path())?.repository.is_some();
        let is_refused = scope.is_limited() && !is_in_git && !guard.no_git;
        let open = || {
            let waiting = Validation::new(session.id.clone(), Reason::NotValidated);
            let call = self.open_run(session, call, &|call| Some(waiting.event(call, 0).into()))?;
            let watches = (!is_refused).then(|| self.watch(session.folder.clone(), Depth::Thorough));
            wait(self.probe.watch(session.baseline(call), watches.as_slice(), self.guard_budget()))
                .map_err(StoreError::from)?;
            Ok::<_, Error>(call)
        };
        let (checkout, call) = if scope.is_limited() && is_in_git {
            let (checkout, call) = meanwhile(self.probe.checkout(&session.folder, &*scope), open);
            (Some(checkout), call?)
        } else {
            (None, open()?)
        };
        let (linked, own_writes_only) = (Vec::new(), guard.own_writes_only);
        let mut watched = Watched { call, folder, scope, checkout, linked, traced: None, own_writes_only };
        let mut refusal = if is_refused {
            Some((Reason::NotGit, Vec::new()))
        } else {
            let present = self.widen_baseline(session, &mut watched).map_err(StoreError::from)?;
            watched.dirt(&present).filter(|_| !guard.allow_dirty)
        };
        if refusal.is_none() && guard.tracing.is_some() {
            match self.start_trace((session, call), guard, &watched.scope)? {
                Ok(traced) => watched.traced = Some(traced),
                Err(reason) => refusal = Some((reason, Vec::new())),
            }
        }
        let Some((reason, dirty)) = refusal else { return Ok(Ok(watched)) };
        let dirty = dirty.iter().map(|path| SeenPath(self.logical(session, path.as_path()))).collect();
        let refusal = Validation { dirty, ..Validation::new(session.id.clone(), reason) };
        let judged = refusal.event(call, self.limits().audit_paths);
        self.end_call(session, CallClosed::new(call, Outcome::Denied), vec![judged.into()])?;
        Ok(Err(refusal))
    }

    fn write_scope(&self, session: &SessionFacts, guard: &Guard, folder: &Path) -> Result<WriteScope> {
        let resolve = |path: &Path| {
            let found = self.resolve_for(session, &folder.join(path), Leaf::Follow)?;
            let read = wait(self.provider.read(&found.path, ReadLimits { content: 0, hashed: 0 }));
            Ok((found, read.is_ok_and(|read| !read.state.is_absent())))
        };
        let guard = &self.probe.redirections().iter().fold(guard.clone(), Guard::output);
        let mut scope = WriteScope::new(guard, &session.folder, &resolve)?;
        if guard.tracing.is_some() {
            scope.add_scratch(guard, &self.tracer.scratch(), &session.folder, &resolve)?;
        }
        Ok(scope)
    }

    /// Adds Git's settings and what links lead to. Returns the files and links that are in the scope.
    fn widen_baseline(
        &self,
        session: &SessionFacts,
        watched: &mut Watched,
    ) -> std::io::Result<Vec<CanonicalPath>> {
        let (baseline, scope) = (session.baseline(watched.call), &watched.scope);
        let mut watches: Vec<Watch> = Vec::new();
        for (folder, depth) in watched.checkout.iter().flatten().flat_map(|checkout| checkout.settings()) {
            if folder != session.folder && watches.iter().all(|watch| watch.path != folder) {
                watches.push(self.watch(folder, depth));
            }
        }
        let add = |watches: &[Watch]| match watches {
            [] => Ok(()),
            _ => wait(self.probe.watch(baseline, watches, self.guard_budget())),
        };
        add(&watches)?;
        let mut present = wait(self.probe.list(baseline, &|folder| scope.reaches(folder)))?;
        present.retain(|(path, _)| scope.contains(path));
        let links = present.iter().filter(|(_, kind)| *kind == Kind::Symlink).map(|(link, _)| link);
        watched.linked = self.beyond(session, watched, links);
        add(&watched.linked)?;
        Ok(present.into_iter().map(|(path, _)| path).collect())
    }

    /// Watches for where `links` lead, unless that is watched already or may be written.
    pub(super) fn beyond<'a>(
        &self,
        session: &SessionFacts,
        watched: &Watched,
        links: impl Iterator<Item = &'a CanonicalPath>,
    ) -> Vec<Watch> {
        // Nothing can be written through a link that can't be resolved.
        let targets = links
            .filter_map(|link| Some(wait(self.provider.resolve(link.as_path(), Leaf::Follow)).ok()?.path));
        let mut watches: Vec<Watch> = Vec::new();
        for target in std::collections::BTreeSet::from_iter(targets) {
            let others = watched.linked.iter().chain(&watches).map(|watch| &watch.path);
            let is_covered = [&session.folder, &self.own_storage]
                .into_iter()
                .chain(others)
                .any(|folder| target.is_within(folder));
            if !is_covered && watched.scope.standing(&target) == Standing::Outside {
                let mut watch = self.watch(target, Depth::Stat);
                watch.except.push(session.folder.clone());
                watches.push(watch);
            }
        }
        watches
    }
}

/// Waits for a port on another thread while this one does `work`.
fn meanwhile<P: Send, T>(
    port: impl Future<Output = std::io::Result<P>> + Send,
    work: impl FnOnce() -> T,
) -> (std::io::Result<P>, T) {
    let runtime = tokio::runtime::Handle::current();
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, || runtime.block_on(port));
        let done = work();
        (other.and_then(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))), done)
    })
}

impl Watched {
    fn dirt(&self, present: &[CanonicalPath]) -> Option<Refusal> {
        let found = self
            .checkout
            .as_ref()?
            .as_ref()
            .ok()
            .and_then(|checkout| checkout.uncommitted(&*self.scope, present).ok());
        let Some(mut dirty) = found else { return Some((Reason::GitUnreadable, Vec::new())) };
        dirty.retain(|path| !self.scope.is_output(path));
        dirty.sort_unstable();
        dirty.dedup();
        (!dirty.is_empty()).then_some((Reason::DirtyScope, dirty))
    }
}
