//! One module for each group of rows.

mod apply;
mod audit;
mod commits;
mod conditions;
mod crowd;
mod delete;
mod edit;
mod hook_memory;
mod import;
mod log;
pub mod memory;
mod page;
pub mod reading;
mod server;
mod survey;
mod trace;
mod undo;

/// The groups, by the names that pick them on the command line.
pub const GROUPS: &[(&str, fn())] = &[
    ("edit", edit::run),
    ("audit", audit::run),
    ("audit-real", audit::on_cargo_sources),
    ("apply", apply::run),
    ("delete", delete::run),
    ("undo", undo::undo),
    ("blame", undo::blame),
    ("crowd", crowd::run),
    ("append", log::append),
    ("replay", log::replay),
    ("rebuild", log::rebuild),
    ("memory", memory::run),
    ("hook-memory", hook_memory::run),
    ("disk", log::disk),
    ("reading", reading::run),
    ("import", import::run),
    ("commits", commits::run),
    ("trace", trace::run),
    ("server", server::calls),
    ("page", page::run),
    ("survey", survey::run),
    ("survey-1m", survey::large),
    ("survey-10m", survey::huge),
    ("conditions", conditions::run),
];
