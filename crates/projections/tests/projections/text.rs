//! Line ranges and a lineage's own diff, against naive answers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::process::Command;
use whodid_events::LogicalPath;
use whodid_projections::text::{self, FilePatch, OwnChange, Side, Tally};

/// Where an edit starts, how many lines it removes and adds, and whether it is the lineage's.
type Edit = (usize, usize, usize, bool);

/// Every version of a file. No line occurs twice, so each has one true history.
fn versions(edits: &[Edit]) -> Vec<String> {
    let mut lines = Vec::from_iter((0..8).map(|line| format!("base {line}\n")));
    let mut versions = vec![lines.concat()];
    for (number, &(start, removed, added, own)) in edits.iter().enumerate() {
        let (start, writer) = (start.min(lines.len()), if own { "own" } else { "other" });
        lines.splice(
            start..lines.len().min(start + removed),
            (0..added).map(|line| format!("{writer} {number}.{line}\n")),
        );
        versions.push(lines.concat());
    }
    versions
}

fn edits(own: impl Strategy<Value = bool>) -> impl Strategy<Value = Vec<Edit>> {
    prop::collection::vec((0..12usize, 0..3usize, 0..3usize, own), 1..10)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn ranges_alone_give_the_counts_of_the_whole_diff(edits in edits(Just(true))) {
        let (versions, mut tally) = (versions(&edits), Tally::default());
        for pair in versions.windows(2) {
            tally.take_in(&text::hunks(pair[0].as_bytes(), pair[1].as_bytes()));
        }
        let whole = text::hunks(versions[0].as_bytes(), versions[edits.len()].as_bytes());
        prop_assert_eq!(tally.counts(), text::count(&whole));
    }

    #[test]
    fn equal_lines_around_a_change_only_move_its_hunks(
        edits in edits(Just(true)),
        (above, below) in (0..200usize, 0..200usize),
        is_utf16: bool,
    ) {
        let versions = versions(&edits);
        let ends = [&versions[0], &versions[edits.len()]];
        let [old, new] = ends.map(|text| format!("\u{feff}top\n{}{text}{}end", "}\n".repeat(above), "}\n".repeat(below)));
        let spelt = |text: String| if is_utf16 { text.encode_utf16().flat_map(u16::to_be_bytes).collect() } else { text.into_bytes() };
        let mut moved = text::hunks(ends[0].as_bytes(), ends[1].as_bytes());
        moved.iter_mut().for_each(|hunk| hunk.start += 1 + above as u32);
        prop_assert_eq!(text::hunks(&spelt(old), &spelt(new)), moved);
    }

    #[test]
    fn among_repeated_lines_the_ranges_still_lead_from_one_text_to_the_other(
        texts in ["([ab]\n){0,40}", "([abc]\n){0,40}"],
    ) {
        let [old, new] = texts.each_ref().map(|text| text::split(text.as_bytes()));
        let (mut lines, ranges) = (old.clone(), text::changed_ranges(&old, &new));
        prop_assert!(ranges.windows(2).all(|pair| pair[0].0.end < pair[1].0.start));
        for (removed, added) in ranges.into_iter().rev() {
            lines.splice(removed, new[added].iter().copied());
        }
        prop_assert_eq!(lines, new);
    }

    #[test]
    fn a_patch_has_the_hunks_that_git_prints(
        fates in prop::collection::vec(0..12usize, 0..30),
        ends in [prop::sample::select(&["", "0"][..]), prop::sample::select(&["", "0"][..])],
    ) {
        // One line in twelve is only in the old text, and one only in the new.
        let texts = [0, 1].map(|side| {
            let numbers = (1..).zip(&fates).filter(|(_, fate)| **fate != side);
            String::from_iter(numbers.map(|(number, _)| format!("{number}\n"))) + ends[side]
        });
        let (folder, path) = (tempfile::tempdir()?, LogicalPath::from_bytes(b"file"));
        for (name, text) in ["old", "new"].iter().zip(&texts) {
            std::fs::write(folder.path().join(name), text)?;
        }
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&folder);
        let theirs = git.args(["diff", "--no-index", "old", "new"]).output()?.stdout;
        let [old, new] =
            texts.each_ref().map(|text| Some(Side { path: &path, mode: Some(0o644), content: text.as_bytes() }));
        let ours = FilePatch { old, new, keeps_old: false }.to_bytes();
        let [ours, theirs] = [&ours, &theirs].map(|patch| str::from_utf8(patch).unwrap().split_once("\n@@").unzip().1);
        prop_assert_eq!(ours, theirs);
    }

    #[test]
    fn an_own_change_has_every_surviving_own_line_and_no_later_foreign_one(edits in edits(any::<bool>())) {
        let versions = versions(&edits);
        let own = Vec::from_iter(versions.windows(2).zip(&edits).filter(|(_, edit)| edit.3).map(|(pair, _)| (&pair[0], &pair[1])));
        prop_assume!(!own.is_empty());
        let change = OwnChange::of(&own);
        let (first, last, result) = (own[0].0, own[own.len() - 1].1, String::from_utf8(change.result).unwrap());
        prop_assert_eq!(change.base, first.as_bytes());
        let is_own = |line: &&str| line.starts_with("own");
        prop_assert!(result.lines().all(|line| is_own(&line) || first.contains(line)), "{}", result);
        let surviving = result.lines().filter(is_own).filter(|line| last.contains(line));
        prop_assert!(surviving.eq(last.lines().filter(is_own)), "{}", result);
        let removed_by_us = own.iter().flat_map(|(before, after)| before.lines().filter(|line| !after.contains(line)));
        prop_assert!(removed_by_us.into_iter().all(|line| !result.contains(line)), "{}", result);
    }
}

#[test]
fn utf16_lines_end_only_at_a_whole_newline() {
    let text = Vec::from_iter("\u{feff}\u{10a}\u{a00}\u{100}\nend".encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(Vec::from_iter(text::split(&text).iter().map(|line| line.len())), [10, 6]);
}

#[test]
fn a_common_line_amid_rewritten_ones_is_not_a_change() {
    let text = |name: &str, others: usize| {
        let rewritten = |part: u8| String::from_iter((0..4).map(|line| format!("{name} {part} {line}\n")));
        let rest = String::from_iter((0..others).map(|line| format!("same {line}\n\n")));
        format!("{}\n{}{rest}{name}", rewritten(1), rewritten(2))
    };
    for others in [20, 20_000] {
        assert_eq!(
            text::count(&text::hunks(text("old", others).as_bytes(), text("new", others).as_bytes())),
            (9, 9)
        );
    }
}

#[test]
fn anothers_line_does_not_become_own_by_its_ending() {
    for (before, after, own) in [
        ("A\ntheirs", "A\ntheirs\nown\n", "A\nown\n"),
        ("A\ntheirs", "A\ntheirs\r\nown", "A\nown"),
        ("A\ntheirs\n", "own\ntheirs", "own\n"),
        ("A\ntheirs", "A\ntheirs, reworded\n", "A\ntheirs, reworded\n"),
        ("}\nA\n", "}\nA\nown\n}", "A\nown\n}"),
        ("theirs\nA", "theirs\nA\nown", "A\nown"),
    ] {
        let change = OwnChange::of(&[("a\n", "A\n"), (before, after)]);
        assert_eq!(String::from_utf8(change.result).unwrap(), own, "{after:?}");
    }
}
