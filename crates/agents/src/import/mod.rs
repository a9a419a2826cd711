//! Reads the transcripts of earlier sessions into the ledger. It never changes them.
//!
//! An import lists files, sets aside those that a bookmark shows to be unchanged, tells whose the
//! others are, and reads those conversations on several threads while the ledger writes.

mod bookmarks;
mod conversation;
mod find;
mod lines;
pub(crate) mod listing;
mod ordered;
pub(crate) mod transcript;

use crate::Agent;
use bookmarks::{Bookmark, Bookmarks};
use conversation::{Conversation, Piece};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use whodid::host::Workspace;
use whodid::internal::Intake;
use whodid::{Error, Imported, Ledger, ToldCall};

/// A batch is full at so many calls or bytes.
const BATCH_CALLS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;
/// A transaction takes the batches that are ready, which spares it syncs. Hooks wait for it, so it
/// takes no more than it is likely to write in this time.
const MAX_BATCHES: usize = 12;
const TRANSACTION_TIME: Duration = Duration::from_millis(750);

/// Which transcripts to import.
pub struct Request {
    /// The clients whose transcripts count.
    pub agents: Vec<Agent>,
    /// Where they are.
    pub source: Source,
    /// The workspace that the user is in.
    pub here: Workspace,
}

/// Where transcripts are.
pub enum Source {
    /// In these files and folders. Each must hold some.
    Paths(Vec<PathBuf>),
    /// In the clients' own folders, for the user with this home.
    Home(PathBuf),
    /// There too, but only those that began in the user's repository, or else below their folder.
    HomeForHere(PathBuf),
}

/// What an import read, and what it added.
#[derive(Debug, Default)]
pub struct Summary {
    /// What the ledger did with the calls. Those of unchanged transcripts count as known.
    pub imported: Imported,
    /// Transcripts that were found, apart from those of conversations that were left out.
    pub transcripts: u64,
    /// Those among them that were not read, because an earlier import has read them as they are.
    pub unchanged: u64,
    /// Conversations that were left out, because hooks recorded them or the user had them forgotten.
    pub left_out: u64,
    /// Records that don't parse, or are of a kind that is not known.
    pub skipped: u64,
    /// Files that could not be read to their end.
    pub unreadable: Vec<Unreadable>,
}

/// A file or a folder that can't be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {error}", file.display())]
pub struct Unreadable {
    file: PathBuf,
    error: std::io::Error,
}

/// An import could not begin, or could not go on.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    /// A path that the user gave leads to no transcript. Nothing was imported.
    #[error(transparent)]
    Path(#[from] Unreadable),
    /// The ledger failed. It keeps the batches before that.
    #[error(transparent)]
    Ledger(#[from] Error),
}

/// Calls that go into the ledger together, and the conversations that are whole once they have.
#[derive(Default)]
struct Batch {
    calls: Vec<ToldCall>,
    bytes: usize,
    finished: Vec<Bookmark>,
}

impl Request {
    /// Imports the transcripts. `progress` gets the bytes read so far and their total.
    ///
    /// An import that is cut short keeps its batches, and the next one goes on with the first
    /// conversation that was not finished.
    pub async fn import(
        self,
        ledger: &Ledger,
        progress: impl Fn(u64, u64) + Send + Sync + 'static,
    ) -> Result<Summary, ImportError> {
        let bookmarks = Bookmarks::load(ledger).await?;
        let longest = ledger.limits().payload;
        let search = spawn_blocking(move || (find::find(&self, &bookmarks, longest), bookmarks));
        let (found, bookmarks) = search.await.map_err(|_| Error::CutShort)?;
        let find::Found { conversations, mut summary } = found?;

        let intakes =
            whodid::internal::intakes(ledger, conversations.iter().map(Conversation::root_id).collect())
                .await?;
        let (mut open, mut closed) = (Vec::new(), Vec::new());
        for (conversation, intake) in conversations.into_iter().zip(intakes) {
            match intake {
                Intake::Closed => closed.push(conversation.bookmark()),
                Intake::Whole(_) | Intake::Lacking => open.push(conversation),
            }
        }
        summary.left_out += closed.len() as u64;
        bookmarks.add(ledger, closed).await?;

        let (sender, batches) = mpsc::channel(MAX_BATCHES);
        let reading = spawn_blocking(move || read(open, longest, progress, &sender, summary));
        let imported = write(ledger, &bookmarks, batches).await?;
        let mut summary = reading.await.map_err(|_| Error::CutShort)?;
        summary.imported += imported;
        Ok(summary)
    }
}

async fn write(
    ledger: &Ledger,
    bookmarks: &Bookmarks,
    mut batches: mpsc::Receiver<Batch>,
) -> Result<Imported, Error> {
    let (mut imported, mut ready, mut room) = (Imported::default(), Vec::new(), 1);
    while batches.recv_many(&mut ready, room).await > 0 {
        let (began, count) = (Instant::now(), ready.len());
        let calls = ready.iter_mut().flat_map(|batch| std::mem::take(&mut batch.calls)).collect();
        imported += ledger.import(calls).await?;
        let each = began.elapsed().div_f64(count as f64);
        room = (TRANSACTION_TIME.div_duration_f64(each) as usize).clamp(1, MAX_BATCHES);
        bookmarks.add(ledger, ready.drain(..).flat_map(|batch| batch.finished).collect()).await?;
    }
    Ok(imported)
}

/// Sends the conversations' calls in batches, in the same order however the threads run.
fn read(
    conversations: Vec<Conversation>,
    longest: u64,
    progress: impl Fn(u64, u64) + Sync,
    batches: &mpsc::Sender<Batch>,
    mut summary: Summary,
) -> Summary {
    let (total, done) = (conversations.iter().map(Conversation::size).sum(), Mutex::new(0));
    let report = |more| {
        let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += more;
        progress(*done, total);
    };
    let mut batch = Batch::default();
    let take = |Piece { calls, bytes, end }| {
        batch.calls.extend(calls);
        batch.bytes += bytes;
        if let Some(end) = end {
            summary.transcripts += end.transcripts;
            summary.skipped += end.skipped;
            summary.unreadable.extend(end.unreadable);
            batch.finished.extend(end.bookmark);
        }
        let is_full =
            batch.calls.len().max(batch.finished.len()) >= BATCH_CALLS || batch.bytes >= BATCH_BYTES;
        !is_full || batches.blocking_send(std::mem::take(&mut batch)).is_ok()
    };
    ordered::run(
        conversations,
        Conversation::held,
        |conversation, give| conversation.read(longest, &report, give),
        take,
    );
    // If the ledger has failed, that is the error to report.
    let _ = batches.blocking_send(batch);
    summary
}
