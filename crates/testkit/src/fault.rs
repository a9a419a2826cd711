//! Which of one process's I/O calls fail.

use fastrand::Rng;
use std::{io, sync::Arc, sync::Mutex};

/// How the call that is struck fails, and those after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// It alone fails.
    Once,
    /// Every later call on the same device fails too.
    ForGood,
    /// Every later write to the same device finds no room.
    Full,
    /// The process dies there, so no later call does anything.
    Kill,
}

/// What a call does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Io {
    /// It changes nothing.
    Read,
    /// It changes bytes or names.
    Write,
    /// It makes changes durable.
    Sync,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Store,
    Workspace,
}

/// Numbers one process's calls on its disk and its workspace, and fails some. By default, none.
#[derive(Debug, Default)]
pub struct Faults(Mutex<Plan>);

#[derive(Debug, Default)]
struct Plan {
    calls: Vec<Io>,
    fault: Option<(usize, Failure)>,
    struck: Option<Device>,
    seed: u64,
    /// Whether the latest call is the one that was struck.
    is_fresh: bool,
}

impl Faults {
    /// Strikes the call with this number, counted from 0. `seed` decides how far it gets.
    pub fn at(call: usize, failure: Failure, seed: u64) -> Arc<Self> {
        let faults = Arc::<Self>::default();
        faults.start_over(Some((call, failure)), seed);
        faults
    }

    /// Counts calls from 0 again, with this fault in place of any earlier one.
    pub(crate) fn start_over(&self, fault: Option<(usize, Failure)>, seed: u64) {
        *self.0.lock().unwrap() = Plan { fault, seed, ..Plan::default() };
    }

    /// The calls so far.
    pub fn calls(&self) -> Vec<Io> {
        self.0.lock().unwrap().calls.clone()
    }

    /// Whether the call that is to fail has been made.
    pub fn has_struck(&self) -> bool {
        self.0.lock().unwrap().struck.is_some()
    }

    pub(crate) fn is_killed(&self) -> bool {
        let plan = self.0.lock().unwrap();
        plan.struck.is_some() && matches!(plan.fault, Some((_, Failure::Kill)))
    }

    /// Chance for the call that has just been struck.
    pub(crate) fn take_strike(&self) -> Option<Rng> {
        let mut plan = self.0.lock().unwrap();
        std::mem::take(&mut plan.is_fresh).then(|| Rng::with_seed(plan.seed))
    }

    pub(crate) fn call(&self, device: Device, io: Io) -> io::Result<()> {
        let mut plan = self.0.lock().unwrap();
        plan.calls.push(io);
        let Some((call, failure)) = plan.fault else { return Ok(()) };
        plan.is_fresh = call + 1 == plan.calls.len();
        plan.struck = if plan.is_fresh { Some(device) } else { plan.struck };
        let is_broken = plan.struck == Some(device);
        match failure {
            Failure::Full if plan.is_fresh || is_broken && io == Io::Write => {
                Err(io::ErrorKind::StorageFull.into())
            }
            Failure::Once if plan.is_fresh => Err(io::Error::other("a fault")),
            Failure::ForGood if is_broken => Err(io::Error::other("a lasting fault")),
            Failure::Kill if plan.struck.is_some() => Err(io::Error::other("killed")),
            _ => Ok(()),
        }
    }
}
