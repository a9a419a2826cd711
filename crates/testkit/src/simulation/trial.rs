//! The ways in which a simulated process is struck.

use crate::{Failure, Io, Loss};
use fastrand::Rng;

/// One way for one call to fail, and what happens before the power is cut.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub call: usize,
    pub failure: Failure,
    pub sequel: Sequel,
    pub loss: Loss,
}

/// What comes between a fault and the power cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    Nothing,
    /// One process that was open already, and a new one, read the log.
    Reads,
    /// More work: in the same process after a single fault, else in one that was open already.
    Work,
}

impl Trial {
    /// A kill before a read leaves what a kill before the next write does, so it is no trial of its own.
    pub fn all(calls: &[Io], rng: &mut Rng) -> Vec<Self> {
        let mut trials = Vec::new();
        for (call, &io) in calls.iter().enumerate() {
            let mut add = |failure, sequel, loss: Option<Loss>| {
                trials.push(Self { call, failure, sequel, loss: loss.unwrap_or(Loss::ALL[rng.usize(..3)]) });
            };
            add(Failure::Once, Sequel::Work, None);
            add(Failure::ForGood, if call % 2 == 0 { Sequel::Work } else { Sequel::Nothing }, None);
            if io != Io::Read {
                add(Failure::Full, Sequel::Work, None);
                add(Failure::Kill, Sequel::Work, Some(Loss::Drop));
                Loss::ALL.into_iter().for_each(|loss| add(Failure::Kill, Sequel::Nothing, Some(loss)));
            }
            if io == Io::Sync {
                add(Failure::ForGood, Sequel::Reads, Some(Loss::Drop));
                add(Failure::Kill, Sequel::Reads, Some(Loss::Drop));
            }
        }
        trials
    }
}
