//! One write through the library.

use crate::table::{self, Target};
use crate::timing::{interleaved_means, runtime, settle, timed};
use crate::tree::{self, Tree};
use std::{fs, io::Write};
use whodid::{Change, Ledger, Route};
use whodid_testkit::panel;

const TABLE: redb::TableDefinition<u64, &[u8]> = redb::TableDefinition::new("log");

pub fn run() {
    let (tree, runtime) = (Tree::plain(20), runtime());
    let ledger = runtime.block_on(Ledger::open(tree.store())).unwrap();
    let session = runtime.block_on(ledger.start("bench", tree.work())).unwrap();
    let bare = redb::Builder::new()
        .set_concurrency_mode(redb::ConcurrencyMode::MultiWriter)
        .create(tree.top().join("bare.redb"))
        .unwrap();
    let content = |run| tree::source(run, 140)[..4096].to_owned();
    settle();

    let ours = |run| {
        let change = Change::new().write(tree::name(0), content(run));
        let apply = async {
            ledger.apply(&session.authorize(Route::AGENT_WRITE, &panel(), &change).await?, change).await
        };
        timed(|| runtime.block_on(apply).unwrap())
    };
    let commit = |position: usize| {
        let transaction = bare.begin_write().unwrap();
        transaction.open_table(TABLE).unwrap().insert(position as u64, &[7; 250][..]).unwrap();
        transaction.commit().unwrap();
    };
    let theirs = |run| {
        let (path, content) = (tree.work().join(tree::name(1)), content(run));
        timed(|| {
            commit(2 * run);
            let mut file = fs::File::create(path.with_extension("tmp")).unwrap();
            file.write_all(content.as_bytes()).and_then(|()| file.sync_all()).unwrap();
            fs::rename(path.with_extension("tmp"), &path).unwrap();
            fs::File::open(path.parent().unwrap()).unwrap().sync_all().unwrap();
            commit(2 * run + 1);
        })
    };
    let baseline = "synced write-and-rename, two redb commits";
    table::row(
        "`apply` of one 4 KiB file",
        baseline,
        interleaved_means(5, 200, ours, theirs),
        Target::Within(1.3),
    );
}
