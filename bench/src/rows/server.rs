//! What HTTP adds to the library, and how soon the page shows its rows.

use crate::binary::whodid;
use crate::table::{self, Target};
use crate::timing::{interleaved, interleaved_means, runtime, settle, timed};
use crate::tree::{self, Tree};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use whodid::{Change, Ledger, Page, Report, Route, Upkeep, Verb};
use whodid_testkit::panel;

const LIBRARY: &str = "the library, in process";

pub fn calls() {
    let (served, embedded, runtime) = (with_rows(200), with_rows(200), runtime());
    let socket = served.top().join("socket");
    let mut server =
        Talk::to(whodid(&served).args(["serve", "--json", "--until-eof", "--socket"]).arg(&socket));
    server.line();
    let mut http = BufReader::new(UnixStream::connect(socket).unwrap());
    let ledger = runtime.block_on(Ledger::open(embedded.store())).unwrap();
    let session = runtime.block_on(ledger.session("bench")).unwrap();
    settle();

    let times = interleaved(
        101,
        |_| timed(|| request(&mut http, "GET /v1/files?session=bench", "")),
        |_| timed(|| runtime.block_on(session.files_changed(Page::first())).unwrap()),
    );
    table::row("Files Changed, 200 rows, over a socket", LIBRARY, times, Target::None);

    let over_http = |run| {
        let steps = json!([{ "do": "write", "path": "new.rs", "content": tree::source(run, 100) }]);
        let change = json!({ "key": run.to_string(), "steps": steps });
        timed(|| {
            let asked =
                json!({ "session": "bench", "route": "agent.write", "panel": "bench", "change": change });
            let context: Value =
                serde_json::from_slice(&request(&mut http, "POST /v1/authorize", &asked.to_string()))
                    .unwrap();
            request(&mut http, "POST /v1/apply", &json!({ "context": context, "change": change }).to_string())
        })
    };
    let in_process = |run: usize| {
        let change = Change::new().key(run.to_string()).write("new.rs", tree::source(run, 100));
        let apply = async {
            ledger.apply(&session.authorize(Route::AGENT_WRITE, &panel(), &change).await?, change).await
        };
        timed(|| runtime.block_on(apply).unwrap())
    };
    let times = interleaved_means(15, 20, over_http, in_process);
    table::row("`authorize` and `apply` of 4 KiB, over a socket", LIBRARY, times, Target::None);
}

/// It needs Chromium, and `npm ci && npm run build --workspaces`.
pub fn page() {
    let trees = [with_rows(100_000), with_rows(100)];
    let mut servers =
        trees.each_ref().map(|tree| Talk::to(whodid(tree).args(["ui", "--json", "--until-eof"])));
    let [large, small] =
        servers.each_mut().map(|server| serde_json::from_str::<Value>(&server.line()).unwrap());
    let browser = RefCell::new(Talk::to(
        Command::new("node").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/first-paint.js")),
    ));
    let paint = |address: &Value| {
        let mut browser = browser.borrow_mut();
        writeln!(browser.0.stdin.as_mut().unwrap(), "{}", address["page"].as_str().unwrap()).unwrap();
        Duration::from_secs_f64(browser.line().trim().parse::<f64>().unwrap() / 1e3)
    };
    settle();
    let times = interleaved(11, |_| paint(&large), |_| paint(&small));
    table::row(
        "the page's first paint of rows; 100,000 rows",
        "whodid at 100 rows",
        times,
        Target::Within(2.0),
    );
}

/// A session that has made so many files, which are all still there.
fn with_rows(rows: usize) -> Tree {
    let (tree, names) = (Tree::plain(0), Vec::from_iter((0..rows).map(tree::name)));
    runtime().block_on(async {
        let ledger = Ledger::builder(tree.store()).upkeep(Upkeep::Manual).open().await.unwrap();
        let session = ledger.start("bench", tree.work()).await.unwrap();
        for names in names.chunks(100) {
            names
                .iter()
                .for_each(|name| std::fs::create_dir_all(tree.work().join(name).parent().unwrap()).unwrap());
            let change = names.iter().fold(Change::new(), |change, name| change.declare(name, Verb::Write));
            let context = session.authorize(Route::AGENT_WRITE, &panel(), &change).await.unwrap();
            let prepared = ledger.prepare(&context, change).await.unwrap();
            names.iter().for_each(|name| std::fs::write(tree.work().join(name), "fn main() {}\n").unwrap());
            prepared.commit(Report::done()).await.unwrap();
        }
        assert_eq!(session.files_changed(Page::first()).await.unwrap().coverage.resources, rows as u64);
        ledger.upkeep().await.unwrap();
    });
    tree
}

/// Sends a request that must succeed over a connection that stays open, and returns the body.
pub fn request(http: &mut BufReader<UnixStream>, request: &str, body: &str) -> Vec<u8> {
    let headers =
        format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    http.get_mut().write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    let head = Vec::from_iter(http.lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
    assert_eq!(head[0], "HTTP/1.1 200 OK");
    let mut answer =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap()];
    http.read_exact(&mut answer).map(|()| answer).unwrap()
}

/// A process that prints one line at a time, and ends when its input does.
pub struct Talk(Child);

impl Talk {
    pub fn to(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub fn line(&mut self) -> String {
        BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().expect("the process answers").unwrap()
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
