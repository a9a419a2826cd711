//! The kernel's word that an inode has changed.
//!
//! Each file has an inotify watch of its own, since a folder's watch misses a write through a hard
//! link elsewhere. A watch fires once, so a busy file costs one event between two scans. The kernel
//! queues that event before the changing call returns, so reading the queue dry is the barrier.

use super::super::{mount::Mount, vigil::Inode, vigil::Sentry, vigil::Vigil};
use super::maps::Maps;
use crate::local::entry::SAFE;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{self, Mode, OFlags, Stat};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{fs::File, io, mem::MaybeUninit, time::Duration};

/// All but reading. A write through a memory map shows only as the closing of the file.
const CHANGES: WatchFlags = WatchFlags::ALL_EVENTS
    .difference(WatchFlags::ACCESS.union(WatchFlags::OPEN).union(WatchFlags::CLOSE_NOWRITE))
    .union(WatchFlags::ONESHOT);
/// Removing a watch queues an event, so the queue is read after so many.
const REMOVALS: usize = 1024;

pub struct Lookout {
    events: OwnedFd,
    /// A mount hides a folder without any event there.
    mounts: File,
    maps: Mutex<Maps>,
    posts: Mutex<Posts>,
}

struct Posts {
    /// Who waits for each watch.
    waiting: HashMap<i32, Vec<(Weak<Vigil>, Inode)>>,
    /// The same watches, by the numbers of their inodes.
    numbers: BTreeSet<(u64, i32)>,
    /// The most watches to hold.
    room: usize,
    is_short: bool,
}

/// How far the watches go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Watches {
    /// The files and folders that have one.
    pub held: u64,
    /// Whether some went without. Their folders are scanned each time.
    pub is_short: bool,
}

impl Lookout {
    pub fn new(most: u64) -> io::Result<Self> {
        let quota = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
        let room = share(quota.trim().parse().map_err(io::Error::other)?).min(most as usize);
        Ok(Self {
            events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            mounts: File::open("/proc/self/mountinfo")?,
            maps: Mutex::default(),
            posts: Mutex::new(Posts {
                waiting: HashMap::new(),
                numbers: BTreeSet::new(),
                room,
                is_short: false,
            }),
        })
    }

    pub fn watches(&self) -> Watches {
        let posts = self.posts();
        Watches { held: posts.waiting.len() as u64, is_short: posts.is_short }
    }

    /// Whether it holds more watches than it should.
    pub fn is_crowded(&self) -> bool {
        let posts = self.posts();
        posts.waiting.len() > posts.room
    }

    /// Returns when there is an event, or after `most`.
    pub fn wait(&self, most: Duration) {
        // Returning early does no harm.
        let _ = poll(&mut [PollFd::new(&self.events, PollFlags::IN)], most.try_into().ok().as_ref());
    }

    /// Afterwards, every change that was complete before has stirred its folder, unless a hidden
    /// process made it through a map. Returns a number that rises whenever one may have.
    pub fn barrier(&self) -> io::Result<u64> {
        // Held to the end, so that no other scan passes before what this one found has been stirred.
        let mut maps = self.maps.lock().unwrap_or_else(PoisonError::into_inner);
        maps.refresh()?;
        // After the maps, since one that was closed meanwhile has an event.
        self.catch_up();
        let posts = self.posts();
        let watches =
            maps.suspects().flat_map(|number| posts.numbers.range((number, 0)..=(number, i32::MAX)));
        let waiting = watches.filter_map(|(_, watch)| posts.waiting.get(watch)).flatten();
        waiting.filter_map(|(vigil, _)| vigil.upgrade()).for_each(|vigil| vigil.stir());
        Ok(maps.blind_spots())
    }

    /// Takes in what the kernel has told.
    pub fn catch_up(&self) {
        let mut posts = self.posts();
        self.read_dry(&mut posts);
        if poll(&mut [PollFd::new(&self.mounts, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0) {
            posts.fire_all();
        }
    }

    /// Gives back the watches that nobody waits for, and the newest of those that there is no room for.
    pub fn tidy(&self) {
        let mut posts = self.posts();
        let mut watches =
            Vec::from_iter(posts.waiting.iter().map(|(watch, waiting)| {
                (waiting.iter().all(|(vigil, _)| vigil.strong_count() == 0), *watch)
            }));
        let needed = watches.iter().filter(|(is_idle, _)| !is_idle).count().min(posts.room);
        if needed < watches.len() {
            watches.sort_unstable();
        }
        for chunk in watches[needed..].chunks(REMOVALS) {
            for &(_, watch) in chunk {
                // It may have fired.
                let _ = inotify::remove_watch(&self.events, watch);
                posts.fire(watch);
            }
            self.read_dry(&mut posts);
        }
    }

    fn read_dry(&self, posts: &mut Posts) {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => posts.fire_all(),
                Ok(event) => posts.fire(event.wd()),
                Err(Errno::AGAIN) => return,
                Err(_) => return posts.fire_all(),
            }
        }
    }

    fn posts(&self) -> MutexGuard<'_, Posts> {
        self.posts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sentry for Lookout {
    fn arm(&self, folder: BorrowedFd, name: &[u8], inode: Inode, vigil: &Arc<Vigil>) -> Option<Stat> {
        self.posts().has_room().then_some(())?;
        // The watch goes on the very inode that is opened, whatever is renamed meanwhile.
        let opened = fs::openat(folder, name, OFlags::PATH | SAFE, Mode::empty()).ok()?;
        (Mount::of(opened.as_fd()) == Mount::Local).then_some(())?;
        let path = format!("/proc/self/fd/{}", opened.as_raw_fd());
        // No event is read between setting the watch and saying who waits for it.
        let mut posts = self.posts();
        let watch = match inotify::add_watch(&self.events, path, CHANGES) {
            Err(Errno::NOSPC) => {
                (posts.room, posts.is_short) = (share(posts.waiting.len()), true);
                return None;
            }
            watch => watch.ok()?,
        };
        let waiting = posts.waiting.entry(watch).or_default();
        let stat = fs::fstat(&opened).ok().filter(|stat| Inode::of(stat) == inode)?;
        waiting.retain(|(vigil, _)| vigil.strong_count() > 0);
        waiting.reserve_exact(1);
        waiting.push((Arc::downgrade(vigil), inode));
        posts.numbers.insert((inode.number, watch));
        vigil.note_armed(inode);
        Some(stat)
    }
}

impl Posts {
    fn has_room(&mut self) -> bool {
        let has_room = self.waiting.len() < self.room;
        self.is_short |= !has_room;
        has_room
    }

    fn fire(&mut self, watch: i32) {
        let waiting = self.waiting.remove(&watch).unwrap_or_default();
        waiting.first().inspect(|(_, inode)| _ = self.numbers.remove(&(inode.number, watch)));
        wake(waiting);
    }

    /// Events were lost. The watches stay listed, since most are still set.
    fn fire_all(&mut self) {
        self.numbers.clear();
        self.waiting.values_mut().map(std::mem::take).for_each(wake);
    }
}

fn wake(waiting: Vec<(Weak<Vigil>, Inode)>) {
    for (vigil, inode) in waiting {
        vigil.upgrade().inspect(|vigil| vigil.note_fired(inode));
    }
}

/// The user's editor and build tools draw on the same quota.
fn share(quota: usize) -> usize {
    quota / 4 * 3
}
