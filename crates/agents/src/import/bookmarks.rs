//! Which conversations an import has read to their end, so that the next one need not.
//!
//! Bookmarks are a cache in the store's folder. One is written after its calls are durable, and
//! counts only while its files have the same stamps and the ledger says the same of its root. So
//! the file needs no sync and no lock, and losing it costs only time.

use super::Summary;
use super::listing::Tag;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use whodid::internal::Intake;
use whodid::{Ledger, SessionId};

/// A conversation, as it was when it was read.
#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub root: SessionId,
    /// The repository that it began in, or its folder outside Git.
    pub project: Option<Tag>,
    /// Each transcript's stamp, in order.
    pub stamps: Vec<Tag>,
    /// The sessions that those name, by which a new transcript is known to belong here.
    pub members: Vec<Tag>,
    pub calls: u64,
    pub skipped: u64,
    /// What imports had added to its root. `None` is a conversation that was left out.
    pub receipts: Option<u64>,
}

impl Bookmark {
    /// Counts what reading the conversation again would.
    pub fn count_in(&self, summary: &mut Summary) {
        if self.receipts.is_none() {
            summary.left_out += 1;
            return;
        }
        summary.transcripts += self.stamps.len() as u64;
        summary.unchanged += self.stamps.len() as u64;
        summary.imported.known += self.calls;
        summary.skipped += self.skipped;
    }
}

/// The bookmarks that the ledger agrees with.
pub(super) struct Bookmarks {
    file: PathBuf,
    /// Begins each line. Another release or limit may read the same transcript differently.
    reader: String,
    pub by_root: HashMap<SessionId, Bookmark>,
}

impl Bookmarks {
    pub async fn load(ledger: &Ledger) -> whodid::Result<Self> {
        let file = ledger.folder().join("bookmarks");
        let reader = format!("{}/{} ", env!("CARGO_PKG_VERSION"), ledger.limits().payload);
        let bytes = std::fs::read(&file).unwrap_or_default();
        let text = crate::json::decode(&bytes);
        let parse = |line: &str| serde_json::from_str::<Bookmark>(line.strip_prefix(&reader)?).ok();
        let stored: Vec<_> = text.lines().filter_map(parse).collect();
        let mut by_root = HashMap::new();
        for (bookmark, intake) in with_intakes(ledger, stored).await? {
            if intake == bookmark.receipts.map_or(Intake::Closed, Intake::Whole) {
                by_root.insert(bookmark.root.clone(), bookmark);
            }
        }
        let bookmarks = Self { file, reader, by_root };
        let is_torn = !text.is_empty() && !text.ends_with('\n');
        if is_torn || text.lines().count() > 2 * bookmarks.by_root.len() {
            let _ = std::fs::remove_file(&bookmarks.file);
            bookmarks.write(bookmarks.by_root.values());
        }
        Ok(bookmarks)
    }

    /// Notes conversations whose calls the ledger has taken. One that lacks some is read again.
    pub async fn add(&self, ledger: &Ledger, finished: Vec<Bookmark>) -> whodid::Result<()> {
        let complete = |(bookmark, intake)| match intake {
            Intake::Closed => Some(Bookmark { receipts: None, ..bookmark }),
            Intake::Whole(receipts) => Some(Bookmark { receipts: Some(receipts), ..bookmark }),
            Intake::Lacking => None,
        };
        self.write(Vec::from_iter(with_intakes(ledger, finished).await?.filter_map(complete)).iter());
        Ok(())
    }

    fn write<'a>(&self, bookmarks: impl Iterator<Item = &'a Bookmark>) {
        let line = |bookmark| Some(format!("{}{}\n", self.reader, serde_json::to_string(bookmark).ok()?));
        let lines: String = bookmarks.filter_map(line).collect();
        if !lines.is_empty() {
            // The import is right without them.
            let _ = append(&self.file, &lines);
        }
    }
}

async fn with_intakes(
    ledger: &Ledger,
    bookmarks: Vec<Bookmark>,
) -> whodid::Result<impl Iterator<Item = (Bookmark, Intake)> + use<>> {
    let intakes =
        whodid::internal::intakes(ledger, bookmarks.iter().map(|bookmark| bookmark.root.clone()).collect())
            .await?;
    Ok(bookmarks.into_iter().zip(intakes))
}

fn append(file: &Path, lines: &str) -> io::Result<()> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(file)?.write_all(lines.as_bytes())
}
