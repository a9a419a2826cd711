//! The vocabulary.

mod secrets;
