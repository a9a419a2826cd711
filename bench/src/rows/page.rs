//! What a person waits for in the page, timed in Chromium.

use super::server::Talk;
use crate::binary::whodid;
use crate::history;
use crate::table::{self, Target};
use crate::timing::{interleaved, runtime, settle};
use crate::tree::{self, Tree};
use serde_json::Value;
use std::cell::RefCell;
use std::process::Command;
use std::time::Duration;
use whodid::{Call, Change, Ledger, Outcome, Page, Report, Route, Session, Upkeep, Verb};
use whodid_testkit::{git, panel};

/// The actions of `page.js`, in the order in which they are done.
const ACTIONS: [(&str, &str); 12] = [
    ("open", "the page's rows and timeline"),
    ("scroll", "scrolling to the last row on show"),
    ("expand", "opening a row into its diff and receipts"),
    ("commit", "selecting a commit"),
    ("call", "selecting a call"),
    ("live", "a live update"),
    ("next", "the next 200 rows"),
    ("filter", "filtering by path"),
    ("replay", "moving the slider to the middle"),
    ("step", "moving it one step back"),
    ("session", "choosing an empty session"),
    ("session", "choosing the first one again"),
];
const ROUNDS: usize = 5;

/// It needs Chromium, and `npm ci && npm run build --workspaces`.
pub fn run() {
    let [large, small, tiny] = [(100_000, 1_000_000), (1_000, 1_000), (100, 1_000)].map(Served::new);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/page.js");
    let browser = RefCell::new(Talk::to(Command::new("node").arg(script)));
    let time = |action: &str, served: &Served| {
        let millis: f64 = browser.borrow_mut().ask(&format!("{action} {}", served.link)).parse().unwrap();
        Duration::from_secs_f64(millis / 1e3)
    };
    settle();
    let times = interleaved(11, |_| time("rows", &large), |_| time("rows", &tiny));
    let work = "the page's first paint of rows; 100,000 rows, 1M events";
    table::row(work, "whodid at 100 rows", times, Target::Within(2.0));

    let visit = |served: &Served, round: usize| {
        ACTIONS.map(|(action, _)| {
            if action == "live" {
                runtime().block_on(write(&served.session, &served.tree, &[format!("live{round}")]));
            }
            time(action, served)
        })
    };
    let visits = Vec::from_iter((0..ROUNDS).map(|round| [visit(&large, round), visit(&small, round)]));
    for (at, (_, work)) in ACTIONS.iter().enumerate() {
        let times = interleaved(ROUNDS, |round| visits[round][0][at], |round| visits[round][1][at]);
        table::row(
            &format!("{work}; 100,000 rows, 1M events"),
            "whodid at 1,000 of each",
            times,
            Target::None,
        );
    }
}

/// A session that has made so many files and committed the first of them, beside other roots' events.
struct Served {
    _server: Talk,
    link: String,
    session: Session,
    tree: Tree,
}

impl Served {
    fn new((rows, events): (usize, u64)) -> Self {
        let tree = Tree::plain(0);
        git(&tree.work(), &["init", "-q"]);
        history::fill_in(&tree.store(), &tree.work(), events / 100, events);
        let session = runtime().block_on(async {
            let session = with_rows(&tree, rows, async |session| commit(session, &tree).await).await;
            session.ledger().start("empty", tree.work()).await.unwrap();
            // The first query of commits builds their view.
            assert_eq!(session.timeline(Page::first()).await.unwrap().commits.len(), 1);
            session
        });
        let mut server = Talk::to(whodid(&tree).args(["ui", "bench", "--json", "--until-eof"]));
        let link = serde_json::from_str::<Value>(&server.line()).unwrap()["page"].as_str().unwrap().into();
        Self { _server: server, link, session, tree }
    }
}

/// Starts the session `bench`, which makes so many files, a hundred at a time.
pub async fn with_rows(tree: &Tree, rows: usize, after_the_first: impl AsyncFnOnce(&Session)) -> Session {
    let ledger = Ledger::builder(tree.store()).upkeep(Upkeep::Manual).open().await.unwrap();
    let session = ledger.start("bench", tree.work()).await.unwrap();
    let names = Vec::from_iter((0..rows).map(tree::name));
    write(&session, tree, &names[..100]).await;
    after_the_first(&session).await;
    for names in names[100..].chunks(100) {
        write(&session, tree, names).await;
    }
    assert_eq!(session.files_changed(Page::first()).await.unwrap().coverage.resources, rows as u64);
    ledger.upkeep().await.unwrap();
    session
}

async fn write(session: &Session, tree: &Tree, names: &[String]) {
    let paths = || names.iter().map(|name| tree.work().join(name));
    paths().for_each(|path| std::fs::create_dir_all(path.parent().unwrap()).unwrap());
    let change = names.iter().fold(Change::new(), |change, name| change.declare(name, Verb::Write));
    let context = session.authorize(Route::AGENT_WRITE, &panel(), &change).await.unwrap();
    let prepared = session.ledger().prepare(&context, change).await.unwrap();
    paths().for_each(|path| std::fs::write(path, "fn main() {}\n").unwrap());
    prepared.commit(Report::done()).await.unwrap();
}

async fn commit(session: &Session, tree: &Tree) {
    let call = Call::new("Bash", "git add -A && git commit -m first");
    let context = session.authorize_call(Route::SHELL, &panel(), &call).await.unwrap();
    let open = session.ledger().open_call(&context, call).await.unwrap();
    git(&tree.work(), &["add", "-A"]);
    let output = git(&tree.work(), &["commit", "-m", "first"]);
    open.close_with_output(Outcome::Applied, &output).await.unwrap();
}
