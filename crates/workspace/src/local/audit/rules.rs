//! Which folders are ignored, and which parts of a Git folder matter.

use super::super::{entry::SAFE, locate};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{self, Mode, OFlags};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::{ffi::OsStr, fs::File, io::Read, path::Path, sync::OnceLock};
use whodid_events::CanonicalPath;

/// A longer ignore file is not used, so that more is scanned, never less.
const MAX_RULES: u64 = 1 << 20;
/// What decides how Git behaves, below a Git folder. The rest changes in everyday use.
const GIT_SETTINGS: [&str; 6] =
    ["config", "config.worktree", "hooks", "info/attributes", "info/exclude", "modules"];

/// The ignore rules of one folder, and of those above it in the same repository.
pub struct Rules<'a> {
    above: Option<&'a Self>,
    folder: &'a CanonicalPath,
    text: &'a [u8],
    /// Most folders with rules have no subfolder to ask about.
    compiled: OnceLock<Gitignore>,
}

impl<'a> Rules<'a> {
    pub fn new(above: Option<&'a Self>, folder: &'a CanonicalPath, text: &'a [u8]) -> Self {
        Self { above, folder, text, compiled: OnceLock::new() }
    }

    pub fn ignore(&self, folder: &CanonicalPath) -> bool {
        let chain = std::iter::successors(Some(self), |rules| rules.above);
        let chain = chain.filter(|rules| !rules.text.is_empty());
        ignore(chain.map(|rules| (rules.folder, rules.compiled.get_or_init(|| compile(rules.text)))), folder)
    }
}

/// `chain` holds folders' rules, the nearest first. The first that speaks of `folder` decides.
pub fn ignore<'a>(
    chain: impl Iterator<Item = (&'a CanonicalPath, &'a Gitignore)>,
    folder: &CanonicalPath,
) -> bool {
    let mut answers = chain
        .map(|(top, rules)| rules.matched(OsStr::from_bytes(folder.below(top).unwrap_or_default()), true));
    answers.find(|answer| !answer.is_none()).is_some_and(|answer| answer.is_ignore())
}

/// A rule that can't be read is passed over, as Git does.
pub fn compile(text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in String::from_utf8_lossy(text).lines() {
        let _ = builder.add_line(None, line.trim_start_matches('\u{feff}'));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The rules that an open folder holds, weakest first. `has` says whether it holds a name.
pub fn read(folder: BorrowedFd, path: &CanonicalPath, has: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut text = Vec::new();
    let repository = has(b".git").then(|| locate::workspace(path.as_path()).ok()).flatten();
    if let Some(git) = repository.filter(|found| found.folder == *path).and_then(|found| found.repository) {
        text.extend(small_file(folder, git.join(b"info/exclude").as_path()).unwrap_or_default());
        text.push(b'\n');
    }
    if has(b".gitignore") {
        text.extend(small_file(folder, Path::new(".gitignore")).unwrap_or_default());
    }
    text
}

fn small_file(folder: impl AsFd, name: &Path) -> Option<Vec<u8>> {
    let stat = fs::statat(&folder, name, fs::AtFlags::SYMLINK_NOFOLLOW).ok()?;
    (fs::FileType::from_raw_mode(stat.st_mode).is_file() && stat.st_size as u64 <= MAX_RULES).then_some(())?;
    let file = fs::openat(&folder, name, OFlags::RDONLY | OFlags::NONBLOCK | SAFE, Mode::empty()).ok()?;
    let mut text = Vec::new();
    File::from(file).take(MAX_RULES).read_to_end(&mut text).ok().map(|_| text)
}

/// Whether `below`, a path in a Git folder, is one of Git's settings, or lies on the way to one.
pub fn is_git_setting(below: &[u8]) -> bool {
    let below = Path::new(OsStr::from_bytes(below));
    GIT_SETTINGS.iter().any(|setting| below.starts_with(setting) || Path::new(setting).starts_with(below))
}
