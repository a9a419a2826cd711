//! A traced run is two processes. The front is the one that a shell waits for. The keeper does the
//! work, and stays for as long as any traced process does, since none can write without it.
//!
//! The keeper is the ancestor of them all, which Yama demands of whoever reads their memory. It has
//! a process session of its own, so that no terminal stops or ends it.

use super::process::Relay;
use super::{Run, exit_status};
use crate::failure::{Failure, Result};
use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, kill_process, wait};
use rustix::{io::Errno, pipe::PipeFlags, stdio};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

/// Marks the keeper, and names the front's pipe for the exit status.
const VARIABLE: &str = "WHODID_FRONT";

/// Plays this process's part, and returns the run's exit status.
pub async fn traced(run: Run) -> Result<u8> {
    match std::env::var(VARIABLE) {
        Ok(pipe) => keep(run, &pipe).await,
        Err(_) => front(),
    }
}

/// Runs this command line again, as the keeper.
fn front() -> Result<u8> {
    let (reader, _writer) =
        rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).map_err(io::Error::from)?;
    let (relay, mut reader) = (Relay::new()?, File::from(reader));
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(VARIABLE, reader.as_raw_fd().to_string());
    let mut keeper = command.spawn()?;
    let status = relay.until(Pid::from_child(&keeper), || {
        let (ended, mut early) = (keeper.try_wait()?, [0]);
        Ok(match reader.read_exact(&mut early) {
            Ok(()) => Some(Some(early[0].into())),
            Err(_) => ended.map(|ended| ended.code()),
        })
    })?;
    status.map(|status| status as u8).ok_or_else(|| {
        Failure::new("the tracer was killed", "what is left of the command can't change files; run it again")
    })
}

async fn keep(run: Run, pipe: &str) -> Result<u8> {
    let front = getppid();
    let mut pipe = File::options().write(true).open(format!("/proc/{}/fd/{pipe}", Pid::as_raw(front)))?;
    rustix::process::set_child_subreaper(Some(getpid())).map_err(io::Error::from)?;
    let mut recording = None;
    let guarded = run.guarded(|run, mut command| {
        recording = Some(run.recording());
        command.env_remove(VARIABLE);
        let child = run.spawn(command);
        // The command stays in the terminal's session. Only a process group's leader can't leave it.
        let _ = rustix::process::setsid();
        child
    });
    let status = exit_status(guarded.await);
    if has_survivors() {
        // Whoever reads our output must not wait for us.
        let null = File::options().read(true).write(true).open("/dev/null")?;
        stdio::dup2_stdin(&null)
            .and(stdio::dup2_stdout(&null))
            .and(stdio::dup2_stderr(&null))
            .map_err(io::Error::from)?;
        if let Some(front) = front.filter(|_| pipe.write_all(&[status]).is_ok() && getppid() == front) {
            // It looks at the pipe whenever a child may have ended.
            let _ = kill_process(front, Signal::CHILD);
        }
        while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
    }
    if let Some(recording) = recording {
        recording.ended().await;
    }
    Ok(status)
}

fn has_survivors() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_reaped)) => {}
            Ok(None) => return true,
            Err(_no_child) => return false,
        }
    }
}
