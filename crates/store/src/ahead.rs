//! Reads a long stretch of the log with a second thread, since decoding is most of the cost.

use crate::log::{Flow, Log, Selection, each_in};
use crate::{Error, Result};
use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::mpsc;
use whodid_events::Record;

/// So many rows are read ahead, so that neither thread waits for the other to wake.
const AHEAD: usize = 24;
/// The caller's thread also reads and visits every row, so it decodes only one in so many.
const OWN_SHARE: usize = 3;

/// A row that has been read and not visited.
enum Waiting {
    Encoded(Vec<u8>),
    WithHelper,
}

impl Log {
    /// Like [`each`](Self::each), and faster for many events.
    pub fn each_ahead<E: From<Error>>(
        &self,
        wanted: Selection,
        mut visit: impl FnMut(&Record) -> Flow<E>,
    ) -> Flow<E> {
        std::thread::scope(|scope| {
            let (ask, asked) = mpsc::channel::<(Vec<u8>, _)>();
            let (answer, answers) = mpsc::channel();
            scope.spawn(move || {
                asked.iter().try_for_each(|(links, used)| answer.send(decode(&links, wanted, used)).ok())
            });
            let mut finish = |row, used: &mut Vec<Vec<Record>>| match row {
                Waiting::Encoded(links) => each_in(&links, wanted, |record| visit(&record)),
                Waiting::WithHelper => {
                    let records = answers.recv().unwrap_or(Err(Error::Panicked))?;
                    let flow = records.iter().map(&mut visit).find(is_last);
                    used.push(records);
                    flow.unwrap_or(Ok(Continue(())))
                }
            };
            let (mut waiting, mut used, mut count, mut ended) = (VecDeque::new(), Vec::new(), 0, None);
            let read = self.each_row(wanted, |links| {
                count += 1;
                waiting.push_back(if count % OWN_SHARE == 0 {
                    Waiting::Encoded(links.to_vec())
                } else {
                    ask.send((links.to_vec(), used.pop().unwrap_or_default())).or(Err(Error::Panicked))?;
                    Waiting::WithHelper
                });
                let due = if waiting.len() > AHEAD { waiting.pop_front() } else { None };
                ended = due.map(|row| finish(row, &mut used)).filter(is_last);
                Ok::<_, Error>(if ended.is_some() { Break(()) } else { Continue(()) })
            });
            // The rows before a damaged one are visited before the damage is reported.
            let mut rest = waiting.into_iter().map(|row| finish(row, &mut used));
            ended.or_else(|| rest.find(is_last)).unwrap_or_else(|| Ok(read?))
        })
    }
}

fn is_last<E>(flow: &Flow<E>) -> bool {
    !matches!(flow, Ok(Continue(())))
}

/// Each event takes the place of a used one, so that the allocator has that one's memory at hand.
fn decode(links: &[u8], wanted: Selection, mut records: Vec<Record>) -> Result<Vec<Record>> {
    let mut count = 0;
    let _ = each_in(links, wanted, |record| {
        match records.get_mut(count) {
            Some(used) => *used = record,
            None => records.push(record),
        }
        count += 1;
        Ok::<_, Error>(Continue(()))
    })?;
    records.truncate(count);
    Ok(records)
}
