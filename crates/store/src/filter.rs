//! A Bloom filter of the keys that a build has stored, so that looking up a new key reads no page.

use std::hash::BuildHasher;

/// 4 MiB. That is six bits a key at five million keys. With more it lets more through, and is never wrong.
const WORDS: usize = 1 << 19;

#[derive(Clone)]
pub struct KeyFilter(Vec<u64>);

impl Default for KeyFilter {
    fn default() -> Self {
        Self(vec![0; WORDS])
    }
}

impl KeyFilter {
    pub fn add(&mut self, key: &[u8]) {
        let (word, bits) = place(key);
        self.0[word] |= bits;
    }

    pub fn may_hold(&self, key: &[u8]) -> bool {
        let (word, bits) = place(key);
        self.0[word] & bits == bits
    }
}

/// All of a key's bits are in one word, which is one miss of the cache.
fn place(key: &[u8]) -> (usize, u64) {
    let hash = foldhash::quality::FixedState::default().hash_one(key);
    let bits = [40, 46, 52, 58].into_iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
    (hash as usize % WORDS, bits)
}
