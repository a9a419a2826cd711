//! The folders, engines and sessions among which cases are played.

use super::case::{Case, Kin, Place, RIVAL, Way};
use super::engine::{Engine, GRANTED, host};
use super::exposure::secret;
use super::upgrade::Receipts;
use crate::client::{Client, feed};
use crate::terminal::configure;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::{fs, os::unix::fs::symlink, sync::Mutex};
use whodid_testkit::{World, git};

pub struct Stage {
    // The engines stop before their world goes.
    pub served: Engine,
    pub embedded: Engine,
    pub world: World,
    /// Every error, and all that hooks have told an agent.
    pub errors: Mutex<String>,
    /// The tokens of the contexts that hosts were given.
    pub tokens: Mutex<Vec<String>>,
}

impl Stage {
    pub async fn new() -> Self {
        let world = World::new().await;
        let top = world.top();
        for folder in GRANTED.into_iter().chain(["ungranted", "work/.runs", "work/artifacts"]) {
            fs::create_dir(top.join(folder)).unwrap();
        }
        symlink("../canary-canonical", top.join(Place::Link.folder())).unwrap();
        world.put(".gitignore", ".runs/\n");
        world.put("../t/subagents/agent-deep.meta.json", r#"{"parentAgentId":"task"}"#);
        configure(&world, "denials_per_root = 1000");
        for repository in ["work", "repository"] {
            git(&top.join(repository), &["init", "-q"]);
        }
        let (served, embedded) =
            (Engine::served(&world), Engine::embedded(&world, host(&world).projector::<Receipts<1>>()));
        let stage = Self { served, embedded, world, errors: Mutex::default(), tokens: Mutex::default() };
        stage.start_sessions();
        stage
    }

    fn start_sessions(&self) {
        let (folder, id) = (self.world.path(""), |kin: Kin| kin.id(false));
        let title = format!("canary-title {}", secret());
        self.served.post("start", json!({ "id": RIVAL, "folder": folder }));
        self.served.post("start", json!({ "id": id(Kin::Root), "folder": folder, "title": title }));
        self.served
            .post("start", json!({ "id": id(Kin::Fork), "folder": folder, "forked_from": id(Kin::Root) }));
        for (child, parent, edge) in [
            (Kin::Task, Kin::Root, "task"),
            (Kin::Session, Kin::Root, "session"),
            (Kin::Grandchild, Kin::Task, "task"),
            (Kin::Archived, Kin::Root, "task"),
        ] {
            self.embedded.post("spawn", json!({ "id": id(child), "parent": id(parent), "edge": edge }));
        }
        for &kin in Kin::ALL {
            let (event, source) = match kin {
                Kin::Root | Kin::Session => ("SessionStart", "startup"),
                Kin::Fork => ("SessionStart", "fork"),
                Kin::Task | Kin::Grandchild | Kin::Archived => ("SubagentStart", ""),
            };
            assert_eq!(self.hook(kin, event, json!({ "source": source })), "");
        }
    }

    /// The engine that takes a case, and another process for its rival.
    pub fn engines(&self, case: &Case) -> [&Engine; 2] {
        if case.way == Way::Served { [&self.served, &self.embedded] } else { [&self.embedded, &self.served] }
    }

    pub fn path(&self, case: &Case) -> PathBuf {
        self.world.top().join(case.place.folder()).join(case.name())
    }

    /// Sends Claude Code's payload for a session of the hooks' family, and returns the hook's answer.
    pub fn hook(&self, kin: Kin, event: &str, fields: Value) -> String {
        let id = kin.id(true).replace("claude:", "");
        let (session, subagent) = id.split_once('/').map_or((&*id, None), |(root, own)| (root, Some(own)));
        let client = Client::unseen(&self.world, "claude", session)
            .with("agent_id", subagent)
            .with("transcript_path", self.world.top().join("t.jsonl").to_str());
        let mut command = client.command();
        command.envs((kin == Kin::Session).then(|| ("WHODID_SESSION", Kin::Root.id(true))));
        let output = feed(&mut command, &client.payload(event, fields));
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        self.errors.lock().unwrap().push_str(&said);
        said
    }

    /// Authorises a change, and hands it to `apply` or `prepare`.
    pub fn submit(&self, engine: &Engine, how: &str, by: [&str; 2], change: Value) -> Result<Value, Value> {
        let request = json!({ "session": by[0], "route": by[1], "panel": "panel", "change": change });
        let answer = engine.try_post("authorize", request).and_then(|context| {
            self.tokens.lock().unwrap().push(context["token"].as_str().unwrap().into());
            engine.try_post(how, json!({ "context": context, "change": change }))
        });
        answer.inspect_err(|error| self.errors.lock().unwrap().push_str(&error.to_string()))
    }

    /// The roots of both families.
    pub fn roots() -> impl Iterator<Item = String> {
        [false, true].into_iter().flat_map(|is_hooked| [Kin::Root, Kin::Fork].map(|kin| kin.id(is_hooked)))
    }
}
