//! Commits and their links as they are shown, and the words for what each link does and does not say.

use super::opened::Opened;
use super::repository::Repository;
use crate::Result;
use whodid_events::*;
use whodid_projections::commits::{Link, LinkConfidence, LinkKind, LinkStrength, Party};

exposed! {
    /// One page of commits.
    pub struct Commits {
        /// The session that was asked about.
        pub session: Option<SessionId>,
        /// How much of its root is recorded.
        pub mode: Option<Mode>,
        /// The commits, newest first.
        pub commits: Vec<CommitView>,
        /// The session's calls that can create a commit, and to which none here is linked. They may
        /// have failed or run in another repository, or their commits may have been rewritten.
        pub unmatched_calls: u64,
        /// Whether there are older commits, past the `commits_searched` limit.
        pub cut: bool,
        /// The cursor of the next page.
        pub next: Option<ReceiptId>,
    }

    /// One commit.
    pub struct CommitView {
        /// Its hash.
        pub hash: Name,
        /// Its subject, without secrets.
        pub subject: Summary,
        /// Its committer time.
        pub time: Time,
        /// In how many paths it differs from its first parent; `None` if the repository can't tell.
        pub paths: Option<u64>,
        /// Its links, best first.
        pub links: Vec<CommitLink>,
        /// Links past the `links_per_commit` limit. None of them is direct.
        pub more_links: u64,
        /// The paths whose committed bytes equal a receipt's, whenever that was.
        pub same_content: Vec<SameContent>,
    }

    /// What ties a commit to a session and its descendants.
    pub struct CommitLink {
        /// A root, or the session that was asked about.
        pub session: SessionId,
        /// How much of its root is recorded.
        pub mode: Mode,
        /// The kind of tie.
        pub kind: LinkKind,
        /// How much that kind carries.
        pub strength: LinkStrength,
        /// How sure it is.
        pub confidence: LinkConfidence,
        /// Whether another session's call, or somebody else during the call, may as well have made it.
        pub ambiguous: bool,
        /// The id of the call that made the commit.
        pub call: Option<Key>,
        /// The session of that call, which may be a descendant.
        pub made_by: Option<SessionId>,
        /// The ids of the calls whose edits link to the commit, in order.
        pub linked_calls: Vec<Key>,
        /// The paths of those edits, relative to the top level.
        pub linked_paths: Vec<LogicalPath>,
        /// The commit's paths that the session changed at any time.
        pub shared_paths: Vec<LogicalPath>,
        /// What was seen.
        pub facts: Vec<&'static str>,
        /// What does not follow from it.
        pub limitation: &'static str,
    }

    /// A path whose committed bytes equal those that a receipt left.
    pub struct SameContent {
        /// The receipt's session.
        pub session: SessionId,
        /// The path, relative to the top level.
        pub path: LogicalPath,
    }
}

impl CommitLink {
    /// The fact that a direct link has when no edit links to its commit.
    pub const NO_EDIT: &'static str =
        "No edit was seen that links to this commit. That is missing evidence, not a defect.";

    /// Whether the session made the commit, and none of its edits links to it.
    pub fn lacks_edits(&self) -> bool {
        self.kind.is_direct() && self.linked_paths.is_empty()
    }
}

impl Repository<'_> {
    /// The link of the party that was `asked` about is shown whatever its rank.
    pub(super) fn show(&self, opened: &Opened, links: &[Link], asked: Option<&Party>) -> Result<CommitView> {
        let commit = &self.commits()[opened.index];
        let most = self.core.limits().links_per_commit as usize;
        let is_shown = |(rank, link): &(usize, &Link)| {
            *rank < most || link.kind.is_direct() || asked.is_some_and(|asked| asked.id == link.party.id)
        };
        let shown = links.iter().enumerate().filter(is_shown).map(|(_, link)| self.show_link(opened, link));
        let shown = shown.collect::<Result<Vec<_>>>()?;
        let same_content = opened.same_content.iter().map(|(path, _, session)| {
            Ok(SameContent { session: self.names.id(*session)?, path: logical(&opened.edited[*path].0.path) })
        });
        Ok(CommitView {
            hash: commit.id.name(),
            subject: Summary::new(&commit.subject),
            time: commit.time,
            paths: opened.paths,
            more_links: (links.len() - shown.len()) as u64,
            links: shown,
            same_content: same_content.collect::<Result<_>>()?,
        })
    }

    fn show_link(&self, opened: &Opened, link: &Link) -> Result<CommitLink> {
        let mut linked_calls = Vec::new();
        for (_, edit) in &link.edits {
            let is_shown = !self.names.is_collapsed(edit.session)?;
            linked_calls.extend(edit.key.as_ref().filter(|_| is_shown).map(|key| (edit.began, key)));
        }
        linked_calls.sort_unstable();
        linked_calls.dedup();
        let (call, made_by) = match link.call {
            Some((_, call)) => {
                let key = (!self.names.is_collapsed(call.session)?).then(|| call.key.clone());
                (key, Some(self.names.id(call.session)?))
            }
            None => (None, None),
        };
        Ok(CommitLink {
            session: link.party.id.clone(),
            mode: link.party.mode,
            kind: link.kind,
            strength: link.kind.strength(),
            confidence: link.confidence,
            ambiguous: link.is_ambiguous || link.is_surplus,
            call,
            made_by,
            linked_calls: linked_calls.into_iter().map(|(_, key)| key.clone()).collect(),
            linked_paths: link.edits.chunk_by(|a, b| a.0 == b.0).map(|edits| logical(edits[0].0)).collect(),
            shared_paths: link.shared.iter().map(|path| logical(path)).collect(),
            facts: facts(link, opened.paths.is_some()),
            limitation: limitation(link),
        })
    }
}

fn logical(path: &[u8]) -> LogicalPath {
    // Only a name that could be taken for the home folder is spelt differently.
    if !path.starts_with(b"~") {
        return LogicalPath::from_bytes(path);
    }
    let top = CanonicalPath::new("/");
    LogicalPath::new(top.join(path).as_path(), &top, None)
}

fn facts(link: &Link, are_paths_known: bool) -> Vec<&'static str> {
    let (is_direct, kind) = (link.kind.is_direct(), link.kind);
    let is_in_window = !is_direct && kind != LinkKind::FileContext;
    let seen = |holds: fn(&whodid_projections::commits::Sighting) -> bool| {
        link.call.is_some_and(|(by, _)| holds(&by))
    };
    let facts = [
        (kind == LinkKind::Explicit, "A trailer names the session."),
        (seen(|by| by.site.is_some()), "The call's command creates commits in this repository."),
        (seen(|by| by.is_announced), "The call's output announced the commit."),
        (seen(|by| by.is_within), "The committer time lies in the call."),
        (seen(|by| !by.is_within), "The committer time lies within 2 s of the call."),
        (link.call.is_some_and(|(_, call)| !call.was_seen_to_end()), "The call's end was not seen."),
        (link.is_ambiguous, "It is ambiguous: another session's call fits just as well."),
        (link.is_surplus, "It is ambiguous: more commits fit the call than its command can make."),
        (is_in_window, "The committer time lies in the session's window."),
        (link.confidence == LinkConfidence::Medium, "The session worked in this repository."),
        (link.confidence == LinkConfidence::Low, "The session worked elsewhere."),
        (!is_direct && !link.shared.is_empty(), "The session changed a path of the commit."),
        (
            !link.edits.is_empty(),
            "Its linked edits began before it, and after the session's previous commit.",
        ),
        (is_direct && link.edits.is_empty(), CommitLink::NO_EDIT),
        (!are_paths_known, "The repository lacks what would tell the commit's paths."),
        (link.party.mode != Mode::Full, "The session is not wholly recorded."),
    ];
    facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect()
}

fn limitation(link: &Link) -> &'static str {
    match link.kind {
        LinkKind::Explicit => "Anyone can write a trailer, and it does not say who wrote a line.",
        LinkKind::ObservedCommit if link.is_ambiguous => {
            "It is ambiguous which session made it, and the changes in it can be older than the session."
        }
        LinkKind::ObservedCommit if link.is_surplus => {
            "Somebody else may have made it, and the changes in it can be older than the session."
        }
        LinkKind::ObservedCommit => "The changes in it can be older than the session.",
        LinkKind::ObservedOverlap => "The session was not seen to make it, and its edits need not be in it.",
        LinkKind::Candidate => {
            "Only the time fits. The session was not seen to make it or to edit its files."
        }
        LinkKind::FileContext => "Only a path is shared. It was made outside the session's window.",
    }
}
