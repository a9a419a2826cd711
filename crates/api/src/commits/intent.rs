//! Whether a command can create a commit, and where. Only a summary of a command is stored, so this
//! is worked out when its call opens.

use super::script::{OnGit, Shell, Walk, Word};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use std::path::Path;
use whodid_events::{CommitIntent, CommitSite, FolderTag, Workspace};
use whodid_workspace::Leaf;

/// Frequent subcommands that create no commit. No alias can hide them, so no settings are read.
const PLAIN: [&str; 16] = [
    "status",
    "diff",
    "log",
    "add",
    "show",
    "branch",
    "checkout",
    "switch",
    "push",
    "rev-parse",
    "grep",
    "ls-files",
    "stash",
    "restore",
    "reset",
    "config",
];

/// Options whose value is the next word, which may look like an option.
const TAKE_A_VALUE: [&str; 8] = ["-m", "-am", "--message", "-F", "--file", "--trailer", "--author", "--exec"];

/// For a subcommand that creates commits, the options with which it does not.
fn vetoes(subcommand: &str) -> Option<&'static [&'static str]> {
    Some(match subcommand {
        "commit" => &["--dry-run", "--short", "--porcelain", "--long"],
        "merge" | "pull" => &["--abort", "--quit", "--no-commit", "--squash", "--ff-only", "--dry-run"],
        "cherry-pick" | "revert" => &["--abort", "--quit", "--no-commit", "-n"],
        "rebase" | "am" => &["--abort", "--quit", "--edit-todo", "--show-current-patch"],
        _ => return None,
    })
}

impl Core {
    /// `folder` is where the command starts; a relative one is in the session's workspace.
    pub fn commit_intent(
        &self,
        session: &SessionFacts,
        folder: Option<&Path>,
        command: &str,
    ) -> Option<CommitIntent> {
        if !command.contains("git") {
            return None;
        }
        let start = session.folder.as_path().join(folder.unwrap_or(Path::new("")));
        let intent =
            CommitIntent { sites: Vec::new(), at_most: Some(0), fetches: false, ends_with_commit: false };
        let mut walk = Walk::new(Finder { core: self, intent }, self.home.as_deref());
        walk.script(&mut Shell::new(&start), command);
        Some(walk.visitor.intent).filter(|intent| intent.at_most != Some(0))
    }
}

struct Finder<'a> {
    core: &'a Core,
    intent: CommitIntent,
}

impl OnGit for Finder<'_> {
    fn new_status(&mut self) {
        self.intent.ends_with_commit = false;
    }

    fn git(walk: &mut Walk<Self>, mut shell: Shell, arguments: &[Word]) {
        let mut settings = Vec::new();
        let Some((name, arguments)) = subcommand(&mut shell, &mut settings, arguments) else { return };
        let finder = &mut walk.visitor;
        finder.intent.fetches |= matches!(name, "fetch" | "pull");
        if let Some(vetoes) = vetoes(name) {
            if !has_option(arguments, vetoes) {
                finder.add(&shell, name);
            }
        } else if !PLAIN.contains(&name) {
            let workspace = finder.workspace(&shell);
            let inline = settings.iter().rev().find_map(|setting| {
                Some(setting.strip_prefix("alias.")?.strip_prefix(name)?.strip_prefix('=')?.to_owned())
            });
            let configured = || wait(finder.core.git.alias(workspace.as_ref()?.folder.as_path(), name));
            let Some(alias) = inline.or_else(configured) else { return };
            let mut script = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), Into::into);
            script.extend(arguments.iter().map(|word| match word {
                Some(word) => format!(" '{}'", word.replace('\'', r"'\''")),
                None => " $_".into(),
            }));
            // Git runs an alias at the top level.
            shell.folder = workspace.map(|workspace| workspace.folder.as_path().into());
            walk.script(&mut shell, &script);
        }
    }
}

impl Finder<'_> {
    fn workspace(&self, shell: &Shell) -> Option<Workspace> {
        self.core.locate(shell.folder.as_ref()?).ok()
    }

    fn add(&mut self, shell: &Shell, subcommand: &str) {
        let is_single = matches!(subcommand, "commit" | "merge") && !shell.repeats;
        self.intent.at_most = self.intent.at_most.filter(|_| is_single).map(|most| most + 1);
        self.intent.ends_with_commit = subcommand == "commit" && self.intent.at_most == Some(1);
        let found = self.workspace(shell).map(|workspace| (workspace.folder, workspace.repository));
        let missing = || {
            Some((wait(self.core.provider.resolve(shell.folder.as_ref()?, Leaf::Follow)).ok()?.path, None))
        };
        if let Some((folder, repository)) = found.or_else(missing) {
            // Where no worktree is yet, the command can commit only once it has made one.
            let repository = repository.unwrap_or_else(|| folder.join(b".git"));
            let site =
                CommitSite { repository: FolderTag::of(&repository), worktree: FolderTag::of(&folder) };
            if !self.intent.sites.contains(&site) {
                self.intent.sites.push(site);
            }
        }
    }
}

/// Takes in Git's own options, and returns the subcommand with its arguments.
fn subcommand<'w>(
    shell: &mut Shell,
    settings: &mut Vec<&'w str>,
    mut words: &'w [Word],
) -> Option<(&'w str, &'w [Word])> {
    loop {
        let word = words.split_off_first()?.as_deref()?;
        match word {
            "-C" | "--git-dir" => shell.enter(words.split_off_first()?.as_deref()),
            "-c" => settings.extend(words.split_off_first()?.as_deref()),
            "--work-tree" | "--namespace" | "--config-env" => words = words.get(1..)?,
            "--help" | "-h" | "--version" | "-v" => return None,
            _ if word.starts_with("--git-dir=") => shell.enter(word.strip_prefix("--git-dir=")),
            _ if word.starts_with('-') => {}
            _ => return Some((word, words)),
        }
    }
}

/// Whether `arguments` hold one of `options`, or ask for help.
fn has_option(arguments: &[Word], options: &[&str]) -> bool {
    let mut words = arguments.iter().map(|word| word.as_deref().unwrap_or_default());
    while let Some(word) = words.next().filter(|word| *word != "--") {
        if options.contains(&word) || matches!(word, "--help" | "-h") {
            return true;
        } else if TAKE_A_VALUE.contains(&word) {
            words.next();
        }
    }
    false
}
