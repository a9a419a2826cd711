//! The library, used as a host uses it.
mod audits;
mod blame;
mod commits;
mod guard;
mod shared_files;
mod subscription;
mod undo;
