//! Runs the command as if whodid were not there: same terminal, streams, signals and exit status.

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
use signal_hook::low_level::siginfo::Cause;
use std::{fs, io, process::Child};

/// Signals that would end whodid before it has validated the run.
const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Returns the exit status as a shell gives it: 128 plus the number of a fatal signal.
pub fn run(spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<i32> {
    let relay = Relay::new()?;
    let child = Pid::from_child(&spawn()?);
    relay.until(child, || {
        // A traced run's orphans are our children too.
        while let Some((ended, status)) = wait(WaitOptions::NOHANG)? {
            if ended == child {
                let signal = status.terminating_signal().map(|signal| 128 + signal);
                return Ok(Some(status.exit_status().or(signal).unwrap_or(1)));
            }
        }
        Ok(None)
    })
}

/// Passes signals on to a child. Once there is one, they no longer end this process.
pub struct Relay(SignalsInfo<WithOrigin>);

impl Relay {
    pub fn new() -> io::Result<Self> {
        // Catching a signal that `nohup` or `&` has set to be ignored would undo that for the command.
        let ignored = ignored_signals();
        let caught = PASSED_ON.into_iter().filter(|signal| ignored & 1 << (signal - 1) == 0);
        SignalsInfo::new(caught.chain([SIGCHLD])).map(Self)
    }

    /// Asks `ending` after each signal.
    pub fn until<T>(
        mut self,
        child: Pid,
        mut ending: impl FnMut() -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        loop {
            if let Some(ending) = ending()? {
                return Ok(ending);
            }
            for origin in self.0.wait().filter(|origin| origin.signal != SIGCHLD) {
                // The terminal sends Ctrl-C and Ctrl-\ to the command itself.
                let is_typed =
                    matches!(origin.signal, SIGINT | SIGQUIT) && !matches!(origin.cause, Cause::Sent(_));
                if let Some(signal) = Signal::from_named_raw(origin.signal).filter(|_| !is_typed) {
                    // The child is not reaped yet, so its id is still its own. It may have changed its user.
                    let _ = kill_process(child, signal);
                }
            }
        }
    }
}

/// The status with which a shell answers a command that it can't start.
pub fn status_of(error: &io::Error) -> i32 {
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}

fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
