//! Which call made which commit.

use super::{Recorded, TOLERANCE, last_instant};
use crate::views::{CommitCall, Moment};
use foldhash::HashMap;
use std::time::Duration;
use whodid_events::*;

/// A call whose end was never reported counts for this long. It may not have run at all, and what a
/// person commits while its lease runs out is not its work.
pub const UNSEEN_END: Duration = Duration::from_secs(60);

/// Why a call is taken to have made a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sighting {
    /// The call's index among those recorded.
    pub call: usize,
    /// Its output announced the commit.
    pub is_announced: bool,
    /// The worktree in which its command commits, if that is one of this repository's.
    pub site: Option<FolderTag>,
    /// The committer time lies in the call with no tolerance.
    pub is_within: bool,
    /// More commits fit the call than it can make, so somebody else made some of them.
    pub is_surplus: bool,
}

impl Sighting {
    /// Of several calls, those of the highest grade made the commit.
    fn grade(&self) -> impl Ord + use<> {
        let by_command = self.site.is_some();
        (self.is_announced && (by_command || self.is_within), by_command, self.is_within)
    }
}

impl CommitCall {
    /// Whether the time at which it ended is known.
    pub fn was_seen_to_end(&self) -> bool {
        !matches!(self.outcome, Outcome::Pending | Outcome::Interrupted)
    }

    /// The last instant at which it can have made a commit.
    pub(super) fn end(&self) -> Moment {
        let bound = (self.began.0 + UNSEEN_END, Position::MAX);
        let end = self.ended.map_or(bound, |end| if self.was_seen_to_end() { end } else { end.min(bound) });
        end.max(self.began)
    }

    /// Whether its command was started at all.
    pub fn has_run(&self) -> bool {
        !matches!(self.outcome, Outcome::Denied | Outcome::Aborted | Outcome::NotStarted)
    }

    fn failed_to_commit(&self) -> bool {
        self.outcome == Outcome::Failed && self.intent.as_ref().is_some_and(|intent| intent.ends_with_commit)
    }

    fn at_most(&self) -> Option<usize> {
        Some(self.intent.as_ref()?.at_most? as usize)
    }
}

/// For each commit, the calls that made it: one for each session that nothing rules out.
pub fn makers(recorded: &Recorded) -> Vec<Vec<Sighting>> {
    let mut sightings = vec![Vec::new(); recorded.commits.len()];
    let logs =
        recorded.worktrees.iter().filter_map(|tree| Some((FolderTag::of(&tree.folder), tree.logged_since?)));
    let logs: HashMap<_, _> = logs.collect();
    for (index, call) in recorded.calls.iter().enumerate().filter(|(_, call)| call.has_run()) {
        for (commit, sighting) in sight(recorded, &logs, index, call) {
            sightings[commit].push(sighting);
        }
    }
    let mut made = vec![0; recorded.calls.len()];
    // What an output announces is certain, and is counted before the rest is handed out in order.
    for sighting in sightings.iter().flatten().filter(|sighting| sighting.is_announced) {
        made[sighting.call] += 1;
    }
    for (commit, rivals) in sightings.iter_mut().enumerate() {
        let call = |sighting: &Sighting| &recorded.calls[sighting.call];
        let named = recorded.named.get(&commit).map_or(&[][..], Vec::as_slice);
        let is_named = |sighting: &Sighting| named.iter().any(|(root, _)| *root == call(sighting).root);
        let best = rivals.iter().map(|sighting| (sighting.grade(), is_named(sighting))).max();
        rivals.retain(|sighting| Some((sighting.grade(), is_named(sighting))) == best);
        rivals.sort_by_key(|sighting| (call(sighting).session, turn(call(sighting), made[sighting.call])));
        rivals.dedup_by_key(|sighting| call(sighting).session);
        rivals.iter().filter(|sighting| !sighting.is_announced).for_each(|sighting| made[sighting.call] += 1);
    }
    limit(recorded, &mut sightings);
    sightings
}

/// Holds each call to the number of commits that its command can make. Those that fit it only by
/// the tolerance go first. If too many are left, nothing tells which are its own.
fn limit(recorded: &Recorded, sightings: &mut [Vec<Sighting>]) {
    let (mut close, mut all) = (vec![0; recorded.calls.len()], vec![0; recorded.calls.len()]);
    let is_close = |sighting: &Sighting| sighting.is_announced || sighting.is_within;
    for sighting in sightings.iter().flatten() {
        close[sighting.call] += usize::from(is_close(sighting));
        all[sighting.call] += 1;
    }
    for rivals in sightings {
        rivals.retain_mut(|sighting| {
            let Some(most) = recorded.calls[sighting.call].at_most() else { return true };
            let is_served = close[sighting.call] >= most;
            let fitting = if is_served { close[sighting.call] } else { all[sighting.call] };
            sighting.is_surplus = fitting > most && !sighting.is_announced;
            is_close(sighting) || !is_served
        });
    }
}

/// One session's calls take the commits of one second in order. A call that failed comes last.
fn turn(call: &CommitCall, made: usize) -> impl Ord + use<> {
    let is_served = made >= call.at_most().unwrap_or(1);
    let is_full = is_served && call.at_most().is_some();
    (is_full, call.outcome == Outcome::Failed, is_served, call.began)
}

/// The commits that one call may have made.
fn sight(
    recorded: &Recorded,
    logs: &HashMap<FolderTag, Time>,
    index: usize,
    call: &CommitCall,
) -> Vec<(usize, Sighting)> {
    let (began, ended) = (call.began.0, call.end().0);
    let first = recorded.commits.partition_point(|commit| last_instant(commit) + TOLERANCE < began);
    let during = recorded.commits[first..].iter().take_while(|commit| commit.time <= ended + TOLERANCE);
    let sites = call.intent.iter().flat_map(|intent| intent.sites.iter().map(|site| (site, intent.fetches)));
    let sightings = during.zip(first..).filter_map(|(commit, at)| {
        let fits = |(site, fetches): &(&CommitSite, bool)| match commit.made_in {
            Some(worktree) => worktree == site.worktree,
            None if site.repository != recorded.repository => false,
            // A reflog that was being kept would list the commit, had it been made there.
            None => !fetches && logs.get(&site.worktree).is_none_or(|since| *since > ended + TOLERANCE),
        };
        let sighting = Sighting {
            call: index,
            is_announced: call.announced.contains(&commit.id.announced()),
            site: sites.clone().find(fits).map(|(site, _)| site.worktree),
            is_within: began <= last_instant(commit) && commit.time <= ended,
            is_surplus: false,
        };
        (sighting.is_announced || sighting.site.is_some()).then_some((at, sighting))
    });
    let mut sightings: Vec<_> = sightings.collect();
    // A call that has announced all that it can make, or whose commit failed, has made nothing else.
    let announced = sightings.iter().filter(|(_, sighting)| sighting.is_announced).count();
    // What it announced may have been amended or rebased since, so that no branch leads to it.
    let gone = || {
        let there = recorded.commits.iter().filter(|commit| call.announced.contains(&commit.id.announced()));
        call.announced.len().saturating_sub(there.count())
    };
    let is_in_doubt = announced < sightings.len().min(call.announced.len());
    let announced = if is_in_doubt { announced + gone() } else { announced };
    if call.at_most().is_some_and(|most| announced >= most) || call.failed_to_commit() {
        sightings.retain(|(_, sighting)| sighting.is_announced);
    }
    sightings
}
