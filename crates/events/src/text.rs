//! Users' text, and how it stays text.

use crate::exposure::{Boundary, Expose, Field, REDACTED};
use crate::secret;
use serde::{Deserialize, Serialize, Serializer};
use std::fmt::{self, Write as _};

/// A short line of free text with secrets removed: a title, a command or a commit subject.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary(Box<str>);

impl Summary {
    /// The most characters kept.
    pub const MAX_CHARS: usize = 120;

    /// Keeps the start of the first line that is not blank. Later lines, such as the body of a
    /// here-document, are dropped.
    pub fn new(text: &str) -> Self {
        let mut lines = text.trim_start_matches('\u{feff}').trim().lines();
        let first = lines.next().unwrap_or_default().trim_end();
        // Secrets go before the cut, which could leave part of one that no rule matches.
        let scanned = &first[..first.floor_char_boundary(64 * Self::MAX_CHARS)];
        let scrubbed = secret::scrub(scanned);
        let mut kept: String = scrubbed.chars().take(Self::MAX_CHARS).collect();
        if kept.len() < scrubbed.len() || scanned.len() < first.len() || lines.next().is_some() {
            kept.push('…');
        }
        Self(kept.into())
    }

    /// The text, unescaped.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.0).fmt(f)
    }
}

impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Summary({REDACTED})")
    }
}

impl Expose for Summary {
    const FIELD: Field = Field::Summary;

    fn expose<S: Serializer>(&self, _: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

/// A short identifier that is safe at every boundary: the name of a tool, a route or a branch,
/// or a commit hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(Box<str>);

crate::plain_facts!(Name);

impl Name {
    /// Keeps the first 255 bytes of `text`.
    pub fn new(text: &str) -> Self {
        Self(text[..text.floor_char_boundary(255)].into())
    }

    /// The text, unescaped.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.0).fmt(f)
    }
}

/// The bytes of a patch. They cross only the detail boundary.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PatchText(pub Vec<u8>);

impl fmt::Debug for PatchText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PatchText({} bytes)", self.0.len())
    }
}

impl Expose for PatchText {
    const FIELD: Field = Field::Patch;

    fn expose<S: Serializer>(&self, _: Boundary, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&String::from_utf8_lossy(&self.0))
    }
}

/// Displays text with escapes for the characters that could steer a terminal or reorder a line.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(steers_terminal) {
            return f.pad(self.0);
        }
        let mut escaped = String::new();
        for c in self.0.chars() {
            if steers_terminal(c) {
                write!(escaped, "{}", c.escape_default())?;
            } else {
                escaped.push(c);
            }
        }
        f.pad(&escaped)
    }
}

pub(crate) fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
