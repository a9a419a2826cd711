//! `whodid pause` and `whodid resume`. Neither opens the store.

use crate::failure::Result;
use crate::output::Format;
use whodid::Places;
use whodid::internal::exposed;
use whodid_agents::Switches;

pub const PAUSED: &str = "paused; `whodid resume` records again";

/// Let agents work unrecorded until `whodid resume`. Their sessions show a gap
#[derive(clap::Args)]
#[command(after_help = "Example: whodid pause")]
pub struct Pause {
    #[command(flatten)]
    format: Format,
}

/// Record agents again after `whodid pause`
#[derive(clap::Args)]
#[command(after_help = "Example: whodid resume")]
pub struct Resume {
    #[command(flatten)]
    format: Format,
}

exposed! {
    struct Recording {
        pub paused: bool,
    }
}

impl Pause {
    pub fn run(self) -> Result {
        Switches::of(&Places::of_user()?).pause()?;
        let text = "Paused. Sessions that work meanwhile will show a gap. `whodid resume` records again.";
        self.format.print(&Recording { paused: true }, |out, _| writeln!(out, "{text}"))
    }
}

impl Resume {
    pub fn run(self) -> Result {
        Switches::of(&Places::of_user()?).resume()?;
        self.format.print(&Recording { paused: false }, |out, _| writeln!(out, "Recording again."))
    }
}
