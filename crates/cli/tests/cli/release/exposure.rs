//! Canaries, and the boundaries that each must, may and must not cross.
//!
//! The rules are written out here, apart from the product's own matrix.

use super::case::{Case, Kin, Place};
use super::stage::Stage;
use crate::terminal::{run, stdout};
use Rule::{May, Must, Never};
use std::fs;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Must,
    May,
    Never,
}

const BOUNDARIES: [&str; 6] = ["view", "detail", "export", "share", "error", "log"];

#[rustfmt::skip]
const CANARIES: &[(&str, [Rule; 6])] = &[
    //                    view   detail export share  error  log
    ("canary-session",   [Must,  Must,  Must,  Never, Must,  Never]),
    ("canary-name",      [Must,  Must,  Must,  Must,  Must,  Never]),
    ("canary-private",   [Must,  Must,  Never, Never, Never, Never]),
    ("canary-outside",   [Must,  Must,  Never, Never, Never, Never]),
    ("canary-title",     [Must,  May,   Never, Never, Never, Never]),
    ("canary-command",   [Must,  May,   Never, Never, Never, Never]),
    ("canary-audit",     [Must,  May,   Never, Never, Never, Never]),
    ("canary-line",      [Never, Must,  Never, Never, Never, Never]),
    ("canary-theirs",    [Never; 6]),
    ("canary-withheld",  [Never; 6]),
    ("canary-canonical", [Never; 6]),
    // Shows that the log is being kept.
    ("open_call",        [May,   May,   May,   May,   May,   Must]),
];

/// Has the shape of a GitHub token.
pub fn secret() -> String {
    format!("ghp_{}", "canary".repeat(6))
}

/// All that has left the ledger, by boundary.
pub struct Exposed(pub [String; 6]);

impl Stage {
    pub fn exposed(&self) -> Exposed {
        let print = |arguments: &[&str]| String::from_utf8(stdout(&self.world, arguments)).unwrap();
        let (mut view, mut detail) = (print(&["sessions", "--json"]), String::new());
        for root in Self::roots() {
            let get = |route| self.served.get(&format!("/v1/{route}session={root}")).to_string();
            view.extend([print(&["changes", &root]), get("files?"), get("events?"), get("timeline?")]);
            // A file outside the workspace has a patch only if it is asked for.
            detail.extend([print(&["diff", &root, "--", ".."]), get("diff?rows=1000&")]);
        }
        view += &print(&["replay", &Kin::Root.id(false)]);
        let export = |more: &[&str]| {
            let trace = ["export", &Kin::Root.id(false), "--format", "agent-trace"];
            print(&[&["export", "--all"], more].concat()) + &print(&[&trace, more].concat())
        };
        let mut error = self.errors.lock().unwrap().clone();
        for arguments in [["changes", "canary-session-none"], ["blame", "../sibling/canary-outside-none"]] {
            error += &String::from_utf8(run(&self.world, &arguments).stderr).unwrap();
        }
        let log = fs::read_to_string(super::engine::log(&self.world)).unwrap();
        Exposed([view, detail, export(&[]), export(&["--share"]), error, log])
    }

    /// The canaries that crossed where they must not, or failed to where they must.
    pub fn leaks(&self, Exposed(texts): &Exposed, cases: &[Case]) -> Vec<String> {
        let token = self.tokens.lock().unwrap().last().unwrap().clone();
        let plain = |case: &&Case| case.place == Place::Workspace;
        let digest = cases.iter().find(plain).map(|case| whodid::host::Digest::of(case.old().as_bytes()).0);
        let digest: String = digest.unwrap()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let workspace = self.world.path("").display().to_string();
        let mut canaries = Vec::from_iter(CANARIES.iter().map(|&(canary, rules)| (canary.to_owned(), rules)));
        canaries.extend([secret(), token.clone(), digest, workspace].map(|canary| (canary, [Never; 6])));
        let public = cases.iter().filter(|case| case.place.is_public());
        canaries.extend(public.map(|case| (case.name(), [Must, May, Must, Must, May, May])));
        canaries.extend(
            cases.iter().filter_map(Case::patch_line).map(|line| (line, [May, Must, May, May, May, May])),
        );

        let mut leaks = Vec::new();
        for (canary, rules) in &canaries {
            for ((rule, text), boundary) in rules.iter().zip(texts).zip(BOUNDARIES) {
                if *rule != May && text.contains(canary) != (*rule == Must) {
                    let is = if *rule == Must { "is missing from" } else { "is in" };
                    leaks.push(format!("{canary:?} {is} the {boundary}"));
                }
            }
        }
        let stored =
            [secret(), token, "canary-withheld".into()].into_iter().filter(|it| self.world.store_holds(it));
        leaks.extend(stored.map(|canary| format!("{canary:?} is in the store")));
        leaks
    }
}
