//! Test doubles and a reference model, for whodid and for hosts that embed it.

mod clock;
pub mod model;
mod provider;
mod shell;
mod world;

pub use clock::ManualClock;
pub use provider::{FakeProvider, Moment};
pub use world::{World, git, panel};
