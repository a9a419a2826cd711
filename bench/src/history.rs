//! Made-up histories: roots that each edit their own files, two events to an edit.

use crate::tree;
use std::path::Path;
use whodid_events::*;
use whodid_store::{Error, Options, Store};

/// The events that one transaction of a bulk load holds.
pub const BULK: usize = 10_000;
/// A root goes round so many files.
const FILES: u64 = 500;
/// Roots take turns, so many edits at a time.
const TURN: u64 = 8;
const START: Time = Time(1_790_000_000_000);

/// `events` events of `roots` roots that work in `folder`, from position 1.
pub fn records(folder: &Path, roots: u64, events: u64) -> impl Iterator<Item = Record> + use<> {
    let folder = CanonicalPath::new(folder);
    let workspace = Workspace { folder: folder.clone(), repository: None, branch: None };
    let starts = (1..=roots).map(move |root| record(root, root, started(root, workspace.clone())));
    let edits = (0..).flat_map(move |edit: u64| {
        let (root, position) = (1 + edit / TURN % roots, roots + 1 + 2 * edit);
        let (intent, outcome) = self::edit(&folder, root, edit / TURN / roots * TURN + edit % TURN);
        [
            record(position, root, intent.into()),
            record(position + 1, root, outcome(Position(position)).into()),
        ]
    });
    starts.chain(edits).take(events as usize)
}

fn record(position: u64, root: u64, event: Event) -> Record {
    let time = Time(START.0 + position * 50);
    Record {
        position: Position(position),
        root: RootNo(root),
        session: SessionNo(root),
        time,
        size: 0,
        event,
    }
}

pub fn started(root: u64, workspace: Workspace) -> Event {
    let descent = Descent::Root { mode: Mode::Full, retention: Retention::Receipts, forked_from: None };
    Started {
        id: format!("made-up:{root:08x}").into(),
        workspace,
        title: None,
        origin: Origin::Agent,
        descent,
    }
    .into()
}

/// The intent of a root's edit with this number, and its outcome given the intent's position.
pub fn edit(
    folder: &CanonicalPath,
    root: u64,
    number: u64,
) -> (Intended, impl FnOnce(Position) -> Settled + use<>) {
    let (file, version) = ((root * 37 + number % FILES) % 20_000, number / FILES);
    let hash = |salt: u64| Digest::of([root, file, salt].map(u64::to_le_bytes).as_flattened());
    let state = |version| {
        State::File(FileState {
            mode: 0o644,
            size: 4000 + version,
            digest: hash(version),
            keeping: Keeping::Kept,
        })
    };
    let name = tree::name(file as usize);
    let target = Target::new(folder.join(name.as_bytes()), LogicalPath::from_bytes(name.as_bytes()));
    let resource = Resource {
        after: state(version + 1),
        ..Resource::new(target, Verb::Edit, Role::Target, state(version))
    };
    let random = hash(!number).0;
    let call_id: String = random[16..].iter().map(|byte| char::from(b'a' + byte % 26)).collect();
    let intent = Intended {
        key: format!("toolu_01{call_id}").into(),
        request: Fingerprint(*random.first_chunk().unwrap()),
        route: Route::AGENT_EDIT,
        origin: Origin::Agent,
        manner: Manner::Lease { deadline: Time(START.0 + 86_400_000 + number * 100) },
        resources: vec![resource.clone()],
        left_out: 0,
    };
    let hunks = Some(vec![Hunk { start: u32::from(random[0] % 100), removed: 2, added: 3 }]);
    let receipt = Receipt {
        resource,
        outcome: Outcome::Applied,
        confidence: Confidence::Verified,
        hunks,
        disturbed: false,
    };
    let began = Time(START.0 + number * 100);
    (intent, move |at| {
        Settled::new(Basis::Intent(at), began, (Route::AGENT_EDIT, Origin::Agent), vec![receipt])
    })
}

/// Appends `records` to an empty store, in bulk.
pub fn append(store: &Store, records: impl IntoIterator<Item = Record>) {
    let mut records = records.into_iter().peekable();
    while records.peek().is_some() {
        let mut bulk = records.by_ref().take(BULK);
        store
            .write(|log| bulk.try_for_each(|r| log.append(r.root, r.session, r.time, r.event).map(drop)))
            .unwrap();
    }
}

/// A store whose checkpoints keep no view.
pub fn log_only(folder: &Path) -> Store {
    Store::open(folder, Options { views: Vec::new(), ..Options::default() }).unwrap()
}

/// Fills a new store with a history in another folder, and builds its views.
pub fn fill(store: &Path, roots: u64, events: u64) {
    fill_in(store, "/home/dev/project".as_ref(), roots, events);
}

/// The same, with a history in `folder`.
pub fn fill_in(store: &Path, folder: &Path, roots: u64, events: u64) {
    let store = log_only(store);
    append(&store, records(folder, roots, events));
    store.rebuild(&whodid_store::ViewSpec::built_in(), &drop).unwrap();
    assert_eq!(store.read(|snapshot| Ok::<_, Error>(snapshot.position())).unwrap(), Position(events));
}
