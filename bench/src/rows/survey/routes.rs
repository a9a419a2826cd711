//! The server's routes, over one connection to its socket.

use super::ROUNDS;
use crate::rows::server::{Talk, request};
use crate::scene::{command, spelt};
use crate::timing::Laps;
use crate::tree::{self, Tree};
use serde_json::{Value, json};
use std::io::BufReader;
use std::os::unix::net::UnixStream;

const VIEWS: &[&str] = &[
    "sessions",
    "lineage?session=OLD",
    "files?session=OLD",
    "calls?session=OLD",
    "receipts?session=NEW&path=FILE",
    "file-diff?session=NEW&path=FILE",
    "diff?session=NEW",
    "commits?session=NEW",
    "timeline?session=OLD",
    "related?session=NEW&path=FILE",
    "events?session=OLD&after=0",
    "position?session=OLD",
    "log?path=FILE",
    "blame?path=FILE",
    "repository-commits?folder=.",
];

pub fn run(tree: &Tree, laps: &mut Laps) {
    let mut serve = command(tree, "serve --json --until-eof --socket ../socket");
    let _server = laps.time("`whodid serve`, until it listens", || {
        let mut server = Talk::to(&mut serve);
        server.line();
        server
    });
    let http = BufReader::new(UnixStream::connect(tree.top().join("socket")).unwrap());
    let mut client = Client { http, laps };
    for view in (0..ROUNDS).flat_map(|_| VIEWS) {
        let line = format!("GET /v1/{}", spelt(view));
        client.laps.time(&format!("`GET /v1/{view}`"), || request(&mut client.http, &line, ""));
    }
    for round in 0..ROUNDS {
        let (root, child) = (format!("client-{round}"), format!("client-{round}/task"));
        client.post("start", json!({ "id": root, "folder": tree.work() }));
        client.post("spawn", json!({ "id": child, "parent": root, "edge": "task" }));
        client.change_files(tree, &child, round);
        client.call(&child);
        for route in ["undo", "end", "archive", "delete"] {
            client.post(route, json!({ "session": child }));
        }
        client.post("gap", json!({ "session": root, "reason": "paused" }));
        client.post("epoch", json!({ "session": root, "recording": false }));
    }
    client.post("forget", json!({ "session": "client-0" }));
}

struct Client<'a> {
    http: BufReader<UnixStream>,
    laps: &'a mut Laps,
}

impl Client<'_> {
    fn post(&mut self, route: &str, body: Value) -> Value {
        let (line, body) = (format!("POST /v1/{route}"), body.to_string());
        let answer = self.laps.time(&format!("`{line}`"), || request(&mut self.http, &line, &body));
        serde_json::from_slice(&answer).unwrap()
    }

    fn change_files(&mut self, tree: &Tree, session: &str, round: usize) {
        for (step, key) in ["apply", "commit", "abort"].into_iter().enumerate() {
            let content = tree::source(100 + 3 * round + step, 100);
            let steps = json!([{ "do": "write", "path": "client.rs", "content": content }]);
            let change = json!({ "key": key, "steps": steps });
            let asked =
                json!({ "session": session, "route": "agent.write", "panel": "bench", "change": change });
            let authorized = json!({ "context": self.post("authorize", asked), "change": change });
            if key == "apply" {
                self.post(key, authorized);
                continue;
            }
            self.post("prepare", authorized);
            if key == "commit" {
                std::fs::write(tree.work().join("client.rs"), content).unwrap();
            }
            self.post(key, json!({ "session": session, "key": key }));
        }
    }

    fn call(&mut self, session: &str) {
        let call = json!({ "key": "call", "tool": "bash", "command": "make" });
        let route = whodid::Route::SHELL.to_string();
        let asked = json!({ "session": session, "route": route, "panel": "bench", "call": call });
        let context = self.post("authorize-call", asked);
        self.post("open-call", json!({ "context": context, "call": call }));
        self.post("close-call", json!({ "session": session, "key": "call", "outcome": "applied" }));
        self.post("revoke", context);
    }
}
