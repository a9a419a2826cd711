//! Evidence: compressed contents, found by their digests.
//!
//! A few contents get a [`loose`] file each, and a large group shares a [`pack`]. Neither looks for
//! a copy of the other kind. Every read checks the digest, so a torn copy counts as missing and the
//! next writer stores the content again.

mod loose;
mod pack;
mod packs;
mod sweep;

pub(crate) use packs::Catalog;

use crate::layout::Layout;
use crate::{Chore, Lock, Result};
use loose::{Loose, LooseWriter};
use packs::{GroupWriter, Packs};
use std::io::Read;
use whodid_events::{Digest, FileState};

/// A group of more contents is packed, since each loose file costs an inode and two syncs.
const MAX_LOOSE: usize = 16;
/// zstd's quickest ordinary level.
const LEVEL: i32 = 1;

/// The evidence of a store.
#[derive(Clone, Copy)]
pub struct Blobs<'a>(&'a Layout);

/// Whether a content must survive a power loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It must, by the time [`BlobWriter::finish`] returns.
    Synced,
    /// It need not.
    Unsynced,
}

/// Stores contents. The event that refers to them must be in the log first, so that a sweep either
/// sees it or ends before this begins.
pub struct BlobWriter<'a> {
    form: Form<'a>,
    _no_sweep: Lock,
}

enum Form<'a> {
    Loose(LooseWriter<'a>),
    Packed(Box<GroupWriter<'a>>),
}

impl<'a> Blobs<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self(layout)
    }

    /// The content of `file`, unless it is missing or damaged.
    pub fn get(&self, file: &FileState) -> Result<Option<Vec<u8>>> {
        match Loose(self.0).get(file)? {
            Some(content) => Ok(Some(content)),
            None => Packs(self.0).get(file),
        }
    }

    /// Whether there is a copy for `digest`, without reading it.
    pub fn has(&self, digest: Digest) -> Result<bool> {
        Ok(Loose(self.0).has(digest)? || Packs(self.0).has(digest)?)
    }

    /// Whether damage to a pack may hide contents that were stored.
    pub(crate) fn has_damaged_pack(&self) -> Result<bool> {
        Packs(self.0).any_is_damaged()
    }

    /// Begins to store about `count` contents.
    pub fn writer(self, count: usize) -> Result<BlobWriter<'a>> {
        let no_sweep = Lock::shared(self.0, Chore::Sweep)?;
        let form = if count > MAX_LOOSE {
            Form::Packed(Packs(self.0).writer()?.into())
        } else {
            Form::Loose(Loose(self.0).writer())
        };
        Ok(BlobWriter { form, _no_sweep: no_sweep })
    }

    /// Copies every file to the store `to`, without making it durable. The caller keeps sweeps away.
    pub(crate) fn copy_to(&self, to: Blobs) -> Result<()> {
        Loose(self.0).copy_to(Loose(to.0))?;
        Packs(self.0).copy_to(Packs(to.0))
    }
}

impl BlobWriter<'_> {
    /// Stores the content of `file`, unless it is there.
    pub fn put(&mut self, file: &FileState, content: &[u8], durability: Durability) -> Result<()> {
        match &mut self.form {
            Form::Loose(writer) => writer.put(file, content, durability),
            Form::Packed(writer) => writer.put(file, content, durability),
        }
    }

    /// Makes the contents readable, and those durable that must be.
    pub fn finish(self) -> Result<()> {
        match self.form {
            Form::Loose(writer) => writer.finish(),
            Form::Packed(writer) => writer.finish(),
        }
    }
}

/// The content of `file`, if `frame` holds it.
fn expand(frame: &[u8], file: &FileState) -> Option<Vec<u8>> {
    if frame.is_empty() {
        return None;
    }
    let content = zstd::bulk::decompress(frame, file.size as usize).ok()?;
    (Digest::of(&content) == file.digest).then_some(content)
}

/// Like [`expand`], without holding the content.
fn holds(frame: &[u8], file: &FileState) -> bool {
    let digest = || {
        let content = zstd::Decoder::with_buffer(frame)?.take(file.size + 1);
        blake3::Hasher::new().update_reader(content).map(|hasher| Digest(hasher.finalize().into()))
    };
    !frame.is_empty() && digest().is_ok_and(|digest| digest == file.digest)
}
