//! From a held system call to the paths that it would change.

use super::links::HardLinks;
use super::syscalls::{Place, Shape, WRITE_FLAGS};
use super::tracee::{Miss, OwnView, Spot, Tracee};
use crate::{Act, Aim, Leaf, Touch};
use libc::{AT_FDCWD, O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, S_ISGID, S_ISUID};
use std::path::{Path, PathBuf};
use std::{fs::Metadata, os::unix::fs::MetadataExt};

/// A knock is the making of a folder below this, which fails wherever nobody traces.
pub const DOOR: &str = "/dev/null/whodid";

/// One held call.
pub struct Decoder<'a> {
    pub tracee: Tracee,
    pub arguments: [u64; 6],
    pub own: &'a mut OwnView,
    pub links: &'a mut HardLinks,
}

impl Decoder<'_> {
    pub fn aim(mut self, shape: Shape) -> Result<Aim, Miss> {
        let arguments = self.arguments;
        match shape {
            Shape::Open(place, flags) => self.open(self.name(place)?, arguments[flags], arguments[flags + 1]),
            Shape::OpenAs(place, flags) => self.open(self.name(place)?, flags as u64, 0),
            Shape::OpenHow(place, how) => {
                let ([flags, mode, resolve], (folder, name)) =
                    (self.tracee.words(arguments[how])?, self.name(place)?);
                let in_root = name.strip_prefix("/").ok().filter(|_| resolve & libc::RESOLVE_IN_ROOT != 0);
                self.open((folder, in_root.unwrap_or(&name).into()), flags, mode)
            }
            Shape::Mkdir(place) => {
                let name = self.name(place)?;
                if let Ok(word) = name.1.strip_prefix(DOOR) {
                    return Ok(Aim::Knock(Path::new("/").join(word)));
                }
                let touch = touch(vacant(self.locate(name, Leaf::Keep)?)?, Act::Create);
                Ok(Aim::Touch(vec![Touch { is_folder: true, ..touch }]))
            }
            Shape::Make(place) => Ok(Aim::Touch(vec![touch(vacant(self.entry(place)?)?, Act::Create)])),
            Shape::Link(old, new) => {
                let new = vacant(self.entry(new)?)?;
                if let Ok(old) = self.entry(old) {
                    self.links.linked(&old, &new.path);
                }
                Ok(Aim::Touch(vec![touch(new, Act::Create)]))
            }
            Shape::Remove(place) => Ok(Aim::Touch(vec![touch(taken(self.entry(place)?)?, Act::Remove)])),
            Shape::Rename(from, to, flags) => {
                self.rename(from, to, flags.map_or(0, |flags| arguments[flags] as u32))
            }
            Shape::Chmod(place, leaf) => self.chmod(place, leaf, |found| !found.is_symlink()),
            Shape::Chown(place, leaf) => {
                self.chmod(place, leaf, |found| found.is_file() && found.mode() & (S_ISUID | S_ISGID) != 0)
            }
            Shape::OpenHandle(_) => Err(Miss::Unseen),
            Shape::Bind => {
                let name =
                    self.tracee.socket_name(arguments[1], arguments[2] as u32)?.ok_or(Miss::Harmless)?;
                Ok(Aim::Touch(vec![touch(vacant(self.locate((AT_FDCWD, name), Leaf::Keep)?)?, Act::Create)]))
            }
            Shape::Exec => self.inherited(),
            Shape::Reroot => {
                self.own.roots.expect_changes();
                Err(Miss::Harmless)
            }
            Shape::Ring => Err(Miss::Harmless),
        }
    }

    fn name(&self, Place { folder, name }: Place) -> Result<(i32, PathBuf), Miss> {
        // Some calls take a null pointer for the empty name.
        let address = name.map(|name| self.arguments[name]).filter(|address| *address != 0);
        let name = address.map(|address| self.tracee.name(address)).transpose()?;
        Ok((folder.map_or(AT_FDCWD, |folder| self.arguments[folder] as i32), name.unwrap_or_default()))
    }

    fn locate(&mut self, (folder, name): (i32, PathBuf), leaf: Leaf) -> Result<Spot, Miss> {
        self.tracee.locate(self.own, (folder, &name), leaf)
    }

    fn entry(&mut self, place: Place) -> Result<Spot, Miss> {
        self.locate(self.name(place)?, Leaf::Keep)
    }

    fn open(&mut self, name: (i32, PathBuf), flags: u64, mode: u64) -> Result<Aim, Miss> {
        let has = |all: i32| flags as i32 & all == all;
        if has(O_PATH) || !WRITE_FLAGS.into_iter().any(has) {
            return Err(Miss::Harmless);
        }
        let is_exclusive = has(O_CREAT | O_EXCL);
        let spot =
            self.locate(name, if is_exclusive || has(O_NOFOLLOW) { Leaf::Keep } else { Leaf::Follow })?;
        Ok(Aim::Touch(match &spot.found {
            None if is_exclusive && mode & 0o777 == 0o600 => vec![touch(spot, Act::Draft)],
            None if has(O_CREAT) => vec![touch(spot, Act::Create)],
            Some(found) if found.is_file() && !is_exclusive => self.under_every_name(spot, Act::Write),
            _ => return Err(Miss::Harmless),
        }))
    }

    fn chmod(&mut self, place: Place, leaf: Leaf, has_effect: fn(&Metadata) -> bool) -> Result<Aim, Miss> {
        let spot = self.locate(self.name(place)?, leaf)?;
        if !spot.found.as_ref().is_some_and(has_effect) {
            return Err(Miss::Harmless);
        }
        Ok(Aim::Touch(self.under_every_name(spot, Act::Chmod)))
    }

    fn rename(&mut self, from: Place, to: Place, flags: u32) -> Result<Aim, Miss> {
        let (from, to) = (taken(self.entry(from)?)?, self.entry(to)?);
        self.links.moved(&from, &to.path);
        if flags & libc::RENAME_EXCHANGE != 0 {
            self.links.moved(&to, &from.path);
            return Ok(Aim::Swap(touch(from, Act::Leave), touch(taken(to)?, Act::Leave)));
        }
        let to = if flags & libc::RENAME_NOREPLACE != 0 { vacant(to)? } else { to };
        let from = touch(from, Act::Leave);
        let to = Touch { is_folder: from.is_folder, ..touch(to, Act::Arrive) };
        Ok(Aim::Move(from, to))
    }

    fn inherited(&mut self) -> Result<Aim, Miss> {
        let mut touches = Vec::new();
        for descriptor in self.tracee.writable_descriptors()? {
            match self.locate((descriptor, PathBuf::new()), Leaf::Keep) {
                Ok(spot) if spot.found.as_ref().is_some_and(Metadata::is_file) => {
                    touches.extend(self.under_every_name(spot, Act::Inherit));
                }
                _ => {}
            }
        }
        Ok(Aim::Touch(touches))
    }

    /// A change to a file is one to each of its hard links.
    fn under_every_name(&mut self, spot: Spot, act: Act) -> Vec<Touch> {
        let others = self.links.other_names(&spot, &self.own.workspace);
        let touch = touch(spot, act);
        let others = Vec::from_iter(others.into_iter().map(|path| Touch { path, ..touch.clone() }));
        [touch].into_iter().chain(others).collect()
    }
}

fn touch(Spot { path, found }: Spot, act: Act) -> Touch {
    Touch {
        path,
        act,
        is_folder: found.as_ref().is_some_and(Metadata::is_dir),
        size: found.map(|found| found.len()),
    }
}

/// The kernel answers EEXIST where something is, before it checks for permission.
fn vacant(spot: Spot) -> Result<Spot, Miss> {
    if spot.found.is_none() { Ok(spot) } else { Err(Miss::Harmless) }
}

fn taken(spot: Spot) -> Result<Spot, Miss> {
    if spot.found.is_some() { Ok(spot) } else { Err(Miss::Harmless) }
}
