//! The budget of the scans of one request, as their threads use it up.

use crate::ScanBudget;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

pub struct Meter {
    pub budget: ScanBudget,
    began: Instant,
    /// The same moment, in nanoseconds since the Unix epoch.
    began_at: i64,
    entries: AtomicU64,
    is_spent: AtomicBool,
}

impl Meter {
    pub fn new(budget: ScanBudget) -> Self {
        let began_at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        Self {
            budget,
            began: Instant::now(),
            began_at,
            entries: AtomicU64::new(0),
            is_spent: AtomicBool::new(false),
        }
    }

    /// Counts entries, and returns whether the budget still holds.
    pub fn admit(&self, entries: usize) -> bool {
        let total = self.entries.fetch_add(entries as u64, Relaxed) + entries as u64;
        if total > self.budget.entries || self.began.elapsed() > self.budget.time {
            self.is_spent.store(true, Relaxed);
        }
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.is_spent.load(Relaxed)
    }

    /// Reading files only sharpens a scan, so it stops while there is time left to finish.
    pub fn may_read(&self) -> bool {
        self.began.elapsed() < self.budget.time / 2
    }

    /// Whether a later write could get the same change time, since the filesystem's clock ticks
    /// every few milliseconds, or on some every two seconds.
    pub fn is_racy(&self, changed: i64) -> bool {
        let tick = if changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        changed > self.began_at - tick
    }
}
