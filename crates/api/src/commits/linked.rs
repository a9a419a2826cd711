//! Links opened commits to sessions and to their edits.

use super::opened::{Edited, Opened, grouped};
use super::repository::Repository;
use crate::Result;
use foldhash::{HashMap, HashSet};
use whodid_events::*;
use whodid_projections::commits::{Link, LinkConfidence, Party, Spans, WINDOW};

/// Which links to look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those of medium confidence and above.
    Likely,
    /// All.
    All,
}

impl Repository<'_> {
    /// The roots that may have a link to one of `commits`, in order.
    pub fn parties(&self, commits: &[Opened], reach: Reach) -> Result<Vec<Party>> {
        let Some(oldest) = commits.first().map(|commit| self.commits()[commit.index].time) else {
            return Ok(Vec::new());
        };
        let credited = commits.iter().flat_map(|commit| self.join.credited(commit.index));
        let mut roots: HashSet<_> = credited.map(|(root, _)| root).collect();
        for root in self.lineage.active_since(Time(oldest.0.saturating_sub(WINDOW.as_millis() as u64)))? {
            roots.insert(root?);
        }
        let mut seen = HashSet::default();
        for (edited, _) in commits.iter().flat_map(|commit| &commit.edited) {
            if reach == Reach::All && seen.insert(&edited.path) {
                roots.extend(edited.editors.iter().map(|(root, _)| *root));
            }
        }
        let mut roots = Vec::from_iter(roots);
        roots.sort_unstable();
        roots.into_iter().map(|root| self.party(root.session())).collect()
    }

    /// The ranked links to `parties` of each of `commits`, which are in order.
    pub fn links<'a>(
        &'a self,
        commits: &'a [Opened],
        parties: &'a [Party],
        reach: Reach,
    ) -> Result<Vec<Vec<Link<'a>>>> {
        let headers = Vec::from_iter(commits.iter().map(|commit| &self.commits()[commit.index]));
        let (mut rivals, mut by_root) = (vec![Vec::new(); commits.len()], HashMap::<_, Vec<_>>::default());
        for (index, party) in parties.iter().enumerate() {
            by_root.entry(party.root).or_default().push(index);
            rivals[party.window(&headers)].iter_mut().for_each(|rivals| rivals.push(index));
        }
        let covering = |(root, session): (RootNo, SessionNo)| {
            let of_root = by_root.get(&root).into_iter().flatten().copied();
            of_root.filter(move |party| parties[*party].covers(root, session))
        };
        let mut shared = vec![Vec::new(); parties.len()];
        let mut all = Vec::with_capacity(commits.len());
        for ((commit, header), mut rivals) in commits.iter().zip(&headers).zip(rivals) {
            rivals.extend(self.join.credited(commit.index).flat_map(covering));
            rivals.sort_unstable();
            rivals.dedup();
            let near = rivals.len();
            for (edited, _) in &commit.edited {
                let Edited { path, editors, .. } = &**edited;
                // A commit may have a great many rivals, and a path a great many editors. Go by the fewer.
                if reach == Reach::Likely && near < editors.len() {
                    let sharing = rivals.iter().filter(|party| parties[**party].is_among(editors));
                    sharing.for_each(|party| shared[*party].push(&**path));
                    continue;
                }
                for party in editors.iter().copied().flat_map(covering) {
                    let (own, is_near) =
                        (&mut shared[party], || rivals[..near].binary_search(&party).is_ok());
                    if own.is_empty() && !is_near() {
                        if reach == Reach::Likely {
                            continue;
                        }
                        rivals.push(party);
                    }
                    if own.last().is_none_or(|last| !std::ptr::eq(*last, &**path)) {
                        own.push(&**path);
                    }
                }
            }
            let link = |party: usize| {
                self.join.link(commit.index, &parties[party], std::mem::take(&mut shared[party]))
            };
            let is_wanted = |link: &Link| reach == Reach::All || link.confidence <= LinkConfidence::Medium;
            let mut links = Vec::from_iter(rivals.into_iter().map(link).filter(is_wanted));
            links.sort_by_key(|link| link.rank(header));
            all.push(links);
        }
        self.add_edits(commits, all.iter_mut().map(|links| &mut links[..]).collect())?;
        Ok(all)
    }

    /// The link of each of `commits` to one party.
    pub fn links_to<'a>(&'a self, commits: &'a [Opened], party: &'a Party) -> Result<Vec<Link<'a>>> {
        let shared = |commit: &'a Opened| commit.shared_with(party).map(|edited| &*edited.path).collect();
        let mut links =
            Vec::from_iter(commits.iter().map(|commit| self.join.link(commit.index, party, shared(commit))));
        self.add_edits(commits, links.chunks_mut(1).collect())?;
        Ok(links)
    }

    /// Gives each direct link the edits of its span, by path and then in order.
    fn add_edits<'a>(&self, commits: &'a [Opened], mut links: Vec<&mut [Link<'a>]>) -> Result<()> {
        let (mut spans, mut asked) = (HashMap::default(), Vec::new());
        for (place, (commit, links)) in commits.iter().zip(&links).enumerate() {
            for (rank, link) in links.iter().enumerate().filter(|(_, link)| link.kind.is_direct()) {
                let party = link.party;
                spans.entry(&party.id).or_insert_with(|| Spans::of(&self.join, party));
                for edited in commit.shared_with(party) {
                    for (file, worktree) in edited.files_of(party.root) {
                        let asker = Asker {
                            party,
                            commit: commit.index,
                            link: (place, rank),
                            path: &edited.path,
                            worktree,
                        };
                        asked.push(((file, party.root), asker));
                    }
                }
            }
        }
        let (wanted, askers) = grouped(&mut asked, |asker| (asker.party.members.is_some(), asker.commit));
        self.view.edits(&wanted, None, |index, edit| {
            // These are a root's, and perhaps those of one of its children.
            let askers = askers[index];
            let (whole, part) = askers.split_at(askers.partition_point(|(_, at)| at.party.members.is_none()));
            for askers in [whole, part] {
                let Some((_, Asker { party, worktree, .. })) = askers.first() else { continue };
                let end = spans[&party.id].end(*worktree, edit.began);
                let found = end.and_then(|end| askers.binary_search_by_key(&end, |(_, at)| at.commit).ok());
                if let Some(found) = found.filter(|_| party.covers(party.root, edit.session)) {
                    let Asker { link: (place, rank), path, .. } = askers[found].1;
                    links[place][rank].edits.push((path, edit.clone()));
                }
            }
        })?;
        for link in links.into_iter().flatten() {
            link.edits.sort_by_key(|(path, edit)| (*path, edit.began));
        }
        Ok(())
    }
}

/// A direct link that waits for its party's edits of one file.
#[derive(Clone, Copy)]
struct Asker<'a> {
    party: &'a Party,
    commit: usize,
    /// Its commit's place among the opened ones, and its own among that one's links.
    link: (usize, usize),
    path: &'a [u8],
    worktree: FolderTag,
}
