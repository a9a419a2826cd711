//! Reads the transcripts of earlier sessions into the ledger. It never changes them.

mod conversation;
mod find;
mod lines;
pub(crate) mod transcript;

pub use find::{Found, Unreadable};

use std::cell::Cell;
use whodid::{Imported, Ledger, ToldCall, ToldDeed};

/// A batch is one transaction, which hooks wait for. It holds at most so many calls and bytes.
const BATCH_CALLS: usize = 4096;
const BATCH_BYTES: usize = 8 << 20;

/// What an import read, and what it added.
#[derive(Debug, Default)]
pub struct Summary {
    /// What the ledger did with the calls.
    pub imported: Imported,
    /// Transcripts that were read.
    pub transcripts: u64,
    /// Conversations that were left out, because hooks recorded them or the user had them forgotten.
    pub left_out: u64,
    /// Records that don't parse, or are of a kind that is not known.
    pub skipped: u64,
    /// Files that could not be read to their end.
    pub unreadable: Vec<Unreadable>,
}

impl Found {
    /// Imports what was found. `progress` gets the bytes read so far and their total.
    ///
    /// One thread reads while the ledger writes. An import that is cut short keeps its batches,
    /// and the next one adds the rest.
    pub async fn import(
        self,
        ledger: &Ledger,
        progress: impl Fn(u64, u64) + Send + 'static,
    ) -> whodid::Result<Summary> {
        let (mut summary, mut conversations) =
            (Summary { unreadable: self.unreadable, ..Summary::default() }, Vec::new());
        for conversation in self.conversations {
            match ledger.is_importable(conversation.root_id()).await? {
                true => conversations.push(conversation),
                false => summary.left_out += 1,
            }
        }
        let total = conversations.iter().map(conversation::Conversation::size).sum();
        let ((sender, mut batches), longest) = (tokio::sync::mpsc::channel(1), ledger.limits().payload);
        let reader = tokio::task::spawn_blocking(move || {
            let (mut batch, mut bytes, read) = (Vec::new(), 0, Cell::new(0));
            let mut take = |call: ToldCall| {
                bytes += if let ToldDeed::Opaque(_, output) = &call.deed { output.len() } else { 0 };
                batch.push(call);
                if batch.len() < BATCH_CALLS && bytes < BATCH_BYTES {
                    return true;
                }
                bytes = 0;
                sender.blocking_send(std::mem::take(&mut batch)).is_ok()
            };
            let report = |more| {
                read.set(read.get() + more);
                progress(read.get(), total);
            };
            conversations
                .into_iter()
                .all(|conversation| conversation.read(longest, &report, &mut summary, &mut take));
            // If the ledger has failed, that is the error to report.
            let _ = sender.blocking_send(batch);
            summary
        });
        let mut imported = Imported::default();
        while let Some(batch) = batches.recv().await {
            imported += ledger.import(batch).await?;
        }
        Ok(Summary { imported, ..reader.await.map_err(|_| whodid::Error::CutShort)? })
    }
}
