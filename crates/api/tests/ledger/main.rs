//! The library, used as a host uses it.
mod audits;
mod subscription;
