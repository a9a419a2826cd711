//! Does what a case says, as its host, its agent and its rival would.

use super::case::{Case, Kin, Place, RIVAL, Rival, THEIRS, Way};
use super::exposure::secret;
use super::stage::Stage;
use crate::client::{tool, with};
use serde_json::{Value, json};
use std::fs;
use whodid::Outcome;

impl Stage {
    /// Plays the cases of each way in order, and the three ways at the same time.
    pub fn play(&self, cases: &[Case]) {
        self.play_shell_call();
        std::thread::scope(|scope| {
            for &way in Way::ALL {
                let own = cases.iter().filter(move |case| case.way == way);
                scope.spawn(|| own.for_each(|case| self.play_one(case)));
            }
        });
        for is_hooked in [false, true] {
            self.served.post("archive", json!({ "session": Kin::Archived.id(is_hooked) }));
        }
    }

    /// A call with a secret in its command, during which a file appears.
    fn play_shell_call(&self) {
        let (session, engine) = (Kin::Root.id(false), &self.embedded);
        let call =
            json!({ "key": "call", "tool": "Bash", "command": format!("canary-command {}", secret()) });
        let request = json!({ "session": session, "route": "shell", "panel": "panel", "call": call });
        engine.post("open-call", json!({ "context": engine.post("authorize-call", request), "call": call }));
        self.world.put("canary-audit", THEIRS);
        engine.post("close-call", json!({ "session": session, "key": "call", "outcome": "applied" }));
    }

    fn play_one(&self, case: &Case) {
        let path = self.path(case);
        if !case.place.is_refused() {
            fs::write(&path, case.old()).unwrap();
        }
        match case.way {
            Way::Hook => self.by_hook(case),
            _ if case.is_applied_by_the_ledger() => self.by_apply(case),
            _ => self.by_lease(case),
        }
        let left = match case.outcome {
            Outcome::Applied | Outcome::Partial => case.intended(),
            Outcome::Failed => case.cut_short(),
            Outcome::Interrupted => THEIRS.into(),
            _ => case.old(),
        };
        assert_eq!(fs::read_to_string(&path).ok(), (!case.place.is_refused()).then_some(left), "{case:?}");
        match case.rival {
            Rival::Nobody | Rival::PersonMeanwhile => {}
            Rival::PersonAfterwards => fs::write(&path, THEIRS).unwrap(),
            Rival::SessionAfterwards => {
                let change = json!({ "key": case.name(), "steps": [{ "do": "write", "path": path, "content": THEIRS }] });
                self.submit(self.engines(case)[1], "apply", [RIVAL, "agent.write"], change).unwrap();
            }
        }
    }

    fn change(&self, case: &Case) -> Value {
        let (path, artifact) = (self.path(case), (case.place == Place::Artifact).then_some("build-7"));
        let write = json!({ "do": "write", "path": path, "content": case.intended(), "artifact": artifact });
        let companion = path.with_file_name(case.companion());
        let steps = match case.outcome {
            Outcome::Denied if !case.place.is_refused() => vec![with(write, "expect", "absent")],
            Outcome::NotStarted => vec![json!({ "do": "delete", "path": companion }), write],
            Outcome::Partial => vec![write, json!({ "do": "write", "path": companion, "content": "never" })],
            _ => vec![write],
        };
        json!({ "key": case.name(), "steps": steps })
    }

    fn by_apply(&self, case: &Case) {
        let answer =
            self.submit(self.engines(case)[0], "apply", [&case.session(), case.route()], self.change(case));
        let error =
            answer.err().map(|error| json!([error["code"], error["denial"], error["hint"].is_string()]));
        let expected = match (case.outcome, case.place) {
            (_, Place::Store) => Some(json!(["denied", "own_storage", true])),
            (_, Place::Ungranted) => Some(json!(["denied", "outside", true])),
            (Outcome::Denied, _) => Some(json!(["denied", "unexpected", true])),
            (Outcome::NotStarted, _) => Some(json!(["failed", null, true])),
            _ => None,
        };
        assert_eq!(error, expected, "{case:?}");
    }

    fn by_lease(&self, case: &Case) {
        let (engine, change) = (self.engines(case)[0], self.change(case));
        self.submit(engine, "prepare", [&case.session(), case.route()], change.clone()).unwrap();
        let (found, lease) = (self.work(case), json!({ "session": case.session(), "key": case.name() }));
        let operation = match case.outcome {
            Outcome::Pending => return,
            Outcome::Aborted | Outcome::Interrupted => engine.post("abort", lease),
            outcome => {
                let report = with(lease, "found", json!([{ "path": self.path(case), "content": found }]));
                let report = with(report, "wrote", change["steps"].clone());
                engine.post("commit", with(report, "failed", outcome != Outcome::Applied))
            }
        };
        assert_eq!(operation["outcome"], case.outcome.as_str(), "{case:?}");
    }

    fn by_hook(&self, case: &Case) {
        let call =
            tool(&case.name(), "Write", json!({ "file_path": self.path(case), "content": case.intended() }));
        let said = self.hook(case.kin, "PreToolUse", call.clone());
        assert_eq!(
            said.contains(r#""permissionDecision":"deny""#),
            case.outcome == Outcome::Denied,
            "{case:?}: {said}"
        );
        let found = self.work(case);
        let (event, fields) = match case.outcome {
            Outcome::Pending | Outcome::Denied => return,
            Outcome::Applied => {
                ("PostToolUse", with(call, "tool_response", json!({ "originalFile": found })))
            }
            Outcome::Failed => ("PostToolUseFailure", with(call, "error", "the disk is full")),
            _ => ("PostToolBatch", json!({ "tool_calls": [call] })),
        };
        assert_eq!(self.hook(case.kin, event, fields), "", "{case:?}");
    }

    /// What happens to the file while its lease is open. Returns what the tool found there.
    fn work(&self, case: &Case) -> String {
        let put = |text: &str| fs::write(self.path(case), text).unwrap();
        let mut found = case.old();
        if case.rival == Rival::PersonMeanwhile {
            found = found.replace("old\n", "saved\n");
            put(&found);
        }
        match case.outcome {
            Outcome::Applied | Outcome::Partial => put(&case.intended()),
            Outcome::Failed => put(&case.cut_short()),
            Outcome::Interrupted => put(THEIRS),
            _ => {}
        }
        found
    }
}
