//! Random commands under a trace, while another process changes files beside theirs.

use super::{Stage, Talk};
use proptest::prelude::*;
use std::collections::BTreeSet;

const COMMANDS: [&str; 15] = [
    "echo $RANDOM > {a}",
    "echo $RANDOM >> {a}",
    "sed -i 1s/^/x/ {a}",
    "mkdir -p {a}",
    "mv -T {a} {b}",
    "mv {a} {b}",
    "cp -rP {a} {b}",
    "rm -r {a}",
    "ln -sT $PWD/{a} {b}.link",
    "echo $RANDOM >> {b}.link",
    "chmod -R g=u {a}",
    ": >> {a}",
    "truncate -s 1 {a}",
    "(echo $RANDOM > {a} & echo $RANDOM > {b}; wait)",
    "whodid sessions",
];
const OUTSIDER: &str = "echo; until read -t 0; do echo $RANDOM >> other$((RANDOM % 4)); mv other1 other9; rm other2; sleep 0.005; done";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 40,
        rng_seed: prop::test_runner::RngSeed::Fixed(10),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn receipts_equal_the_commands_true_changes(
        steps in prop::collection::vec((prop::sample::select(&COMMANDS[..]), "[abc](/[abc]){0,2}", "[abc](/[abc]){0,1}"), 1..40),
    ) {
        let stage = Stage::new("mkdir -p a/a b; for file in a/a/a a/b b/a b/c c other0; do echo $file > $file; done");
        let own_part = || BTreeSet::from_iter(stage.tree().into_iter().filter(|(path, _)| !path.to_str().unwrap().starts_with("other")));
        let (before, mut outsider) = (own_part(), Talk::start(stage.command("bash").args(["-c", OUTSIDER])));
        outsider.hear();
        let lines = steps.iter().map(|(command, a, b)| command.replace("{a}", a).replace("{b}", b) + "\n");
        stage.run("", &format!("set +e\n{}true", lines.collect::<String>()));
        outsider.end();

        let after = own_part();
        let changed = BTreeSet::from_iter(before.symmetric_difference(&after).map(|(path, _)| path.to_str().unwrap().to_owned()));
        let rows = stage.nets();
        let lasting = rows.iter().filter_map(|row| row.split_once(' ')).filter(|(net, _)| !["transient", "reverted"].contains(net));
        prop_assert_eq!(BTreeSet::from_iter(lasting.map(|(_, path)| path.to_owned())), changed);
        prop_assert!(!rows.concat().contains("other"));
        prop_assert_eq!(stage.rows(&["conflict"]), vec!["null"; rows.len()]);
        let call = &stage.changes()["unknown"][0];
        prop_assert!(call["seen"].as_array().unwrap().iter().all(|path| path.as_str().unwrap().starts_with("other")));
        // The outsider's files differed during the call, so only a partial undo goes ahead.
        let undone = stage.sh(&format!("whodid undo --partial {} 2>&1 || true", stage.session()));
        prop_assert_eq!(own_part(), before, "{}", undone);
    }
}
