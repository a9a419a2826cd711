//! Proves a hook command end to end, on a throw-away store and folder.

use super::Installation;
use crate::{Reach, Switches};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::{process::Command, time::Duration};
use whodid::{Ledger, Net, Page, Places};

const FILE: &str = "probe.txt";
const CONTENT: &str = "probe\n";

impl Installation {
    /// Runs `command` around a write, as the client would, and looks for the receipt.
    pub async fn probe(&self, command: &str, hook_time: Duration) -> Result<(), Box<dyn std::error::Error>> {
        let scratch = tempfile::tempdir()?;
        let (store, work) = (scratch.path().join("store"), scratch.path().join("work"));
        std::fs::create_dir(&work)?;
        Switches::of(&Places { store: store.clone(), settings: store.clone() }).enable(Reach::Everywhere)?;
        let settings = format!("limits.hook_time = '{}ms'", hook_time.as_millis());
        std::fs::write(store.join("config.toml"), settings)?;
        let [before, after] = (self.agent.client().probe)(FILE, CONTENT);
        let complaint = run(command, &store, &work, before)?;
        std::fs::write(work.join(FILE), CONTENT)?;
        run(command, &store, &work, after)?;
        let rows = match Ledger::open(&store).await?.latest(&work).await? {
            Some(session) => session.files_changed(Page::first()).await?.files,
            None => Vec::new(),
        };
        match &rows[..] {
            [row] if row.path == FILE && row.net == Net::Added => Ok(()),
            _ => Err(format!(
                "its hook did not record a test edit: {}",
                whodid::internal::Escaped(complaint.trim())
            )
            .into()),
        }
    }
}

/// Returns what the hook printed.
fn run(command: &str, store: &Path, work: &Path, mut payload: serde_json::Value) -> io::Result<String> {
    payload["session_id"] = "probe".into();
    let mut input = tempfile::tempfile()?;
    input.write_all(payload.to_string().as_bytes()).and_then(|()| input.rewind())?;
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(work).env("WHODID_HOME", store).env_remove("WHODID_SESSION");
    let output = shell.stdin(input).output()?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
