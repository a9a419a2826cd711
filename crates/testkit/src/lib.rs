//! Test doubles and a reference model, for whodid and for hosts that embed it.

mod clock;
mod disk;
mod fault;
pub mod model;
mod provider;
mod shell;
mod simulation;
mod world;

pub use clock::ManualClock;
pub use disk::{Loss, MemoryDisk};
pub use fault::{Failure, Faults, Io};
pub use provider::{FakeProvider, Moment};
pub use shell::git;
pub use simulation::{Simulation, Tally};
pub use world::{World, drain, panel, patient_limits};
