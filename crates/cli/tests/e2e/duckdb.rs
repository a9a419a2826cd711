//! The recipe of `docs/export.md`, run as it is printed. It needs `duckdb` on the `PATH`.

use crate::terminal::stdout;
use serde_json::{Value, json};
use std::{fs, path::Path, process::Command};
use whodid::Change;
use whodid_testkit::{World, git};

/// Runs the page's SQL block with this number in `folder`, and returns what it printed.
fn run_block(folder: &Path, number: usize) -> Vec<u8> {
    let page = include_str!("../../../../docs/export.md");
    let block = page.split("```sql").nth(number + 1).and_then(|rest| rest.split("```").next()).unwrap();
    let mut duckdb = Command::new("duckdb");
    let output = duckdb.args(["-json", "fleet.db", block]).env("HOME", folder).current_dir(folder).output();
    let output = output.expect("duckdb is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[tokio::test]
async fn exports_of_three_stores_load_into_one_table_without_doubles() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("exports")).unwrap();
    for machine in 1..=3 {
        // The stores have the same session ids and positions.
        let world = World::new().await;
        git(&world.path(""), &["init", "-q"]);
        let (session, label) = (world.start("job").await, format!("host=ci-{machine}"));
        for round in 0..machine {
            world.apply(&session, Change::new().write(format!("file-{round}"), "one\ntwo\n")).await;
            // Each export repeats the one before it.
            let export = stdout(&world, &["export", "--all", "--label", &label]);
            fs::write(folder.path().join(format!("exports/{machine}-{round}.jsonl")), export).unwrap();
        }
    }
    for _ in 0..2 {
        run_block(folder.path(), 0);
        let rows: Value = serde_json::from_slice(&run_block(folder.path(), 1)).unwrap();
        let row =
            |n: u64| json!({"host": format!("ci-{n}"), "repository": "work", "receipts": n, "added": 2 * n});
        assert_eq!(rows, json!([row(1), row(2), row(3)]));
    }
}
