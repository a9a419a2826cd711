//! Turns the paths that a caller names into targets, and says which may be touched.

use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Change, Denial, Error, Invalid, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use whodid_events::{CanonicalPath, DenialKind, LogicalPath, Target, Verb};
use whodid_workspace::{Leaf, Resolved};

/// A path that a request names, and where it led.
#[derive(Clone)]
pub(crate) struct Endpoint {
    /// The caller's path, made absolute.
    pub named: PathBuf,
    pub verb: Verb,
    pub target: Target,
    /// How many of its nearest ancestors were not folders.
    pub missing_parents: usize,
    pub is_folder: bool,
}

impl Endpoint {
    /// The missing ancestors, outermost first.
    pub fn parents(&self) -> Vec<CanonicalPath> {
        let mut parents: Vec<_> = self.target.canonical().ancestors().take(self.missing_parents).collect();
        parents.reverse();
        parents
    }
}

impl SessionFacts {
    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.folder.as_path().join(path).components().collect()
    }
}

impl Core {
    /// Where each path of `change` leads now.
    pub fn endpoints(&self, session: &SessionFacts, change: &Change) -> Result<Vec<Endpoint>> {
        let endpoint = |(named, verb, leaf)| match self.endpoint(session, named, verb, leaf) {
            Ok(found) if found.target.canonical().as_path() == named => Ok(found),
            _ if change.physical => self.below_link(session, named, verb),
            found => found,
        };
        change.paths().map(endpoint).collect()
    }

    /// A physical path that leads elsewhere. It names nothing until a step has put a folder in the
    /// place of the link on its way, which the planner checks.
    fn below_link(&self, session: &SessionFacts, path: &Path, verb: Verb) -> Result<Endpoint> {
        let target = Target::new(CanonicalPath::new(path), self.logical(session, path));
        let is_folder = |folder: &Path| {
            wait(self.provider.resolve(folder, Leaf::Keep))
                .is_ok_and(|found| found.is_folder && found.path.as_path() == folder)
        };
        match path.ancestors().skip(1).position(is_folder) {
            Some(missing_parents @ 1..) => {
                Ok(Endpoint { named: path.into(), verb, target, missing_parents, is_folder: false })
            }
            _ => Err(Denial::at(DenialKind::TargetMoved, target.logical())),
        }
    }

    pub fn endpoint(&self, session: &SessionFacts, path: &Path, verb: Verb, leaf: Leaf) -> Result<Endpoint> {
        if path.as_os_str().is_empty() || path.as_os_str().as_bytes().contains(&0) {
            return Err(Invalid::Path.into());
        }
        let named = session.absolute(path);
        let resolved = self.resolve_for(session, &named, leaf)?;
        // The caller's name stands, unless it is a detour or reaches the workspace by another name.
        let is_detour = named.components().any(|part| part == Component::ParentDir);
        let is_alias = resolved.path.is_within(&session.root_folder)
            && !named.starts_with(session.root_folder.as_path());
        let logical =
            self.logical(session, if is_detour || is_alias { resolved.path.as_path() } else { &named });
        let target = Target::new(resolved.path, logical);
        Ok(Endpoint {
            named,
            verb,
            target,
            missing_parents: resolved.missing_parents,
            is_folder: resolved.is_folder,
        })
    }

    /// Resolves an absolute path. An error names it as `session` would.
    pub fn resolve_for(&self, session: &SessionFacts, path: &Path, leaf: Leaf) -> Result<Resolved> {
        wait(self.provider.resolve(path, leaf))
            .map_err(|source| Error::Path { path: self.logical(session, path), source })
    }

    pub fn logical(&self, session: &SessionFacts, absolute: &Path) -> LogicalPath {
        LogicalPath::new(absolute, &session.root_folder, self.home.as_deref())
    }

    /// The absolute path that a logical one stands for.
    pub fn named(&self, session: &SessionFacts, logical: &LogicalPath) -> PathBuf {
        match (logical.as_path().strip_prefix("~"), &self.home) {
            (Ok(below), Some(home)) => home.join(below),
            _ => session.root_folder.as_path().join(logical.as_path()),
        }
    }

    /// Authorisation is by the physical target.
    pub fn check_reach(&self, session: &SessionFacts, endpoint: &Endpoint) -> Result<()> {
        let (path, deny) =
            (endpoint.target.canonical(), |kind| Err(Denial::at(kind, endpoint.target.logical())));
        let takes_content = matches!(endpoint.verb, Verb::Move | Verb::Delete | Verb::Trash | Verb::Chmod);
        if path.is_within(&self.own_storage) || takes_content && self.own_storage.is_within(path) {
            return deny(DenialKind::OwnStorage);
        }
        let parents = endpoint.parents();
        let outermost = parents.first().unwrap_or(path);
        // A workspace's own entry belongs to the folder above it.
        let removes_top = |folder| path == folder && takes_content && endpoint.verb != Verb::Chmod;
        let mut folders = [&session.folder].into_iter().chain(&session.reach).chain(&self.granted);
        if folders.any(|folder| outermost.is_within(folder) && !removes_top(folder)) {
            Ok(())
        } else {
            deny(DenialKind::Outside)
        }
    }
}
