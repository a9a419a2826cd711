//! The import rules of `docs/architecture.md`.

use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each crate, the crates of ours that it may import, and words that its source must not hold.
const RULES: &[(&str, &[&str], &[&str])] = &[
    ("events", &[], &["tokio", "redb", "std::fs", "SystemTime", "Instant", "::now()"]),
    ("projections", &["events"], &["tokio", "redb", "std::fs", "SystemTime", "Instant", "::now()"]),
    ("store", &["events", "projections"], &["tokio", "gix"]),
    ("workspace", &["events"], &["redb"]),
    ("api", &["events", "projections", "store", "workspace"], &["redb::", "clap", "axum"]),
    ("agents", &["api"], &["redb", "clap", "anstream"]),
    ("server", &["api"], &["redb", "clap"]),
    ("cli", &["api", "agents", "server"], &["redb"]),
    ("testkit", &["api"], &[]),
];

fn top() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).current_dir(top()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each source file of a crate, with its code and without its comments.
fn sources(name: &str) -> Vec<(PathBuf, String)> {
    let files = whodid_testkit::World::tree_of(&top().join("crates").join(name).join("src"));
    let code = |bytes: &[u8]| {
        String::from_utf8_lossy(bytes).lines().filter(|line| !line.trim().starts_with("//")).collect()
    };
    files
        .into_iter()
        .filter(|(path, _)| path.extension().is_some_and(|end| end == "rs"))
        .map(|(path, (_, bytes))| (path, code(&bytes)))
        .collect()
}

#[test]
fn imports_run_one_way() {
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let short = |package: &Value| {
        Some(package["name"].as_str()?.strip_prefix("whodid")?.strip_prefix('-').unwrap_or("api").to_owned())
    };
    for package in
        metadata["packages"].as_array().unwrap().iter().filter(|package| package["name"] != "whodid-bench")
    {
        let name = short(package).unwrap();
        let (_, allowed, banned) = RULES.iter().find(|rule| rule.0 == name).expect("a rule for each crate");
        let normal = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"].is_null());
        for imported in normal.filter_map(short) {
            assert!(allowed.contains(&&*imported), "{name} imports {imported}");
        }
        for (path, code) in sources(&name) {
            assert_eq!(banned.iter().find(|word| code.contains(**word)), None, "{name}: {}", path.display());
        }
    }
}

#[test]
fn no_projector_reads_another() {
    for (path, code) in sources("projections").iter().filter(|(path, _)| path.starts_with("views")) {
        assert!(!code.contains("super::") && !code.contains("views::"), "{}", path.display());
    }
}

#[test]
fn only_the_wiring_names_the_local_provider_and_only_the_gate_writes() {
    let naming = |word: &str| {
        Vec::from_iter(
            sources("api").into_iter().filter(|(_, code)| code.contains(word)).map(|(path, _)| path),
        )
    };
    assert_eq!(naming("LocalProvider::"), [Path::new("wiring.rs")]);
    assert_eq!(naming(".perform("), [Path::new("gate/apply.rs")]);
}

#[test]
fn an_embedder_compiles_no_command_line_server_or_git_reader() {
    let tree = cargo("tree --locked --package whodid --no-default-features --edges normal --prefix none");
    let crates = BTreeSet::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
    assert!(crates.contains("redb"));
    assert_eq!(["clap", "axum", "gix", "tree-sitter"].into_iter().find(|name| crates.contains(name)), None);
}
