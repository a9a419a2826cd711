//! The built-in projectors, one to a file.

mod calls;
mod committable;
mod conflict;
mod evidence;
mod gate;
mod history;
mod lineage;
mod net;

pub use calls::*;
pub use committable::*;
pub use conflict::*;
pub use evidence::*;
pub use gate::*;
pub use history::*;
pub use lineage::*;
pub use net::*;
