//! A link: a run of one root's events, and its hash in that root's chain.
//!
//! Links are the immutable unit of the log. The journal, redb rows and repacking all hold the same
//! link bytes, end to end.

use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use whodid_events::frame::{self, Frame};
use whodid_events::{Position, Record, RootNo};

/// A BLAKE3 hash, cut to 128 bits, of a root's links so far.
pub type Chain = [u8; 16];

/// No root has this number.
const HOLE: RootNo = RootNo(0);

/// Appends links that stand for the erased positions after `after`, up to and including `through`.
pub fn append_hole(mut after: Position, through: Position, links: &mut Vec<u8>) {
    while after < through {
        let count = u32::try_from(through.0 - after.0).unwrap_or(u32::MAX);
        OpenLink { root: HOLE, first: after.next(), count, frames: Vec::new(), previous: Chain::default() }
            .seal(links);
        after.0 += u64::from(count);
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Link<'a> {
    pub root: RootNo,
    /// The events are at this position and those that follow it.
    pub first: Position,
    pub count: u32,
    #[serde(with = "serde_bytes", borrow)]
    pub frames: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub chain: Chain,
}

impl<'a> Link<'a> {
    /// Takes the first link off `links`.
    pub fn take(links: &mut &'a [u8]) -> Result<Self> {
        let (link, rest) =
            postcard::take_from_bytes(links).map_err(|_| Error::Damaged("a link is malformed"))?;
        *links = rest;
        Ok(link)
    }

    /// Each link in `links`, with its own bytes. It ends after an error.
    pub fn each(mut links: &'a [u8]) -> impl Iterator<Item = Result<(Self, &'a [u8])>> {
        std::iter::from_fn(move || {
            let all = Some(links).filter(|links| !links.is_empty())?;
            let link = Self::take(&mut links).inspect_err(|_| links = &[]);
            Some(link.map(|link| (link, &all[..all.len() - links.len()])))
        })
    }

    /// Whether it only stands for events that were erased. With such links the log covers every
    /// position, so a loss is never taken for an erasure.
    pub fn is_hole(&self) -> bool {
        self.root == HOLE
    }

    pub fn last(&self) -> Position {
        Position(self.first.0.saturating_add(self.count.into()).saturating_sub(1))
    }

    /// The hash that this link has if it follows `previous` in its root's chain.
    pub fn hash_after(&self, previous: &Chain) -> Chain {
        // The frames come first, so that BLAKE3 can take their chunks in parallel.
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.frames).update(previous);
        for number in [self.root.0, self.first.0, self.count.into()] {
            hasher.update(&number.to_le_bytes());
        }
        *hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes")
    }

    /// The events, still encoded.
    pub fn frames(&self) -> impl Iterator<Item = Result<(Position, Frame<'a>)>> + use<'a> {
        let (mut frames, count) = (self.frames, if self.is_hole() { 0 } else { self.count });
        (self.first.0..self.first.0.saturating_add(count.into()))
            .map(move |position| Ok((Position(position), Frame::take(&mut frames)?)))
    }

    pub fn records(&self) -> impl Iterator<Item = Result<Record>> + use<'a> {
        let root = self.root;
        self.frames().map(move |frame| frame.and_then(|(position, frame)| Ok(frame.decode(position, root)?)))
    }
}

/// A link that is still taking events.
pub struct OpenLink {
    pub root: RootNo,
    pub first: Position,
    pub count: u32,
    pub frames: Vec<u8>,
    /// The root's chain before this link.
    pub previous: Chain,
}

impl OpenLink {
    /// A link is closed once it has this many bytes, so that links pack rows tightly.
    pub const FULL: usize = 4096;

    /// Appends the link to `links`, and returns its hash.
    pub fn seal(self, links: &mut Vec<u8>) -> Chain {
        let Self { root, first, count, frames, previous } = self;
        let mut link = Link { root, first, count, frames: &frames, chain: Chain::default() };
        link.chain = link.hash_after(&previous);
        frame::append(&link, links);
        link.chain
    }
}
