//! Reads the changes of the commits that matter, and links them.

use super::gather::Gathered;
use super::view::*;
use crate::ledger::{Core, wait};
use crate::query::Names;
use crate::{Error, Result};
use whodid_events::*;
use whodid_projections::commits::{Join, Link, Reach, Recorded};
use whodid_projections::views::Lineage;
use whodid_store::Snapshot;

/// The join of one repository with one snapshot.
pub struct Linker<'a> {
    core: &'a Core,
    workspace: &'a Workspace,
    pub recorded: &'a Recorded,
    pub join: Join<'a>,
    pub names: Names,
    asked: Option<usize>,
    /// The mode of each party's root.
    pub modes: Vec<Mode>,
}

/// A commit with its changes.
pub struct Opened {
    /// Its index in the join.
    pub index: usize,
    /// `None` where the repository can't tell.
    pub paths: Option<Vec<CommitPath>>,
    /// The receipts that left its bytes: the index of a path, and a session.
    pub same_content: Vec<(usize, RootNo, SessionNo)>,
}

impl Opened {
    pub fn paths(&self) -> &[CommitPath] {
        self.paths.as_deref().unwrap_or_default()
    }
}

impl<'a> Linker<'a> {
    pub fn new(core: &'a Core, snapshot: &Snapshot, gathered: &'a Gathered) -> Result<Self> {
        let Gathered { workspace, recorded, asked, .. } = gathered;
        let lineage = snapshot.view::<Lineage>()?;
        let modes = recorded
            .parties
            .iter()
            .map(|party| Ok(lineage.root(party.root)?.map_or(Mode::Partial, |root| root.mode)));
        let (modes, names) = (modes.collect::<Result<_>>()?, Names::new(snapshot)?);
        Ok(Self { core, workspace, recorded, join: Join::new(recorded), names, asked: *asked, modes })
    }

    /// Reads what each of these commits changes.
    pub fn open(&self, indexes: impl IntoIterator<Item = usize>) -> Result<Vec<Opened>> {
        let (indexes, commits): (Vec<_>, Vec<_>) =
            indexes.into_iter().map(|index| (index, &self.recorded.commits[index])).unzip();
        let changes = wait(self.core.git.changes(self.workspace, &commits)).map_err(Error::Workspace)?;
        let opened = indexes.into_iter().zip(changes);
        Ok(opened.map(|(index, paths)| Opened { index, paths, same_content: Vec::new() }).collect())
    }

    /// Compares the committed bytes of every edited path with its receipts.
    pub fn compare_contents(&self, commits: &mut [Opened]) -> Result<()> {
        let mut wanted = Vec::new();
        for (commit, opened) in commits.iter().enumerate() {
            let edited = opened
                .paths()
                .iter()
                .enumerate()
                .filter(|(_, at)| self.recorded.edits.contains_key(&at.path));
            wanted.extend(edited.filter_map(|(path, at)| Some(((commit, path), at.blob?))));
        }
        let (places, blobs): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let digests = self.core.git.digests(self.workspace, &blobs, self.core.limits().hashed_file);
        for ((commit, path), digests) in places.into_iter().zip(wait(digests).map_err(Error::Workspace)?) {
            let name = &commits[commit].paths()[path].path;
            let mut writers: Vec<_> =
                digests.into_iter().flat_map(|digest| self.join.writers(name, digest)).collect();
            writers.sort_unstable();
            writers.dedup();
            commits[commit]
                .same_content
                .extend(writers.into_iter().map(|(root, session)| (path, root, session)));
        }
        Ok(())
    }

    /// The commits to which a party has a direct link.
    pub fn direct(&self, party: usize) -> Vec<usize> {
        (0..self.recorded.commits.len()).filter(|commit| self.join.is_direct(*commit, party)).collect()
    }

    /// Whether a commit has a path that a party changed.
    pub fn shares_a_path(&self, commit: &Opened, party: usize) -> bool {
        commit.paths().iter().any(|at| self.join.edits_of(&at.path, party).next().is_some())
    }

    /// The ranked links of each commit.
    pub fn links(&self, commits: &[Opened], reach: Reach) -> Vec<Vec<Link<'a>>> {
        self.join
            .links(&commits.iter().map(|commit| (commit.index, commit.paths())).collect::<Vec<_>>(), reach)
    }

    pub fn view(&self, opened: &Opened, links: &[Link]) -> Result<CommitView> {
        let commit = &self.recorded.commits[opened.index];
        let most = self.core.limits().links_per_commit as usize;
        let is_shown = |(rank, link): &(usize, &Link)| {
            *rank < most || link.kind.is_direct() || Some(link.party) == self.asked
        };
        let shown = links.iter().enumerate().filter(is_shown).map(|(_, link)| self.link_view(opened, link));
        let shown = shown.collect::<Result<Vec<_>>>()?;
        let same_content = opened.same_content.iter().map(|(path, _, session)| {
            Ok(SameContent { session: self.names.id(*session)?, path: logical(&opened.paths()[*path].path) })
        });
        Ok(CommitView {
            hash: commit.id.name(),
            subject: Summary::new(&commit.subject),
            time: commit.time,
            paths: opened.paths.as_ref().map(|paths| paths.len() as u64),
            more_links: (links.len() - shown.len()) as u64,
            links: shown,
            same_content: same_content.collect::<Result<_>>()?,
        })
    }

    fn link_view(&self, opened: &Opened, link: &Link) -> Result<CommitLink> {
        let mut linked_calls = Vec::new();
        for (_, edit) in &link.edits {
            let is_shown = !self.names.is_collapsed(edit.session)?;
            linked_calls.extend(edit.key.as_ref().filter(|_| is_shown).map(|key| (edit.began, key)));
        }
        linked_calls.sort_unstable();
        linked_calls.dedup();
        let (call, made_by) = match link.call {
            Some((_, call)) => {
                let key = (!self.names.is_collapsed(call.session)?).then(|| call.key.clone());
                (key, Some(self.names.id(call.session)?))
            }
            None => (None, None),
        };
        let mode = self.modes[link.party];
        Ok(CommitLink {
            session: self.recorded.parties[link.party].id.clone(),
            mode,
            kind: link.kind,
            strength: link.kind.strength(),
            confidence: link.confidence,
            ambiguous: link.is_ambiguous || link.is_surplus,
            call,
            made_by,
            linked_calls: linked_calls.into_iter().map(|(_, key)| key.clone()).collect(),
            linked_paths: link.edits.chunk_by(|a, b| a.0 == b.0).map(|edits| logical(edits[0].0)).collect(),
            shared_paths: link.shared.iter().map(|path| logical(path)).collect(),
            facts: facts(link, opened.paths.is_some(), mode),
            limitation: limitation(link),
        })
    }
}

fn logical(path: &[u8]) -> LogicalPath {
    let top = CanonicalPath::new("/");
    LogicalPath::new(top.join(path).as_path(), &top, None)
}
