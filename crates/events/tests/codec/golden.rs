//! `golden.txt` holds frames and word lists as they have been stored. Lines are only ever added.
//!
//! For a new kind, version or word, add a sample if it needs one, and paste what the test prints.

use crate::samples;
use std::collections::BTreeSet;
use whodid_events::frame::{self, Frame};
use whodid_events::*;

const SESSION: SessionNo = SessionNo(300);
const TIME: Time = Time(1_893_456_000_000);

fn golden() -> impl Iterator<Item = &'static str> {
    include_str!("golden.txt").lines()
}

pub fn frame_of(event: &Event) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::encode(SESSION, TIME, event, &mut bytes);
    bytes
}

/// A word is stored as its place in its list.
fn words() -> Vec<String> {
    macro_rules! lines {
        ($($set:ident),+) => {
            [$((stringify!($set), Vec::from_iter($set::ALL.iter().map(|word| format!("{word:?}"))))),+]
        };
    }
    let sets = lines![
        Confidence,
        ConflictKind,
        DenialKind,
        Edge,
        GapReason,
        Lines,
        Mode,
        Origin,
        Outcome,
        Reason,
        Retention,
        Role,
        SessionState,
        UnseenKind,
        Verb,
        Verdict
    ];
    sets.iter().map(|(set, words)| format!("words {set} {} ", words.join(" "))).collect()
}

#[test]
fn every_kind_has_a_sample() {
    let sampled = BTreeSet::from_iter(samples::all().iter().map(Event::name));
    let missing = Vec::from_iter(Event::NAMES.iter().filter(|kind| !sampled.contains(*kind)));
    assert!(missing.is_empty(), "add to samples.rs: {missing:?}");
}

#[test]
fn every_sample_and_word_list_is_written_as_it_always_was() {
    let hex = |event| String::from_iter(frame_of(event).iter().map(|byte| format!("{byte:02x}")));
    let samples = samples::all();
    let lines = samples.iter().map(|event| format!("{} {}", event.name(), hex(event)));
    let lines = lines.chain(words().into_iter().map(|line| line.trim_end().into()));
    let new = Vec::from_iter(lines.filter(|line| !golden().any(|known| known == line)));
    assert!(new.is_empty(), "add to golden.txt:\n{}\n", new.join("\n"));
}

#[test]
fn everything_that_was_ever_written_reads_the_same() {
    let (samples, words) = (samples::all(), words());
    for line in golden() {
        let (kind, hex) = line.split_once(' ').unwrap();
        if kind == "words" {
            assert!(
                words.iter().any(|now| now.starts_with(&format!("{line} "))),
                "a new word goes last: {line}"
            );
            continue;
        }
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
        let record = Frame::take(&mut &*bytes).and_then(|frame| frame.decode(Position(1), RootNo(1)));
        let record =
            record.unwrap_or_else(|error| panic!("{kind} needs a new version and an upcast: {error}"));
        assert_eq!((record.session, record.time, record.event.name()), (SESSION, TIME, kind));
        assert!(samples.contains(&record.event), "{line} now reads as {:?}", record.event);
    }
}
