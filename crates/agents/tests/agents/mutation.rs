//! Ways to damage a list of JSON records.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

pub const PATCH: &str = "*** Begin Patch\n*** Add File: n/é\n+x\n*** Update File: f\n*** Move to: g\n@@ a\n-b\n+B\n\n\
                         @@\n+z\n*** End of File\n*** Delete File: d\n*** End Patch";
pub const TIME: &str = "2026-01-01T00:00:00Z";

const TEXTS: &[&str] = &[
    "",
    "\n",
    "\r\n",
    "\0",
    "\"\\",
    "é\u{301}",
    "\u{feff}",
    "&",
    "..",
    ".",
    "f",
    "f/",
    "f/below",
    "sub",
    "SESSION",
    "file://%ff%00",
    "9999-12-30T00:00:00Z",
    "0001-01-01T00:00:00Z",
    "[main 1234567] x",
    "@@",
    "\n@@ -4294967295,0 +1 @@\n+\n",
    "\n@@ -4294967294,9 +1 @@\n-\n-\n-\n",
    "\n@@ -0 \n-",
    "\n@@ -1,2 +1 @@\n-\n-\n",
    "\n*** Move to: f\n",
    "\n*** Add File: f\n",
    "\n*** Delete File: n\n",
    "<task-notification><tool-use-id>1<status>",
];

#[derive(Debug, Clone)]
pub enum Mutation {
    /// Puts a value in the place of another.
    Replace(Index, Value),
    /// Copies one of the records' own values over another.
    Borrow(Index, Index),
    /// Puts text at a place in a string.
    Splice(Index, Index, &'static str),
    /// Cuts a string short.
    Cut(Index, Index),
    /// Copies a record to another place.
    Repeat(Index, Index),
    Swap(Index, Index),
    Lose(Index),
}

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let numbers = [0, 1, u64::from(u32::MAX), i64::MAX as u64, u64::MAX].map(Value::from);
    let others = [json!(null), json!(true), json!(-1), json!([]), json!({}), json!("x".repeat(5000))];
    let values = Vec::from_iter(TEXTS.iter().copied().map(Value::from).chain(numbers).chain(others));
    let (one, two) = (any::<Index>, any::<(Index, Index)>);
    let mutation = prop_oneof![
        4 => (one(), select(values)).prop_map(|(at, value)| Mutation::Replace(at, value)),
        2 => two().prop_map(|(from, to)| Mutation::Borrow(from, to)),
        4 => (two(), select(TEXTS)).prop_map(|((at, place), text)| Mutation::Splice(at, place, text)),
        1 => two().prop_map(|(at, place)| Mutation::Cut(at, place)),
        1 => two().prop_map(|(from, to)| Mutation::Repeat(from, to)),
        1 => two().prop_map(|(a, b)| Mutation::Swap(a, b)),
        1 => one().prop_map(Mutation::Lose),
    ];
    prop::collection::vec(mutation, 0..8)
}

/// The records, each as one line.
pub fn mutated(mut records: Value, mutations: Vec<Mutation>) -> Vec<String> {
    for mutation in mutations {
        mutate(&mut records, mutation);
    }
    records.as_array().unwrap().iter().map(Value::to_string).collect()
}

fn mutate(records: &mut Value, mutation: Mutation) {
    let mut all = Vec::new();
    pointers(records, String::new(), &mut all);
    let (count, pointer) = (records.as_array().unwrap().len(), |at: Index| at.get::<String>(&all).clone());
    let boundary = |text: &str, place: Index| text.floor_char_boundary(place.index(text.len() + 1));
    match mutation {
        Mutation::Replace(at, value) => *records.pointer_mut(&pointer(at)).unwrap() = value,
        Mutation::Borrow(from, to) => {
            *records.pointer_mut(&pointer(to)).unwrap() = records.pointer(&pointer(from)).unwrap().clone();
        }
        Mutation::Splice(at, place, new) => {
            if let Some(Value::String(text)) = records.pointer_mut(&pointer(at)) {
                text.insert_str(boundary(text, place), new);
            }
        }
        Mutation::Cut(at, place) => {
            if let Some(Value::String(text)) = records.pointer_mut(&pointer(at)) {
                text.truncate(boundary(text, place));
            }
        }
        Mutation::Repeat(from, to) => {
            let copy = records[from.index(count)].clone();
            records.as_array_mut().unwrap().insert(to.index(count + 1), copy);
        }
        Mutation::Swap(a, b) => records.as_array_mut().unwrap().swap(a.index(count), b.index(count)),
        Mutation::Lose(at) if count > 1 => drop(records.as_array_mut().unwrap().remove(at.index(count))),
        Mutation::Lose(_) => {}
    }
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (place, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{at}/{place}"), all);
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        pointers(item, format!("{at}/{}", key.replace('/', "~1")), all);
    }
    // A patch has more ways to be wrong than any other value.
    let is_patch = value.as_str().is_some_and(|text| text.contains("@@"));
    let weight = if is_patch { 8 } else { usize::from(!at.is_empty()) };
    all.extend(vec![at; weight]);
}
