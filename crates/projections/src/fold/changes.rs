//! The rows of a table that differ from the stored ones.
//!
//! A rebuild holds millions, so keys share one buffer and rows one vector. They are found by hash,
//! and kept in order only once somebody has asked for a range.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Bound;
use std::sync::OnceLock;

#[derive(Clone)]
pub struct Changes<V> {
    keys: Vec<u8>,
    rows: Vec<Row<V>>,
    index: HashTable<Slot>,
    hasher: RandomState,
    ordered: OnceLock<BTreeSet<Box<[u8]>>>,
}

#[derive(Clone)]
pub struct Row<V> {
    /// `None` if the row was removed.
    pub value: Option<V>,
    /// No stored row has this key, so a removal need not be remembered.
    pub is_new: bool,
    key_start: usize,
    key_len: u32,
}

impl<V> Row<V> {
    fn key<'a>(&self, keys: &'a [u8]) -> &'a [u8] {
        &keys[self.key_start..][..self.key_len as usize]
    }
}

/// It holds the key's hash, so that the index grows without reading any row.
#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    row: u32,
}

/// The index takes its bucket from the low bits, and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<V> Default for Changes<V> {
    fn default() -> Self {
        Self {
            keys: Vec::new(),
            rows: Vec::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
            ordered: OnceLock::new(),
        }
    }
}

impl<V> Changes<V> {
    pub fn get(&self, key: &[u8]) -> Option<&Row<V>> {
        self.find(key).map(|slot| &self.rows[slot.row as usize])
    }

    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut Row<V>> {
        self.find(key).map(|slot| &mut self.rows[slot.row as usize])
    }

    /// Adds a row for a key that has none here.
    pub fn add(&mut self, key: &[u8], value: Option<V>, is_new: bool) {
        let row = u32::try_from(self.rows.len()).expect("memory ends before row numbers do");
        let hash = self.hash(key);
        self.index.insert_unique(widen(hash), Slot { hash, row }, |slot| widen(slot.hash));
        make_room(&mut self.rows, 1);
        make_room(&mut self.keys, key.len());
        self.rows.push(Row { value, is_new, key_start: self.keys.len(), key_len: key.len() as u32 });
        self.keys.extend_from_slice(key);
        if let Some(ordered) = self.ordered.get_mut() {
            ordered.insert(key.into());
        }
    }

    /// Takes the row of `key` out, as if it had never been added. The last row moves into its place.
    pub fn discard(&mut self, key: &[u8]) {
        let Some(Slot { hash, row }) = self.find(key) else { return };
        if let Ok(entry) = self.index.find_entry(widen(hash), |slot| slot.row == row) {
            entry.remove();
        }
        let gone = self.rows.swap_remove(row as usize);
        if gone.key_start + key.len() == self.keys.len() {
            self.keys.truncate(gone.key_start);
        }
        if let Some(moved) = self.rows.get(row as usize) {
            let (hash, last) = (self.hash(moved.key(&self.keys)), self.rows.len() as u32);
            self.index.find_mut(widen(hash), |slot| slot.row == last).expect("each row has a slot").row = row;
        }
        if let Some(ordered) = self.ordered.get_mut() {
            ordered.remove(key);
        }
    }

    /// The keys from `start` up to, and not including, `end`. The first call sorts all of them.
    pub fn keys_in<'a>(
        &'a self,
        start: &[u8],
        end: Option<&[u8]>,
    ) -> impl DoubleEndedIterator<Item = &'a [u8]> + use<'a, V> {
        let all = || self.rows.iter().map(|row| row.key(&self.keys).into()).collect();
        let end = end.map_or(Bound::Unbounded, |end| Bound::Excluded(end.max(start)));
        self.ordered.get_or_init(all).range::<[u8], _>((Bound::Included(start), end)).map(|key| &**key)
    }

    /// Every row, in key order.
    pub fn sorted(&self) -> impl Iterator<Item = (&[u8], &Row<V>)> {
        let mut order =
            Vec::from_iter((0..self.rows.len() as u32).map(|row| Sorting { row, ..Sorting::default() }));
        sort(&mut order, &|row| self.rows[row as usize].key(&self.keys));
        order.into_iter().map(|sorted| &self.rows[sorted.row as usize]).map(|row| (row.key(&self.keys), row))
    }

    /// About how many bytes of memory the rows take. A value that owns any is taken to own as much
    /// again as its own size.
    pub fn weight(&self) -> usize {
        let owned = if std::mem::needs_drop::<V>() { size_of::<V>() } else { 0 };
        self.keys.len() + self.rows.len() * (size_of::<Row<V>>() + owned) + self.index.allocation_size()
    }

    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    fn find(&self, key: &[u8]) -> Option<Slot> {
        let hash = self.hash(key);
        let is_it = |slot: &Slot| slot.hash == hash && self.rows[slot.row as usize].key(&self.keys) == key;
        self.index.find(widen(hash), is_it).copied()
    }
}

/// Lets a large vector skip the middling sizes, which an allocator serves from its heap and leaves
/// there as holes. A huge one is mapped by itself, and its unused pages take no memory.
fn make_room<T>(vector: &mut Vec<T>, more: usize) {
    const LARGE: usize = 1 << 20;
    const HUGE: usize = 40 << 20;
    if vector.capacity() - vector.len() < more && size_of_val(&vector[..]) >= LARGE {
        vector.reserve(HUGE / size_of::<T>());
    }
}

/// A row's number, with eight bytes of its key and how many of them are there.
#[derive(Clone, Copy, Default)]
struct Sorting {
    word: u64,
    len: u32,
    row: u32,
}

/// Sorts by eight bytes at a time, from the first at which the keys differ. Comparing whole keys
/// would miss the cache at every step.
fn sort<'a>(rows: &mut [Sorting], key: &impl Fn(u32) -> &'a [u8]) {
    let mut unsorted = vec![(rows, 0)];
    while let Some((rows, mut depth)) = unsorted.pop() {
        let Some(first) = rows.first().map(|first| &key(first.row)[depth..]) else { continue };
        depth += rows.iter().fold(first, |shared, next| shared_start(shared, &key(next.row)[depth..])).len();
        for next in rows.iter_mut() {
            let (rest, mut word) = (&key(next.row)[depth..], [0; 8]);
            let len = rest.len().min(word.len());
            word[..len].copy_from_slice(&rest[..len]);
            (next.word, next.len) = (u64::from_be_bytes(word), len as u32);
        }
        rows.sort_unstable_by_key(|next| (next.word, next.len));
        // Keys are distinct, so those that tie have all eight bytes.
        let ties = rows.chunk_by_mut(|a, b| (a.word, a.len) == (b.word, b.len)).filter(|tie| tie.len() > 1);
        unsorted.extend(ties.map(|tie| (tie, depth + 8)));
    }
}

fn shared_start<'a>(a: &'a [u8], b: &[u8]) -> &'a [u8] {
    if b.starts_with(a) { a } else { &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()] }
}
