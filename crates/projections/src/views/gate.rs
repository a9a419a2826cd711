//! What the gate must know to admit a request: keys, open work and budget use.

use crate::fold::*;
use serde::{Deserialize, Serialize};
use whodid_events::*;

/// Keys, open work and budget use.
#[derive(Default, Clone)]
pub struct Gate {
    keys: Table<(Key, RootNo), KeyRow>,
    open: Table<(RootNo, Position), OpenWork>,
    /// The open `apply` that has declared each path.
    applying: Table<CanonicalPath, (RootNo, Position)>,
    usage: Table<RootNo, Usage>,
}

/// The request that used a key.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KeyRow {
    /// The operation or call.
    pub operation: Position,
    /// The request's hash.
    pub request: Fingerprint,
    /// The event that ended it.
    pub result: Option<Position>,
}

/// An operation or call that has begun and not ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenWork {
    /// The event that began it.
    pub position: Position,
    /// Its stream.
    pub root: RootNo,
    /// Its session.
    pub session: SessionNo,
    /// Its key.
    pub key: Key,
    /// Its route.
    pub route: Route,
    /// What kind of work it is.
    pub work: Work,
    /// The metadata bytes held for its outcome.
    pub reserved: u64,
}

/// The kinds of open work.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// An operation with declared resources.
    Operation(Manner),
    /// An opaque call.
    Call {
        /// When it counts as interrupted.
        deadline: Time,
    },
}

/// What a root has used of its budgets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Receipts, pending and unknown ones included.
    pub receipts: u64,
    /// Bytes of events, with the room held for open work. Observations and denials use none.
    pub metadata: u64,
    /// Denied requests.
    pub denials: u64,
}

impl Usage {
    /// The room held for the outcome of work whose opening event has `size` bytes.
    pub fn reserve_for(size: u32) -> u64 {
        u64::from(size) * 2
    }
}

impl Gate {
    /// The request that used `key` in `root`.
    pub fn key(&self, root: RootNo, key: &Key) -> Result<Option<KeyRow>> {
        self.keys.get((key, root))
    }

    /// The roots in which `key` was used.
    pub fn roots_with(&self, key: &Key) -> Result<Vec<RootNo>> {
        self.keys.scan(Span::prefix((key,)), Order::Ascending)?.map(|row| Ok(row?.0.1)).collect()
    }

    /// The keys in `root` that begin with `prefix`.
    pub fn keys_starting_with(&self, root: RootNo, prefix: &str) -> Result<Vec<(Key, KeyRow)>> {
        let rows = self.keys.scan(Span::prefix(StartsWith(prefix.as_bytes())), Order::Ascending)?;
        rows.filter_map(|row| {
            row.map(|((key, owner), used)| (owner == root).then_some((key, used))).transpose()
        })
        .collect()
    }

    /// The work that began at `position`, if it is still open.
    pub fn open(&self, root: RootNo, position: Position) -> Result<Option<OpenWork>> {
        self.open.get((root, position))
    }

    /// The open work of one root, or of all, oldest first within a root.
    pub fn open_in(&self, root: Option<RootNo>) -> Result<Vec<OpenWork>> {
        let span = root.map_or_else(Span::all, |root| Span::prefix((root,)));
        self.open.scan(span, Order::Ascending)?.map(|row| Ok(row?.1)).collect()
    }

    /// The open `apply` that has declared `path`.
    pub fn applying(&self, path: &CanonicalPath) -> Result<Option<OpenWork>> {
        self.applying.get(path)?.map_or(Ok(None), |(root, position)| self.open(root, position))
    }

    /// What `root` has used.
    pub fn usage(&self, root: RootNo) -> Result<Usage> {
        Ok(self.usage.get(root)?.unwrap_or_default())
    }

    /// Returns the bytes that are now held for the outcome.
    fn begin(&mut self, record: &Record, key: &Key, request: Fingerprint, route: &Route, work: Work) -> u64 {
        let Record { position, root, session, size, .. } = *record;
        let reserved = Usage::reserve_for(size);
        self.keys.insert_new((key, root), KeyRow { operation: position, request, result: None });
        let open =
            OpenWork { position, root, session, key: key.clone(), route: route.clone(), work, reserved };
        self.open.insert_new((root, position), open);
        reserved
    }

    fn end(&mut self, record: &Record, began: Position) -> Result<Option<OpenWork>> {
        let open = self.open.update((record.root, began), Option::take)?;
        if let Some(open) = &open {
            self.keys.alter((&open.key, record.root), |row| row.result = Some(record.position))?;
        }
        Ok(open)
    }
}

impl Projector for Gate {
    const NAME: &'static str = "gate";
    const VERSION: u32 = 1;

    fn tables(&mut self) -> Vec<&mut dyn Overlay> {
        let Self { keys, open, applying, usage } = self;
        vec![keys, open, applying, usage]
    }

    fn fold(&mut self, record: &Record) -> Result<()> {
        let Record { root, position, .. } = *record;
        let (mut receipts, mut reserved, mut ended) = (0, 0, None);
        match &record.event {
            Event::Observed(_) | Event::Forgotten(_) => return Ok(()),
            Event::DenialCounted(_) | Event::Settled(Settled { basis: Basis::Denied(_), .. }) => {
                return self.usage.upsert(root, |usage| usage.denials += 1);
            }
            Event::Intended(Intended { key, request, route, manner, resources, .. }) => {
                receipts = resources.len();
                reserved = self.begin(record, key, *request, route, Work::Operation(*manner));
                if let Manner::Apply { .. } = manner {
                    for resource in resources {
                        self.applying.insert_new(resource.target.canonical(), (root, position));
                    }
                }
            }
            Event::CallOpened(CallOpened { key, request, route, deadline, .. }) => {
                receipts = 1;
                reserved = self.begin(record, key, *request, route, Work::Call { deadline: *deadline });
            }
            Event::Settled(Settled { basis: Basis::Intent(intent), receipts, .. }) => {
                ended = self.end(record, *intent)?;
                if let Some(OpenWork { work: Work::Operation(Manner::Apply { .. }), .. }) = ended {
                    receipts
                        .iter()
                        .for_each(|receipt| self.applying.remove(receipt.resource.target.canonical()));
                }
            }
            Event::Settled(settled) => {
                receipts = settled.receipts.len();
                if let Basis::Reported(key) = &settled.basis {
                    let row = KeyRow {
                        operation: position,
                        request: Fingerprint::default(),
                        result: Some(position),
                    };
                    self.keys.insert((key, root), row);
                }
            }
            Event::CallClosed(closed) => ended = self.end(record, closed.call)?,
            _ => {}
        }
        self.usage.upsert(root, |usage| {
            usage.receipts += receipts as u64;
            usage.metadata += u64::from(record.size) + reserved;
            usage.metadata -= ended.map_or(0, |open| open.reserved);
        })
    }
}
