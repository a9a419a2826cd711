//! A typed, write-back overlay on stored rows.

use super::changes::Changes;
use super::key::{Like, Span, TableKey};
use super::{Result, ViewError};
use serde::{Serialize, de::DeserializeOwned};
use std::{cmp::Ordering, marker::PhantomData, sync::Arc};
use whodid_events::frame;

/// The direction of a scan.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Smallest key first.
    Ascending,
    /// Largest key first.
    Descending,
}

/// Stored keys and values, in order.
pub type RowIter<'a> = Box<dyn Iterator<Item = Result<(Vec<u8>, Vec<u8>)>> + 'a>;

/// The stored rows below one table.
pub trait Rows: Send + Sync {
    /// The value at `key`.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// The rows from `start` up to, and not including, `end`.
    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> Result<RowIter<'_>>;
}

/// A table as the store sees it, whatever its types.
pub trait Overlay {
    /// Puts stored rows below the changes, or takes them away.
    fn attach(&mut self, rows: Option<Arc<dyn Rows>>);

    /// About how many bytes of memory the changes take.
    fn weight(&self) -> usize;

    /// Gives each changed row in key order: its new value, or `None` if it was removed.
    fn each_change(&self, put: &mut PutRow<'_>) -> Result<()>;
}

type PutRow<'a> = dyn FnMut(&[u8], Option<&[u8]>) -> Result<()> + 'a;

/// An ordered map from `K` to `V`, as part of a projector's state.
pub struct Table<K, V> {
    changes: Changes<V>,
    stored: Option<Arc<dyn Rows>>,
    /// Holds a key while it is looked up, to spare an allocation for each event.
    scratch: Vec<u8>,
    key: PhantomData<fn(K)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { changes: Changes::default(), stored: None, scratch: Vec::new(), key: PhantomData }
    }
}

impl<K, V: Clone> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        Self { changes: self.changes.clone(), stored: self.stored.clone(), ..Self::default() }
    }
}

impl<K: TableKey, V: Clone + Serialize + DeserializeOwned> Table<K, V> {
    /// The value at `key`.
    pub fn get(&self, key: impl Like<K>) -> Result<Option<V>> {
        let key = key.encoded();
        match self.changes.get(&key) {
            Some(row) => Ok(row.value.clone()),
            None => load(&self.stored, &key),
        }
    }

    /// Sets the value at `key`.
    pub fn insert(&mut self, key: impl Like<K>, value: V) {
        self.put(key, value, false);
    }

    /// Sets the value at a key that has none, such as one that holds the current position.
    pub fn insert_new(&mut self, key: impl Like<K>, value: V) {
        self.put(key, value, true);
    }

    fn put(&mut self, key: impl Like<K>, value: V, is_new: bool) {
        self.aim(key);
        match self.changes.get_mut(&self.scratch) {
            Some(row) => row.value = Some(value),
            None => self.changes.add(&self.scratch, Some(value), is_new),
        }
    }

    /// Removes the value at `key`.
    pub fn remove(&mut self, key: impl Like<K>) {
        self.aim(key);
        match self.changes.get_mut(&self.scratch) {
            Some(row) if row.is_new => self.changes.discard(&self.scratch),
            Some(row) => row.value = None,
            None => self.changes.add(&self.scratch, None, false),
        }
    }

    /// Lets `change` create, alter or remove the value at `key`, in place.
    pub fn update<T>(&mut self, key: impl Like<K>, change: impl FnOnce(&mut Option<V>) -> T) -> Result<T> {
        self.aim(key);
        if let Some(row) = self.changes.get_mut(&self.scratch) {
            let result = change(&mut row.value);
            if row.is_new && row.value.is_none() {
                self.changes.discard(&self.scratch);
            }
            return Ok(result);
        }
        let mut value = load(&self.stored, &self.scratch)?;
        let is_new = value.is_none();
        let result = change(&mut value);
        if !is_new || value.is_some() {
            self.changes.add(&self.scratch, value, is_new);
        }
        Ok(result)
    }

    /// Alters the value at `key`, if there is one.
    pub fn alter<T>(&mut self, key: impl Like<K>, change: impl FnOnce(&mut V) -> T) -> Result<Option<T>> {
        self.update(key, |value| value.as_mut().map(change))
    }

    /// Alters the value at `key`, which starts as the default.
    pub fn upsert<T>(&mut self, key: impl Like<K>, change: impl FnOnce(&mut V) -> T) -> Result<T>
    where
        V: Default,
    {
        self.update(key, |value| change(value.get_or_insert_default()))
    }

    /// The rows in `span`.
    pub fn scan(
        &self,
        span: Span<K>,
        order: Order,
    ) -> Result<impl Iterator<Item = Result<(K, V)>> + use<'_, K, V>> {
        let compare = move |a: &[u8], b: &[u8]| if order == Order::Ascending { a.cmp(b) } else { b.cmp(a) };
        let mut keys = self.changes.keys_in(&span.start, span.end.as_deref());
        let next = move || if order == Order::Ascending { keys.next() } else { keys.next_back() };
        let mut changes = std::iter::from_fn(next).peekable();
        let rows = self.stored.as_ref().filter(|_| !span.is_empty());
        let stored = rows.map(|rows| rows.scan(&span.start, span.end.as_deref(), order)).transpose()?;
        let mut stored = stored.into_iter().flatten().peekable();

        Ok(std::iter::from_fn(move || {
            loop {
                let first = match (changes.peek(), stored.peek()) {
                    (Some(changed), Some(Ok((key, _)))) => compare(changed, key),
                    (Some(_), None) => Ordering::Less,
                    _ => Ordering::Greater,
                };
                if first == Ordering::Greater {
                    let decode = |(key, value): (Vec<u8>, Vec<u8>)| Ok((decode_key(&key)?, decode(&value)?));
                    return Some(stored.next()?.and_then(decode));
                }
                stored.next_if(|_| first == Ordering::Equal);
                let key = changes.next()?;
                if let Some(value) = &self.changes.get(key)?.value {
                    return Some(decode_key(key).map(|key| (key, value.clone())));
                }
            }
        }))
    }

    fn aim(&mut self, key: impl Like<K>) {
        self.scratch.clear();
        key.encode(&mut self.scratch);
    }
}

fn load<V: DeserializeOwned>(stored: &Option<Arc<dyn Rows>>, key: &[u8]) -> Result<Option<V>> {
    let Some(rows) = stored else { return Ok(None) };
    rows.get(key)?.map(|value| decode(&value)).transpose()
}

fn decode<V: DeserializeOwned>(value: &[u8]) -> Result<V> {
    frame::exactly(value).map_err(|_| ViewError::Damaged)
}

fn decode_key<K: TableKey>(mut key: &[u8]) -> Result<K> {
    K::decode(&mut key).ok_or(ViewError::Damaged)
}

impl<K, V: Serialize> Overlay for Table<K, V> {
    fn attach(&mut self, rows: Option<Arc<dyn Rows>>) {
        self.stored = rows;
    }

    fn weight(&self) -> usize {
        self.changes.weight()
    }

    fn each_change(&self, put: &mut PutRow<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        self.changes.sorted().try_for_each(|(key, row)| {
            bytes.clear();
            let value = row.value.as_ref().map(|value| frame::append(value, &mut bytes));
            put(key, value.map(|()| &*bytes))
        })
    }
}
