//! What a resident process knows of one folder between scans.
//!
//! A scan may skip a folder only if the folder and everything below it has had a watch since before
//! it was last looked at, and none has fired. Whatever casts doubt on that *stirs* the folder, and
//! with it all that lie above.

use super::tree::{Address, Content, Listing};
use rustix::fs::{FileType, Stat};
use std::collections::{HashMap, HashSet};
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use whodid_events::{CanonicalPath, UnseenKind};

/// Sets watches.
pub trait Sentry: Sync {
    /// Has `vigil` told of the next change of `name`, if that is still `inode`. Returns its state
    /// from after the watch was set.
    fn arm(&self, folder: BorrowedFd, name: &[u8], inode: Inode, vigil: &Arc<Vigil>) -> Option<Stat>;
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Inode {
    device: u64,
    pub number: u64,
}

/// A listing's pack, and its place there.
type Stored = (u64, Address);

/// One folder. The default stands for the unwatched folder that holds the top of a scan.
#[derive(Default)]
pub struct Vigil {
    above: Weak<Self>,
    inode: Inode,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The folder itself and those of its files that have a watch.
    armed: HashSet<Inode>,
    below: HashMap<Box<[u8]>, Arc<Vigil>>,
    /// Nothing has happened in or below it since its latest scan began.
    is_calm: bool,
    /// What that scan gave, once it has ended.
    listing: Option<Stored>,
    /// The ignore rules that it went by, and whether they were a repository's first.
    rules: (Vec<u8>, bool),
    /// The ignored folders that it passed over, at any depth.
    ignored: Vec<CanonicalPath>,
}

impl Inode {
    #[allow(clippy::unnecessary_cast, reason = "the width of the fields differs between systems")]
    pub fn of(stat: &Stat) -> Self {
        Self { device: stat.st_dev as u64, number: stat.st_ino as u64 }
    }
}

impl Vigil {
    /// Makes sure that the next change of an entry is heard of. If that takes a new watch, `stat` is
    /// read again. Returns the entry's own vigil, if it is a folder.
    pub fn cover(
        self: &Arc<Self>,
        sentry: Option<&dyn Sentry>,
        (folder, name): (BorrowedFd, &[u8]),
        stat: &mut Stat,
    ) -> Option<Arc<Self>> {
        let inode = Inode::of(stat);
        let own = FileType::from_raw_mode(stat.st_mode).is_dir().then(|| self.below(name, inode));
        let vigil = own.as_ref().unwrap_or(self);
        if !vigil.known().armed.contains(&inode) {
            // A scan may have begun between the firing of the last watch and now.
            own.iter().for_each(|own| own.known().listing = None);
            match sentry.and_then(|sentry| sentry.arm(folder, name, inode, vigil)) {
                Some(fresh) => *stat = fresh,
                None => vigil.stir(),
            }
        }
        own
    }

    pub fn note_armed(&self, inode: Inode) {
        self.known().armed.insert(inode);
    }

    pub fn note_fired(&self, inode: Inode) {
        self.known().armed.remove(&inode);
        self.stir();
    }

    /// Has the next scan look at this folder.
    pub fn stir(&self) {
        self.known().is_calm = false;
        self.above.upgrade().inspect(|above| above.stir());
    }

    /// The ignored folders below, if a scan would give `earlier` again. If not, a scan begins.
    pub fn recall_or_begin(&self, earlier: Option<Stored>) -> Option<Vec<CanonicalPath>> {
        let mut known = self.known();
        if known.is_calm && earlier.is_some() && known.listing == earlier {
            return Some(known.ignored.clone());
        }
        (known.is_calm, known.listing) = (true, None);
        None
    }

    /// Under other ignore rules, no folder below gives what it gave.
    pub fn go_by(&self, text: &[u8], is_repository: bool) {
        let mut known = self.known();
        if (&*known.rules.0, known.rules.1) != (text, is_repository) {
            known.rules = (text.into(), is_repository);
            drop(known);
            self.forget_listings();
        }
    }

    /// Ends the scan of the folder at `path`.
    pub fn remember(&self, stored: Stored, path: &CanonicalPath, listing: &Listing) {
        let mut below = std::mem::take(&mut self.known().below);
        below.retain(|name, _| listing.find(name).is_some());
        let mut ignored = Vec::new();
        for entry in &listing.entries {
            match (entry.node.content, below.get(entry.name)) {
                (Content::Unseen(UnseenKind::Ignored), _) => ignored.push(path.join(entry.name)),
                (Content::Listed(_), Some(own)) => ignored.extend_from_slice(&own.known().ignored),
                (Content::Unseen(_) | Content::Listed(_), _) => self.stir(),
                (Content::Unread | Content::Hashed(_), _) => {}
            }
        }
        let mut known = self.known();
        (known.below, known.ignored, known.listing) = (below, ignored, Some(stored));
    }

    /// Has the next scan look at every folder below. Their watches stay.
    pub fn forget_listings(&self) {
        let below = Vec::from_iter(self.known().below.values().cloned());
        for own in below {
            own.known().listing = None;
            own.forget_listings();
        }
    }

    fn below(self: &Arc<Self>, name: &[u8], inode: Inode) -> Arc<Self> {
        let mut known = self.known();
        if let Some(own) = known.below.get(name).filter(|own| own.inode == inode) {
            return own.clone();
        }
        let own = Arc::new(Self { above: Arc::downgrade(self), inode, known: Mutex::default() });
        known.below.insert(name.into(), own.clone());
        own
    }

    /// No other lock is taken while this one is held.
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
