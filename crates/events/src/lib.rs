//! The vocabulary of whodid: ids, events and their encoding, routes, and what may be shown where.
//!
//! This crate knows nothing of I/O, clocks or an async runtime.

mod assessment;
mod audit;
mod commit;
mod event;
pub mod exposure;
pub mod frame;
mod id;
mod path;
mod receipt;
mod route;
pub mod secret;
#[cfg(feature = "shapes")]
pub mod shape;
mod state;
mod text;
mod time;
mod verdict;
mod word;

pub use assessment::*;
pub use audit::*;
pub use commit::*;
pub use event::*;
pub use id::*;
pub use path::*;
pub use receipt::*;
pub use route::*;
pub use state::*;
pub use text::*;
pub use time::*;
pub use verdict::*;

#[doc(hidden)]
pub use serde;
