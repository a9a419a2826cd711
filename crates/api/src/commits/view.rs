//! Commits and their links as they are shown, and the words for what each link does and does not say.

use whodid_events::*;
use whodid_projections::commits::{Link, LinkConfidence, LinkKind, LinkStrength};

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

pub(super) fn facts(link: &Link, are_paths_known: bool, mode: Mode) -> Vec<&'static str> {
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
        (mode != Mode::Full, "The session is not wholly recorded."),
    ];
    facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect()
}

pub(super) fn limitation(link: &Link) -> &'static str {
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
