//! A request to change files.

use crate::rewrite::{Replacement, Rewrite};
use serde::Serialize;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, sync::Arc};
use whodid_events::*;
use whodid_workspace::Leaf;

/// One operation: steps that are declared together and done in order.
///
/// A relative path starts at the session's workspace. Missing parent folders are created, and get
/// receipts of their own. Clones share their contents.
///
/// ```
/// use whodid::{Change, Expected};
///
/// let change = Change::new()
///     .key("call-7")
///     .edit("src/lib.rs", "old_name", "new_name")
///     .write("src/new.rs", "pub fn new_name() {}\n")
///     .expecting(Expected::Absent)
///     .delete("src/old.rs");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Change {
    pub(crate) steps: Vec<Step>,
    pub(crate) key: Option<Key>,
    pub(crate) bounded: bool,
    /// Whether its paths are physical ones, on which no link is followed. So a file or a folder can
    /// take a link's place, and each name of a file can be a step of its own.
    pub(crate) physical: bool,
}

#[derive(Clone, Serialize)]
pub(crate) struct Step {
    #[serde(serialize_with = "path_bytes")]
    pub path: PathBuf,
    pub verb: Verb,
    pub role: Role,
    pub deed: Deed,
    pub expected: Option<Expected>,
    pub artifact: Option<Summary>,
}

#[derive(Clone, Serialize)]
pub(crate) enum Deed {
    Rewrite(Rewrite),
    /// The caller will change the file, and does not say how.
    Declare,
    Mkdir,
    Move(#[serde(serialize_with = "path_bytes")] PathBuf),
    Delete,
    DeleteTree,
    Trash,
    Restore,
    Symlink(LinkTarget),
    Chmod(u32),
}

fn path_bytes<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(path.as_os_str().as_bytes())
}

/// What must be at a path for a step to go ahead.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub enum Expected {
    /// Nothing.
    Absent,
    /// A file whose content has this digest.
    Content(Digest),
    /// Exactly this state.
    State(State),
}

impl Expected {
    /// A file that holds `content`.
    pub fn content(content: impl AsRef<[u8]>) -> Self {
        Self::Content(Digest::of(content.as_ref()))
    }

    pub(crate) fn is_met_by(&self, state: &State) -> bool {
        match self {
            Self::Absent => state.is_absent(),
            Self::Content(digest) => state.file().is_some_and(|file| file.digest == *digest),
            Self::State(expected) => expected.is_same(state),
        }
    }
}

impl Change {
    /// A change with no step yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the request, so that a retry with a fresh context is known as one. Without a key,
    /// only a retry with the same context is.
    pub fn key(self, key: impl Into<Key>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Creates or replaces a file. One that is there keeps its mode.
    pub fn write(self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Self {
        self.write_shared(path, Arc::new(content.into()))
    }

    /// Replaces the one place where `old` occurs in a file.
    pub fn edit(self, path: impl AsRef<Path>, old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        self.replace(path, Verb::Edit, [Replacement::new(old, new)])
    }

    /// Makes replacements in a file, in order, as an `edit`, a `patch` or a `format`. Text with LF
    /// endings also matches in a file that has CRLF or is UTF-16.
    pub fn replace(
        self,
        path: impl AsRef<Path>,
        verb: Verb,
        replacements: impl IntoIterator<Item = Replacement>,
    ) -> Self {
        self.rewrite(path, content_verb(verb), Rewrite::Replace(replacements.into_iter().collect()))
    }

    /// Applies a unified diff of one file.
    pub fn patch(self, path: impl AsRef<Path>, unified_diff: impl Into<Vec<u8>>) -> Self {
        self.rewrite(path, Verb::Patch, Rewrite::Patch(Arc::new(unified_diff.into())))
    }

    /// Replaces a file by its formatted content.
    pub fn format(self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Self {
        self.rewrite(path, Verb::Format, Rewrite::Content(Arc::new(content.into())))
    }

    /// Declares a file that the caller will `write`, `edit`, `patch` or `format` without saying how.
    /// It can be prepared, not applied.
    pub fn declare(self, path: impl AsRef<Path>, verb: Verb) -> Self {
        self.step(path, content_verb(verb), Deed::Declare)
    }

    /// Creates a folder, unless it is there.
    pub fn mkdir(self, path: impl AsRef<Path>) -> Self {
        self.step(path, Verb::Mkdir, Deed::Mkdir)
    }

    /// Moves a file, a link, or a folder with all that it holds. Nothing may be at `to`.
    pub fn rename(self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Self {
        self.step(from, Verb::Move, Deed::Move(to.as_ref().to_owned()))
    }

    /// Removes a file, a link or an empty folder.
    pub fn delete(self, path: impl AsRef<Path>) -> Self {
        self.step(path, Verb::Delete, Deed::Delete)
    }

    /// Removes a file, a link, or a folder with all that it holds.
    pub fn delete_tree(self, path: impl AsRef<Path>) -> Self {
        self.step(path, Verb::Delete, Deed::DeleteTree)
    }

    /// Moves a file, a link or a folder to the desktop's trash.
    pub fn trash(self, path: impl AsRef<Path>) -> Self {
        self.step(path, Verb::Trash, Deed::Trash)
    }

    /// Brings back what was last trashed from `path`. It never overwrites.
    pub fn restore(self, path: impl AsRef<Path>) -> Self {
        self.step(path, Verb::Restore, Deed::Restore)
    }

    /// Creates a link at `path` whose text is `target`.
    pub fn symlink(self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> Self {
        self.step(
            path,
            Verb::Symlink,
            Deed::Symlink(LinkTarget(target.as_ref().as_os_str().as_bytes().into())),
        )
    }

    /// Sets the permission bits of a file or a folder.
    pub fn chmod(self, path: impl AsRef<Path>, mode: u32) -> Self {
        self.step(path, Verb::Chmod, Deed::Chmod(mode & 0o7777))
    }

    /// Makes the last step depend on what its path holds. A mismatch denies the whole change.
    pub fn expecting(self, expected: Expected) -> Self {
        self.amend(|step| step.expected = Some(expected))
    }

    /// Marks the last step as a formatter's side effect.
    pub fn by_formatter(self) -> Self {
        self.amend(|step| step.role = Role::Formatter)
    }

    /// Links the last step's file to the artifact that owns it, for files that are not copied.
    pub fn artifact(self, link: &str) -> Self {
        self.amend(|step| step.artifact = Some(Summary::new(link)))
    }

    /// Lets a folder with more descendants than an operation may have go ahead. Those that don't
    /// fit are only counted, so they can't be undone, and the operation is `partial`.
    pub fn bounded_manifest(self) -> Self {
        Self { bounded: true, ..self }
    }

    /// Whether there is no step.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// A change none of whose steps follows a link.
    pub(crate) fn physical() -> Self {
        Self { physical: true, ..Self::default() }
    }

    pub(crate) fn write_shared(self, path: impl AsRef<Path>, content: Arc<Vec<u8>>) -> Self {
        self.rewrite(path, Verb::Write, Rewrite::Content(content))
    }

    fn rewrite(self, path: impl AsRef<Path>, verb: Verb, rewrite: Rewrite) -> Self {
        self.step(path, verb, Deed::Rewrite(rewrite))
    }

    fn step(mut self, path: impl AsRef<Path>, verb: Verb, deed: Deed) -> Self {
        let path = path.as_ref().to_owned();
        self.steps.push(Step { path, verb, role: Role::Target, deed, expected: None, artifact: None });
        self
    }

    fn amend(mut self, amend: impl FnOnce(&mut Step)) -> Self {
        self.steps.last_mut().map(amend);
        self
    }

    /// Every path that the steps name, in order, with its verb and how its last component resolves.
    pub(crate) fn paths(&self) -> impl Iterator<Item = (&Path, Verb, Leaf)> {
        self.steps.iter().flat_map(|step| {
            let second = if let Deed::Move(to) = &step.deed { Some(to.as_path()) } else { None };
            let leaf = if self.physical { Leaf::Keep } else { leaf(step.verb) };
            [step.path.as_path()].into_iter().chain(second).map(move |path| (path, step.verb, leaf))
        })
    }
}

/// A step that changes content is recorded as one, whatever verb the caller gave.
fn content_verb(verb: Verb) -> Verb {
    if matches!(verb, Verb::Write | Verb::Patch | Verb::Format) { verb } else { Verb::Edit }
}

/// Removing and moving act on a link itself. Changing content or mode acts on what it names.
pub(crate) fn leaf(verb: Verb) -> Leaf {
    match verb {
        Verb::Move | Verb::Delete | Verb::Trash | Verb::Restore | Verb::Symlink => Leaf::Keep,
        Verb::Write | Verb::Edit | Verb::Patch | Verb::Format | Verb::Mkdir | Verb::Chmod => Leaf::Follow,
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Change").field(&Vec::from_iter(self.steps.iter().map(|step| step.verb))).finish()
    }
}
