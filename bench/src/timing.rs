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
    [median(&times.0), median(&times.1)]
}

pub fn median<T: Copy + Ord>(samples: &[T]) -> T {
    *samples.to_vec().select_nth_unstable(samples.len() / 2).1
}

/// The samples of many kinds of work, in the order in which each was first timed.
#[derive(Default)]
pub struct Laps(Vec<(String, Vec<Duration>)>);

impl Laps {
    pub fn add(&mut self, name: &str, time: Duration) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, times)) => times.push(time),
            None => self.0.push((name.into(), vec![time])),
        }
    }

    pub fn time<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        self.add(name, start.elapsed());
        result
    }

    pub fn medians(&self) -> Vec<(String, Duration)> {
        self.0.iter().map(|(name, times)| (name.clone(), median(times))).collect()
    }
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
