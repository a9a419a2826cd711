//! Walks a tree by descriptors, following no link, and saves what differs from an earlier snapshot.
//!
//! Where nothing has changed, a file costs one `stat`, and a folder is not listed. Under a [`Vigil`],
//! such a folder costs one `stat` with all that is in it.

use super::super::entry::SAFE;
use super::meter::Meter;
use super::mount::Mount;
use super::rules::{self, Rules};
use super::tree::{Content, Listing, Named, Node, Pack, Version};
use super::vigil::{Sentry, Vigil};
use crate::{Depth, Watch};
use rayon::prelude::*;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs::File, io, io::Read};
use whodid_events::{CanonicalPath, Digest, Kind, UnseenKind};

/// A file up to this size is read when it is seen to change, so that a later `touch` can be told.
const SMALL_FILE: u64 = 1 << 20;
/// Each level holds a descriptor and a piece of stack. A deeper folder counts as unreadable.
const MAX_LEVELS: usize = 200;
/// The clock is read once for so many entries.
const STRIDE: usize = 256;

/// Which ignore rules a scan goes by.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum RulesOf {
    Now,
    /// Those in the earlier snapshot, so that a call can't hide a folder by ignoring it.
    Earlier,
}

/// One scan of one watch.
pub struct Scan<'a> {
    pub watch: &'a Watch,
    pub pack: &'a Pack,
    pub meter: &'a Meter,
    pub rules_of: RulesOf,
}

/// The top of a new snapshot, and where the scan did not look.
#[derive(Serialize, Deserialize)]
pub struct Scanned {
    pub top: Option<Node>,
    pub unseen: Vec<(UnseenKind, CanonicalPath)>,
}

struct Walk<'a> {
    scan: Scan<'a>,
    is_first: bool,
    sentry: Option<&'a dyn Sentry>,
    unseen: Mutex<Vec<(UnseenKind, CanonicalPath)>>,
}

/// An open folder, and what holds in it.
#[derive(Clone, Copy)]
struct Place<'a> {
    folder: BorrowedFd<'a>,
    path: &'a CanonicalPath,
    level: usize,
    mount: Option<(u64, Mount)>,
    rules: Option<&'a Rules<'a>>,
    depth: Depth,
    /// The Git folder that this is, or lies in.
    git: Option<&'a CanonicalPath>,
    vigil: Option<&'a Arc<Vigil>>,
}

impl Scan<'_> {
    /// Fails only if the pack can't be written.
    pub fn run(
        self,
        earlier: Option<&Node>,
        watched: Option<(&dyn Sentry, &Arc<Vigil>)>,
    ) -> io::Result<Scanned> {
        let (path, depth, nowhere) = (self.watch.path.as_bytes(), self.watch.depth, CanonicalPath::default());
        let (sentry, vigil) = watched.unzip();
        let walk = Walk { scan: self, is_first: earlier.is_none(), sentry, unseen: Mutex::default() };
        let start = Place {
            folder: fs::CWD,
            path: &nowhere,
            level: 0,
            mount: None,
            rules: None,
            depth,
            git: None,
            vigil,
        };
        let top = walk.node(&start, path, earlier)?;
        Ok(Scanned { top, unseen: walk.unseen.into_inner().unwrap_or_else(PoisonError::into_inner) })
    }
}

impl Place<'_> {
    fn path_of(&self, name: &[u8]) -> CanonicalPath {
        if self.level == 0 { CanonicalPath::from_bytes(name) } else { self.path.join(name) }
    }

    /// Has the next scan look here too, whether or not a watch fires.
    fn stir(&self) {
        self.vigil.inspect(|vigil| vigil.stir());
    }
}

impl Walk<'_> {
    /// `None` if nothing is there.
    fn node(&self, place: &Place, name: &[u8], earlier: Option<&Node>) -> io::Result<Option<Node>> {
        let blank = Node { mode: 0, version: Version::default(), is_racy: false, content: Content::Unread };
        if self.scan.meter.is_spent() {
            return Ok(Some(Node { content: Content::Unseen(UnseenKind::Budget), ..blank }));
        }
        let mut stat = match fs::statat(place.folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            Err(_) => {
                return Ok(Some(Node {
                    content: self.skip(UnseenKind::Unreadable, place.path_of(name)),
                    ..blank
                }));
            }
        };
        let sentry = self.sentry.filter(|_| self.scan.meter.may_set_watches());
        let own = place.vigil.and_then(|vigil| vigil.cover(sentry, (place.folder, name), &mut stat));
        #[allow(clippy::unnecessary_cast, reason = "the width of the fields differs between systems")]
        let (mode, device, version) = (stat.st_mode as u32, stat.st_dev as u64, Version::of(&stat));
        let node = Node { mode, version, is_racy: self.scan.meter.is_racy(version.changed), ..blank };
        let content = match node.kind() {
            Some(Kind::File) => {
                self.file(place, name, &node, earlier).map_or(Content::Unread, Content::Hashed)
            }
            Some(Kind::Symlink) => link(place, name, &node, earlier).map_or(Content::Unread, Content::Hashed),
            Some(Kind::Directory) => {
                let path = place.path_of(name);
                if self.scan.watch.except.contains(&path) {
                    return Ok(None);
                }
                let above = Place { vigil: own.as_ref(), ..*place };
                match self.folder(&above, (name, &path, device), &node, earlier)? {
                    listed @ Content::Listed(_) => listed,
                    content => return Ok(Some(Node { mode, content, ..blank })),
                }
            }
            None => return Ok(Some(Node { mode, ..blank })),
        };
        Ok(Some(Node { content, ..node }))
    }

    fn file(&self, place: &Place, name: &[u8], node: &Node, earlier: Option<&Node>) -> Option<Digest> {
        let (known, size) = (earlier.and_then(Node::digest), node.version.size);
        let wants_all = matches!(place.depth, Depth::Thorough | Depth::GitFolder);
        if earlier.is_some_and(|earlier| node.is_still(earlier)) && (known.is_some() || !wants_all) {
            return known;
        }
        let may_be_a_touch = known.is_some() && earlier.is_some_and(|earlier| earlier.version.size == size);
        let is_news = node.is_racy || place.depth == Depth::Quick && !self.is_first;
        let wanted = wants_all || may_be_a_touch || is_news && size <= SMALL_FILE;
        (wanted && size <= self.scan.meter.budget.hashed).then_some(())?;
        if !self.scan.meter.may_read() {
            place.stir();
            return None;
        }
        // NONBLOCK, so that a FIFO put there since the stat can't hang us.
        let file =
            fs::openat(place.folder, name, OFlags::RDONLY | OFlags::NONBLOCK | SAFE, Mode::empty()).ok()?;
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::from(file).take(size)).ok()?;
        Some(Digest(hasher.finalize().into()))
    }

    /// `above` is the place that holds the folder, with the folder's own vigil.
    fn folder(
        &self,
        above: &Place,
        (name, path, device): (&[u8], &CanonicalPath, u64),
        node: &Node,
        earlier: Option<&Node>,
    ) -> io::Result<Content> {
        let is_git = name == b".git" || above.level == 0 && above.depth == Depth::GitFolder;
        let depth = match above.depth {
            Depth::Quick if is_git => return Ok(Content::Unread),
            _ if is_git => Depth::GitFolder,
            Depth::Quick | Depth::Thorough if above.rules.is_some_and(|rules| rules.ignore(path)) => {
                if above.depth == Depth::Quick {
                    return Ok(self.skip(UnseenKind::Ignored, path.clone()));
                }
                Depth::Stat
            }
            depth => depth,
        };
        let stored = earlier.and_then(Node::address).map(|address| (self.scan.pack.id, address));
        if let Some((ignored, (_, address))) =
            above.vigil.and_then(|own| own.recall_or_begin(stored)).zip(stored)
        {
            for path in ignored {
                self.skip(UnseenKind::Ignored, path);
            }
            return Ok(Content::Listed(address));
        }
        let opened = fs::openat(above.folder, name, OFlags::RDONLY | OFlags::DIRECTORY | SAFE, Mode::empty());
        let Some(folder) = opened.ok().filter(|_| above.level < MAX_LEVELS) else {
            return Ok(self.skip(UnseenKind::Unreadable, path.clone()));
        };
        let mount = above.mount.filter(|(known, _)| *known == device);
        let mount = mount.map_or_else(|| Mount::of(folder.as_fd()), |(_, mount)| mount);
        if mount == Mount::Kernel {
            return Ok(self.skip(UnseenKind::Ignored, path.clone()));
        }
        let git = if is_git { Some(path) } else { above.git };
        // Other machines' writes give no event, and which parts of a Git folder count depends on its parent.
        let is_watchable = mount == Mount::Local && git.is_none();
        if !is_watchable {
            above.stir();
        }
        let (folder, level, vigil) = (folder.as_fd(), above.level + 1, above.vigil.filter(|_| is_watchable));
        let place = Place {
            folder,
            path,
            level,
            mount: Some((device, mount)),
            rules: above.rules,
            depth,
            git,
            vigil,
        };
        let has_same_names = is_watchable && earlier.is_some_and(|earlier| node.is_still(earlier));
        self.listing(place, earlier, has_same_names)
    }

    fn listing(&self, mut place: Place, earlier: Option<&Node>, has_same_names: bool) -> io::Result<Content> {
        let (mut bytes, read) = (Vec::new(), &mut Vec::new());
        let old = self.scan.pack.read(earlier, &mut bytes).ok();
        let address = old.as_ref().and(earlier).and_then(Node::address);
        let old = old.unwrap_or_default();
        let mut names: Vec<(&[u8], Option<&Node>)> = if has_same_names && address.is_some() {
            self.scan.meter.admit(old.entries.len());
            old.entries.iter().map(|entry| (entry.name, Some(&entry.node))).collect()
        } else if self.read_names(place.folder, read).is_ok() {
            read.iter().map(|name| (&**name, old.find(name))).collect()
        } else {
            return Ok(self.skip(UnseenKind::Unreadable, place.path.clone()));
        };
        if self.scan.meter.is_spent() {
            return Ok(Content::Unseen(UnseenKind::Budget));
        }
        let has = |name: &[u8]| names.binary_search_by(|(other, _)| (*other).cmp(name)).is_ok();
        let heeds_rules = matches!(place.depth, Depth::Quick | Depth::Thorough);
        let text = if heeds_rules { rules::read(place.folder, place.path, has) } else { Vec::new() };
        let (in_force, is_repository) = match self.scan.rules_of {
            RulesOf::Now => (&*text, has(b".git")),
            RulesOf::Earlier => (old.rules, old.find(b".git").is_some()),
        };
        place.vigil.inspect(|vigil| vigil.go_by(in_force, is_repository));
        // The next scan goes by other rules than this one, or may, since `info/exclude` has no watch.
        if has(b".git") || (in_force, is_repository) != (&text, false) {
            place.stir();
        }
        let rules = Rules::new(place.rules.filter(|_| !is_repository), place.path, in_force);
        if let Some(git) = place.git {
            // A submodule's Git folder lies at any depth below `modules`.
            let is_module = place.path.is_within(&git.join(b"modules")) && has(b"HEAD");
            let git = *place.git.insert(if is_module { place.path } else { git });
            names.retain(|(name, _)| place.path.join(name).below(git).is_some_and(rules::is_git_setting));
        }
        let new =
            Listing { rules: &text, entries: self.entries(&Place { rules: Some(&rules), ..place }, &names)? };
        let address = address.filter(|_| new == old).map_or_else(|| self.scan.pack.append(&new), Ok)?;
        place.vigil.inspect(|vigil| vigil.remember((self.scan.pack.id, address), place.path, &new));
        Ok(Content::Listed(address))
    }

    fn entries<'n>(&self, place: &Place, names: &[(&'n [u8], Option<&Node>)]) -> io::Result<Vec<Named<'n>>> {
        let entry = |(index, &(name, earlier)): (usize, &(&'n [u8], Option<&Node>))| {
            if index % STRIDE == STRIDE - 1 {
                self.scan.meter.admit(0);
            }
            self.node(place, name, earlier).map(|node| node.map(|node| Named { name, node })).transpose()
        };
        // Sharing out a few known files costs more than it saves.
        if names.len() < STRIDE
            && names.iter().all(|(_, earlier)| earlier.is_some_and(|node| node.address().is_none()))
        {
            names.iter().enumerate().filter_map(entry).collect()
        } else {
            names.par_iter().enumerate().filter_map(entry).collect()
        }
    }

    /// Stops early once the budget is spent.
    fn read_names(&self, folder: BorrowedFd, names: &mut Vec<Vec<u8>>) -> io::Result<()> {
        for entry in fs::Dir::new(folder.try_clone_to_owned()?)? {
            let name = entry?.file_name().to_bytes().to_vec();
            if name != b"." && name != b".." {
                names.push(name);
                if names.len().is_multiple_of(STRIDE) && !self.scan.meter.admit(STRIDE) {
                    return Ok(());
                }
            }
        }
        self.scan.meter.admit(names.len() % STRIDE);
        names.sort_unstable();
        Ok(())
    }

    fn skip(&self, kind: UnseenKind, path: CanonicalPath) -> Content {
        self.unseen.lock().unwrap_or_else(PoisonError::into_inner).push((kind, path));
        Content::Unseen(kind)
    }
}

fn link(place: &Place, name: &[u8], node: &Node, earlier: Option<&Node>) -> Option<Digest> {
    let known = earlier.filter(|earlier| node.is_still(earlier)).and_then(Node::digest);
    known.or_else(|| Some(Digest::of(fs::readlinkat(place.folder, name, Vec::new()).ok()?.as_bytes())))
}
