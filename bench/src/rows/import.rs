//! Importing Claude Code transcripts, beside a `jq` that only reads them.

use crate::binary::{output, peak_memory, whodid};
use crate::table::{self, Target};
use crate::timing::{interleaved, settle, timed};
use crate::tree::{self, Tree};
use serde_json::{Value, json};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::{fs, path::PathBuf};

const SESSIONS: usize = 200;

pub fn run() {
    let tree = Tree::repository(100);
    let (files, calls) = write_transcripts(&tree, 1_000_000_000);
    output(whodid(&tree).arg("--version"), b"");
    settle();
    let ours = |_| {
        let _ = fs::remove_dir_all(tree.store());
        let mut report = Vec::new();
        let time = timed(|| report = output(whodid(&tree).args(["import", "--json"]), b""));
        let report: Value = serde_json::from_slice(&report).unwrap();
        assert_eq!([&report["calls"], &report["skipped"]], [&json!(calls), &json!(0)]);
        time
    };
    let mut jq = Command::new("jq");
    jq.args(["-c", ".type"]).args(files).stdout(Stdio::null());
    let times = interleaved(3, ours, |_| timed(|| assert!(jq.status().expect("jq is installed").success())));
    table::row("import of 1 GB of transcripts", "`jq -c .type`", times, Target::Faster(10.0));
    fs::remove_dir_all(tree.store()).unwrap();
    table::amount("peak memory of the import", peak_memory(whodid(&tree).arg("import"), b""), 256.0, "MiB");
}

/// Returns the files, and how many of their calls can change files.
pub fn write_transcripts(tree: &Tree, bytes: usize) -> (Vec<PathBuf>, usize) {
    let folder = tree.top().join("home/.claude/projects/work");
    fs::create_dir_all(&folder).unwrap();
    let (sources, mut number, mut changing) =
        (Vec::from_iter((0..100).map(|seed| tree::source(seed, 50 + 3 * seed))), 0, 0);
    let write = |session| {
        let path = folder.join(format!("{session}.jsonl"));
        let (mut file, mut written) = (BufWriter::new(fs::File::create(&path).unwrap()), 0);
        while written < bytes / SESSIONS {
            let (tool, records) = turn(tree, session, number, &sources[number % 97]);
            file.write_all(records.as_bytes()).unwrap();
            (written, number, changing) =
                (written + records.len(), number + 1, changing + usize::from(tool != "Read"));
        }
        path
    };
    ((0..SESSIONS).map(write).collect(), changing)
}

/// A thought, a call and its result. Of ten calls, four read, three run a shell, two edit and one writes.
fn turn(tree: &Tree, session: usize, number: usize, text: &str) -> (&'static str, String) {
    let (id, path, short) = (
        format!("toolu_{:024x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        tree.work().join(tree::name(number % 97)),
        &text[..1500],
    );
    let patch =
        json!([{ "oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": [" a", "-b", "+B"] }]);
    let (tool, input, said, result) = match number % 10 {
        0..4 => (
            "Read",
            json!({ "file_path": path }),
            text,
            json!({ "type": "text", "file": { "filePath": path, "content": text } }),
        ),
        4..7 => (
            "Bash",
            json!({ "command": format!("cargo test case_{number} 2>&1 | tail -40") }),
            short,
            json!({ "stdout": short, "stderr": "" }),
        ),
        7..9 => {
            let input = json!({ "file_path": path, "old_string": &text[..200], "new_string": &text[..300] });
            (
                "Edit",
                input,
                "The file has been updated.",
                json!({ "originalFile": text, "structuredPatch": patch }),
            )
        }
        _ => (
            "Write",
            json!({ "file_path": path, "content": text }),
            "File created.",
            json!({ "type": "create", "content": text }),
        ),
    };
    let record = |kind: &str, block: Value, result: Value| {
        let time = whodid::Time(1_700_000_000_000 + 1000 * number as u64).to_string();
        let record = json!({
            "parentUuid": id, "isSidechain": false, "type": kind, "uuid": id, "timestamp": time, "cwd": tree.work(),
            "sessionId": format!("session-{session}"), "version": "2.1.358", "gitBranch": "main", "toolUseResult": result,
            "message": { "role": kind, "content": [block], "usage": { "input_tokens": 100, "output_tokens": 10 } },
        });
        format!("{record}\n")
    };
    let records = [
        record("assistant", json!({ "type": "thinking", "thinking": &text[..600] }), Value::Null),
        record(
            "assistant",
            json!({ "type": "tool_use", "id": id, "name": tool, "input": input }),
            Value::Null,
        ),
        record("user", json!({ "type": "tool_result", "tool_use_id": id, "content": said }), result),
    ];
    (tool, records.concat())
}
