//! What is staged, modified or untracked in one region of a worktree. No filter program is run.

use super::checkout::LocalCheckout;
use super::damaged;
use super::index::HeldIndex;
use crate::Region;
use gix::bstr::ByteSlice;
use gix::index::entry::{Flags, Mode, Stat, stat};
use gix::objs::Kind::Blob;
use gix::worktree::stack::state::ignore::Source;
use gix::{ObjectId, Repository, index::Entry};
use std::os::unix::{ffi::OsStringExt, fs::MetadataExt};
use std::{collections::HashMap, fs, io, sync::atomic::AtomicBool};
use whodid_events::CanonicalPath;

/// A larger file is not read into memory to try it with other line endings.
const CONVERTED_FILE: u64 = 64 << 20;

pub fn find(
    checkout: &LocalCheckout,
    region: &dyn Region,
    present: &[CanonicalPath],
) -> io::Result<Vec<CanonicalPath>> {
    let LocalCheckout { top, index: HeldIndex { part: index, .. }, modules, .. } = checkout;
    let status = Status { checkout, region, repository: checkout.repository.to_thread_local() };
    let entries = index.entries().iter().filter(|entry| !entry.mode.is_sparse());
    let entries = entries.map(|entry| (top.join(entry.path(index)), entry));
    let entries = Vec::from_iter(entries.filter(|(path, _)| region.contains(path)));
    let (committed, modified) = std::thread::scope(|scope| {
        let other = Status { repository: status.repository.clone(), ..status };
        let committed = scope.spawn(move || other.in_head());
        let modified = Vec::from_iter(entries.iter().map(|(path, entry)| status.is_modified(entry, path)));
        (committed.join().map_err(damaged), modified)
    });
    let (mut committed, mut found) = (committed??, Vec::new());
    for ((path, entry), is_modified) in entries.into_iter().zip(modified) {
        if committed.remove(&path) != Some((entry.mode, entry.id)) || entry.stage_raw() != 0 || is_modified {
            found.push(path);
        }
    }
    found.extend(committed.into_keys());
    found.extend(status.untracked(present)?);
    for module in modules.iter().filter(|module| region.reaches(&module.top)) {
        found.extend(find(module, region, present)?);
    }
    Ok(found)
}

struct Status<'a> {
    checkout: &'a LocalCheckout,
    region: &'a dyn Region,
    repository: Repository,
}

type Committed = HashMap<CanonicalPath, (Mode, ObjectId)>;

impl Status<'_> {
    fn in_head(&self) -> io::Result<Committed> {
        let mut found = Committed::new();
        if let Some(head) = self.checkout.head {
            let tree = self.repository.find_commit(head).map_err(damaged)?.tree_id().map_err(damaged)?;
            self.committed(tree.detach(), &self.checkout.top, &mut found)?;
        }
        Ok(found)
    }

    /// Adds what `tree` holds of the region, apart from folders that a sparse index keeps whole.
    fn committed(&self, tree: ObjectId, folder: &CanonicalPath, found: &mut Committed) -> io::Result<()> {
        let LocalCheckout { top, index: HeldIndex { part: index, .. }, .. } = self.checkout;
        for entry in self.repository.find_tree(tree).map_err(damaged)?.iter() {
            let entry = entry.map_err(damaged)?;
            let (path, id) = (folder.join(entry.filename()), entry.object_id());
            if entry.mode().is_tree() && self.region.reaches(&path) {
                let name = [path.below(top).unwrap_or_default(), b"/"].concat();
                if index.entry_by_path(name.as_bstr()).is_none_or(|sparse| sparse.id != id) {
                    self.committed(id, &path, found)?;
                }
            } else if !entry.mode().is_tree() && self.region.contains(&path) {
                found.insert(path, (entry.mode().into(), id));
            }
        }
        Ok(())
    }

    /// What can't be read is not known to be clean.
    fn is_modified(&self, entry: &Entry, path: &CanonicalPath) -> bool {
        let LocalCheckout { index: HeldIndex { part: index, .. }, modules, .. } = self.checkout;
        if entry.mode.is_submodule() {
            return modules.iter().any(|module| module.top == *path && module.head != Some(entry.id));
        }
        let Ok(found) = gix::index::fs::Metadata::from_path_no_follow(path.as_path()) else {
            return !entry.flags.contains(Flags::SKIP_WORKTREE);
        };
        let is_on = |key: &str| self.repository.config_snapshot().boolean(key) != Some(false);
        let changes_mode = |links, bits| entry.mode.change_to_match_fs(&found, links, bits).is_some();
        if changes_mode(true, true) && changes_mode(is_on("core.symlinks"), is_on("core.fileMode")) {
            return true;
        }
        let options = stat::Options { use_nsec: true, ..stat::Options::default() };
        let is_as_staged = Stat::from_fs(&found).is_ok_and(|now| entry.stat.matches(&now, options))
            && !entry.stat.is_racy(index.timestamp(), options);
        !is_as_staged && !self.holds(path, entry.id).unwrap_or(false)
    }

    fn holds(&self, path: &CanonicalPath, blob: ObjectId) -> io::Result<bool> {
        let (path, hash) = (path.as_path(), self.repository.object_hash());
        let is_blob = |bytes: &[u8]| gix::objs::compute_hash(hash, Blob, bytes).is_ok_and(|id| id == blob);
        let found = path.symlink_metadata()?;
        if found.is_symlink() {
            return Ok(is_blob(&fs::read_link(path)?.into_os_string().into_vec()));
        } else if !found.is_file() {
            return Ok(false);
        }
        let (mut file, never) = (fs::File::open(path)?, AtomicBool::new(false));
        let id = gix::objs::compute_stream_hash(
            hash,
            Blob,
            &mut file,
            found.size(),
            &mut gix::progress::Discard,
            &never,
        );
        Ok(id.is_ok_and(|id| id == blob)
            || found.size() <= CONVERTED_FILE
                && self.may_convert(path)
                && is_blob(&fs::read(path)?.replace("\r\n", "\n")))
    }

    /// Whether Git may be set to change a file's line endings.
    fn may_convert(&self, file: &std::path::Path) -> bool {
        let config = self.repository.config_snapshot();
        let mut folders =
            file.ancestors().skip(1).take_while(|folder| folder.starts_with(self.checkout.top.as_path()));
        config.string("core.autocrlf").is_some() && config.boolean("core.autocrlf") != Some(false)
            || folders.any(|folder| folder.join(".gitattributes").exists())
    }

    fn untracked(&self, present: &[CanonicalPath]) -> io::Result<Vec<CanonicalPath>> {
        let LocalCheckout { top, index: HeldIndex { part: index, .. }, modules, .. } = self.checkout;
        let in_git = |name: &[u8]| name.split(|&byte| byte == b'/').any(|part| part == b".git");
        let own = present.iter().filter(|path| !modules.iter().any(|module| path.is_within(&module.top)));
        let names = own.filter_map(|path| path.below(top).filter(|name| !in_git(name)));
        let mut names = names.filter(|name| index.entry_by_path(name.as_bstr()).is_none()).peekable();
        let mut found = Vec::new();
        if names.peek().is_some() {
            let source = Source::WorktreeThenIdMappingIfNotSkipped;
            let mut rules = self.repository.excludes(index, None, source).map_err(damaged)?;
            for name in names {
                if !rules
                    .at_path(name.to_path().map_err(damaged)?, Some(Mode::FILE))
                    .map_err(damaged)?
                    .is_excluded()
                {
                    found.push(top.join(name));
                }
            }
        }
        Ok(found)
    }
}
