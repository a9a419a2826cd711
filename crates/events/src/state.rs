//! What is at a path at one moment.

use crate::exposure::{REDACTED, host_only, host_only_bytes};
use crate::{LinkTarget, words};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;

/// What is at a path. Host-only.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// Nothing.
    Absent,
    /// A regular file.
    File(FileState),
    /// A folder.
    Directory {
        /// Permission bits.
        mode: u32,
    },
    /// A symbolic link.
    Symlink(LinkTarget),
    /// A FIFO, socket or device. These are never opened.
    Special,
    /// A file whose bytes were not seen, as in a transcript.
    Unseen,
    /// Not known, not even whether anything is there.
    Unknown,
}

/// A regular file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    /// Permission bits.
    pub mode: u32,
    /// Length in bytes.
    pub size: u64,
    /// The hash of the content.
    pub digest: Digest,
    /// Whether the content went into the evidence store.
    pub keeping: Keeping,
}

impl State {
    /// Whether both are known, and alike in kind, content and mode.
    pub fn is_same(&self, other: &Self) -> bool {
        self.has_same_content(other) && self.mode() == other.mode()
    }

    /// Whether both are known, and alike in kind and content.
    pub fn has_same_content(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => a.digest == b.digest,
            (Self::Directory { .. }, Self::Directory { .. }) => true,
            _ => self.is_known() && self == other,
        }
    }

    /// Whether both are known, and differ.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.is_known() && other.is_known() && !self.is_same(other)
    }

    /// Whether the state was really seen.
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unseen | Self::Unknown)
    }

    /// Whether nothing is there.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// The regular file that is there.
    pub fn file(&self) -> Option<&FileState> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }

    /// The regular file that is there, if its content is evidence.
    pub fn kept(&self) -> Option<&FileState> {
        self.file().filter(|file| file.keeping == Keeping::Kept)
    }

    /// The permission bits of a file or folder.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File(FileState { mode, .. }) | Self::Directory { mode } => Some(*mode),
            _ => None,
        }
    }

    /// The kind of thing that is there.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::File(_) | Self::Unseen | Self::Special => Some(Kind::File),
            Self::Directory { .. } => Some(Kind::Directory),
            Self::Symlink(_) => Some(Kind::Symlink),
            Self::Absent | Self::Unknown => None,
        }
    }
}

words! {
    /// The kind of a resource.
    pub enum Kind {
        /// A file.
        File = "file",
        /// A folder.
        Directory = "directory",
        /// A symbolic link.
        Symlink = "symlink",
    }
}

/// A BLAKE3 hash. Host-only.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

/// A short hash of a whole request, which tells an exact retry from another use of its key.
/// Host-only.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 16]);

host_only_bytes!(Digest, Fingerprint);

impl Digest {
    /// Hashes `content`.
    pub fn of(content: &[u8]) -> Self {
        Self(blake3::hash(content).into())
    }
}

/// Whether a file's content was kept as evidence, and if not, why. Host-only.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Keeping {
    /// It was kept.
    Kept,
    /// It is larger than the limit for one resource.
    Oversized,
    /// It is not text.
    Binary,
    /// Its name marks it as sensitive.
    SensitivePath,
    /// It matches a secret rule.
    Secret,
    /// Nothing needs it, or it arrived after the change when the budget was spent.
    Skipped,
}

impl Keeping {
    /// Decides whether `content` may be kept, were it within the size limit.
    pub fn of(content: &[u8]) -> Self {
        let utf16 = matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if !utf16 && memchr::memchr(0, content).is_some() {
            Self::Binary
        } else if crate::secret::occurs_in(content) {
            Self::Secret
        } else {
            Self::Kept
        }
    }
}

impl Serialize for Keeping {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        host_only(&serializer)?;
        serializer.serialize_unit_variant("Keeping", *self as u32, "")
    }
}

impl fmt::Debug for Keeping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Keeping({REDACTED})")
    }
}
