//! The library, used as a host uses it.
mod subscription;
