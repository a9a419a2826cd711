//! Made-up source trees.

use std::fs;
use std::path::{Path, PathBuf};
use whodid_testkit::git;

/// A throw-away folder that holds `work`, `store` and `home`.
pub struct Tree {
    top: tempfile::TempDir,
}

impl Tree {
    /// A workspace with `files` files, 20 to a folder.
    pub fn plain(files: usize) -> Self {
        let tree = Self { top: tempfile::tempdir().unwrap() };
        fs::create_dir(tree.work()).unwrap();
        for number in 0..files {
            let path = tree.work().join(name(number));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, source(number, 30)).unwrap();
        }
        tree
    }

    /// The same, committed to Git.
    pub fn repository(files: usize) -> Self {
        let tree = Self::plain(files);
        tree.commit();
        tree
    }

    /// Makes the workspace a repository with one commit.
    pub fn commit(&self) {
        git(&self.work(), &["init", "-q"]);
        git(&self.work(), &["-c", "core.bigFileThreshold=1", "add", "-A"]);
        git(&self.work(), &["-c", "gc.auto=0", "commit", "-qm", "start"]);
        // Git hashes again every file that is as new as its index, so let the index be newer.
        std::thread::sleep(std::time::Duration::from_millis(1100));
        git(&self.work(), &["update-index", "--refresh", "--force-write-index"]);
    }

    pub fn top(&self) -> &Path {
        self.top.path()
    }

    pub fn work(&self) -> PathBuf {
        self.top().join("work")
    }

    pub fn store(&self) -> PathBuf {
        self.top().join("store")
    }
}

/// The path of the file with this number.
pub fn name(number: usize) -> String {
    format!("src/part{}/module{}/file{number}.rs", number / 1000, number / 20 % 50)
}

/// Text of about 40 bytes a line, which differs for each `seed`.
pub fn source(seed: usize, lines: usize) -> String {
    (0..lines)
        .map(|line| format!("pub fn item_{seed}_{line}() -> u32 {{ {} }}\n", seed * 31 + line))
        .collect()
}
