//! The one path that every change takes.
//!
//! Authorise, check the context, plan, reserve the budget and append the intent, keep the
//! preimages, write, and append the outcome.

mod admission;
mod apply;
mod budget;
mod call;
mod claim;
mod context;
mod denial;
mod endpoint;
mod item;
mod lease;
mod plan;
mod resume;
mod settlement;
mod traced;

pub(crate) use budget::Room;
pub use call::{Call, OpenCall, detach};
pub use context::Context;
pub(crate) use context::Contexts;
pub(crate) use item::{Version, skip_evidence};
pub use lease::{Prepared, Report};
pub use resume::{Resumed, end_awaited, end_leases, resume_alike};
