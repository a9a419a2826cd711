//! The tracer for Linux: a seccomp filter holds each call that may change a file until we answer.

mod decode;
mod holders;
mod kernel;
mod links;
mod listener;
mod roots;
mod syscalls;
mod terrain;
mod tracee;

use crate::{Launch, Trace, Tracer};
use std::os::{fd::OwnedFd, unix::ffi::OsStrExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::{env, io, thread};
use whodid_events::CanonicalPath;

const SCRATCH: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/run"];
/// Each variable that names such a folder, and where that is in the home folder without it.
const USER_SCRATCH: [(&str, &str); 5] = [
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_STATE_HOME", ".local/state"),
    ("npm_config_cache", ".npm"),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("CCACHE_DIR", ".ccache"),
];
const CARGO_SCRATCH: [&str; 3] = ["registry", "git", ".*-cache*"];

/// Traces through seccomp user notification, without privileges. It needs Linux 5.19.
#[derive(Debug, Clone, Copy)]
pub struct LocalTracer;

impl Tracer for LocalTracer {
    fn start(&self, workspace: &CanonicalPath) -> io::Result<Trace> {
        let own = tracee::OwnView::new(workspace)?;
        let terrain = Arc::new(terrain::LocalTerrain::new(workspace));
        let (descriptor, launch) = filtered_thread()?;
        let attempts = listener::Listener::new(descriptor, own, links::HardLinks::new(terrain.clone()));
        Ok(Trace { launch, attempts: Box::new(attempts), terrain })
    }

    fn knock(&self, word: &Path) -> bool {
        let path = CanonicalPath::new(decode::DOOR).join(word.as_os_str().as_bytes());
        std::fs::create_dir(path.as_path()).is_ok()
    }

    fn scratch(&self) -> Vec<PathBuf> {
        let named = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let own = |(variable, usual)| named(variable).or_else(|| Some(env::home_dir()?.join(usual)));
        let cargo = own(("CARGO_HOME", ".cargo")).map(|cargo| CARGO_SCRATCH.map(|name| cargo.join(name)));
        let folders = SCRATCH.map(PathBuf::from).into_iter().chain(named("TMPDIR"));
        folders.chain(USER_SCRATCH.into_iter().filter_map(own)).chain(cargo.into_iter().flatten()).collect()
    }
}

/// A filter is a thread's own, and passes to the processes that it starts. So one thread takes it
/// on, starts the command and ends, and the rest of this process is never traced.
fn filtered_thread() -> io::Result<(OwnedFd, Launch)> {
    let program = syscalls::filter().map_err(io::Error::other)?;
    let ((installed, listener), (order, ordered)) = (mpsc::channel(), mpsc::channel::<Command>());
    let thread = thread::Builder::new().name("whodid-launch".into()).spawn(move || {
        let _ = installed.send(kernel::install(&program));
        ordered.recv().map_err(io::Error::other)?.spawn()
    })?;
    let launch = move |command| {
        let _ = order.send(command);
        thread.join().unwrap_or(Err(io::ErrorKind::Other.into()))
    };
    Ok((listener.recv().map_err(io::Error::other)??, Box::new(launch)))
}
