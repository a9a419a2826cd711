//! Every command, library call and route, on small and large stores and workspaces. It has no
//! baseline: the columns show what grows with what.

mod commands;
mod library;
mod routes;

use crate::scene::{DEEP, HUGE, Scene, TINY, USUAL, WIDE};
use crate::table::{self, Column};
use crate::timing::Laps;

const ROUNDS: usize = 5;

pub fn run() {
    table::grid(&[TINY, USUAL].map(survey));
}

pub fn large() {
    table::grid(&[WIDE, DEEP].map(survey));
}

pub fn huge() {
    table::grid(&[survey(HUGE)]);
}

/// What only reads comes first, so that it finds the scene as it was built.
fn survey(scene: Scene) -> Column {
    let (tree, laps) = (scene.build(), &mut Laps::default());
    commands::everyday(&tree, laps);
    library::run(&tree, laps);
    routes::run(&tree, laps);
    commands::setting_up(&tree, laps);
    commands::chores(&tree, laps);
    Column::of_times(scene.name, laps.medians())
}
