//! Real shell commands in a world, with Git's clock set to the world's.

use crate::World;
use std::process::Command;
use whodid::{Call, Clock, Outcome, Session};

impl World {
    /// Runs `script` in the workspace as a person would, whose Git commits at the world's time.
    /// Returns how it ended and all that it printed.
    pub fn try_sh(&self, script: &str) -> (Outcome, String) {
        let mut shell = Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        shell.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_EDITOR", "true"),
        ]);
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
            shell.env(format!("GIT_{role}_DATE"), format!("@{} +0000", self.clock.now().0 / 1000));
        }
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
