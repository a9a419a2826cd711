//! A recursive delete, which keeps every file as evidence first.

use crate::binary::output;
use crate::table::{self, Target};
use crate::timing::{interleaved, runtime, settle, timed};
use crate::tree::Tree;
use std::process::Command;
use whodid::{Change, Ledger, Limits, Route};
use whodid_testkit::panel;

const FILES: usize = 50_000;

pub fn run() {
    let (runtime, tree) = (runtime(), || (Tree::plain(FILES), settle()).0);
    let ours = |_| {
        // The folders count as resources too.
        let (tree, limits) = (tree(), Limits { resources_per_operation: 60_000, ..Limits::default() });
        let ledger = runtime.block_on(Ledger::builder(tree.store()).limits(limits).open()).unwrap();
        let (session, change) =
            (runtime.block_on(ledger.start("bench", tree.work())).unwrap(), Change::new().delete_tree("src"));
        let apply = async {
            ledger.apply(&session.authorize(Route::USER_SIDEBAR, &panel(), &change).await?, change).await
        };
        timed(|| assert!(runtime.block_on(apply).unwrap().receipts.len() > FILES))
    };
    let theirs = |_| {
        let tree = tree();
        timed(|| {
            output(Command::new("sh").args(["-c", "rm -r src && sync -f ."]).current_dir(tree.work()), b"")
        })
    };
    table::row(
        "recursive delete of 50,000 files",
        "`rm -r`, one sync",
        interleaved(3, ours, theirs),
        Target::None,
    );
}
