//! Events of every kind. Fields of one type differ, so that swapping two changes the bytes.

use whodid_events::*;

pub fn all() -> Vec<Event> {
    let (key, request, origin) = (Key::from("call-1"), Fingerprint([7; 16]), Origin::User);
    let intended = |manner| Intended {
        key: key.clone(),
        request,
        route: Route::AGENT_EDIT,
        origin,
        manner,
        resources: vec![resource(State::Absent, file(1))],
        left_out: 3,
    };
    let departure = Some(Departure { kind: ConflictKind::Overwritten, lines: Some(Lines::Gone) });
    let [repository, worktree] = ["/w/.git", "/w"].map(|folder| FolderTag::of(&CanonicalPath::new(folder)));
    let commits = CommitIntent {
        sites: vec![CommitSite { repository, worktree }],
        at_most: Some(2),
        fetches: true,
        ends_with_commit: false,
    };
    vec![
        started(Descent::Root {
            mode: Mode::Partial,
            retention: Retention::Receipts,
            forked_from: Some("old".into()),
        }),
        started(Descent::Child { parent: SessionNo(4), edge: Edge::Session }),
        StateChanged { state: SessionState::Archived }.into(),
        BranchChanged { branch: Some(Name::new("topic")) }.into(),
        Gap { reason: GapReason::Damage }.into(),
        Epoch { recording: true }.into(),
        intended(Manner::Apply { owner: 99 }).into(),
        intended(Manner::Lease { deadline: Time(500) }).into(),
        settled(Basis::Intent(Position(5)), file(1), file(2)),
        settled(Basis::Denied(DenialKind::Outside), State::Unseen, State::Unknown),
        settled(Basis::Reported(key.clone()), State::Directory { mode: 0o755 }, State::Special),
        settled(Basis::Call(Position(6)), State::Symlink(LinkTarget(b"to".as_slice().into())), State::Absent),
        DenialCounted.into(),
        CallOpened {
            key,
            request,
            route: Route::SHELL,
            origin,
            tool: Name::new("Bash"),
            summary: Summary::new("make"),
            deadline: Time(500),
            commits: Some(commits),
        }
        .into(),
        CallClosed {
            call: Position(6),
            outcome: Outcome::Failed,
            announced: Announced::in_output("[main 1234abc] Subject"),
        }
        .into(),
        Observed { path: CanonicalPath::new("/w/a"), against: Position(8), departure }.into(),
        EvidenceExpired.into(),
        Forgotten { id: "gone".into() }.into(),
        Audited {
            call: Position(6),
            seen: vec![target("a")],
            count: 2,
            unseen: vec![(UnseenKind::Ignored, Some(LogicalPath::from_bytes(b"target")))],
        }
        .into(),
        Judged {
            call: Position(6),
            verdict: Verdict::Unattributed,
            reason: Reason::ChangedOutside,
            paths: vec![LogicalPath::from_bytes(b"b")],
            exit: Some(-1),
        }
        .into(),
    ]
}

fn started(descent: Descent) -> Event {
    let (folder, repository) = (CanonicalPath::new("/w"), Some(CanonicalPath::new("/w/.git")));
    let workspace = Workspace { folder, repository, branch: Some(Name::new("main")) };
    Started {
        id: "chat".into(),
        workspace,
        title: Some(Summary::new("title")),
        origin: Origin::System,
        descent,
    }
    .into()
}

fn settled(basis: Basis, before: State, after: State) -> Event {
    let receipt = Receipt {
        hunks: Some(vec![Hunk { start: 1, removed: 2, added: 3 }]),
        disturbed: true,
        resource: resource(before, after),
        outcome: Outcome::Partial,
        confidence: Confidence::Declared,
    };
    let settled = Settled::new(basis, Time(400), (Route::AGENT_EDIT, Origin::Agent), vec![receipt]);
    Settled { failure: Some(Name::new("full")), recovered: true, left_out: 4, ..settled }.into()
}

fn resource(before: State, after: State) -> Resource {
    let (peer, artifact) = (Some(target("alias").into()), Some(Summary::new("link")));
    Resource { after, peer, artifact, ..Resource::new(target("a"), Verb::Move, Role::Destination, before) }
}

fn target(name: &str) -> Target {
    Target::new(CanonicalPath::new("/w/a"), LogicalPath::from_bytes(name.as_bytes()))
}

fn file(content: u8) -> State {
    State::File(FileState { mode: 0o644, size: 10, digest: Digest([content; 32]), keeping: Keeping::Binary })
}
