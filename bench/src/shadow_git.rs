//! What most agents do to see a change, in the fastest form we found: a private Git folder with the
//! repository's index copied in and the untracked cache on.

use crate::binary::output;
use crate::timing::timed;
use crate::tree::Tree;
use std::{fs, path::PathBuf, process::Command, time::Duration};

pub struct ShadowGit {
    git: PathBuf,
    work: PathBuf,
}

impl ShadowGit {
    pub fn new(tree: &Tree) -> Self {
        let shadow = Self { git: tree.top().join("shadow"), work: tree.work() };
        shadow.run(&["init", "-q"], b"");
        shadow.run(&["config", "core.untrackedCache", "true"], b"");
        fs::copy(shadow.work.join(".git/index"), shadow.git.join("index")).unwrap();
        fs::write(
            shadow.git.join("objects/info/alternates"),
            shadow.work.join(".git/objects").as_os_str().as_encoded_bytes(),
        )
        .unwrap();
        // With a commit to compare with, `status` lists only what has changed.
        let head = fs::read_to_string(shadow.work.join(".git/refs/heads/main")).unwrap();
        shadow.run(&["update-ref", "HEAD", head.trim()], b"");
        shadow.snapshot();
        shadow
    }

    /// Times the snapshots before and after `change`, and the comparison of them.
    pub fn around(&self, change: impl FnOnce()) -> Duration {
        let mut before = String::new();
        let first = timed(|| before = self.snapshot());
        change();
        first
            + timed(|| {
                assert_ne!(
                    self.run(&["diff-tree", "-r", "--name-status", &before, &self.snapshot()], b""),
                    b""
                )
            })
    }

    fn snapshot(&self) -> String {
        let status = self.run(&["status", "--porcelain", "-z", "--no-renames"], b"");
        let unstaged = status.split_inclusive(|&byte| byte == 0).filter(|entry| entry[1] != b' ');
        let paths: Vec<u8> = unstaged.flat_map(|entry| &entry[3..]).copied().collect();
        self.run(&["update-index", "--add", "--remove", "-z", "--stdin"], &paths);
        String::from_utf8(self.run(&["write-tree"], b"")).unwrap().trim().to_owned()
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Vec<u8> {
        let mut git = Command::new("git");
        git.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]).current_dir(&self.work);
        output(git.arg("--git-dir").arg(&self.git).arg("--work-tree").arg(&self.work).args(arguments), input)
    }
}
