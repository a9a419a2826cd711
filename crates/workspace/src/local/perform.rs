//! Does a list of actions, with few syncs however long it is.

use super::entry::{Entry, is_folder, raw_mode, stamp};
use super::manifest::{Visit, Walk};
use super::staged::{Staged, dress};
use super::{relocate, trash};
use crate::{Action, Effect, Fault, Permit, Stamp, Stopped};
use rustix::fs::{self, Stat};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use whodid_events::CanonicalPath;

/// From this many files or folders on, one sync of the filesystem is cheaper than one for each.
const MANY: usize = 32;
/// The most files that wait under temporary names. Each may hold a descriptor.
const MAX_STAGED: usize = 256;

pub fn perform(permit: Permit, actions: &[Action]) -> Result<(), Stopped> {
    let (touched, twins) = (Unsynced::default(), Twins::default());
    let mut performer = Performer { permit, done: 0, last: None, touched, twins };
    let is_write = |action: &Action| matches!(action.effect, Effect::Write { .. });
    let mut runs = actions.chunk_by(|a, b| is_write(a) && is_write(b)).flat_map(|run| run.chunks(MAX_STAGED));
    let performed = runs.try_for_each(|run| match run {
        [action] if !is_write(action) => performer.act(action),
        writes => performer.write(writes),
    });
    let synced = performer.touched.sync();
    // If only the last sync fails, the last action is the one that is not known to be complete.
    let at = performer.done.min(actions.len().saturating_sub(1));
    performed.and(synced).map_err(|fault| Stopped { at, fault })
}

struct Performer<'a> {
    permit: Permit,
    done: usize,
    /// The previous action's path and entry, since the next is often in the same folder.
    last: Option<(CanonicalPath, Entry)>,
    touched: Unsynced,
    twins: Twins<'a>,
}

/// What earlier actions did to files that have other names, by the version that they found.
#[derive(Default)]
struct Twins<'a> {
    /// The version that a change of mode left, under every name.
    restamped: HashMap<Stamp, Stamp>,
    /// The write that replaced the file under one name.
    replaced: HashMap<Stamp, &'a Action>,
}

impl Twins<'_> {
    /// What is at `entry`, if it is what `action` expects, or what this list has made of that.
    fn expect(&self, entry: &Entry, action: &Action) -> Result<Option<Stat>, Fault> {
        entry.expect(action.expected.map(|old| self.restamped.get(&old).copied().unwrap_or(old)))
    }
}

impl<'a> Performer<'a> {
    fn reach(&mut self, path: &CanonicalPath) -> Result<Entry, Fault> {
        let entry = match (&self.last, path.as_path().file_name()) {
            (Some((last, entry)), Some(name)) if last.as_path().parent() == path.as_path().parent() => {
                entry.sibling(name)
            }
            _ => {
                let entry = Entry::reach(path)?;
                self.touched.add(&entry)?;
                entry
            }
        };
        self.last = Some((path.clone(), entry.clone()));
        Ok(entry)
    }

    /// Fills every file, makes them durable, then renames each into place.
    fn write(&mut self, writes: &'a [Action]) -> Result<(), Fault> {
        let together = writes.len() >= MANY;
        let mut staged = Vec::new();
        let filled =
            writes.iter().try_for_each(|action| self.stage(action, together).map(|s| staged.push(s)));
        if together {
            self.touched.sync_filesystems()?;
        }
        for (file, action) in staged.into_iter().zip(writes) {
            match self.twins.expect(file.target(), action)? {
                Some(old) => self.replace(file, &old, action)?,
                None => file.place()?,
            }
            self.done += 1;
        }
        filled
    }

    /// Names of one file that get the same bytes and mode stay names of one file.
    fn replace(&mut self, file: Staged, old: &Stat, action: &'a Action) -> Result<(), Fault> {
        if let Some(twin) = self.twins.replaced.get(&stamp(old)).filter(|twin| twin.effect == action.effect) {
            file.link_to(&Entry::reach(&twin.path)?)?;
        } else if old.st_nlink > 1 {
            self.twins.replaced.insert(stamp(old), action);
        }
        file.replace()
    }

    fn stage(&mut self, action: &Action, sync_later: bool) -> Result<Staged, Fault> {
        let Effect::Write { content, mode } = &action.effect else { unreachable!("a run of writes") };
        let entry = self.reach(&action.path)?;
        let old = self.twins.expect(&entry, action)?;
        let (staged, mut file) = Staged::create(self.permit, &entry)?;
        file.write_all(content)?;
        dress(&file, *mode, old.as_ref())?;
        if !sync_later {
            file.sync_all()?;
        }
        Ok(staged)
    }

    fn act(&mut self, action: &Action) -> Result<(), Fault> {
        let entry = self.reach(&action.path)?;
        match (&action.effect, self.twins.expect(&entry, action)?) {
            (Effect::Mkdir(mode), None) => make_folder(&entry, *mode)?,
            (Effect::Symlink(target), None) => {
                fs::symlinkat(OsStr::from_bytes(&target.0), &*entry.folder, &entry.name)?;
            }
            (Effect::Chmod(mode), Some(seen)) => {
                let file = entry.open(&seen)?;
                fs::fchmod(&file, raw_mode(*mode))?;
                if let Some(old) = action.expected.filter(|_| seen.st_nlink > 1 && !is_folder(&seen)) {
                    self.twins.restamped.insert(old, stamp(&fs::fstat(&file)?));
                }
                file.sync_all()?;
            }
            (Effect::Remove, Some(seen)) => entry.remove(&seen)?,
            (Effect::RemoveTree, Some(_)) => Walk::new(&entry).try_for_each(|visit| match visit? {
                Visit::Enter(_) => Ok(()),
                Visit::Leave(found) => found.entry.remove(&found.stat),
            })?,
            (Effect::Move(to), Some(_)) => {
                self.reach(to)?;
                relocate::relocate(self.permit, &action.path, to)?;
            }
            (Effect::Trash(slot), Some(_)) => trash::put(self.permit, &action.path, slot)?,
            (Effect::Restore(slot), None) => trash::restore(self.permit, slot, &action.path)?,
            _ => return Err(Fault::Changed),
        }
        self.done += 1;
        Ok(())
    }
}

/// Creates a folder with exactly `mode`, whatever the umask, and any set-group-id bit it inherits.
pub fn make_folder(entry: &Entry, mode: u32) -> Result<(), Fault> {
    fs::mkdirat(&*entry.folder, &entry.name, raw_mode(mode))?;
    let made = entry.stat()?.ok_or(Fault::Changed)?;
    if super::entry::mode(&made) & mode != mode {
        fs::fchmod(entry.open(&made)?, raw_mode(mode))?;
    }
    Ok(())
}

/// The folders whose names have changed.
#[derive(Default)]
struct Unsynced {
    /// Up to [`MANY`] of them.
    folders: Vec<Entry>,
    /// One on each device.
    devices: HashMap<u64, Entry>,
}

impl Unsynced {
    fn add(&mut self, entry: &Entry) -> Result<(), Fault> {
        if self.folders.len() < MANY {
            self.folders.push(entry.clone());
        }
        self.devices.entry(entry.device()?).or_insert_with(|| entry.clone());
        Ok(())
    }

    fn sync(&self) -> Result<(), Fault> {
        if self.folders.len() < MANY {
            self.folders.iter().try_for_each(Entry::sync_folder)
        } else {
            self.sync_filesystems()
        }
    }

    fn sync_filesystems(&self) -> Result<(), Fault> {
        self.devices.values().try_for_each(Entry::sync_filesystem)
    }
}
