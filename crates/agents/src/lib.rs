//! Coding agents' hooks, transcripts and settings, read into whodid.
//!
//! Each client is one adapter under `clients`, onto the types in `call`. Everything else here is
//! the same for all of them. This crate knows nothing of redb or the terminal.

mod call;
mod clients;
mod driver;
pub mod hook;
pub mod import;
mod json;
mod patch;
pub mod setup;
mod switches;

pub use call::Delivery;
pub use clients::{Agent, BadPayload, around_any_client};
pub use driver::record;
pub use switches::{Reach, Switches};
