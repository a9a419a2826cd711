//! A session's commits, and a commit's sessions.

use super::linked::Reach;
use super::opened::Opened;
use super::repository::Repository;
use super::view::Commits;
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Error, Invalid, Ledger, Page, Result, Session};
use foldhash::HashSet;
use std::path::PathBuf;
use whodid_events::*;
use whodid_projections::commits::Party;

/// Which commits to link.
#[derive(Debug, Clone)]
#[must_use]
pub struct CommitRequest {
    folder: Option<PathBuf>,
    revision: Option<String>,
    page: Option<Page>,
}

impl Default for CommitRequest {
    fn default() -> Self {
        Self { folder: None, revision: None, page: Some(Page::first()) }
    }
}

impl CommitRequest {
    /// Looks in the repository that holds `folder`. The default is the session's, else the current one.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Only the commit that `revision` names, or those of a range `A..B`.
    pub fn revision(self, revision: &str) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }

    /// Which page. `None` gives every commit at once, which reads the history only once.
    pub fn page(self, page: impl Into<Option<Page>>) -> Self {
        Self { page: page.into(), ..self }
    }
}

impl Ledger {
    /// A repository's commits, each with its sessions. Without a revision these are all its commits,
    /// with their links of medium confidence and above.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn commits(&self, request: CommitRequest) -> Result<Commits> {
        self.run(move |core| core.commits(None, request)).await
    }
}

impl Session {
    /// The commits that this session and its descendants made, that fall in its window, or that
    /// hold bytes which it wrote. If it made none, also those that only share a path with it.
    #[tracing::instrument(level = "debug", skip_all, fields(session = self.facts.no.0))]
    pub async fn commits(&self, request: CommitRequest) -> Result<Commits> {
        self.run(move |core, session| core.commits(Some(session), request)).await
    }
}

impl Core {
    fn commits(&self, session: Option<&SessionFacts>, request: CommitRequest) -> Result<Commits> {
        let CommitRequest { folder, revision, page } = request;
        let workspace = match (folder, session) {
            (None, Some(session)) => self.repository_of(session)?,
            (folder, _) => self.locate(&folder.unwrap_or_else(|| ".".into()))?,
        };
        let wanted = revision.map(|revision| self.resolve_revision(&workspace, &revision)).transpose()?;
        self.take_in_gap_notes()?;
        self.settle_overdue(None)?;
        self.read(|snapshot| {
            let repository =
                Repository::read(self, snapshot, workspace, wanted.as_deref().unwrap_or_default())?;
            let (commits, asked) =
                (repository.commits(), session.map(|session| repository.party(session.no)).transpose()?);
            let (mut opened, next, reach) = if let Some(party) = asked.as_ref().filter(|_| wanted.is_none()) {
                let (opened, next) =
                    self.page_of(page, repository.of_party(party)?, |at| commits[at.index].id)?;
                (opened, next, Reach::All)
            } else {
                let only: Option<HashSet<_>> = wanted.as_ref().map(|wanted| wanted.iter().collect());
                let is_wanted = |at: &usize| only.as_ref().is_none_or(|only| only.contains(&commits[*at].id));
                let indexes = (0..commits.len()).filter(is_wanted).collect();
                let (indexes, next) = self.page_of(page, indexes, |at| commits[*at].id)?;
                (repository.open(indexes)?, next, if only.is_some() { Reach::All } else { Reach::Likely })
            };
            repository.compare_contents(&mut opened)?;
            let mut parties = repository.parties(&opened, reach)?;
            // A child is a party of its own, beside its root.
            parties.extend(asked.clone().filter(|asked| asked.members.is_some()));
            let linked = opened.iter().zip(repository.links(&opened, &parties, reach)?).rev();
            let shown = linked.map(|(commit, links)| repository.show(commit, &links, asked.as_ref()));
            Ok(Commits {
                session: session.map(|session| session.id.clone()),
                mode: asked.as_ref().map(|party| party.mode),
                commits: shown.collect::<Result<_>>()?,
                unmatched_calls: asked
                    .as_ref()
                    .map_or(0, |party| repository.join.fruitless_calls(party) as u64),
                cut: repository.is_cut,
                next,
            })
        })
    }

    fn resolve_revision(&self, workspace: &Workspace, revision: &str) -> Result<Vec<GitId>> {
        workspace.repository.as_ref().ok_or(Error::NotInGit)?;
        let found = wait(self.git.resolve(workspace, revision, self.limits().commits_searched as usize));
        found.map_err(Error::Workspace)?.ok_or_else(|| Error::UnknownRevision(Name::new(revision)))
    }

    /// Pages run from the newest commit. Within one, `commits` stay oldest first.
    fn page_of<T>(
        &self,
        page: Option<Page>,
        mut commits: Vec<T>,
        id: impl Fn(&T) -> GitId,
    ) -> Result<(Vec<T>, Option<ReceiptId>)> {
        let Some(page) = page else { return Ok((commits, None)) };
        // The start of a hash finds its commit again, whatever has been committed since.
        let cursor = |commit: &T| {
            let start =
                id(commit).as_bytes().iter().take(8).fold(0, |start, byte| start << 8 | u64::from(*byte));
            ReceiptId::from(Position(start))
        };
        if let Some(after) = page.after {
            commits
                .truncate(commits.iter().position(|commit| cursor(commit) == after).ok_or(Invalid::Cursor)?);
        }
        let (mut commits, next) =
            page.take(self.limits(), commits.into_iter().rev().map(Ok::<_, Error>), cursor)?;
        commits.reverse();
        Ok((commits, next))
    }
}

impl Repository<'_> {
    /// Commits that only share a path stand in for direct links, and go once there is one.
    fn of_party(&self, party: &Party) -> Result<Vec<Opened>> {
        let (commits, has_direct) = (self.commits(), self.join.direct(party).next().is_some());
        let is_near = |commit| self.join.is_direct(commit, party) || party.has_in_window(&commits[commit]);
        let may_matter =
            |commit: &usize| !has_direct || is_near(*commit) || commits[*commit].time >= party.started;
        let mut opened = self.open((0..commits.len()).filter(may_matter))?;
        opened.retain(|commit| is_near(commit.index) || commit.shares_a_path(party));
        if has_direct {
            let far = opened.iter().filter(|commit| !is_near(commit.index));
            let same = self.same_content(far, |edited| party.is_among(&edited.editors))?;
            let own = same.into_iter().filter(|(_, (_, root, session))| party.covers(*root, *session));
            let has_its_bytes: HashSet<_> = own.map(|(commit, _)| commit).collect();
            opened.retain(|commit| is_near(commit.index) || has_its_bytes.contains(&commit.index));
        }
        Ok(opened)
    }
}
