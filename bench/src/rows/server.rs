//! What HTTP adds to the library.

use super::page::with_rows;
use crate::binary::whodid;
use crate::table::{self, Target};
use crate::timing::{interleaved, interleaved_means, runtime, settle, timed};
use crate::tree::{self, Tree};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use whodid::{Change, Ledger, Page, Route};
use whodid_testkit::panel;

const LIBRARY: &str = "the library, in process";

pub fn calls() {
    let (served, embedded, runtime) = (Tree::plain(0), Tree::plain(0), runtime());
    for tree in [&served, &embedded] {
        runtime.block_on(with_rows(tree, 200, async |_| ()));
    }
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

    /// Sends a line, and returns the answer.
    pub fn ask(&mut self, line: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        self.line()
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
