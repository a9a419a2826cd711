//! What a caller says about a file's new content, and how to replay or reverse that.
//!
//! Tools report text as UTF-8 with LF endings, whatever the file holds.

use bstr::ByteSlice;
use serde::{Serialize, Serializer};
use std::{borrow::Cow, fmt, sync::Arc};
use whodid_events::Digest;

/// A function from a file's old content to its new one.
#[derive(Clone, Serialize)]
pub(crate) enum Rewrite {
    Content(#[serde(serialize_with = "bytes")] Arc<Vec<u8>>),
    Replace(Arc<[Replacement]>),
    Patch(#[serde(serialize_with = "bytes")] Arc<Vec<u8>>),
}

fn bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// Replaces text in a file.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Replacement {
    #[serde(with = "serde_bytes")]
    old: Vec<u8>,
    #[serde(with = "serde_bytes")]
    new: Vec<u8>,
    which: Which,
}

/// Which occurrences a [`Replacement`] replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Which {
    /// The only one. Empty text stands for an empty or missing file.
    Only,
    /// All of them.
    All,
    /// The first that starts a line after the previous replacement, as with a patch's hunks. Empty
    /// text stands for the end of the file.
    Next,
}

impl Replacement {
    /// Replaces the only occurrence of `old`.
    pub fn new(old: impl Into<Vec<u8>>, new: impl Into<Vec<u8>>) -> Self {
        Self { old: old.into(), new: new.into(), which: Which::Only }
    }

    /// Replaces other occurrences instead.
    #[must_use]
    pub fn of(self, which: Which) -> Self {
        Self { which, ..self }
    }
}

impl fmt::Debug for Replacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replacement").field(&self.which).finish_non_exhaustive()
    }
}

type Outcome<T> = Result<T, &'static str>;

const NOT_FOUND: &str = "the text to replace is not in the file";
const NOT_UNIQUE: &str = "the text to replace is in the file more than once";

impl Rewrite {
    /// Whether the result depends on the old content.
    pub fn needs_content(&self) -> bool {
        !matches!(self, Self::Content(_))
    }

    /// How many of the old content's line endings a tool may write anew in its own way.
    fn endings_named(&self) -> usize {
        let Self::Replace(list) = self else { return 0 };
        list.iter().map(|replacement| replacement.old.lines().count()).sum()
    }

    pub fn apply(&self, old: &[u8]) -> Outcome<Arc<Vec<u8>>> {
        match self {
            Self::Content(content) => Ok(content.clone()),
            Self::Replace(list) => {
                replace(old, list.iter().map(|r| (&*r.old, &*r.new, r.which))).map(Arc::new)
            }
            Self::Patch(patch) => patched(old, &parse(patch)?).map(Arc::new),
        }
    }

    /// The content from which this rewrite gives `new`, if it can be worked out.
    pub fn reverse(&self, new: &[u8]) -> Option<Vec<u8>> {
        let old = match self {
            Self::Content(_) => return None,
            Self::Replace(list) => {
                let mut back: Vec<_> = list.iter().map(|r| (&*r.new, &*r.old, r.which)).collect();
                if list.iter().all(|replacement| replacement.which != Which::Next) {
                    back.reverse();
                }
                replace(new, back.into_iter()).ok()?
            }
            Self::Patch(patch) => patched(new, &parse(patch).ok()?.reverse()).ok()?,
        };
        (**self.apply(&old).ok()? == *new).then_some(old)
    }
}

fn parse(patch: &[u8]) -> Outcome<diffy::Patch<'_, [u8]>> {
    let patch = diffy::Patch::from_bytes(patch).ok().filter(|patch| !patch.hunks().is_empty());
    patch.ok_or("the patch is not a unified diff of one file")
}

fn patched(old: &[u8], patch: &diffy::Patch<'_, [u8]>) -> Outcome<Vec<u8>> {
    diffy::apply_bytes(old, patch).or(Err("the patch does not apply"))
}

fn replace<'a>(content: &[u8], list: impl Iterator<Item = (&'a [u8], &'a [u8], Which)>) -> Outcome<Vec<u8>> {
    let (style, mut text, mut next) = (Style::of(content), Cow::Borrowed(content), 0);
    for (old, new, which) in list {
        let (styled_old, styled_new) = (style.encode(old), style.encode(new));
        // Text that is there as it stands, line ending and all, is meant as it stands.
        let is_literal = *styled_old != *old && text.contains_str(old) && !text.contains_str(&styled_old);
        let (old, new) = if is_literal { (old, new) } else { (&*styled_old, &*styled_new) };
        let start = match which {
            Which::Next if old.is_empty() => text.len(),
            _ if old.is_empty() => Some(0).filter(|_| text.is_empty()).ok_or(NOT_UNIQUE)?,
            Which::Next => {
                let starts_line = |at: &usize| *at <= style.mark.len() || matches!(text[at - 1], b'\n' | 0);
                text[next..].find_iter(old).map(|at| next + at).find(starts_line).ok_or(NOT_FOUND)?
            }
            Which::Only | Which::All => text.find(old).ok_or(NOT_FOUND)?,
        };
        if which == Which::All && !old.is_empty() {
            (text, next) = (text.replace(old, new).into(), 0);
        } else if which == Which::Only && !old.is_empty() && text[start + old.len()..].contains_str(old) {
            return Err(NOT_UNIQUE);
        } else {
            let end = start + old.len();
            match &mut text {
                Cow::Borrowed(whole) => text = [&whole[..start], new, &whole[end..]].concat().into(),
                Cow::Owned(text) => drop(text.splice(start..end, new.iter().copied())),
            }
            next = start + new.len();
        }
    }
    Ok(text.into_owned())
}

/// How a file spells its text.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    mark: &'static [u8],
    crlf: bool,
}

const UTF8: &[u8] = "\u{feff}".as_bytes();
const UTF16_LE: &[u8] = &[0xff, 0xfe];
const UTF16_BE: &[u8] = &[0xfe, 0xff];

impl Style {
    pub fn of(content: &[u8]) -> Self {
        let mark =
            [UTF8, UTF16_LE, UTF16_BE].into_iter().find(|mark| content.starts_with(mark)).unwrap_or_default();
        let first_line = content.find_byte(b'\n').map_or(&[][..], |end| &content[..end]);
        Self { mark, crlf: first_line.ends_with(b"\r") || mark.len() == 2 && first_line.ends_with(b"\r\0") }
    }

    /// Part of a file, as this style spells it.
    fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let text = if self.crlf {
            Cow::Owned(text.replace("\r\n", "\n").replace("\n", "\r\n"))
        } else {
            text.into()
        };
        match self.mark {
            UTF16_LE => text.to_str_lossy().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            UTF16_BE => text.to_str_lossy().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text,
        }
    }

    /// A whole file, as this style spells it.
    pub fn encode_file(self, text: &[u8]) -> Vec<u8> {
        [self.mark, &self.encode(text.strip_prefix(UTF8).unwrap_or(text))].concat()
    }
}

/// Whether somebody else gave `now` its line endings or its mark. A tool either keeps those of the
/// `old` content, or writes those that its `rewrites` are `expected` to give.
pub(crate) fn is_respelled(rewrites: &[Rewrite], [old, expected]: [&[u8]; 2], now: &[u8]) -> bool {
    let mark = |content| Style::of(content).mark;
    let crlfs = |content: &[u8]| content.find_iter("\r\n").count() + content.find_iter("\r\0\n").count();
    let is_remarked = mark(now) != mark(old) && mark(now) != mark(expected);
    is_remarked
        || match (crlfs(old), crlfs(expected), crlfs(now)) {
            (0, 0, 1..) => true,
            (old, 1.., 0) => old > rewrites.iter().map(Rewrite::endings_named).sum(),
            _ => false,
        }
}

/// Whether a file with `digest` may hold `text`. Nothing can be told of text that a tool could not decode.
pub(crate) fn may_spell(text: &[u8], digest: Digest) -> bool {
    let (text, marks) = (plain(text), [&[][..], UTF8, UTF16_LE, UTF16_BE]);
    let mut styles = marks.into_iter().flat_map(|mark| [false, true].map(|crlf| Style { mark, crlf }));
    text.contains_str("\u{fffd}") || styles.any(|style| Digest::of(&style.encode_file(&text)) == digest)
}

/// Whether two files hold the same text, however each spells it.
pub(crate) fn is_same_text(a: &[u8], b: &[u8]) -> bool {
    if a == b {
        return true;
    }
    let (a, b) = (decoded(a), decoded(b));
    let (ends_alike, mut a, mut b) = (a.ends_with(b"\n") == b.ends_with(b"\n"), a.lines(), b.lines());
    ends_alike && a.all(|a| b.next().is_some_and(|b| a == b || is_recoded(a, b))) && b.next().is_none()
}

/// Whether two lines may be one text, in a legacy 8-bit encoding and in a tool's UTF-8. Only their
/// ASCII part can be compared. Two lines that are both legacy throughout compare as bytes.
fn is_recoded(a: &[u8], b: &[u8]) -> bool {
    let has_utf8 = |line: &[u8]| ByteSlice::utf8_chunks(line).any(|chunk| !chunk.valid().is_ascii());
    !(a.is_utf8() && b.is_utf8())
        && (has_utf8(a) || has_utf8(b))
        && a.iter().filter(|b| b.is_ascii()).eq(b.iter().filter(|b| b.is_ascii()))
}

/// The text of a file, with LF endings, without a byte-order mark, and decoded if it is UTF-16.
pub(crate) fn plain(content: &[u8]) -> Vec<u8> {
    decoded(content).replace("\r\n", "\n")
}

fn decoded(content: &[u8]) -> Cow<'_, [u8]> {
    let mark = Style::of(content).mark;
    let body = &content[mark.len()..];
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(body.as_chunks().0.iter().copied().map(unit)))
    };
    match mark {
        UTF16_LE => utf16(u16::from_le_bytes).into_bytes().into(),
        UTF16_BE => utf16(u16::from_be_bytes).into_bytes().into(),
        _ => body.into(),
    }
}
