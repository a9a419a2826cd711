//! The store at one moment: a redb commit, and the journal's links after it.

use crate::build::{Build, Part};
use crate::database::{Database, Reading};
use crate::disk::Access;
use crate::journal::{Header, Journal, Phase};
use crate::link::{Chain, Link, OpenLink};
use crate::log::{self, Flow, Log, Selection};
use crate::view::{View, ViewSpec};
use crate::{Building, Error, Result, Shared, Transaction};
use foldhash::HashMap;
use std::cell::{OnceCell, RefCell};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;
use whodid_events::{Position, Record, RootNo};
use whodid_projections::Projector;

/// A view that is at most so many events behind the stored log is caught up in memory.
const MAX_LAG: u64 = 4096;
/// From so many events on, a second thread helps to read them.
const LONG: u64 = 20_000;
/// A header may be read while it is written. One that fails its checksum so often is damaged.
const ATTEMPTS: u32 = 50;
/// A reader that waits sleeps so much longer each time, up to [`ATTEMPTS`] times as long.
const PAUSE: Duration = Duration::from_micros(20);

/// The log and its views as of one position.
pub struct Snapshot {
    pub(crate) shared: Arc<Shared>,
    pub(crate) journal: Journal,
    pub(crate) tail: Tail,
    /// Whether the header is known to count every acknowledged entry. Only a power cut makes it count
    /// fewer, so this holds from the first sight of a settled journal, or of a writer's change to it.
    trusts_header: bool,
    /// Held only during a read.
    stored: Option<Stored>,
    views: RefCell<Views>,
    /// The root and the position to which this read is rewound.
    rewound: Option<(RootNo, Position)>,
    /// The views of the latest rewound reads, which the next page of their query uses again.
    past: RefCell<(RootNo, Views)>,
}

type Views = HashMap<(&'static str, u32), View>;

/// The events that redb does not hold yet.
#[derive(Default)]
pub(crate) struct Tail {
    /// Counts the entries that are in `links`.
    pub header: Header,
    pub links: Vec<u8>,
    /// One for each position after the header's base.
    pub records: Vec<Arc<Record>>,
    pub chains: HashMap<RootNo, Chain>,
}

struct Stored {
    database: Arc<Database>,
    reading: Reading,
    log: OnceCell<Log>,
    /// The positions that the last row looked into spans, and its links.
    row: RefCell<(std::ops::RangeInclusive<Position>, Vec<u8>)>,
    /// Events that are too large to decode again for each of their receipts.
    large: RefCell<HashMap<Position, Arc<Record>>>,
}

impl Snapshot {
    /// The position of the last event.
    pub fn position(&self) -> Position {
        self.rewound.map_or(self.end(), |(_, position)| position)
    }

    /// Whether this is a snapshot of [`Store::read_at`](crate::Store::read_at).
    pub fn is_rewound(&self) -> bool {
        self.rewound.is_some()
    }

    fn end(&self) -> Position {
        Position(self.tail.header.base.0 + self.tail.records.len() as u64)
    }

    /// A random number that tells this store from every other.
    pub fn store_id(&self) -> Result<u64> {
        self.stored().reading.id()
    }

    /// A projector's view of every event. If it is far behind, it is built first.
    ///
    /// In a rewound snapshot it holds only that root's events, up to that position.
    pub fn view<P: Projector>(&self) -> Result<Arc<P>> {
        let Some((root, through)) = self.rewound else { return self.latest_view() };
        let (spec, mut past) = (ViewSpec::of::<P>(), self.past.borrow_mut());
        if std::mem::replace(&mut past.0, root) != root {
            past.1.clear();
        }
        let known = past.1.remove(&(spec.name, spec.version)).filter(|view| view.folded <= through);
        let mut view = known.unwrap_or_else(|| View::new(spec, spec.table()));
        if view.folded < through {
            let wanted = Selection { after: view.folded, through, root: Some(root) };
            self.each(wanted, |record| view.fold(record).map(ControlFlow::Continue))?;
            view.folded = through;
        }
        past.1.entry((spec.name, spec.version)).or_insert(view).state()
    }

    /// Like [`view`](Self::view), of every root and every event even in a rewound snapshot.
    pub fn latest_view<P: Projector>(&self) -> Result<Arc<P>> {
        self.with_view(ViewSpec::of::<P>(), |view| view.state())
    }

    /// A projector's view of the selected events alone, folded from zero in memory.
    pub fn replay<P: Projector>(&self, selection: Selection) -> Result<P> {
        let mut state = P::default();
        self.each(selection, |record| state.fold(record).map(ControlFlow::Continue).map_err(Error::from))?;
        Ok(state)
    }

    /// Visits the selected events in order, until `visit` breaks.
    pub fn each<E: From<Error>>(
        &self,
        wanted: Selection,
        mut visit: impl FnMut(&Record) -> Flow<E>,
    ) -> Result<(), E> {
        let base = self.tail.header.base;
        let flow = match wanted.through.min(base).0.saturating_sub(wanted.after.0) {
            0 => ControlFlow::Continue(()),
            LONG.. if wanted.root.is_none() => self.log()?.each_ahead(wanted, &mut visit)?,
            _ => self.log()?.each(wanted, &mut visit)?,
        };
        if flow.is_break() {
            return Ok(());
        }
        for record in self.tail.records.iter().skip(wanted.after.0.saturating_sub(base.0) as usize) {
            if wanted.overlaps(record.root, record.position, record.position) && visit(record)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The event at `position`, unless there is none or its root was erased.
    pub fn record(&self, position: Position) -> Result<Option<Arc<Record>>> {
        if let Some(index) = position.0.checked_sub(self.tail.header.base.next().0) {
            return Ok(self.tail.records.get(index as usize).cloned());
        }
        let Stored { row, large, .. } = self.stored();
        if let Some(record) = large.borrow().get(&position) {
            return Ok(Some(record.clone()));
        }
        let mut row = row.borrow_mut();
        if !row.0.contains(&position) {
            let Some((last, links)) = self.log()?.row_at(position)? else { return Ok(None) };
            *row = (Link::take(&mut &*links)?.first..=last, links);
        }
        let only = Selection { after: Position(position.0.saturating_sub(1)), through: position, root: None };
        let mut found = None;
        let _ = log::each_in(&row.1, only, |record| {
            found = Some(Arc::new(record));
            Ok::<_, Error>(ControlFlow::Break(()))
        })?;
        if let Some(record) = found.as_ref().filter(|record| record.size as usize > OpenLink::FULL) {
            large.borrow_mut().insert(position, record.clone());
        }
        Ok(found)
    }

    /// The bytes that the log takes in the redb file.
    pub fn log_size(&self) -> Result<u64> {
        self.log()?.size()
    }

    pub(crate) fn open(shared: &Arc<Shared>, access: Access) -> Result<Self> {
        let journal = Journal::open(&shared.layout, access)?;
        Ok(Self {
            shared: shared.clone(),
            journal,
            tail: Tail::default(),
            trusts_header: false,
            stored: None,
            views: RefCell::default(),
            rewound: None,
            past: RefCell::default(),
        })
    }

    /// Rewinds this read, at most to its end, or else lets go of what earlier ones folded.
    pub(crate) fn rewind(&mut self, to: Option<(RootNo, Position)>) {
        self.rewound = to.map(|(root, position)| (root, position.min(self.end())));
        if to.is_none() {
            self.past.take();
        }
    }

    pub(crate) fn reading(&self) -> &Reading {
        &self.stored().reading
    }

    /// Moves to the store's latest state. A writer holds the journal's lock for this.
    ///
    /// A reader takes no lock, and starts over if a checkpoint or a repack outruns it. Only a writer
    /// can tell that something is durable, so a reader leaves what is in doubt to the writer at
    /// work. If there is none, it begins a write itself.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        let mut header = self.read_header()?;
        loop {
            let followed = self.follow(header);
            let is_outrun = !self.journal.is_writable() && !self.read_header()?.is_same_run(header);
            if !is_outrun && followed.inspect_err(|_| self.shared.reopen_later())? {
                self.trusts_header = true;
                return Ok(());
            }
            self.release();
            self.tail = Tail::default();
            header = self.header_after(header)?;
            self.trusts_header = true;
        }
    }

    /// The header once a writer has changed `seen`, or has settled what it leaves in doubt.
    fn header_after(&self, seen: Header) -> Result<Header> {
        let mut pause = PAUSE;
        loop {
            // In this order, so that a writer who has just ended is not taken for one who died.
            let is_locked = self.journal.is_locked()?;
            let header = self.read_header()?;
            if header != seen {
                return Ok(header);
            } else if !is_locked {
                Transaction::begin(Self::open(&self.shared, Access::Write)?)?;
                return self.read_header();
            }
            std::thread::sleep(pause);
            pause = (pause + PAUSE).min(PAUSE * ATTEMPTS);
        }
    }

    fn read_header(&self) -> Result<Header> {
        for attempt in 0..ATTEMPTS {
            match self.journal.header()? {
                Some(header) => return Ok(header),
                None => std::thread::sleep(PAUSE * attempt),
            }
        }
        Err(Error::Damaged("the journal's header fails its checksum"))
    }

    /// Reads the store as `header` has it. Returns false if a reader finds something in doubt.
    fn follow(&mut self, header: Header) -> Result<bool> {
        if header.generation != self.tail.header.generation {
            self.views.get_mut().clear();
            self.past.take();
        }
        let (database, mut reading) = self.shared.reading(header.generation)?;
        if reading.position < header.base {
            return Err(Error::Damaged("the log has lost its newest rows"));
        } else if !self.journal.is_writable() {
            if header.phase == Phase::Switch || reading.position > header.base {
                return Ok(false);
            }
        } else if header.phase != Phase::Settled || reading.position > header.base {
            // A repack's old entries are needed until its header is durable.
            self.journal.switch(header)?;
            // A checkpoint may have died at any point of its commit. Another one decides that for good.
            database.write(|_| Ok(()))?;
            reading = database.read()?;
        }
        let run = if reading.position > header.base {
            Header::at(header.generation, reading.position)
        } else {
            header
        };
        self.tail.read_on(&self.journal, run)?;
        if self.journal.is_writable() {
            if self.tail.header != header {
                self.journal.publish(self.tail.header)?;
            }
        } else if !self.trusts_header {
            let (mut seen, mut uncounted) = (self.tail.header, Vec::new());
            self.journal.read_uncounted(&mut seen, &mut uncounted)?;
            if !uncounted.is_empty() {
                return Ok(false);
            }
        }
        let row = RefCell::new((Position::MAX..=Position::MAX, Vec::new()));
        self.stored =
            Some(Stored { database, reading, log: OnceCell::new(), row, large: RefCell::default() });
        Ok(true)
    }

    /// Lets go of the redb commit, and keeps what has been folded.
    pub(crate) fn release(&mut self) {
        self.views.get_mut().values_mut().for_each(View::detach);
        self.stored = None;
    }

    fn stored(&self) -> &Stored {
        self.stored.as_ref().expect("a snapshot is refreshed before it is used")
    }

    pub(crate) fn database(&self) -> Arc<Database> {
        self.stored().database.clone()
    }

    pub(crate) fn log(&self) -> Result<&Log> {
        let Stored { log, reading, .. } = self.stored();
        if let Some(log) = log.get() {
            return Ok(log);
        }
        Log::open(reading).map(|opened| log.get_or_init(|| opened))
    }

    /// Whether catching a view up is little work.
    pub(crate) fn is_near(&self, spec: ViewSpec) -> Result<bool> {
        Ok(self.stored().reading.cursor(&spec.table())?.0 + MAX_LAG >= self.tail.header.base.0)
    }

    /// A view that fails to fold is dropped, so that half an event never stays in it.
    pub(crate) fn with_view<T>(
        &self,
        spec: ViewSpec,
        take: impl FnOnce(&mut View) -> Result<T>,
    ) -> Result<T> {
        let known = self.views.borrow_mut().remove(&(spec.name, spec.version));
        let mut view = known.unwrap_or_else(|| View::new(spec, spec.table()));
        if !view.is_attached {
            self.attach(&mut view)?;
        }
        self.each(Selection::after(view.folded), |record| view.fold(record).map(ControlFlow::Continue))?;
        view.folded = self.end();
        let taken = take(&mut view);
        self.views.borrow_mut().insert((spec.name, spec.version), view);
        taken
    }

    fn attach(&self, view: &mut View) -> Result<()> {
        let Stored { database, reading, .. } = self.stored();
        view.attach(reading)?;
        let Building::Stored(report) = &self.shared.options.building else { return Ok(()) };
        if view.folded.0 + MAX_LAG < reading.position.0 {
            let build = Build::resumable(database, self.shared.options.build_memory, &**report);
            if let Err(error) = build.store(&mut [Part::new(view.spec, view.spec.table(), reading.position)])
            {
                // A repack may have removed the file. It can still be read, so the view is folded in memory.
                let is_current =
                    self.journal.header()?.is_none_or(|now| now.generation == database.generation);
                return if is_current { Err(error) } else { Ok(()) };
            }
            // Unless a checkpoint has already taken the stored view beyond this snapshot.
            let later = database.read()?;
            if later.cursor(&view.spec.table())? <= self.end() {
                view.attach(&later)?;
            }
        }
        Ok(())
    }
}

impl Tail {
    pub fn at(generation: u64, base: Position) -> Self {
        Self { header: Header::at(generation, base), ..Self::default() }
    }

    /// Reads the new entries of the run that `header` names. A writer adopts those that it does not count.
    fn read_on(&mut self, journal: &Journal, header: Header) -> Result<()> {
        if !header.is_same_run(self.header) {
            *self = Self::at(header.generation, header.base);
        }
        let known = self.links.len();
        if !journal.read_on(&mut self.header, header.synced, &mut self.links)? {
            return Err(Error::Damaged("an entry of the journal fails its checksum"));
        } else if journal.is_writable() {
            journal.read_uncounted(&mut self.header, &mut self.links)?;
        }
        self.decode_from(known)
    }

    fn decode_from(&mut self, offset: usize) -> Result<()> {
        for link in Link::each(&self.links[offset..]) {
            let (link, _) = link?;
            if link.first.0 != self.header.base.0 + self.records.len() as u64 + 1 {
                return Err(Error::Damaged("the journal skips an event"));
            }
            self.chains.insert(link.root, link.chain);
            link.records().try_for_each(|record| record.map(|record| self.records.push(record.into())))?;
        }
        Ok(())
    }
}
