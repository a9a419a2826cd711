//! An engine behind a Unix socket: the binary, or a host that embeds the library.

use crate::terminal::whodid;
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use tracing_subscriber::fmt::format::FmtSpan;
use whodid::{Builder, Config, Ledger, Upkeep};
use whodid_server::{Door, router, serve};
use whodid_testkit::World;

/// The folders beside the workspace that operations may reach.
pub const GRANTED: [&str; 3] = ["sibling", "repository", "canary-canonical"];

pub struct Engine {
    socket: PathBuf,
    stop: Option<Box<dyn FnOnce() + Send + Sync>>,
}

/// The file that takes every engine's log.
pub fn log(world: &World) -> PathBuf {
    world.top().join("log")
}

fn open_log(world: &World) -> File {
    File::options().create(true).append(true).open(log(world)).unwrap()
}

/// A host's ledger on the world's store, with the real clock and the user's settings.
pub fn host(world: &World) -> Builder {
    let config = Config::load(&world.store()).unwrap();
    assert_ne!(config, Config::default(), "the stage's settings were not found");
    let builder = Ledger::builder(world.store()).config(config).upkeep(Upkeep::Manual);
    GRANTED.iter().fold(builder, |builder, folder| builder.grant(world.top().join(folder)))
}

impl Engine {
    pub fn served(world: &World) -> Self {
        let (socket, mut command) = (world.top().join("served"), whodid(world));
        command.args(["serve", "--until-eof", "--json", "--socket"]).arg(&socket);
        for folder in GRANTED {
            command.arg("--grant").arg(world.top().join(folder));
        }
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(open_log(world)).spawn().unwrap();
        let address = BufReader::new(server.stdout.as_mut().unwrap()).lines().next();
        assert!(address.is_some(), "{}", fs::read_to_string(log(world)).unwrap());
        // Waiting closes its standard input.
        Self { socket, stop: Some(Box::new(move || drop(server.wait()))) }
    }

    /// A host that logs all that the library tells.
    pub fn embedded(world: &World, builder: Builder) -> Self {
        let socket = world.top().join("embedded");
        let listener = UnixListener::bind(&socket).unwrap();
        listener.set_nonblocking(true).unwrap();
        let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        let logger = logger.with_span_events(FmtSpan::NEW).with_writer(Arc::new(open_log(world))).finish();
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let thread = std::thread::spawn(move || {
            // While there is just one subscriber, tracing asks the first thread that reaches a span
            // whether it is wanted, and that may be another test's.
            let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
            let _logging = tracing::subscriber::set_default(logger);
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::UnixListener::from_std(listener).unwrap();
                tokio::select! {
                    ended = serve(listener, router(builder.open().await.unwrap(), Door::Private)) => ended.unwrap(),
                    _ = stopped => {}
                }
            })
        });
        let path = socket.clone();
        let stop = move || drop((stop.send(()), thread.join(), fs::remove_file::<&Path>(&path)));
        Self { socket, stop: Some(Box::new(stop)) }
    }

    pub fn stop(&mut self) {
        self.stop.take().into_iter().for_each(|stop| stop());
    }

    /// The answer to a query that must succeed.
    pub fn get(&self, target: &str) -> Value {
        self.send(&format!("GET {target}"), "").unwrap()
    }

    /// The answer to an action, or its error.
    pub fn try_post(&self, route: &str, body: Value) -> Result<Value, Value> {
        self.send(&format!("POST /v1/{route}"), &body.to_string())
    }

    pub fn post(&self, route: &str, body: Value) -> Value {
        self.try_post(route, body).unwrap_or_else(|error| panic!("{route}: {error}"))
    }

    fn send(&self, request: &str, body: &str) -> Result<Value, Value> {
        let (mut stream, mut answer) = (UnixStream::connect(&self.socket).unwrap(), String::new());
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let json = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        if &answer[9..12] == "200" { Ok(json) } else { Err(json) }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
    }
}
