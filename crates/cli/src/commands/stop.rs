//! How a command that stays running is stopped.

use std::io;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Stop {
    /// Stop when standard input closes, so that it never outlives the program that started it
    #[arg(long)]
    until_eof: bool,
}

impl Stop {
    /// From now on, Ctrl-C and SIGTERM end the returned future instead of the process.
    pub fn listen(&self) -> io::Result<impl Future<Output = ()> + use<>> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (until_eof, (open, closed)) = (self.until_eof, tokio::sync::oneshot::channel());
        if until_eof {
            std::thread::spawn(|| open.send(io::copy(&mut io::stdin(), &mut io::sink())));
        }
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = closed, if until_eof => {}
            }
        })
    }
}
