//! What commits change, and which of that sessions have edited.

use super::repository::Repository;
use crate::ledger::wait;
use crate::{Error, Result};
use foldhash::{HashMap, HashSet};
use std::rc::Rc;
use whodid_events::*;
use whodid_projections::commits::Party;
use whodid_projections::views::FileNo;

/// A commit with its changes.
pub struct Opened {
    /// Its index in the join.
    pub index: usize,
    /// How many paths it changes; `None` where the repository can't tell.
    pub paths: Option<u64>,
    /// Those that any session has edited, sorted, each with what the commit has there.
    pub edited: Vec<(Rc<Edited>, Option<GitId>)>,
    /// Empty until its contents are compared.
    pub same_content: Vec<Writer>,
}

/// A receipt that left a commit's bytes: an index into its edited paths, and a session.
pub type Writer = (usize, RootNo, SessionNo);

/// A path below the top level that sessions have edited.
pub struct Edited {
    pub path: Box<[u8]>,
    /// The file in each worktree in which each root edited it, sorted.
    files: Vec<(RootNo, FileNo, FolderTag)>,
    /// Sorted.
    pub editors: Vec<(RootNo, SessionNo)>,
}

impl Edited {
    /// The file in each worktree in which `root` edited it, in order.
    pub fn files_of(&self, root: RootNo) -> impl Iterator<Item = (FileNo, FolderTag)> {
        let from_root = &self.files[self.files.partition_point(|(own, ..)| *own < root)..];
        from_root.iter().take_while(move |(own, ..)| *own == root).map(|(_, file, tag)| (*file, *tag))
    }
}

impl Opened {
    /// Its paths that a party changed at any time.
    pub fn shared_with(&self, party: &Party) -> impl Iterator<Item = &Edited> {
        self.edited.iter().map(|(edited, _)| &**edited).filter(|edited| party.is_among(&edited.editors))
    }

    pub fn shares_a_path(&self, party: &Party) -> bool {
        self.shared_with(party).next().is_some()
    }
}

impl Repository<'_> {
    /// Reads what each of these commits changes.
    pub fn open(&self, indexes: impl IntoIterator<Item = usize>) -> Result<Vec<Opened>> {
        let (indexes, commits): (Vec<_>, Vec<_>) =
            indexes.into_iter().map(|index| (index, &self.commits()[index])).unzip();
        let changes = wait(self.core.git.changes(&self.workspace, &commits)).map_err(Error::Workspace)?;
        let edited = self.edited(changes.iter().flatten().flatten().map(|at| &at.path[..]).collect())?;
        let opened = indexes.into_iter().zip(&changes).map(|(index, paths)| Opened {
            index,
            paths: paths.as_ref().map(|paths| paths.len() as u64),
            edited: Vec::from_iter(
                paths.iter().flatten().filter_map(|at| Some((edited.get(&at.path[..])?.clone(), at.blob))),
            ),
            same_content: Vec::new(),
        });
        Ok(opened.collect())
    }

    /// Those of `paths` that have been edited in any worktree.
    fn edited<'p>(&self, mut paths: Vec<&'p [u8]>) -> Result<HashMap<&'p [u8], Rc<Edited>>> {
        paths.sort();
        paths.dedup();
        let mut found = HashMap::default();
        for folder in &self.folders {
            let tag = FolderTag::of(folder);
            self.view.files(folder, &paths, |index, canonical, file| {
                // Agents put their worktrees inside the main one.
                let mut above = canonical.ancestors();
                if above.find(|above| self.folders.contains(above)).as_ref() == Some(folder) {
                    let new = || Edited { path: paths[index].into(), files: Vec::new(), editors: Vec::new() };
                    let edited = found.entry(paths[index]).or_insert_with(new);
                    edited.files.extend(file.editors.iter().map(|(root, _)| (*root, file.no, tag)));
                    edited.editors.extend(file.editors);
                }
            })?;
        }
        for Edited { files, editors, .. } in found.values_mut() {
            editors.sort();
            files.sort_by_key(|(root, file, _)| (*root, *file));
            files.dedup();
        }
        Ok(found.into_iter().map(|(path, edited)| (path, edited.into())).collect())
    }

    /// Compares the committed bytes of every edited path with its receipts. `commits` are in order.
    pub fn compare_contents(&self, commits: &mut [Opened]) -> Result<()> {
        for (index, same) in self.same_content(commits.iter(), |_| true)? {
            commits[commits.partition_point(|commit| commit.index < index)].same_content.push(same);
        }
        Ok(())
    }

    /// The receipts that left the bytes of the `is_wanted` paths, each with its commit's index, sorted.
    pub fn same_content<'c>(
        &self,
        commits: impl Iterator<Item = &'c Opened>,
        is_wanted: impl Fn(&Edited) -> bool,
    ) -> Result<Vec<(usize, Writer)>> {
        let (mut places, mut blobs) = (Vec::new(), Vec::new());
        let (mut seen, mut names) = (HashSet::default(), HashMap::default());
        for commit in commits {
            for (path, (edited, blob)) in commit.edited.iter().enumerate() {
                if let Some(blob) = blob.filter(|_| is_wanted(edited)) {
                    places.push((&*edited.path, commit.index, path));
                    blobs.push(blob);
                    if seen.insert(&edited.path) {
                        names.extend(edited.files.iter().map(|(_, file, _)| (*file, &*edited.path)));
                    }
                }
            }
        }
        let digests = self.core.git.digests(&self.workspace, &blobs, self.core.limits().hashed_file);
        let mut asked = Vec::new();
        for (place, digests) in places.into_iter().zip(wait(digests).map_err(Error::Workspace)?) {
            asked.extend(digests.into_iter().map(|digest| (digest, place)));
        }
        let ((wanted, askers), mut found) = (grouped(&mut asked, |(name, ..)| *name), Vec::new());
        self.view.writers(&wanted, |index, file, (root, session)| {
            let Some(name) = names.get(&file) else { return };
            let from_name = &askers[index][askers[index].partition_point(|(_, (own, ..))| own < name)..];
            let of_name = from_name.iter().take_while(|(_, (own, ..))| own == name);
            found.extend(of_name.map(|(_, (_, commit, path))| (*commit, (*path, root, session))));
        })?;
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

type Group<'a, K, V> = &'a [(K, V)];

/// The distinct keys of `pairs` in order, and the pairs that have each, in the `order` of their values.
pub fn grouped<K: Ord + Copy, V, O: Ord>(
    pairs: &mut [(K, V)],
    order: impl Fn(&V) -> O,
) -> (Vec<K>, Vec<Group<'_, K, V>>) {
    pairs.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| order(&a.1).cmp(&order(&b.1))));
    pairs.chunk_by(|a, b| a.0 == b.0).map(|group| (group[0].0, group)).unzip()
}
