//! How things are timed.

use std::time::{Duration, Instant};

pub fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _result = std::hint::black_box(work());
    start.elapsed()
}

/// Runs both sides in turn, `rounds` times, and returns each side's median. Each gets the round's
/// number, and returns the part of its time that counts.
pub fn interleaved(
    rounds: usize,
    mut ours: impl FnMut(usize) -> Duration,
    mut theirs: impl FnMut(usize) -> Duration,
) -> [Duration; 2] {
    let times: (Vec<_>, Vec<_>) = (0..rounds).map(|round| (ours(round), theirs(round))).collect();
    [times.0, times.1].map(|mut times| *times.select_nth_unstable(rounds / 2).1)
}

/// Like [`interleaved`], for work whose cost comes in lumps, as with checkpoints. Each sample is
/// the mean of `batch` runs.
pub fn interleaved_means(
    rounds: usize,
    batch: usize,
    mut ours: impl FnMut(usize) -> Duration,
    mut theirs: impl FnMut(usize) -> Duration,
) -> [Duration; 2] {
    let mean = |round: usize, side: &mut dyn FnMut(usize) -> Duration| {
        (0..batch).map(|run| side(round * batch + run)).sum::<Duration>() / batch as u32
    };
    interleaved(rounds, |round| mean(round, &mut ours), |round| mean(round, &mut theirs))
}

/// Writes out what the set-up left in the page cache, so that no side's sync pays for it.
pub fn settle() {
    assert!(std::process::Command::new("sync").status().unwrap().success());
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}
