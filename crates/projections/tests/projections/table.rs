//! A table's changes over stored rows, against an ordered map.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;
use std::sync::Arc;
use whodid_projections::Result;
use whodid_projections::fold::{Order, Overlay, RowIter, Rows, Span, Table};

#[derive(Debug, Clone)]
enum Step {
    Insert(String, u8),
    Add(String),
    Remove(String),
    Scan(String, String),
    Flush,
}

/// Keys share long beginnings, and some are the beginnings of others.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let key = || "(aaaaaaa|aaaaaaaaaaaaaaab)?[ab]{0,3}";
    let step = prop_oneof![
        4 => (key(), 0..100u8).prop_map(|(key, value)| Step::Insert(key, value)),
        6 => key().prop_map(Step::Add),
        6 => key().prop_map(Step::Remove),
        2 => (key(), key()).prop_map(|(after, before)| Step::Scan(after, before)),
        1 => Just(Step::Flush),
    ];
    prop::collection::vec(step, 0..120)
}

#[derive(Default, Clone)]
struct Stored(BTreeMap<Vec<u8>, Vec<u8>>);

impl Rows for Stored {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key).cloned())
    }

    fn scan(&self, start: &[u8], end: Option<&[u8]>, order: Order) -> Result<RowIter<'_>> {
        let mut rows = Vec::from_iter(self.0.clone());
        rows.retain(|(key, _)| **key >= *start && end.is_none_or(|end| **key < *end));
        if order == Order::Descending {
            rows.reverse();
        }
        Ok(Box::new(rows.into_iter().map(Ok)))
    }
}

fn flush(table: &mut Table<String, u8>, stored: &mut Stored) {
    let mut last = Vec::new();
    let mut put = |key: &[u8], value: Option<&[u8]>| {
        assert!(*key > *last, "changes come in key order");
        last = key.to_vec();
        match value {
            Some(value) => stored.0.insert(key.to_vec(), value.to_vec()),
            None => stored.0.remove(key),
        };
        Ok(())
    };
    table.each_change(&mut put).unwrap();
    *table = Table::default();
    table.attach(Some(Arc::new(stored.clone())));
}

fn scan(table: &Table<String, u8>, span: Span<String>, order: Order) -> Vec<(String, u8)> {
    table.scan(span, order).unwrap().map(Result::unwrap).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_table_is_an_ordered_map_whenever_it_is_scanned_or_flushed(steps in steps()) {
        let (mut table, mut stored, mut map) = (Table::default(), Stored::default(), BTreeMap::new());
        for step in steps {
            match step {
                Step::Insert(key, value) => {
                    table.insert(&key, value);
                    map.insert(key, value);
                }
                Step::Add(key) => {
                    table.upsert(&key, |value| *value += 1).unwrap();
                    *map.entry(key).or_default() += 1;
                }
                Step::Remove(key) => {
                    prop_assert_eq!(table.get(&key).unwrap(), map.remove(&key));
                    table.remove(&key);
                }
                Step::Scan(after, before) => {
                    let span = || Span::all().after(&after).before(&before);
                    let mut rows = Vec::from_iter(map.clone());
                    rows.retain(|(key, _)| after < *key && *key < before);
                    prop_assert_eq!(&scan(&table, span(), Order::Ascending), &rows);
                    rows.reverse();
                    prop_assert_eq!(scan(&table, span(), Order::Descending), rows);
                }
                Step::Flush => flush(&mut table, &mut stored),
            }
        }
        flush(&mut table, &mut stored);
        prop_assert_eq!(scan(&table, Span::all(), Order::Ascending), Vec::from_iter(map));
    }
}
