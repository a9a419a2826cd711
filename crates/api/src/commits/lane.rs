//! The commits on a session's timeline.

use super::opened::{Edited, Opened};
use super::repository::Repository;
use super::view::CommitView;
use crate::query::Scope;
use crate::{Error, Result};
use std::time::Duration;
use whodid_events::{Position, Time};
use whodid_projections::commits::Party;
use whodid_projections::views::AppliedEdit;

/// A session's direct commits or, if it has none, the newest that share a path with it.
pub struct Lane<'a> {
    pub repository: Repository<'a>,
    pub party: Party,
    pub commits: Vec<Opened>,
    pub are_neighbours: bool,
}

impl<'a> Scope<'a> {
    /// `None` if the session has no repository that can be read.
    pub(super) fn lane(&self) -> Result<Option<Lane<'a>>> {
        let Self { core, snapshot, session, .. } = *self;
        let repository =
            match core.repository_of(session).and_then(|own| Repository::read(core, snapshot, own, &[])) {
                Err(Error::NotInGit | Error::Workspace(_)) => return Ok(None),
                repository => repository?,
            };
        let party = repository.party(session.no)?;
        // The event there may be another root's, and erased or imported.
        let then = || {
            let last = snapshot.record(snapshot.position())?;
            Ok::<_, Error>(last.map_or(self.root.active, |record| record.time.max(self.root.active)))
        };
        Lane::new(repository, party, snapshot.is_rewound().then(then).transpose()?).map(Some)
    }
}

impl<'a> Lane<'a> {
    /// Git is read as it is now, so a view of the past drops the commits that may have come after `then`.
    fn new(repository: Repository<'a>, party: Party, then: Option<Time>) -> Result<Self> {
        // Git keeps whole seconds, and the end of a commit's call tells more.
        let is_past = |time| then.is_none_or(|then| time + Duration::from_secs(1) <= then);
        let past = repository.commits().partition_point(|commit| is_past(commit.time));
        let mut commits = repository.open(repository.join.direct(&party))?;
        if then.is_some() {
            let links = repository.links_to(&commits, &party)?.into_iter();
            let ended =
                Vec::from_iter(links.map(|link| link.call.is_some_and(|(_, call)| call.was_seen_to_end())));
            let made = commits.into_iter().zip(ended).filter(|(commit, ended)| commit.index < past || *ended);
            commits = made.map(|(commit, _)| commit).collect();
        }
        let (has_direct, most) = (!commits.is_empty(), repository.core.limits().page_rows as usize);
        // Older commits are opened only while the newer ones leave room, in ever longer runs.
        let (mut end, mut run) = (past, most.max(1));
        while !has_direct && end > 0 && commits.len() < most {
            let start = end.saturating_sub(run);
            let mut older = repository.open(start..end)?;
            older.retain(|commit| commit.shares_a_path(&party));
            commits.splice(..0, older.drain((older.len() + commits.len()).saturating_sub(most)..));
            (end, run) = (start, run * 4);
        }
        Ok(Self { are_neighbours: !has_direct && !commits.is_empty(), repository, party, commits })
    }

    pub fn show(mut self) -> Result<Vec<CommitView>> {
        self.repository.compare_contents(&mut self.commits)?;
        let linked = self.commits.iter().zip(self.repository.links_to(&self.commits, &self.party)?);
        linked.map(|(commit, link)| self.repository.show(commit, &[link], Some(&self.party))).collect()
    }

    /// The party's edits of one path, whenever they were made: all, or one `operation`'s.
    pub fn edits_of(&self, edited: &Edited, operation: Option<Position>) -> Result<Vec<AppliedEdit>> {
        let files = Vec::from_iter(edited.files_of(self.party.root).map(|(file, _)| (file, self.party.root)));
        let mut edits = Vec::new();
        self.repository.view.edits(&files, operation, |_, edit| edits.push(edit))?;
        edits.retain(|edit| self.party.covers(self.party.root, edit.session));
        Ok(edits)
    }
}
