//! The suite that gates a release: a table of cases, played against the binary and checked as a whole.

mod case;
mod engine;
mod exposure;
mod play;
mod stage;
mod upgrade;

use crate::terminal::{json, run};
use case::{Case, Kin, Place, Rival, Upgrade, Way, possible, table};
use serde_json::Value;
use stage::Stage;
use std::collections::{BTreeMap, BTreeSet};
use whodid::{Origin, Outcome};

/// Plays the table's cases for `upgrade` in one store, goes through that, and checks all that shows.
async fn check(upgrade: Upgrade) {
    let cases = Vec::from_iter(table().into_iter().filter(|case| case.upgrade == upgrade));
    let mut stage = Stage::new().await;
    stage.play(&cases);
    stage.upgrade(upgrade).await;
    let faults = [stage.wrong_rows(&cases, upgrade), stage.leaks(&stage.exposed(), &cases)].concat();
    assert!(faults.is_empty(), "{} faults in {} cases:\n{}", faults.len(), cases.len(), faults.join("\n"));
    let verified = run(&stage.world, &["verify"]);
    assert!(verified.status.success(), "{verified:?}");
}

impl Stage {
    /// Where any session's view departs from what `cases` must leave in it, and nothing else.
    fn wrong_rows(&self, cases: &[Case], upgrade: Upgrade) -> Vec<String> {
        let mut faults = Vec::new();
        for (is_hooked, &top) in
            [false, true].into_iter().flat_map(|it| Kin::ALL.iter().map(move |kin| (it, kin)))
        {
            let id = top.id(is_hooked);
            let view = json(&self.world, &["changes", &id, "--json"]);
            if view["mode"] != upgrade.mode() {
                faults.push(format!("{id} is {}, with {}", view["mode"], view["coverage"]));
            }
            let name = |row: &Value| row["path"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
            let mut rows =
                BTreeMap::from_iter(view["files"].as_array().unwrap().iter().map(|row| (name(row), row)));
            for case in
                cases.iter().filter(|case| (case.way == Way::Hook) == is_hooked && top.covers(case.kin))
            {
                for (name, expected) in case.rows() {
                    let row = rows.remove(&name).unwrap_or(&Value::Null);
                    if !has(row, &expected) {
                        faults.push(format!("{case:?} in {id}\n  expected {expected}\n  found    {row}"));
                    }
                }
            }
            faults.extend(rows.keys().map(|name| format!("{id} lists {name}, which is not its own")));
        }
        faults
    }
}

/// Whether `found` has every member of `expected`.
fn has(found: &Value, expected: &Value) -> bool {
    match expected.as_object() {
        Some(members) => found.is_object() && members.iter().all(|(name, value)| has(&found[name], value)),
        None => found == expected,
    }
}

macro_rules! checks {
    ($($name:ident: $upgrade:ident,)+) => {
        // An upgrade without a test does not compile.
        const _: fn(Upgrade) = |upgrade| match upgrade { $(Upgrade::$upgrade => {})+ };
        $(
            #[tokio::test]
            async fn $name() {
                check(Upgrade::$upgrade).await;
            }
        )+
    };
}

checks! {
    within_one_release: Same,
    across_a_migration: Migration,
    across_a_rollback: Rollback,
    past_a_newer_format: NewerFormat,
    in_the_legacy_fallback: Legacy,
}

#[test]
fn the_table_has_every_value_of_every_axis_and_every_pair_that_can_occur() {
    let (table, possible) = (table(), possible());
    let sizes = [
        Way::ALL.len(),
        Origin::ALL.len(),
        Kin::ALL.len(),
        Place::ALL.len(),
        Outcome::ALL.len(),
        Rival::ALL.len(),
        Upgrade::ALL.len(),
    ];
    let values = |cases: &[Case], axes: [usize; 2]| {
        BTreeSet::from_iter(cases.iter().map(Case::values).map(|values| axes.map(|axis| values[axis])))
    };
    for (axis, size) in sizes.into_iter().enumerate() {
        assert_eq!(values(&table, [axis, axis]).len(), size, "axis {axis}");
        for other in 0..axis {
            assert_eq!(
                values(&table, [other, axis]),
                values(&possible, [other, axis]),
                "axes {other} and {axis}"
            );
        }
    }
}

#[tokio::test]
async fn a_wrong_row_and_a_leak_are_noticed() {
    let (stage, played) = (Stage::new().await, Case::PLAIN);
    stage.play(&[played]);
    assert_eq!(stage.wrong_rows(&[played], Upgrade::Same), [""; 0]);
    for told in [
        Case { origin: Origin::User, ..played },
        Case { kin: Kin::Fork, ..played },
        Case { place: Place::Store, ..played },
        Case { outcome: Outcome::Aborted, ..played },
        Case { rival: Rival::PersonAfterwards, ..played },
        Case { upgrade: Upgrade::Rollback, ..played },
    ] {
        assert_ne!(stage.wrong_rows(&[told], told.upgrade), [""; 0], "{told:?}");
    }
    let mut exposed = stage.exposed();
    let before = stage.leaks(&exposed, &[played]);
    exposed.0[3] = exposed.0[1].clone();
    let leak = r#""canary-line" is in the share"#.to_owned();
    assert!(!before.contains(&leak) && stage.leaks(&exposed, &[played]).contains(&leak));
}
