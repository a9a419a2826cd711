//! Grades and ranks the links of a commit.

use super::spans::PathEdits;
use super::{Join, Sighting, WINDOW, last_instant};
use crate::views::{AppliedEdit, CommitCall};
use std::cmp::Reverse;
use whodid_events::*;

words! {
    /// What ties a commit to a session, from the strongest to the weakest.
    pub enum LinkKind {
        /// A trailer of the commit names the session.
        Explicit = "explicit",
        /// It was made during one of the session's calls that create commits.
        ObservedCommit = "observed-commit",
        /// It was made in the session's window, and has a path that the session changed.
        ObservedOverlap = "observed-overlap",
        /// It was made in the session's window.
        Candidate = "candidate",
        /// It has a path that the session changed.
        FileContext = "file-context",
    }
}

words! {
    /// How much a link's evidence carries.
    pub enum LinkStrength {
        /// The commit itself says so.
        Direct = "direct",
        /// It was seen being made.
        Observed = "observed",
        /// It may be related.
        Candidate = "candidate",
        /// It is only about the same files.
        Contextual = "contextual",
    }
}

words! {
    /// How sure a link is, from the most to the least.
    pub enum LinkConfidence {
        /// A trailer says so.
        Explicit = "explicit",
        /// A call made it, or both its time and a path fit.
        High = "high",
        /// Its time fits, and the session works in its repository.
        Medium = "medium",
        /// Only its time fits.
        Low = "low",
        /// Its time does not fit.
        None = "none",
    }
}

impl LinkKind {
    /// Whether the session is taken to have made the commit.
    pub fn is_direct(self) -> bool {
        self <= Self::ObservedCommit
    }

    /// How much this kind of evidence carries.
    pub fn strength(self) -> LinkStrength {
        match self {
            Self::Explicit => LinkStrength::Direct,
            Self::ObservedCommit => LinkStrength::Observed,
            Self::ObservedOverlap | Self::Candidate => LinkStrength::Candidate,
            Self::FileContext => LinkStrength::Contextual,
        }
    }
}

/// What ties one commit to one party.
#[derive(Debug, Clone)]
pub struct Link<'a> {
    /// The party.
    pub party: usize,
    /// The kind of tie.
    pub kind: LinkKind,
    /// How sure it is.
    pub confidence: LinkConfidence,
    /// The party's call that made the commit.
    pub call: Option<(Sighting, &'a CommitCall)>,
    /// Whether a call outside the party fits the commit just as well.
    pub is_ambiguous: bool,
    /// Whether more commits fit its call than that can make.
    pub is_surplus: bool,
    /// The edits in the span that the commit ends, of paths that it has.
    pub edits: Vec<(&'a [u8], &'a AppliedEdit)>,
    /// The commit's paths that the party changed at any time.
    pub shared: Vec<&'a [u8]>,
}

/// Which links to look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those of medium confidence and above.
    Likely,
    /// All.
    All,
}

impl<'a> Join<'a> {
    /// The ranked links of each of `commits`, which are in order, each with the paths that it changes.
    pub fn links(&self, commits: &[(usize, &[CommitPath])], reach: Reach) -> Vec<Vec<Link<'a>>> {
        let mut rivals: Vec<_> = commits.iter().map(|(commit, _)| self.direct[*commit].clone()).collect();
        let commit = |(index, _): &(usize, _)| &self.recorded.commits[*index];
        for (index, party) in self.recorded.parties.iter().enumerate() {
            let first = commits.partition_point(|at| last_instant(commit(at)) < party.started);
            let count = commits[first..].partition_point(|at| commit(at).time <= party.active + WINDOW);
            rivals[first..first + count].iter_mut().for_each(|rivals| rivals.push(index));
        }
        let ranked = commits.iter().zip(rivals).map(|(&(commit, paths), mut rivals)| {
            let edited = paths.iter().filter_map(|changed| self.paths.get_key_value(&changed.path[..]));
            let edited: Vec<_> = edited.map(|(path, edits)| (*path, edits)).collect();
            if reach == Reach::All {
                rivals.extend(edited.iter().flat_map(|(_, edits)| edits.parties()));
            }
            rivals.sort_unstable();
            rivals.dedup();
            let shared = shared_with(&rivals, &edited);
            let links =
                rivals.into_iter().zip(shared).map(|(party, shared)| self.link(commit, party, &shared));
            let is_wanted = |link: &Link| reach == Reach::All || link.confidence <= LinkConfidence::Medium;
            let mut links: Vec<_> = links.filter(is_wanted).collect();
            links.sort_by_key(|link| self.rank(commit, link));
            links
        });
        ranked.collect()
    }

    fn link(&self, commit: usize, party: usize, shared: &[Edited<'_, 'a>]) -> Link<'a> {
        let (who, call) = (&self.recorded.parties[party], self.sighting(commit, party));
        let in_span = shared
            .iter()
            .flat_map(|(path, edits)| edits.in_span(party, commit).iter().map(|placed| (*path, placed.edit)));
        let (edits, shared) = (in_span.collect(), Vec::from_iter(shared.iter().map(|(path, _)| *path)));
        let (kind, confidence) = match (self.is_direct(commit, party), self.is_in_window(commit, party)) {
            (true, _) if self.is_named(commit, party) => (LinkKind::Explicit, LinkConfidence::Explicit),
            (true, _) => (LinkKind::ObservedCommit, LinkConfidence::High),
            (false, true) if !shared.is_empty() => (LinkKind::ObservedOverlap, LinkConfidence::High),
            (false, true) if who.is_here => (LinkKind::Candidate, LinkConfidence::Medium),
            (false, true) => (LinkKind::Candidate, LinkConfidence::Low),
            (false, false) => (LinkKind::FileContext, LinkConfidence::None),
        };
        let mut makers = self.makers[commit].iter().map(|sighting| &self.recorded.calls[sighting.call]);
        let is_ambiguous =
            kind == LinkKind::ObservedCommit && makers.any(|call| !who.covers(call.root, call.session));
        let is_surplus = kind == LinkKind::ObservedCommit && call.is_some_and(|(by, _)| by.is_surplus);
        Link { party, kind, confidence, call, is_ambiguous, is_surplus, edits, shared }
    }

    fn is_named(&self, commit: usize, party: usize) -> bool {
        let mut named = self.recorded.named.get(&commit).into_iter().flatten();
        named.any(|(root, session)| self.recorded.parties[party].covers(*root, *session))
    }

    fn rank(&self, commit: usize, link: &Link) -> impl Ord + use<'a> {
        let (time, party) = (self.recorded.commits[commit].time, &self.recorded.parties[link.party]);
        let distance = party.started.since(time).max(time.since(party.active));
        (link.confidence, link.call.is_none(), Reverse(link.shared.len()), distance, &party.id)
    }
}

/// A path of a commit, and every recorded edit of it.
type Edited<'j, 'a> = (&'a [u8], &'j PathEdits<'a>);

/// The paths that each of `parties`, which are sorted, has changed. A commit may have a great many
/// paths and parties, and a path a great many edits, so each path goes by the shorter list.
fn shared_with<'j, 'a>(parties: &[usize], edited: &[Edited<'j, 'a>]) -> Vec<Vec<Edited<'j, 'a>>> {
    let mut shared = vec![Vec::new(); parties.len()];
    for &(path, edits) in edited {
        let add = |place: usize| shared[place].push((path, edits));
        if edits.count() < parties.len() {
            edits.parties().filter_map(|party| parties.binary_search(&party).ok()).for_each(add);
        } else {
            (0..parties.len()).filter(|place| !edits.of(parties[*place]).is_empty()).for_each(add);
        }
    }
    shared
}
