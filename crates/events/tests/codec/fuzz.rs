//! Mutates real frames. `PROPTEST_CASES` makes the run longer.

use crate::{golden::frame_of, samples};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use whodid_events::frame::{DecodeError, Frame};
use whodid_events::{Position, Record, RootNo};

fn decode(frame: Frame) -> Result<Record, DecodeError> {
    frame.decode(Position(1), RootNo(1))
}

/// Bytes to put in place of a few others: noise, or a length as large as can be.
fn patch() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let huge = (1..10usize, 0..128u8).prop_map(|(len, last)| [vec![0xff; len], vec![last]].concat());
    let bytes =
        prop_oneof![prop::collection::vec(any::<u8>(), 0..4), (0..20u8).prop_map(|byte| vec![byte]), huge];
    (any::<Index>(), 0..3usize, bytes)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn mutated_bytes_are_refused_or_are_an_event_that_round_trips(patches in prop::collection::vec(patch(), 1..4)) {
        for whole in samples::all().iter().map(frame_of) {
            let frame = Frame::take(&mut &*whole).unwrap();
            let mut bytes = [&[frame.kind, frame.version], frame.bytes].concat();
            for (at, len, new) in &patches {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..(at + len).min(bytes.len()), new.iter().copied());
            }
            let unframed = bytes.split_first_chunk().map(|([kind, version], bytes)| Frame { kind: *kind, version: *version, bytes });
            for record in [unframed, Frame::take(&mut &*bytes).ok()].into_iter().flatten().flat_map(decode) {
                // Showing it must not panic either.
                let names = Vec::from_iter(record.event.resources().map(|resource| resource.target.logical().to_string()));
                let again = decode(Frame::take(&mut &*frame_of(&record.event)).unwrap()).unwrap();
                prop_assert_eq!(again.event, record.event, "{:?} at {}", names, record.time.to_string());
            }
        }
    }
}

#[test]
fn a_cut_or_padded_event_is_refused_and_an_unknown_one_is_newer() {
    for whole in samples::all().iter().map(frame_of) {
        let frame = Frame::take(&mut &*whole).unwrap();
        let padded = [frame.bytes, &[0]].concat();
        for bytes in (0..frame.bytes.len()).map(|len| &frame.bytes[..len]).chain([&*padded]) {
            assert_eq!(decode(Frame { bytes, ..frame }), Err(DecodeError::Malformed));
        }
        for unknown in [Frame { version: frame.version + 1, ..frame }, Frame { kind: 255, ..frame }] {
            assert!(matches!(decode(unknown), Err(DecodeError::Newer { .. })));
        }
    }
}
