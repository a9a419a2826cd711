//! The stored form of events: its bytes do not change, and no bytes make the decoder panic.

mod fuzz;
mod golden;
mod samples;
