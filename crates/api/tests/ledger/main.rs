//! The library, used as a host uses it.

mod against_model;
mod attribution;
mod audits;
mod blame;
mod budgets;
mod care;
mod commits;
mod contexts;
mod format;
mod guard;
mod leases;
mod lineage;
mod manual;
mod namesakes;
mod packs;
mod privacy;
mod processes;
mod replay;
mod retention;
mod shared_files;
mod subscription;
mod targets;
mod tracing;
mod undo;
mod verbs;
mod watcher;
