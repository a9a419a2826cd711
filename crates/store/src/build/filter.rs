//! A Bloom filter of a run's keys, so that looking up a key which it lacks reads no page.

use std::hash::BuildHasher;

/// That lets about one absent key in a thousand through.
const KEYS_PER_BLOCK: usize = 16;

/// All of a key's bits are in one block, which is one miss of the cache.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Block([u32; 8]);

pub struct KeyFilter(Vec<Block>);

/// A key's hash, which serves for every filter.
#[derive(Clone, Copy)]
pub struct Probe(u64);

impl Probe {
    pub fn of(key: &[u8]) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(key))
    }

    /// The low 40 bits pick one bit in each word of a block.
    fn bits(self) -> [u32; 8] {
        std::array::from_fn(|word| 1 << (self.0 >> (5 * word) & 31))
    }

    fn block(self, blocks: usize) -> usize {
        (((self.0 >> 40) * blocks as u64) >> 24) as usize
    }
}

impl KeyFilter {
    pub fn for_keys(count: usize) -> Self {
        Self(vec![Block::default(); count / KEYS_PER_BLOCK + 1])
    }

    pub fn add(&mut self, key: Probe) {
        let block = key.block(self.0.len());
        self.0[block].0.iter_mut().zip(key.bits()).for_each(|(word, bit)| *word |= bit);
    }

    pub fn may_hold(&self, key: Probe) -> bool {
        let words = self.0[key.block(self.0.len())].0.iter();
        words.zip(key.bits()).fold(0, |missing, (word, bit)| missing | bit & !word) == 0
    }

    /// The bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        size_of_val(&self.0[..])
    }
}
