//! One file: what the kernel shows, and what is on the disk.

use super::Loss;
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;

const PAGE: usize = 4096;
/// The disk writes so many bytes whole or not at all.
pub const SECTOR: usize = 512;

/// `None` is zeros.
type Page = Option<Arc<[u8; PAGE]>>;

#[derive(Debug, Clone, Default)]
pub struct File {
    cached: Content,
    synced: Content,
    /// Each state that a page has had since it was last synced.
    dirty: BTreeMap<usize, Vec<Page>>,
}

#[derive(Debug, Clone, Default)]
struct Content {
    len: usize,
    pages: Vec<Page>,
}

impl Content {
    fn resize(&mut self, len: usize) {
        self.len = len;
        self.pages.resize(len.div_ceil(PAGE), None);
    }
}

fn bytes(page: &Page) -> &[u8; PAGE] {
    page.as_deref().unwrap_or(&[0; PAGE])
}

/// The pages that `len` bytes at `offset` lie in, each with its range in the page and in those bytes.
fn spans(offset: usize, len: usize) -> impl Iterator<Item = (usize, [std::ops::Range<usize>; 2])> {
    (offset / PAGE..(offset + len).div_ceil(PAGE)).map(move |page| {
        let (start, end) = (offset.max(page * PAGE), (offset + len).min((page + 1) * PAGE));
        (page, [start - page * PAGE..end - page * PAGE, start - offset..end - offset])
    })
}

impl File {
    pub fn len(&self) -> usize {
        self.cached.len
    }

    pub fn read(&self, offset: usize, out: &mut [u8]) -> std::io::Result<()> {
        if offset.saturating_add(out.len()) > self.len() {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        for (page, [inside, part]) in spans(offset, out.len()) {
            out[part].copy_from_slice(&bytes(&self.cached.pages[page])[inside]);
        }
        Ok(())
    }

    pub fn write(&mut self, offset: usize, data: &[u8]) {
        self.cached.resize(self.len().max(offset + data.len()));
        for (number, [inside, part]) in spans(offset, data.len()) {
            let page = &mut self.cached.pages[number];
            if bytes(page)[inside.clone()] != data[part.clone()] {
                let mut new = *bytes(page);
                new[inside].copy_from_slice(&data[part]);
                *page = Some(new.into());
            }
            self.dirty.entry(number).or_default().push(page.clone());
        }
    }

    pub fn set_len(&mut self, len: usize) {
        if len < self.len() {
            self.write(len, &vec![0; self.len() - len]);
        }
        self.cached.resize(len);
    }

    pub fn sync(&mut self) {
        self.write_back(self.len(), |states| states.last().cloned().flatten());
    }

    /// As on Linux, the pages count as clean afterwards, whether or not they reached the disk.
    pub fn fail_to_sync(&mut self, rng: &mut Rng) {
        self.write_back(self.len(), |states| states[Loss::Tear.pick(states.len() - 1, rng)].clone());
    }

    pub fn lose_power(&mut self, loss: Loss, rng: &mut Rng) {
        let len = [self.synced.len, self.len()][loss.pick(1, rng)];
        self.write_back(len, |states| {
            let mut page = [0; PAGE];
            for (number, sector) in page.chunks_mut(SECTOR).enumerate() {
                let state = bytes(&states[loss.pick(states.len() - 1, rng)]);
                sector.copy_from_slice(&state[number * SECTOR..][..SECTOR]);
            }
            Some(page.into())
        });
        self.cached = self.synced.clone();
    }

    /// Puts on the disk what `choose` makes of each dirty page's states, the synced one first.
    fn write_back(&mut self, len: usize, mut choose: impl FnMut(&[Page]) -> Page) {
        self.synced.resize(len);
        for (number, mut states) in std::mem::take(&mut self.dirty) {
            if let Some(page) = self.synced.pages.get_mut(number) {
                states.insert(0, page.clone());
                *page = choose(&states);
            }
        }
    }
}
