//! Follows a lineage's edits to where others have since moved the files.

use super::picture::Done;
use crate::Result;
use crate::query::{Scope, receipt};
use foldhash::{HashMap, HashSet};
use std::collections::hash_map::Entry;
use whodid_events::*;
use whodid_projections::fold::Order;
use whodid_projections::views::History;

/// A file left a path: by a move that stays, to this target, or else in some other way.
type Leaving = (Position, Option<Target>);

impl Scope<'_> {
    /// Gives each edit in `operations` the name that its file has after the moves that stay.
    pub(super) fn follow_moves(&self, operations: &mut [Done]) -> Result<()> {
        let undone: HashSet<_> = operations.iter().map(|done| done.position).collect();
        let mut leavings = HashMap::<CanonicalPath, Vec<Leaving>>::default();
        for Done { position, changes, .. } in operations {
            let is_edit = |change: &&mut Resource| {
                change.verb != Verb::Move && matches!(change.after, State::File(_) | State::Symlink(_))
            };
            for Resource { target, .. } in changes.iter_mut().filter(is_edit) {
                let mut since = *position;
                loop {
                    let known = match leavings.entry(target.canonical().clone()) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(new) => new.insert(self.leavings(target.canonical(), &undone)?),
                    };
                    let Some((at, Some(to))) = known.get(known.partition_point(|(at, _)| *at <= since))
                    else {
                        break;
                    };
                    (since, *target) = (*at, to.clone());
                }
            }
        }
        Ok(())
    }

    fn leavings(&self, path: &CanonicalPath, undone: &HashSet<Position>) -> Result<Vec<Leaving>> {
        let (history, mut leavings) = (self.snapshot.view::<History>()?, Vec::new());
        for entry in history.between(path, (Position(self.session.no.0), Position::MAX), Order::Ascending)? {
            let entry = entry?;
            if entry.is_change && matches!(entry.verb, Verb::Move | Verb::Delete | Verb::Trash) {
                let Resource { role, peer, .. } = receipt(self.snapshot, entry.id)?.resource;
                let to = peer.filter(|_| role == Role::Source && !undone.contains(&entry.id.position));
                // The other lineage's name for it may be relative to another workspace.
                let named = |to: Box<Target>| {
                    Target::new(
                        to.canonical().clone(),
                        self.core.logical(self.session, to.canonical().as_path()),
                    )
                };
                leavings.push((entry.id.position, to.map(named)));
            }
        }
        Ok(leavings)
    }
}
