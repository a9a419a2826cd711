//! The two threads of a trace.
//!
//! The receiver never waits: a call that it has not taken yet can be interrupted by a signal, and
//! may come from a hook that holds the store's lock. All that is slow is the clerk's.

use super::book::{Book, Extent, Request};
use super::entry::Sighting;
use super::owner::Owners;
use super::sieve::{Sieve, Wish};
use super::{Seen, Tracing};
use crate::gaps::GapNote;
use crate::guard::{Standing, WriteScope};
use crate::ledger::{Core, wait};
use crate::session::SessionFacts;
use crate::{Guard, Result, StoreError};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, path::Path, thread};
use whodid_events::*;
use whodid_store::markers::Marker;
use whodid_workspace::{Act, Aim, Answer, Attempt, Caller, Rest, Terrain, Touch};

/// How often touched paths are checked for whether the run is done with them. Another process's
/// write to the same file within about this time is taken for the run's.
const SEAL_INTERVAL: Duration = Duration::from_millis(25);
/// How often receipts are written once the command has ended.
const SURVIVOR_INTERVAL: Duration = Duration::from_secs(1);
/// The receiver reads a preimage itself up to this size, which is quicker than waking the clerk.
const QUICK_BYTES: u64 = 64 << 10;
/// For the same reason it waits so long for the book, which the clerk holds to check one file.
const PATIENCE: Duration = Duration::from_micros(30);

pub(super) struct Recorder {
    core: Arc<Core>,
    session: Arc<SessionFacts>,
    enforces: bool,
    sieve: Arc<Sieve>,
    book: Mutex<Book>,
    /// Becomes a gap if it is dropped, or if this process dies. Without it nothing is let by.
    pledge: Mutex<Option<Marker>>,
}

/// A run's hold on its recorder.
pub(super) struct Handle {
    sieve: Arc<Sieve>,
    orders: Sender<Order>,
    pub ended: tokio::sync::watch::Receiver<()>,
}

enum Order {
    /// With the folders that the call moves, from the first path of each pair to the second.
    Admit(Request, Vec<(Touch, Touch)>),
    CatchUp(Arc<dyn Caller>),
    /// An operation asks whether it may leave the rest of a path's change to the run.
    HasRest(CanonicalPath, Arc<dyn Caller>),
    Wake,
    /// The command has ended. The sender is dropped when its receipts are in the log.
    Settle(Sender<()>),
    End,
}

/// Receipts that are on their way into the log.
pub(super) struct Settling<'a> {
    sieve: &'a Sieve,
    done: Receiver<()>,
}

impl Handle {
    pub fn settle(&self) -> Settling<'_> {
        let (pending, done) = mpsc::channel();
        // A clerk that has ended has written everything.
        let _ = self.orders.send(Order::Settle(pending));
        Settling { sieve: &self.sieve, done }
    }
}

impl Settling<'_> {
    pub fn wait(self) -> Seen {
        let _ = self.done.recv();
        let seen = self.sieve.seen().clone();
        Seen { tracked: self.sieve.terrain.tracked_in(&seen.ignored), ..seen }
    }
}

impl Recorder {
    pub fn new(
        core: &Arc<Core>,
        (session, call): (&Arc<SessionFacts>, Position),
        guard: &Guard,
        (scope, terrain): (&Arc<WriteScope>, Arc<dyn Terrain>),
    ) -> Result<Self> {
        let own_storage = core.own_storage.clone();
        let sieve = Arc::new(Sieve { scope: scope.clone(), terrain, own_storage, seen: Mutex::default() });
        let book = Book::new(core, &sieve, Owners::new(core, call, &guard.call_variables)?)?.into();
        let note = GapNote { reason: GapReason::Crash, session: Some(session.id.clone()), folder: None };
        let pledge = Some(note.hold(core.store().folder()).map_err(StoreError::from)?).into();
        let enforces = guard.tracing == Some(Tracing::Enforce);
        Ok(Self { core: core.clone(), session: session.clone(), enforces, sieve, book, pledge })
    }

    pub fn start(
        self,
        attempts: impl Iterator<Item = io::Result<Attempt>> + Send + 'static,
    ) -> Result<Handle> {
        let ((orders, ordered), (running, ended)) = (mpsc::channel(), tokio::sync::watch::channel(()));
        let handle = Handle { sieve: self.sieve.clone(), orders: orders.clone(), ended };
        let recorder = Arc::new(self);
        recorder.on_thread("whodid-receiver", move |recorder| recorder.receive(attempts, &orders))?;
        recorder.on_thread("whodid-clerk", move |recorder| {
            recorder.serve(&ordered);
            drop((ordered, running));
        })?;
        Ok(handle)
    }

    fn on_thread(self: &Arc<Self>, name: &str, work: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let (recorder, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let spawned = thread::Builder::new().name(name.into()).spawn(move || {
            let _ports_are_awaited_there = runtime.enter();
            work(&recorder);
        });
        Ok(spawned.map(drop).map_err(StoreError::from)?)
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn book_if_free(&self) -> Option<MutexGuard<'_, Book>> {
        let began = Instant::now();
        loop {
            match self.book.try_lock() {
                Ok(book) => return Some(book),
                Err(_) if began.elapsed() > PATIENCE => return None,
                Err(_) => std::hint::spin_loop(),
            }
        }
    }

    fn pledge(&self) -> MutexGuard<'_, Option<Marker>> {
        self.pledge.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// After a failure, or a panic, the root has a gap and the run can change no listed file.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        self.pledge().as_ref()?;
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
            .unwrap_or(Err(crate::Error::CutShort));
        let failed = |error: &crate::Error| {
            tracing::warn!(error = error.for_log(), "a trace failed");
            self.sieve.seen().fault = Some(Reason::TraceFailed);
            self.pledge().take();
        };
        result.inspect_err(failed).ok()
    }

    fn receive(&self, attempts: impl Iterator<Item = io::Result<Attempt>>, orders: &Sender<Order>) {
        for attempt in attempts {
            match attempt {
                Ok(attempt) => {
                    if let Some(order) = self.sort(attempt) {
                        // A call that the clerk never gets is dropped, and so fails.
                        let _ = orders.send(order);
                    }
                }
                Err(error) => {
                    self.guarded(|| Err::<(), _>(StoreError::from(error).into()));
                    break;
                }
            }
        }
        let _ = orders.send(Order::End);
    }

    /// Answers what is quickly answered, and returns what is left for the clerk.
    fn sort(&self, Attempt { aim, caller }: Attempt) -> Option<Order> {
        let (touches, mut moves) = match aim {
            Aim::Touch(touches) => (touches, Vec::new()),
            Aim::Move(from, to) => (Vec::new(), vec![(from, to)]),
            Aim::Swap(one, other) => (Vec::new(), vec![(one.clone(), other.clone()), (other, one)]),
            Aim::Knock(word) if self.is_addressed(&word) => return Some(Order::CatchUp(caller)),
            Aim::Knock(word) => match word.strip_prefix(self.core.knock_for_rest().as_path()) {
                Ok(path) => {
                    return Some(Order::HasRest(CanonicalPath::new(Path::new("/").join(path)), caller));
                }
                Err(_) => Default::default(),
            },
            Aim::Unseen => {
                self.sieve.seen().counts.unseen += 1;
                Default::default()
            }
        };
        let mut wishes = self.sieve.listed(touches);
        wishes.extend(moves.iter().flat_map(|(from, to)| self.sieve.ends(from.clone(), to.clone())));
        if wishes.is_empty() {
            caller.answer(Answer::Proceed);
            return None;
        }
        moves.retain(|(from, _)| from.is_folder);
        let request = Request { wishes, caller, is_prompt: true };
        if moves.is_empty()
            && let Some((answer, was_idle)) = self.decide_at_once(&request)
        {
            request.caller.answer(answer);
            return was_idle.then_some(Order::Wake);
        }
        Some(Order::Admit(Request { is_prompt: false, ..request }, moves))
    }

    fn is_addressed(&self, word: &Path) -> bool {
        word == self.core.own_storage.as_path() || word == self.core.knock_for(&self.session)
    }

    /// The answer, if it needs no wait, and whether the book was empty until then.
    fn decide_at_once(&self, request: &Request) -> Option<(Answer, bool)> {
        if request.wishes.iter().filter_map(|wish| wish.touch.size).sum::<u64>() > QUICK_BYTES {
            return None;
        }
        let mut book = self.book_if_free().filter(|book| !book.owners.has_company)?;
        let was_idle = book.is_empty();
        Some((self.guarded(|| self.decide(&mut book, request))??, was_idle))
    }

    /// `None` if receipts must be written first, to see what room is left.
    fn decide(&self, book: &mut Book, request: &Request) -> Result<Option<Answer>> {
        if self.enforces {
            // What the command was given to write to is not its own doing.
            let touches =
                request.wishes.iter().map(|wish| &wish.touch).filter(|touch| touch.act != Act::Inherit);
            let outside = touches.filter(|touch| self.sieve.scope.standing(&touch.path) == Standing::Outside);
            let (steps, forbidden): (Vec<_>, Vec<_>) = outside
                .partition(|touch| self.sieve.is_on_the_way(touch) || book.steps.contains(&touch.path));
            if !forbidden.is_empty() {
                book.refuse(DenialKind::Outside, forbidden.into_iter());
                return Ok(Some(Answer::Forbidden));
            }
            book.steps.extend(steps.into_iter().map(|touch| touch.path.clone()));
        }
        Ok((book.due().is_none() && book.admit(request)?).then_some(Answer::Proceed))
    }

    fn admit(&self, request: &Request) -> Result<Answer> {
        let mut book = self.book();
        if let Some(answer) = self.decide(&mut book, request)? {
            return Ok(answer);
        }
        let extent = book.due().unwrap_or(Extent::Finished);
        book.write(extent)?;
        Ok(self.decide(&mut book, request)?.unwrap_or_else(|| {
            book.refuse(DenialKind::Budget, request.wishes.iter().map(|wish| &wish.touch).take(1));
            Answer::OverBudget
        }))
    }

    /// Adds both ends of everything in a folder that is about to move.
    fn add_content(&self, (from, to): &(Touch, Touch), wishes: &mut Vec<Wish>) {
        let Ok(content) = wait(self.core.provider.list(&from.path, usize::MAX, Rest::Stop)) else {
            self.sieve.seen().counts.unseen += 1;
            return;
        };
        let is_listed = wishes.iter().any(|wish| wish.touch.path == from.path);
        let mut entries = content.entries.iter().peekable();
        while let Some(below) = entries.next() {
            let is_folder = entries
                .peek()
                .is_some_and(|next| next.strip_prefix(&below[..]).is_some_and(|rest| rest.starts_with(b"/")));
            let end = |top: &Touch, act| Touch { path: top.path.join(below), act, is_folder, size: None };
            // An ignored folder within stays ignored, though its rules are not at the new place yet.
            if !is_listed || self.sieve.lists(&end(from, Act::Leave)) {
                wishes.extend(self.sieve.ends(end(from, Act::Leave), end(to, Act::Arrive)));
            }
        }
    }

    /// Carries out orders, and between them goes round the unsealed paths.
    fn serve(&self, orders: &Receiver<Order>) {
        let (mut next_round, mut left_in_round) = (Instant::now(), 0);
        // When receipts were last written, from the command's end on.
        let mut written = None::<Instant>;
        loop {
            let order = if left_in_round > 0 {
                orders.try_recv().or(Err(RecvTimeoutError::Timeout))
            } else if self.book().is_empty() {
                orders.recv().map_err(Into::into)
            } else {
                orders.recv_timeout(next_round.saturating_duration_since(Instant::now()))
            };
            match order {
                Ok(Order::End) | Err(RecvTimeoutError::Disconnected) => break,
                Ok(order) => {
                    if matches!(order, Order::Settle(_)) {
                        written = Some(Instant::now());
                    }
                    self.carry_out(order);
                }
                Err(RecvTimeoutError::Timeout) if left_in_round > 0 => {
                    self.guarded(|| self.seal_next());
                    left_in_round -= 1;
                }
                Err(RecvTimeoutError::Timeout) => {
                    if written.is_some_and(|written| written.elapsed() > SURVIVOR_INTERVAL) {
                        self.guarded(|| self.book().write(Extent::Finished));
                        written = Some(Instant::now());
                    }
                    (next_round, left_in_round) =
                        (Instant::now() + SEAL_INTERVAL, self.book().unsealed.len());
                }
            }
        }
        self.guarded(|| self.book().write(Extent::Last));
        // A note that can't be removed is one gap too many, which is the safe side.
        let _ = self.pledge().take().map(Marker::remove);
    }

    fn carry_out(&self, order: Order) {
        match order {
            Order::Admit(mut request, folders) => {
                for folder in &folders {
                    self.add_content(folder, &mut request.wishes);
                }
                request.caller.answer(self.guarded(|| self.admit(&request)).unwrap_or(Answer::Unrecordable));
            }
            Order::CatchUp(caller) => {
                self.book().owners.has_company = true;
                let written = self.guarded(|| self.book().write(Extent::All));
                caller.answer(written.map_or(Answer::Unrecordable, |()| Answer::Agree));
            }
            Order::HasRest(path, caller) => {
                let has_rest = self.guarded(|| self.book().has_rest(&path)) == Some(true);
                caller.answer(if has_rest { Answer::Agree } else { Answer::Unrecordable });
            }
            Order::Settle(_done) => {
                self.guarded(|| self.book().write(Extent::Last));
            }
            Order::Wake | Order::End => {}
        }
    }

    /// The file is read with the book open to the receiver.
    fn seal_next(&self) -> Result<()> {
        let next = self.book().next_to_seal();
        if let Some(next) = next {
            let after = Sighting::of(&self.core, &next.0);
            self.book().seal(next, after);
        }
        Ok(())
    }
}
