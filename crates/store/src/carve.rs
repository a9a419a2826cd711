//! Finds the intact links in damaged files, by their shape and their hashes.
//!
//! redb is not asked, since one bad page hides everything below it. Any bytes that look like links
//! are candidates, and only their root's hash chain admits them.

use crate::Result;
use crate::disk::Handle;
use crate::link::{Chain, Link, OpenLink};
use foldhash::HashMap;
use redb::StorageBackend;
use whodid_events::frame::Frame;
use whodid_events::{Position, RootNo};
use zstd::zstd_safe;

/// A file is searched in windows of this size. A link or row that is longer gets a window of its own.
const WINDOW: usize = 8 << 20;
/// No link or inflated row is longer, so a damaged length asks for no more memory than this.
const MAX_LEN: usize = 1 << 30;
const ZSTD_MAGIC: [u8; 4] = zstd_safe::MAGICNUMBER.to_le_bytes();
/// So many hashes of links that were not admitted are tried as the one before a root's next.
const MAX_GUESSES: usize = 8;

/// The candidate links of some files, in the order of their positions.
pub struct Carving {
    files: Vec<Handle>,
    runs: Vec<Run>,
}

/// Links that follow one another, as they are or in one compressed frame.
struct Run {
    first: Position,
    file: usize,
    offset: u64,
    len: usize,
}

/// What comes next in the log.
pub enum Piece<'a> {
    /// A link that is as it was written, and whether its root's link before it was too.
    Link(Link<'a>, bool),
    /// Events are lost here.
    Loss(u64),
}

impl Carving {
    /// Where two files have a link for one position, the earlier file wins.
    pub fn of(files: Vec<Handle>) -> Result<Self> {
        let mut runs = Vec::new();
        for (number, file) in files.iter().enumerate() {
            let (mut start, size) = (0, file.len()?);
            let window = |offset: u64, len: usize| file.read_vec(offset, len.min((size - offset) as usize));
            while start < size {
                let (bytes, mut at) = (window(start, 2 * WINDOW)?, 0);
                while at < bytes.len().min(WINDOW) {
                    if let Some(len) = filler_len(&bytes[at..]) {
                        at += len;
                        continue;
                    }
                    let offset = start + at as u64;
                    let found = match stated_len(&bytes[at..]) {
                        None => None,
                        Some(len) if len <= WINDOW => run_at(&bytes[at..]),
                        Some(len) => run_at(&window(offset, len)?),
                    };
                    runs.extend(found.map(|(first, len)| Run { first, file: number, offset, len }));
                    at += found.map_or(1, |(_, len)| len);
                }
                start += at as u64;
            }
        }
        runs.sort_by_key(|run| run.first);
        Ok(Self { files, runs })
    }

    /// Visits the log in order, and returns the last position that it has.
    pub fn each(&self, mut visit: impl FnMut(Piece) -> Result<()>) -> Result<Position> {
        let (mut last, mut heads) = (Position::ZERO, HashMap::<RootNo, Head>::default());
        for run in &self.runs {
            let bytes = self.files[run.file].read_vec(run.offset, run.len)?;
            let bytes = inflate(&bytes).map_or(bytes, |(links, _)| links);
            // A link ends in its hash, which may be all that is left of it.
            let lead = self.files[run.file].read_vec(run.offset.saturating_sub(16), 16)?;
            for (link, _) in Link::each(&bytes).map_while(Result::ok) {
                let head = heads.entry(link.root).or_default();
                let follows = link.hash_after(&head.admitted) == link.chain;
                let mut guesses = head.guesses.iter().chain(lead.first_chunk());
                let is_intact = follows || guesses.any(|guess| link.hash_after(guess) == link.chain);
                if !is_intact || link.first <= last {
                    // Two links for one position: a checkpoint wrote one of them and never committed.
                    if follows && !link.is_hole() {
                        visit(Piece::Loss(0))?;
                    }
                    head.guesses.truncate(MAX_GUESSES);
                    head.guesses.splice(..0, [link.chain, link.hash_after(&head.admitted)]);
                    continue;
                }
                if link.first > last.next() {
                    visit(Piece::Loss(link.first.0 - last.next().0))?;
                }
                last = link.last();
                if !link.is_hole() {
                    *head = Head { admitted: link.chain, guesses: Vec::new() };
                    visit(Piece::Link(link, follows))?;
                }
            }
        }
        Ok(last)
    }
}

#[derive(Default)]
struct Head {
    admitted: Chain,
    guesses: Vec<Chain>,
}

/// How many bytes can be passed over because they are all the same, as the start of no link is.
fn filler_len(bytes: &[u8]) -> Option<usize> {
    const LEAD: usize = 16;
    let is_filler = |len: &usize| bytes.len() > *len && bytes[..*len] == bytes[1..=*len];
    if bytes.first() != bytes.get(1) {
        None
    } else {
        [2048, 128, 24].into_iter().find(is_filler).map(|len| len - LEAD)
    }
}

/// How many bytes the link or compressed row at the start of `bytes` may take, if one may start there.
fn stated_len(bytes: &[u8]) -> Option<usize> {
    if bytes.starts_with(&ZSTD_MAGIC) {
        return inflated_len(bytes).map(zstd_safe::compress_bound);
    }
    let ((root, first, count, len), rest) =
        postcard::take_from_bytes::<(u64, u64, u32, usize)>(bytes).ok()?;
    let is_shaped =
        root <= first && count > 0 && (len <= WINDOW || len <= MAX_LEN && ends_in_long_frame(rest, len));
    is_shaped.then_some(len + 64)
}

/// A link is closed once it is full, so only its last frame can make it `len` bytes long.
fn ends_in_long_frame(frames: &[u8], len: usize) -> bool {
    let mut at = 0;
    while at < OpenLink::FULL {
        let lead = frames.get(at..).and_then(|frame| postcard::take_from_bytes::<(u8, u8, u32)>(frame).ok());
        let Some(((_, 1.., size), rest)) = lead else { return false };
        at = frames.len() - rest.len() + size as usize;
    }
    at == len
}

/// The first position and the length of the run at the start of `bytes`.
fn run_at(bytes: &[u8]) -> Option<(Position, usize)> {
    if let Some((links, len)) = inflate(bytes) {
        return Some((shaped_link(&mut &*links)?.first, len));
    }
    let mut rest = bytes;
    let first = shaped_link(&mut rest)?;
    let (mut last, mut len) = (first.last(), bytes.len() - rest.len());
    while let Some(link) = shaped_link(&mut rest).filter(|link| link.first == last.next()) {
        (last, len) = (link.last(), bytes.len() - rest.len());
    }
    Some((first.first, len))
}

/// Takes a link whose frames fill it exactly.
fn shaped_link<'a>(bytes: &mut &'a [u8]) -> Option<Link<'a>> {
    let link = Link::take(bytes).ok().filter(|link| link.count > 0 && link.root.0 <= link.first.0)?;
    if link.is_hole() {
        return (link.frames.is_empty() && link.hash_after(&Chain::default()) == link.chain).then_some(link);
    }
    let mut frames = link.frames;
    (0..link.count).try_for_each(|_| Frame::take(&mut frames).ok().map(drop))?;
    frames.is_empty().then_some(link)
}

fn inflated_len(bytes: &[u8]) -> Option<usize> {
    let len =
        zstd_safe::get_frame_content_size(bytes).ok().flatten().filter(|_| bytes.starts_with(&ZSTD_MAGIC))?;
    usize::try_from(len).ok().filter(|len| *len <= MAX_LEN)
}

/// The content of the compressed frame at the start of `bytes`, and that frame's length.
fn inflate(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (size, len) = (inflated_len(bytes)?, zstd_safe::find_frame_compressed_size(bytes).ok()?);
    Some((zstd::bulk::decompress(&bytes[..len], size).ok()?, len))
}
