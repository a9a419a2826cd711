//! The budget of the scans of one request, as their threads use it up.

use crate::ScanBudget;
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

pub struct Meter {
    pub budget: ScanBudget,
    began: Instant,
    /// The same moment, in nanoseconds since the Unix epoch.
    began_at: i64,
    /// Nanoseconds since then that do not count.
    waived: AtomicU64,
    entries: AtomicU64,
    is_spent: AtomicBool,
}

/// How much of a budget is used.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub entries: u64,
    pub time: Duration,
    is_spent: bool,
}

impl Usage {
    pub fn after(self, earlier: Duration) -> Self {
        Self { time: earlier + self.time, ..self }
    }
}

impl Meter {
    pub fn new(budget: ScanBudget) -> Self {
        let began_at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        Self {
            budget,
            began: Instant::now(),
            began_at,
            waived: AtomicU64::new(0),
            entries: AtomicU64::new(0),
            is_spent: AtomicBool::new(false),
        }
    }

    /// Goes on from another process's meter. The time for setting watches comes on top, so that no
    /// scan runs past its budget because of them.
    pub fn for_watcher(budget: ScanBudget, used: Usage) -> Self {
        let left = budget.time.saturating_sub(used.time);
        let meter = Self::new(ScanBudget { time: left.saturating_add(left / 4), ..budget });
        meter.set_usage(Usage { time: Duration::ZERO, ..used });
        meter
    }

    pub fn usage(&self) -> Usage {
        Usage { entries: self.entries.load(Relaxed), time: self.time(), is_spent: self.is_spent() }
    }

    pub fn set_usage(&self, usage: Usage) {
        self.waived.store(self.began.elapsed().saturating_sub(usage.time).as_nanos() as u64, Relaxed);
        self.entries.store(usage.entries, Relaxed);
        self.is_spent.store(usage.is_spent, Relaxed);
    }

    /// Counts entries, and returns whether the budget still holds.
    pub fn admit(&self, entries: usize) -> bool {
        let total = self.entries.fetch_add(entries as u64, Relaxed) + entries as u64;
        if total > self.budget.entries || self.time() > self.budget.time {
            self.is_spent.store(true, Relaxed);
        }
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.is_spent.load(Relaxed)
    }

    /// Reading files only sharpens a scan, so it stops while there is time left to finish.
    pub fn may_read(&self) -> bool {
        self.time() < self.budget.time / 2
    }

    /// Watches only make later scans cheaper, and those can set the rest.
    pub fn may_set_watches(&self) -> bool {
        self.time() < self.budget.time / 5
    }

    /// Whether a later write could get the same change time, since the filesystem's clock ticks
    /// every few milliseconds, or on some every two seconds.
    pub fn is_racy(&self, changed: i64) -> bool {
        let tick = if changed % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        changed > self.began_at - tick
    }

    fn time(&self) -> Duration {
        self.began.elapsed().saturating_sub(Duration::from_nanos(self.waived.load(Relaxed)))
    }
}
