//! `whodid completions`: a script that has a shell complete whodid's commands and flags.

use crate::failure::Result;
use clap::CommandFactory;
use std::io::{self, Write};
use std::process::ExitCode;

/// Print the script that has a shell complete commands and flags
#[derive(clap::Args)]
#[command(
    after_help = "Example: whodid completions bash > ~/.local/share/bash-completion/completions/whodid"
)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result {
        // The generator panics if it can't write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Arguments::command(), "whodid", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
