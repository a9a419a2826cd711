//! `export`.

use crate::terminal::{json, run, stdout, whodid};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use whodid::*;
use whodid_testkit::{World, git};

fn records(world: &World, arguments: &[&str]) -> Vec<Value> {
    stdout(world, arguments).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

/// Returns the commit.
fn commit_all(world: &World) -> String {
    git(&world.path(""), &["init", "-q"]);
    git(&world.path(""), &["add", "."]);
    git(&world.path(""), &["commit", "-qm", "canary-subject", "--allow-empty"]);
    git(&world.path(""), &["rev-parse", "HEAD"]).trim().into()
}

#[tokio::test]
async fn every_line_says_where_it_comes_from() {
    let world = World::new().await;
    let commit = commit_all(&world);
    for id in ["a", "b"] {
        world.apply(&world.start(id).await, Change::new().write(id, "x\n")).await;
    }
    let all = records(&world, &["export", "--all", "--label", "host=ci=7"]);
    assert_eq!(
        Vec::from_iter(all.iter().map(|record| record["position"].as_u64().unwrap())),
        [1, 2, 3, 4, 5, 6]
    );
    for record in &all {
        let stamp = ["schema", "store", "repository", "commit", "labels"].map(|key| record[key].clone());
        assert_eq!(
            json!(stamp),
            json!([1, all[0]["store"].as_str().unwrap(), "work", commit, {"host": "ci=7"}])
        );
    }
    assert!(all[0]["run"] == all[2]["run"] && all[0]["run"] != all[3]["run"]);
    assert_eq!(all[5]["receipts"][0]["path"], "b");
    assert_eq!(records(&world, &["export", "b", "--after", "4", "--label", "host=ci=7"]), all[4..]);

    let status = |arguments: &[&str]| run(&world, &[&["export", "a"], arguments].concat()).status.code();
    assert_eq!(status(&["--after", "99"]), Some(1));
    assert_eq!(status(&["--label", "no-value"]), Some(2));
    assert_eq!(status(&["--format", "agent-trace", "--follow"]), Some(2));
}

#[tokio::test]
async fn a_follower_that_is_killed_and_resumed_loses_and_repeats_nothing() {
    let world = World::new().await;
    let (a, mut followed) = (world.start("a").await, Vec::<Value>::new());
    for round in 0..4 {
        let after = followed.last().map_or("0".into(), |last| last["position"].to_string());
        let mut command = whodid(&world);
        let mut follower = command
            .args(["export", "a", "--follow", "--after", &after])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
        let last =
            world.apply(&a, Change::new().write(format!("{round}"), "live\n")).await.receipts[0].position;
        while followed.last().is_none_or(|record| record["position"] != last.0) {
            followed.push(serde_json::from_str(&lines.next().unwrap()).unwrap());
        }
        // It may or may not see this one before it dies.
        world.apply(&a, Change::new().write(format!("{round}"), "racing\n")).await;
        follower.kill().and_then(|()| follower.wait()).unwrap();
        followed.extend(lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()));
    }
    followed.extend(records(
        &world,
        &["export", "a", "--after", &followed.last().unwrap()["position"].to_string()],
    ));
    assert_eq!((followed.len(), &followed), (17, &records(&world, &["export", "a"])));
}

#[tokio::test]
async fn an_agent_trace_record_lists_the_lineages_lines_as_they_are_now() {
    let world = World::new().await;
    let (a, b) = (world.start("a").await, world.start("b").await);
    let child = a.spawn("child", Edge::Task).await.unwrap();
    world.apply(&a, Change::new().write("src/file", "1\n2\n3\n4\n").write(".env", "A=1\n")).await;
    world.apply(&b, Change::new().edit("src/file", "2", "two")).await;
    world.try_by(&child, Route::USER_PREVIEW, Change::new().edit("src/file", "4", "four")).await.unwrap();
    let trace = || json(&world, &["export", "a", "--format", "agent-trace"]);
    let record = trace();
    let lines = |start: u64, end: u64| json!({"start_line": start, "end_line": end});
    let conversations = json!([
        {"session": "a", "contributor": {"type": "ai"}, "ranges": [lines(1, 1), lines(3, 3)]},
        {"session": "child", "contributor": {"type": "human"}, "ranges": [lines(4, 4)]},
    ]);
    assert_eq!(record["files"], json!([{"path": "src/file", "conversations": conversations}]));
    assert_eq!(Vec::from_iter(record["id"].as_str().unwrap().split('-').map(str::len)), [8, 4, 4, 4, 12]);
    record["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!((&record["version"], record.get("vcs")), (&json!("0.1.0"), None));
    assert_eq!(
        (&record["metadata"]["files_left_out"], &record["metadata"]["mode"]),
        (&json!(1), &json!("full"))
    );
    assert_eq!(trace(), record);
    world.put("src/file", "0\n1\n");
    assert_ne!(trace()["id"], record["id"]);

    let commit = commit_all(&world);
    world.start("c").await;
    let all = records(&world, &["export", "--all", "--format", "agent-trace"]);
    assert_eq!((all.len(), &all[2]["vcs"]), (3, &json!({"type": "git", "revision": commit})));
}

#[tokio::test]
async fn an_undone_session_has_no_lines_in_its_agent_trace_record() {
    let world = World::new().await;
    world.put("file", "a person's\n");
    let a = world.start("a").await;
    world.apply(&a, Change::new().write("file", "a's\n")).await;
    assert_eq!(a.undo(UndoRequest::default()).await.unwrap().restored, ["file"]);
    assert_eq!(json(&world, &["export", "a", "--format", "agent-trace"])["files"], json!([]));
}

#[tokio::test]
async fn nothing_private_leaves_by_an_export() {
    let world = World::with(|builder, top| builder.grant(top)).await;
    commit_all(&world);
    let start = NewSession::new("secret-root").folder(world.path("")).title("canary-title");
    let root = world.ledger.start_with(start.forked_from("secret-source")).await.unwrap();
    let child = root.spawn("secret-child", Edge::Task).await.unwrap();
    let change =
        Change::new().write("shown", "canary-content\n").write(".env.canary", "A=1\n").write("leaves", "x\n");
    world.apply(&child, change.write("../canary-outside", "x\n").symlink("link", "canary-target")).await;
    world.apply(&child, Change::new().rename("leaves", "../canary-destination")).await;
    world.try_by(&root, Route::USER_SIDEBAR, Change::new().trash("link")).await.unwrap();
    let call = world.shell(&child, Call::new("Bash", "canary-command")).await;
    world.put("canary-audited", "x\n");
    call.close(Outcome::Applied).await.unwrap();
    world.put("shown", "canary-content\nmore\n");
    assert_eq!(world.changes(&root).await.unknown[0].seen[0].to_string(), "canary-audited");
    stdout(&world, &["undo", "secret-root", "--", "leaves"]);
    world.start("secret-forgotten").await;
    stdout(&world, &["forget", "secret-forgotten"]);

    let digest = host::Digest::of(b"canary-content\n").0;
    let hex = String::from_iter(digest[..8].iter().map(|byte| format!("{byte:02x}")));
    let numbers = format!("{},{},{},{}", digest[0], digest[1], digest[2], digest[3]);
    for format in ["jsonl", "agent-trace"] {
        for share in [&[][..], &["--share"]] {
            let export = stdout(&world, &[&["export", "--all", "--format", format], share].concat());
            let export = String::from_utf8(export).unwrap();
            assert!(export.contains(r#""path":"shown""#));
            for private in ["canary", world.top().to_str().unwrap(), &hex, &numbers] {
                assert!(!export.contains(private), "{private} in {export}");
            }
            assert_eq!(export.contains("secret-"), share.is_empty(), "{export}");
        }
    }
}
