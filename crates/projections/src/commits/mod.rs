//! Links commits to sessions, as a pure join of what Git says and what was recorded.
//!
//! Making a commit and editing its files are two claims, each with its own evidence.

mod link;
mod makers;
mod spans;

pub use link::{Link, LinkConfidence, LinkKind, LinkStrength};
pub use makers::{Sighting, UNSEEN_END};
pub use spans::Spans;

use crate::views::CommitCall;
use foldhash::{HashMap, HashSet};
use std::{ops::Range, time::Duration};
use whodid_events::*;

/// How far outside a call a committer time may lie. This is for clock skew.
pub const TOLERANCE: Duration = Duration::from_secs(2);
/// How long a session's window stays open after its last activity.
pub const WINDOW: Duration = Duration::from_secs(45 * 60);

/// What tells who made each commit.
pub struct Recorded {
    /// The repository.
    pub repository: FolderTag,
    /// Its worktrees.
    pub worktrees: Vec<Worktree>,
    /// Its commits, oldest first.
    pub commits: Vec<Commit>,
    /// The sessions that each commit's trailers name, by the commit's index.
    pub named: HashMap<usize, Vec<(RootNo, SessionNo)>>,
    /// The calls that may have made a commit.
    pub calls: Vec<CommitCall>,
}

/// A session together with its descendants.
#[derive(Debug, Clone)]
pub struct Party {
    /// The session.
    pub id: SessionId,
    /// Its stream.
    pub root: RootNo,
    /// Unless it is a root, itself and its descendants.
    pub members: Option<HashSet<SessionNo>>,
    /// When it began.
    pub started: Time,
    /// When it last did anything.
    pub active: Time,
    /// Whether it works in this repository.
    pub is_here: bool,
    /// How much of its root is recorded.
    pub mode: Mode,
}

impl Party {
    /// Whether `session`, of the stream `root`, is in this lineage.
    pub fn covers(&self, root: RootNo, session: SessionNo) -> bool {
        root == self.root && self.members.as_ref().is_none_or(|members| members.contains(&session))
    }

    /// Whether one of `sessions`, which are sorted, is in this lineage.
    pub fn is_among(&self, sessions: &[(RootNo, SessionNo)]) -> bool {
        let from_root = &sessions[sessions.partition_point(|(root, _)| *root < self.root)..];
        let mut of_root = from_root.iter().take_while(|(root, _)| *root == self.root);
        of_root.any(|(root, session)| self.covers(*root, *session))
    }

    /// Whether a commit was made in its window.
    pub fn has_in_window(&self, commit: &Commit) -> bool {
        !self.window(std::slice::from_ref(&commit)).is_empty()
    }

    /// Those of `commits`, which are in order, that were made in its window.
    pub fn window(&self, commits: &[&Commit]) -> Range<usize> {
        let first = commits.partition_point(|commit| last_instant(commit) < self.started);
        first..first + commits[first..].partition_point(|commit| commit.time <= self.active + WINDOW)
    }
}

/// Commit times are whole seconds. This is the latest at which the commit can have been made.
fn last_instant(commit: &Commit) -> Time {
    commit.time + Duration::from_millis(999)
}

/// Who made which commit. Commits are named by their index in [`Recorded`].
pub struct Join {
    /// What it was found from.
    pub recorded: Recorded,
    /// For each commit, the calls that made it.
    makers: Vec<Vec<Sighting>>,
    /// For each root, the commits to which it has a direct link, in order.
    direct: HashMap<RootNo, Vec<usize>>,
}

impl Join {
    /// Finds the direct links.
    pub fn new(recorded: Recorded) -> Self {
        let mut join = Self { makers: makers::makers(&recorded), recorded, direct: HashMap::default() };
        let mut direct = HashMap::<_, Vec<_>>::default();
        for commit in 0..join.makers.len() {
            join.credited(commit).for_each(|(root, _)| direct.entry(root).or_default().push(commit));
        }
        direct.values_mut().for_each(Vec::dedup);
        join.direct = direct;
        join
    }

    /// The sessions that have a direct link to a commit.
    pub fn credited(&self, commit: usize) -> impl Iterator<Item = (RootNo, SessionNo)> {
        self.calls_of(commit).map(|(_, call)| (call.root, call.session)).chain(self.named(commit))
    }

    /// Whether a party has a direct link to a commit.
    pub fn is_direct(&self, commit: usize, party: &Party) -> bool {
        self.credited(commit).any(|(root, session)| party.covers(root, session))
    }

    /// The commits to which a party has a direct link, in order.
    pub fn direct(&self, party: &Party) -> impl Iterator<Item = usize> {
        let of_root = self.direct.get(&party.root).into_iter().flatten().copied();
        of_root.filter(|commit| self.is_direct(*commit, party))
    }

    /// A party's calls that can create a commit, and to which none is linked.
    pub fn fruitless_calls(&self, party: &Party) -> usize {
        let linked: HashSet<_> = self.makers.iter().flatten().map(|sighting| sighting.call).collect();
        let calls = self.recorded.calls.iter().enumerate().filter(|(index, _)| !linked.contains(index));
        calls
            .filter(|(_, call)| {
                party.covers(call.root, call.session) && call.intent.is_some() && call.has_run()
            })
            .count()
    }

    fn named(&self, commit: usize) -> impl Iterator<Item = (RootNo, SessionNo)> {
        self.recorded.named.get(&commit).into_iter().flatten().copied()
    }

    fn calls_of(&self, commit: usize) -> impl DoubleEndedIterator<Item = (Sighting, &CommitCall)> {
        self.makers[commit].iter().map(|sighting| (*sighting, &self.recorded.calls[sighting.call]))
    }

    /// The call of a party's that made a commit.
    fn sighting(&self, commit: usize, party: &Party) -> Option<(Sighting, &CommitCall)> {
        // A child comes after its parent, and is closer to the commit than a run that wraps it.
        self.calls_of(commit).rfind(|(_, call)| party.covers(call.root, call.session))
    }
}
