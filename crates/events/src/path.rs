//! The two names of a resource. Both are bytes.

use crate::exposure::{Boundary, Expose, Field, REDACTED, Rule, host_only_bytes};
use crate::{secret, text::steers_terminal};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize, Serializer};
use std::ffi::OsStr;
use std::fmt::{self, Write as _};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// An absolute physical path with no link, `.` or `..` among its folders. Host-only.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CanonicalPath(Box<[u8]>);

/// The text of a symbolic link. Host-only.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LinkTarget(pub Box<[u8]>);

host_only_bytes!(CanonicalPath, LinkTarget);

impl CanonicalPath {
    /// Wraps a path that a provider has resolved.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().as_os_str().as_bytes().into())
    }

    /// Wraps the bytes of a resolved path.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// The path's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path, for the host's own use.
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The path of `relative` below this folder; the folder itself if `relative` is empty.
    pub fn join(&self, relative: &[u8]) -> Self {
        Self(join(&self.0, relative))
    }

    /// The folder that holds this path.
    pub fn parent(&self) -> Option<Self> {
        self.as_path().parent().map(Self::new)
    }

    /// The folders above it, the nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// The part below `folder`: empty for the folder itself, `None` outside it.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(&*folder.0)? {
            rest if rest.is_empty() || *folder.0 == *b"/" => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    /// Whether this is `folder` or lies in it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.below(folder).is_some()
    }
}

fn join(folder: &[u8], relative: &[u8]) -> Box<[u8]> {
    match (folder, relative) {
        (only, b"") | (b".", only) => only.into(),
        (b"/", _) => [folder, relative].concat().into(),
        _ => [folder, b"/", relative].concat().into(),
    }
}

/// The caller's name for a file: relative to the workspace, else to `~`, else absolute.
///
/// `Display` quotes a name as Git does if it is not plain text. JSON quotes it only if it is not
/// UTF-8 or starts with a quote. [`LogicalPath::unquote`] reverses both.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LogicalPath(#[serde(with = "serde_bytes")] Box<[u8]>);

impl LogicalPath {
    /// Names the absolute `path` for a session that works in `workspace`.
    pub fn new(path: &Path, workspace: &CanonicalPath, home: Option<&Path>) -> Self {
        let below = |folder: &Path| Some(path.strip_prefix(folder).ok()?.as_os_str().as_bytes());
        Self(match (below(workspace.as_path()), home.and_then(below)) {
            (Some(b""), _) => (*b".").into(),
            // Keeps a workspace's own `~` apart from the home folder.
            (Some(inside), _) if starts_at_home(inside) => [b"./", inside].concat().into(),
            (Some(inside), _) => inside.into(),
            (None, Some(at_home)) => join(b"~", at_home),
            (None, None) => path.as_os_str().as_bytes().into(),
        })
    }

    /// Wraps a name that is already in its logical form.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// The name's bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The name as a path.
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The name of `relative` below this folder.
    pub fn join(&self, relative: &[u8]) -> Self {
        Self(join(&self.0, relative))
    }

    /// Whether the name lies in the workspace.
    pub fn is_inside(&self) -> bool {
        !(self.0.starts_with(b"/") || starts_at_home(&self.0))
    }

    /// The name as `boundary` may show it.
    pub fn shown_at(&self, boundary: Boundary) -> String {
        if self.is_allowed_at(boundary) { self.to_string() } else { REDACTED.to_owned() }
    }

    /// Whether `boundary` may show this name.
    pub fn is_allowed_at(&self, boundary: Boundary) -> bool {
        let allows = |field: Field| field.rule(boundary) == Rule::Allow;
        allows(Field::PrivatePath)
            || allows(Field::Path) && self.is_inside() && !secret::is_sensitive_path(&self.0)
    }

    /// Reads a name in the form that JSON or `Display` gives.
    pub fn unquote(text: &str) -> Self {
        let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
            return Self::from_bytes(text.as_bytes());
        };
        let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
        loop {
            let (byte, used) = match *rest {
                [] => return Self(bytes.into()),
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
                }
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte, ..] => (byte, 2),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[used..];
        }
    }

    fn quoted(&self) -> String {
        let mut text = String::from('"');
        for (start, end, c) in self.0.char_indices() {
            match c {
                '\n' => text.push_str("\\n"),
                '\t' => text.push_str("\\t"),
                '"' | '\\' => text.extend(['\\', c]),
                _ if steers_terminal(c) || c == char::REPLACEMENT_CHARACTER => {
                    for byte in &self.0[start..end] {
                        write!(text, "\\{byte:03o}").expect("a string grows");
                    }
                }
                _ => text.push(c),
            }
        }
        text + "\""
    }
}

fn starts_at_home(name: &[u8]) -> bool {
    name == b"~" || name.starts_with(b"~/")
}

impl fmt::Display for LogicalPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Ok(text) if !text.contains(|c| steers_terminal(c) || c == '"' || c == '\\') => f.pad(text),
            _ => f.pad(&self.quoted()),
        }
    }
}

impl fmt::Debug for LogicalPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown_at(Boundary::Error))
    }
}

impl PartialEq<&str> for LogicalPath {
    fn eq(&self, text: &&str) -> bool {
        *self.0 == *text.as_bytes()
    }
}

impl Expose for LogicalPath {
    const FIELD: Field = Field::Path;

    fn expose<S: Serializer>(&self, boundary: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            _ if !self.is_allowed_at(boundary) => serializer.serialize_str(REDACTED),
            Ok(text) if !text.starts_with('"') => serializer.serialize_str(text),
            _ => serializer.serialize_str(&self.quoted()),
        }
    }
}

/// Both names of one resource. The canonical one is its identity.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    canonical: CanonicalPath,
    logical: Spelling,
}

/// A logical name is nearly always the end of the canonical one, and is then not stored again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Spelling {
    From(u32),
    Own(LogicalPath),
}

impl Target {
    /// Pairs the two names.
    pub fn new(canonical: CanonicalPath, logical: LogicalPath) -> Self {
        let logical = match canonical.0.strip_suffix(&*logical.0) {
            Some(start) => Spelling::From(start.len() as u32),
            None => Spelling::Own(logical),
        };
        Self { canonical, logical }
    }

    /// The physical path.
    pub fn canonical(&self) -> &CanonicalPath {
        &self.canonical
    }

    /// The caller's name.
    pub fn logical(&self) -> LogicalPath {
        match &self.logical {
            Spelling::From(start) => {
                LogicalPath::from_bytes(self.canonical.0.get(*start as usize..).unwrap_or_default())
            }
            Spelling::Own(logical) => logical.clone(),
        }
    }

    /// The resource at `relative` below this folder.
    pub fn join(&self, relative: &[u8]) -> Self {
        Self::new(self.canonical.join(relative), self.logical().join(relative))
    }

    /// Whether either name marks the file as one that holds secrets.
    pub fn is_sensitive(&self) -> bool {
        secret::is_sensitive_path(&self.canonical.0)
            || matches!(&self.logical, Spelling::Own(name) if secret::is_sensitive_path(&name.0))
    }
}
