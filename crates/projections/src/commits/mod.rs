//! Links commits to sessions, as a pure join of what Git says and what was recorded.
//!
//! Making a commit and editing its files are two claims, each with its own evidence.

mod link;
mod makers;
mod spans;

pub use link::{Link, LinkConfidence, LinkKind, LinkStrength, Reach};
pub use makers::{Sighting, UNSEEN_END};

use crate::views::{AppliedEdit, CommitCall};
use foldhash::{HashMap, HashSet};
use std::time::Duration;
use whodid_events::*;

/// How far outside a call a committer time may lie. This is for clock skew.
pub const TOLERANCE: Duration = Duration::from_secs(2);
/// How long a session's window stays open after its last activity.
pub const WINDOW: Duration = Duration::from_secs(45 * 60);

/// Everything that the join reads, apart from what each commit changes.
pub struct Recorded {
    /// The repository.
    pub repository: FolderTag,
    /// Its worktrees.
    pub worktrees: Vec<Worktree>,
    /// Its commits, oldest first.
    pub commits: Vec<Commit>,
    /// The sessions that each commit's trailers name, by the commit's index.
    pub named: HashMap<usize, Vec<(RootNo, SessionNo)>>,
    /// The lineages to link to.
    pub parties: Vec<Party>,
    /// The calls that may have made a commit.
    pub calls: Vec<CommitCall>,
    /// The applied edits of each path below the top level, each with its worktree.
    pub edits: HashMap<Vec<u8>, Vec<(FolderTag, AppliedEdit)>>,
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
}

impl Party {
    /// Whether `session`, of the stream `root`, is in this lineage.
    pub fn covers(&self, root: RootNo, session: SessionNo) -> bool {
        root == self.root && self.members.as_ref().is_none_or(|members| members.contains(&session))
    }

    fn has_in_window(&self, commit: &Commit) -> bool {
        self.started <= last_instant(commit) && commit.time <= self.active + WINDOW
    }
}

/// Commit times are whole seconds. This is the latest at which the commit can have been made.
fn last_instant(commit: &Commit) -> Time {
    commit.time + Duration::from_millis(999)
}

/// The join. Commits and parties are named by their index in [`Recorded`].
pub struct Join<'a> {
    recorded: &'a Recorded,
    /// For each commit, the calls that made it.
    makers: Vec<Vec<Sighting>>,
    /// For each commit, the parties that have a direct link to it, in order.
    direct: Vec<Vec<usize>>,
    paths: HashMap<&'a [u8], spans::PathEdits<'a>>,
}

impl<'a> Join<'a> {
    /// Finds the direct links, and the span of each edit.
    pub fn new(recorded: &'a Recorded) -> Self {
        let (makers, parties) = (makers::makers(recorded), Parties::new(&recorded.parties));
        let direct = makers.iter().enumerate().map(|(commit, makers)| {
            let calls = makers.iter().map(|sighting| &recorded.calls[sighting.call]);
            let named = recorded.named.get(&commit).into_iter().flatten().copied();
            let sessions = calls.map(|call| (call.root, call.session)).chain(named);
            let mut direct: Vec<_> = sessions.flat_map(|(root, session)| parties.of(root, session)).collect();
            direct.sort_unstable();
            direct.dedup();
            direct
        });
        let mut join = Self { recorded, direct: direct.collect(), makers, paths: HashMap::default() };
        join.paths = spans::place_edits(&join, &parties);
        join
    }

    /// Whether a party has a direct link to a commit.
    pub fn is_direct(&self, commit: usize, party: usize) -> bool {
        self.direct[commit].contains(&party)
    }

    /// Whether a commit was made in a party's window.
    pub fn is_in_window(&self, commit: usize, party: usize) -> bool {
        self.recorded.parties[party].has_in_window(&self.recorded.commits[commit])
    }

    /// A party's edits of one path, whenever they were made.
    pub fn edits_of(&self, path: &[u8], party: usize) -> impl Iterator<Item = &'a AppliedEdit> {
        let edits = self.paths.get(path).map_or(&[][..], |edits| edits.of(party));
        edits.iter().map(|placed| placed.edit)
    }

    /// The sessions of which a receipt left bytes with `digest` at `path`.
    pub fn writers(&self, path: &[u8], digest: Digest) -> impl Iterator<Item = (RootNo, SessionNo)> {
        self.paths.get(path).into_iter().flat_map(move |edits| edits.writers(digest))
    }

    /// A party's calls that can create a commit, and to which none is linked.
    pub fn fruitless_calls(&self, party: usize) -> usize {
        let linked: HashSet<_> = self.makers.iter().flatten().map(|sighting| sighting.call).collect();
        let party = &self.recorded.parties[party];
        let calls = self.recorded.calls.iter().enumerate().filter(|(index, _)| !linked.contains(index));
        calls
            .filter(|(_, call)| {
                party.covers(call.root, call.session) && call.intent.is_some() && call.has_run()
            })
            .count()
    }

    /// The call of a party's that made a commit.
    fn sighting(&self, commit: usize, party: usize) -> Option<(Sighting, &'a CommitCall)> {
        let mut makers =
            self.makers[commit].iter().map(|sighting| (*sighting, &self.recorded.calls[sighting.call]));
        // A child comes after its parent, and is closer to the commit than a run that wraps it.
        makers.rfind(|(_, call)| self.recorded.parties[party].covers(call.root, call.session))
    }
}

/// Finds the parties that a session belongs to.
struct Parties<'a> {
    all: &'a [Party],
    by_root: HashMap<RootNo, Vec<usize>>,
}

impl<'a> Parties<'a> {
    fn new(all: &'a [Party]) -> Self {
        let mut by_root = HashMap::<_, Vec<_>>::default();
        all.iter().enumerate().for_each(|(index, party)| by_root.entry(party.root).or_default().push(index));
        Self { all, by_root }
    }

    fn of(&self, root: RootNo, session: SessionNo) -> impl Iterator<Item = usize> {
        let of_root = self.by_root.get(&root).into_iter().flatten().copied();
        of_root.filter(move |party| self.all[*party].covers(root, session))
    }
}
