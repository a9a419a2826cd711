//! From two readings of each path to receipts. Nothing here reads a file or the log.

use super::entry::{Entry, Sighting};
use super::owner::Owner;
use crate::gate::{Version, skip_evidence};
use foldhash::HashMap;
use std::sync::Arc;
use whodid_events::*;
use whodid_store::Durability;
use whodid_workspace::Act;

/// An event holds the receipts of so many changes, since a look-up of one decodes them all.
const CHANGES_PER_EVENT: usize = 500;

/// A path, and what the run left there.
pub(super) type Change = (Entry, Sighting);

/// Events that are ready to be appended.
#[derive(Default)]
pub(super) struct Batch {
    pub events: Vec<(Arc<Owner>, Settled)>,
    pub evidence: Vec<(Version, Durability)>,
    /// The room for evidence that no preimage needs.
    pub spare: u64,
}

impl Batch {
    /// No path may be in `changes` twice.
    pub fn add(&mut self, changes: Vec<Change>) {
        let mut changes = with_sources(changes);
        changes.sort_by(|((a, _), _), ((b, _), _)| (a.began, a.path()).cmp(&(b.began, b.path())));
        // Commits are linked by the second in which an event's work began.
        let occasion = |entry: &Entry| (entry.owner.call, entry.began.0 / 1000);
        let alike = changes.chunk_by_mut(|((a, _), _), ((b, _), _)| occasion(a) == occasion(b));
        for changes in alike.flat_map(|alike| alike.chunks_mut(CHANGES_PER_EVENT)) {
            let (Entry { owner, began, .. }, _) = &changes[0].0;
            let (owner, began, mut receipts) = (owner.clone(), *began, Vec::new());
            for (change, source) in changes {
                match source {
                    Some(source) => receipts.extend(self.moved(source, change)),
                    None => receipts.push(self.in_place(change)),
                }
            }
            let settled = Settled::new(Basis::Call(owner.call), began, owner.route.clone(), receipts);
            self.events.push((owner, settled));
        }
    }

    fn in_place(&mut self, change: &mut Change) -> Receipt {
        let (Entry { before, .. }, after) = change;
        let hunks = before.version.hunks_to(&after.version);
        let verb = match after.state() {
            State::Absent => Verb::Delete,
            state if state.has_same_content(before.state()) => {
                [before, after].into_iter().for_each(Sighting::let_content_go);
                Verb::Chmod
            }
            State::Directory { .. } => Verb::Mkdir,
            State::Symlink(_) => Verb::Symlink,
            _ => Verb::Write,
        };
        self.receipt(change, (verb, Role::Target, None), hunks)
    }

    fn moved(&mut self, source: &mut Change, destination: &mut Change) -> [Receipt; 2] {
        let (from, to) = (source.0.target.clone(), destination.0.target.clone());
        let mut ends = [&mut source.0.before, &mut destination.1];
        let hunks = ends[0].version.hunks_to(&ends[1].version);
        if ends[0].state().has_same_content(ends[1].state()) {
            ends.iter_mut().for_each(|end| end.let_content_go());
        }
        // Under either name, a file that is withheld under one is withheld.
        for end in ends.into_iter().filter(|_| from.is_sensitive() || to.is_sensitive()) {
            if let State::File(file) = &mut end.version.state {
                file.keeping = Keeping::SensitivePath;
            }
        }
        [
            self.receipt(source, (Verb::Move, Role::Source, Some(to)), Some(Vec::new())),
            self.receipt(destination, (Verb::Move, Role::Destination, Some(from)), hunks),
        ]
    }

    fn receipt(
        &mut self,
        (entry, after): &mut Change,
        (verb, role, peer): (Verb, Role, Option<Target>),
        hunks: Option<Vec<Hunk>>,
    ) -> Receipt {
        match self.spare.checked_sub(after.state().kept().map_or(0, |file| file.size)) {
            Some(spare) => self.spare = spare,
            None => skip_evidence(&mut after.version.state),
        }
        let versions = [(&entry.before, Durability::Synced), (after, Durability::Unsynced)];
        let kept = versions.into_iter().filter(|(seen, _)| seen.state().kept().is_some());
        self.evidence.extend(kept.map(|(seen, durability)| (seen.version.clone(), durability)));
        let resource = Resource {
            after: after.state().clone(),
            peer: peer.map(Box::new),
            ..Resource::new(entry.target.clone(), verb, role, entry.before.state().clone())
        };
        let outcome = if resource.after.is_known() { Outcome::Applied } else { Outcome::Interrupted };
        Receipt { resource, outcome, confidence: Confidence::Traced, hunks, disturbed: entry.is_disturbed }
    }
}

/// Pairs each path at which a file arrived by renames with the one that it left empty.
fn with_sources(changes: Vec<Change>) -> Vec<(Change, Option<Change>)> {
    let (mut sources, mut rest) = (HashMap::default(), Vec::new());
    for change in changes {
        let (entry, after) = &change;
        match entry.before.file.filter(|_| entry.acts.contains(&Act::Leave) && after.state().is_absent()) {
            Some(file) => rest.extend(sources.insert(file, change)),
            None => rest.push(change),
        }
    }
    let mut paired = Vec::from_iter(rest.into_iter().map(|(entry, after)| {
        let file = after.file.filter(|_| entry.acts.contains(&Act::Arrive));
        // A filesystem gives a removed file's inode to the next that is made, of any kind.
        let file = file.filter(|file| {
            sources
                .get(file)
                .is_some_and(|(source, _): &Change| source.before.state().kind() == after.state().kind())
        });
        ((entry, after), file.and_then(|file| sources.remove(&file)))
    }));
    paired.extend(sources.into_values().map(|source| (source, None)));
    paired
}
