//! The private folder that holds packs, and the small files that point into them.
//!
//! `pack-ID` holds listings. `head-HASH` names a watch's latest snapshot, which makes the next scan
//! cheap. `call-ROOT-POSITION` is a baseline. Scans hold `lock` shared, and removal holds it alone.

use super::tree::{Node, Pack};
use crate::{BaselineId, Purge, ScanBudget, Watch};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use whodid_events::{Position, RootNo, UnseenKind, frame};

/// A watch's latest snapshot is kept for so long after it last changed.
const HEAD_LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// One watch at one moment.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub pack: u64,
    /// `None` if nothing was there.
    pub top: Option<Node>,
}

/// What is known of a watch between calls.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub snapshot: Option<Snapshot>,
    pub overrun: Option<Overrun>,
}

/// The latest scans of a watch ran past their budget.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Overrun {
    pub budget: ScanBudget,
    pub at: SystemTime,
    pub times: u32,
}

/// Each watch of a call, with its snapshot or why it has none.
pub type Baseline = Vec<(Watch, Result<Snapshot, UnseenKind>)>;

pub struct Shelf(pub PathBuf);

/// The shelf's lock. Closing it is not enough: a child that another thread is starting has a copy of
/// the descriptor, and with it the lock, until it runs its program.
pub struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Shelf {
    /// Keeps packs from being removed until it is dropped.
    pub fn hold(&self) -> io::Result<Held> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let lock = self.open("lock", true)?;
        lock.lock_shared().map(|()| Held(lock))
    }

    pub fn pack(&self, id: u64) -> io::Result<Pack> {
        Ok(Pack::new(id, self.open(&pack_name(id), false)?))
    }

    pub fn new_pack(&self) -> io::Result<Pack> {
        let id = getrandom::u64()?;
        Ok(Pack::new(id, self.open(&pack_name(id), true)?))
    }

    /// The same tree, alone in a new pack.
    pub fn repack(&self, snapshot: Snapshot) -> io::Result<Snapshot> {
        let (from, to) = (self.pack(snapshot.pack)?, self.new_pack()?);
        Ok(Snapshot { pack: to.id, top: snapshot.top.map(|top| from.copy(top, &to)).transpose()? })
    }

    pub fn head(&self, watch: &Watch) -> Head {
        self.load(&head_name(watch)).unwrap_or_default()
    }

    pub fn set_head(&self, watch: &Watch, head: &Head) -> io::Result<()> {
        self.save(&head_name(watch), head)
    }

    pub fn baseline(&self, id: BaselineId) -> io::Result<Baseline> {
        self.load(&call_name(id))
    }

    /// When a baseline was saved, by the clock that stamps files, in nanoseconds.
    pub fn saved_at(&self, id: BaselineId) -> io::Result<i64> {
        let saved = fs::metadata(self.0.join(call_name(id)))?.modified()?;
        Ok(saved.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64)
    }

    pub fn set_baseline(&self, id: BaselineId, baseline: &Baseline) -> io::Result<()> {
        self.save(&call_name(id), baseline)
    }

    /// Of two processes that begin one baseline, the first wins: the other may have looked too late.
    pub fn begin_baseline(&self, id: BaselineId, baseline: &Baseline) -> io::Result<()> {
        let (staged, name) = (self.stage(baseline)?, self.0.join(call_name(id)));
        let linked = fs::hard_link(&staged, name);
        fs::remove_file(staged)?;
        linked.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
    }

    pub fn release(&self, id: BaselineId) -> io::Result<()> {
        self.remove(&call_name(id))
    }

    pub fn baselines(&self) -> io::Result<Vec<BaselineId>> {
        let id = |name: &String| {
            let (root, call) = name.strip_prefix("call-")?.split_once('-')?;
            Some(BaselineId { root: RootNo(root.parse().ok()?), call: Position(call.parse().ok()?) })
        };
        Ok(self.names()?.iter().filter_map(id).collect())
    }

    pub fn purge(&self, purge: Purge) -> io::Result<()> {
        if self.names()?.is_empty() {
            return Ok(());
        }
        let lock = Held(self.open("lock", true)?);
        match purge {
            Purge::History => lock.0.lock()?,
            Purge::Stale if lock.0.try_lock().is_ok() => {}
            Purge::Stale => return Ok(()),
        }
        let mut kept = std::collections::HashSet::from(["lock".to_owned()]);
        for id in self.baselines()? {
            let Ok(mut baseline) = self.baseline(id) else { continue };
            if purge == Purge::History {
                for (_, snapshot) in &mut baseline {
                    *snapshot = snapshot.and_then(|old| self.repack(old).map_err(|_| UnseenKind::NoBaseline));
                }
                let saved = fs::metadata(self.0.join(call_name(id)))?.modified()?;
                self.set_baseline(id, &baseline)?;
                self.open(&call_name(id), false)?.set_modified(saved)?;
            }
            kept.extend(baseline.iter().filter_map(|(_, snapshot)| Some(pack_name(snapshot.ok()?.pack))));
            kept.insert(call_name(id));
        }
        let names = self.names()?;
        for name in names.iter().filter(|name| purge == Purge::Stale && name.starts_with("head-")) {
            let age = fs::metadata(self.0.join(name))?.modified()?.elapsed().unwrap_or_default();
            if let Some(head) = self.load::<Head>(name).ok().filter(|_| age < HEAD_LIFETIME) {
                kept.extend(head.snapshot.map(|snapshot| pack_name(snapshot.pack)));
                kept.insert(name.clone());
            }
        }
        names.iter().filter(|name| !kept.contains(*name)).try_for_each(|name| self.remove(name))
    }

    fn open(&self, name: &str, create: bool) -> io::Result<File> {
        OpenOptions::new().read(true).append(true).create(create).mode(0o600).open(self.0.join(name))
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        let bytes = fs::read(self.0.join(name))?;
        let sound =
            bytes.split_last_chunk().filter(|(value, sum)| crc32fast::hash(value).to_le_bytes() == **sum);
        frame::exactly(sound.ok_or(io::ErrorKind::InvalidData)?.0).map_err(io::Error::other)
    }

    fn save(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        fs::rename(self.stage(value)?, self.0.join(name))
    }

    fn stage(&self, value: &impl Serialize) -> io::Result<PathBuf> {
        let (mut bytes, staged) = (Vec::new(), format!("new-{:016x}", getrandom::u64()?));
        frame::append(value, &mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        self.open(&staged, true)?.write_all(&bytes)?;
        Ok(self.0.join(staged))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.0.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn names(&self) -> io::Result<Vec<String>> {
        match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
        }
    }
}

fn pack_name(id: u64) -> String {
    format!("pack-{id:016x}")
}

fn call_name(id: BaselineId) -> String {
    format!("call-{}-{}", id.root.0, id.call)
}

fn head_name(watch: &Watch) -> String {
    let mut bytes = Vec::new();
    frame::append(watch, &mut bytes);
    format!("head-{}", &blake3::hash(&bytes).to_hex()[..32])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_an_ended_scans_descriptor_does_not_put_off_a_purge() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf(folder.path().into());
        let held = shelf.hold().unwrap();
        let (_as_a_child_has_it, pack) = (held.0.try_clone().unwrap(), shelf.new_pack().unwrap().id);
        shelf.purge(Purge::Stale).unwrap();
        assert!(shelf.pack(pack).is_ok());
        drop(held);
        shelf.purge(Purge::Stale).unwrap();
        assert_eq!(shelf.names().unwrap(), ["lock"]);
    }
}
