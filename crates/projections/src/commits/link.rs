//! Grades and ranks the links of a commit.

use super::{Join, Party, Sighting};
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
    pub party: &'a Party,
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
    pub edits: Vec<(&'a [u8], AppliedEdit)>,
    /// The commit's paths that the party changed at any time.
    pub shared: Vec<&'a [u8]>,
}

impl Join {
    /// The link of a party that has changed the `shared` paths of a commit. Its edits are left to add.
    pub fn link<'a>(&'a self, commit: usize, party: &'a Party, shared: Vec<&'a [u8]>) -> Link<'a> {
        let is_named = self.named(commit).any(|(root, session)| party.covers(root, session));
        let call = self.sighting(commit, party);
        let (kind, confidence) = match party.has_in_window(&self.recorded.commits[commit]) {
            _ if is_named => (LinkKind::Explicit, LinkConfidence::Explicit),
            _ if call.is_some() => (LinkKind::ObservedCommit, LinkConfidence::High),
            true if !shared.is_empty() => (LinkKind::ObservedOverlap, LinkConfidence::High),
            true if party.is_here => (LinkKind::Candidate, LinkConfidence::Medium),
            true => (LinkKind::Candidate, LinkConfidence::Low),
            false => (LinkKind::FileContext, LinkConfidence::None),
        };
        let is_ambiguous = kind == LinkKind::ObservedCommit
            && self.calls_of(commit).any(|(_, call)| !party.covers(call.root, call.session));
        let is_surplus = kind == LinkKind::ObservedCommit && call.is_some_and(|(by, _)| by.is_surplus);
        Link { party, kind, confidence, call, is_ambiguous, is_surplus, edits: Vec::new(), shared }
    }
}

impl<'a> Link<'a> {
    /// Its place among the links of `commit`, the best first.
    pub fn rank(&self, commit: &Commit) -> impl Ord + use<'a> {
        let distance = self.party.started.since(commit.time).max(commit.time.since(self.party.active));
        (self.confidence, self.call.is_none(), Reverse(self.shared.len()), distance, &self.party.id)
    }
}
