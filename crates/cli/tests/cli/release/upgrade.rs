//! Other releases. None exists, so each is stood in for by the one thing in which it would differ.

use super::case::{Kin, THEIRS, Upgrade};
use super::engine::{Engine, host};
use super::stage::Stage;
use crate::client::{Client, words};
use crate::terminal::{json, run, stdout};
use serde_json::{Value, json};
use std::{fs, sync::Arc};
use whodid::projector::events::{Event, Record};
use whodid::projector::{self, Overlay, Projector, Table};
use whodid::{Origin, Route, RouteClass, RouteSpec, Verb};
use whodid_testkit::{FakeProvider, World};

/// A view whose fold differs between releases: each receipt counts `VERSION` times.
#[derive(Default, Clone)]
pub struct Receipts<const VERSION: u32>(Table<u64, u64>);

impl<const VERSION: u32> Projector for Receipts<VERSION> {
    const NAME: &'static str = "receipts";
    const VERSION: u32 = VERSION;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        vec![&mut self.0]
    }

    fn fold(&mut self, record: &Record) -> projector::Result<()> {
        let Event::Settled(settled) = &record.event else { return Ok(()) };
        self.0.upsert(0u64, |count| *count += settled.receipts.len() as u64 * u64::from(VERSION))
    }
}

impl Upgrade {
    /// The mode of every root afterwards.
    pub fn mode(self) -> &'static str {
        match self {
            Self::Same | Self::Migration | Self::NewerFormat => "full",
            Self::Rollback => "partial",
            Self::Legacy => "legacy",
        }
    }
}

fn write(key: &str) -> Value {
    json!({ "key": key, "steps": [{ "do": "write", "path": key, "content": "1\n" }] })
}

impl Stage {
    pub async fn upgrade(&mut self, upgrade: Upgrade) {
        match upgrade {
            Upgrade::Same => {}
            Upgrade::Migration => self.migrate().await,
            Upgrade::Rollback => self.roll_back(),
            Upgrade::NewerFormat => self.meet_a_newer_format(),
            Upgrade::Legacy => self.fall_back(),
        }
    }

    async fn migrate(&self) {
        async fn count<const VERSION: u32>(world: &World) -> u64 {
            let ledger = host(world).projector::<Receipts<VERSION>>().open().await.unwrap();
            ledger.view(|view: &Receipts<VERSION>| view.0.get(0u64)).await.unwrap().unwrap()
        }
        let old = count::<1>(&self.world).await;
        assert_eq!(count::<2>(&self.world).await, old * 2);
        // The old release is still running, and goes on.
        self.start("migrated");
        self.submit(&self.embedded, "apply", ["migrated", "agent.write"], write("migrated")).unwrap();
        stdout(&self.world, &["rebuild"]);
        stdout(&self.world, &["gc"]);
        assert_eq!((count::<1>(&self.world).await, count::<2>(&self.world).await), (old + 1, old * 2 + 2));
    }

    fn roll_back(&mut self) {
        let route = Route::named("newer.route");
        let route = RouteSpec {
            route,
            class: RouteClass::Ledger,
            origin: Origin::User,
            verbs: vec![Verb::Write].into(),
        };
        self.served.stop();
        self.embedded.stop();
        self.embedded =
            Engine::embedded(&self.world, host(&self.world).projector::<Receipts<2>>().route(route));
        self.start("newer");
        self.submit(&self.embedded, "apply", ["newer", "newer.route"], write("newer")).unwrap();
        self.submit(&self.embedded, "prepare", ["newer", "agent.write"], write("in-flight")).unwrap();
        self.embedded.post("epoch", json!({ "session": "newer", "recording": false }));
        self.mark_epoch(false);
        self.world.put("in-flight", "1\n");
        self.world.put("unrecorded", THEIRS);

        self.served = Engine::served(&self.world);
        self.served.post("commit", json!({ "session": "newer", "key": "in-flight" }));
        let rows = words(
            &json(&self.world, &["changes", "newer", "--json"])["files"],
            &["path", "origins", "confidence"],
        );
        assert_eq!(rows, ["in-flight [agent] reported", "newer [user] performed"]);
        let refused = self.submit(&self.served, "apply", ["newer", "agent.write"], write("late"));
        assert_eq!(refused.unwrap_err()["denial"], "not_recording");
        self.mark_epoch(true);
    }

    fn meet_a_newer_format(&mut self) {
        self.served.stop();
        self.embedded.stop();
        let (world, format) = (&self.world, self.world.store().join("format"));
        let own = fs::read(&format).unwrap();
        fs::write(&format, "whodid store 999\n").unwrap();
        let (before, root) = (World::tree_of(&world.store()), Kin::Root.id(false));
        for command in [
            &["changes", &root][..],
            &["undo", &root],
            &["forget", &root],
            &["gc"],
            &["rebuild"],
            &["verify"],
        ] {
            let output = run(world, command);
            let said = String::from_utf8(output.stderr).unwrap();
            assert!(
                output.status.code() == Some(1) && said.contains("upgrade whodid"),
                "{command:?}: {said}"
            );
        }
        assert!(World::tree_of(&world.store()) == before, "a store of a newer format was changed");
        let agent = Client::unseen(world, "claude", "meanwhile");
        let said = agent.ask("PreToolUse", agent.write_call("1", "refused", "1\n"));
        assert!(said.contains("deny") && said.contains("upgrade whodid"), "{said}");

        fs::write(&format, own).unwrap();
        self.served = Engine::served(&self.world);
    }

    fn fall_back(&mut self) {
        let provider = Arc::new(FakeProvider::new(self.world.top().join("data")));
        provider.become_unsafe();
        self.embedded.stop();
        self.embedded = Engine::embedded(&self.world, host(&self.world).provider(provider));
        let generations = |engine: &Engine| engine.get("/discovery")["generations"].clone();
        assert_eq!([generations(&self.served), generations(&self.embedded)], [json!([1]), json!([])]);
        self.start("heedless");
        let refused = self.submit(&self.embedded, "apply", ["heedless", "agent.write"], write("heedless"));
        assert_eq!(refused.unwrap_err()["denial"], "unsafe_provider");
        assert!(!self.world.path("heedless").exists());
        self.mark_epoch(false);
        self.world.put("unrecorded", THEIRS);
    }

    fn start(&self, id: &str) {
        self.embedded.post("start", json!({ "id": id, "folder": self.world.path("") }));
    }

    fn mark_epoch(&self, recording: bool) {
        for root in Self::roots() {
            self.embedded.post("epoch", json!({ "session": root, "recording": recording }));
        }
    }
}
