//! Real shell and Git commands, apart from the user's own settings.

use crate::World;
use std::{path::Path, process::Command};
use whodid::{Call, Clock, Outcome, Session};

impl World {
    /// Runs `script` in the workspace as a person would, whose Git commits at the world's time.
    /// Returns how it ended and all that it printed.
    pub fn try_sh(&self, script: &str) -> (Outcome, String) {
        let (mut shell, date) = (isolated("sh"), format!("@{} +0000", self.clock.now().0 / 1000));
        shell.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        let output =
            shell.arg("-c").arg(format!("exec 2>&1\n{script}")).current_dir(self.path("")).output().unwrap();
        let outcome = if output.status.success() { Outcome::Applied } else { Outcome::Failed };
        (outcome, String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Like [`try_sh`](Self::try_sh), for a script that must succeed.
    pub fn sh(&self, script: &str) -> String {
        let (outcome, output) = self.try_sh(script);
        assert_eq!(outcome, Outcome::Applied, "{script}\n{output}");
        output
    }

    /// Runs `script` as a session's shell call with the id `key`, and returns how it ended.
    pub async fn run_call(&self, session: &Session, key: &str, script: &str) -> Outcome {
        let call = self.shell(session, Call::new("Bash", script).key(key)).await;
        let (outcome, output) = self.try_sh(script);
        call.close_with_output(outcome, &output).await.unwrap();
        outcome
    }
}

/// Runs Git in `folder`, and returns what it printed.
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = isolated("git");
    git.args(["-c", "init.defaultBranch=main"]).args(arguments).current_dir(folder);
    let output = git.output().expect("git is installed");
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A command whose Git has a made-up user, asks nothing, and clones only from folders.
fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).envs([
        ("GIT_CONFIG_GLOBAL", "/dev/null"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        // A commit would start it in the background, where it writes in `.git` while a test looks there.
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "maintenance.auto"),
        ("GIT_CONFIG_VALUE_0", "false"),
        ("GIT_ALLOW_PROTOCOL", "file"),
        ("GIT_EDITOR", "true"),
        ("GIT_AUTHOR_NAME", "Test"),
        ("GIT_AUTHOR_EMAIL", "test@example.invalid"),
        ("GIT_COMMITTER_NAME", "Test"),
        ("GIT_COMMITTER_EMAIL", "test@example.invalid"),
    ]);
    command
}
