//! How one process puts a question to the resident one, over a private socket.
//!
//! The resident process greets first, and only a caller of its own kin goes on. Whatever fails, the
//! caller gets no answer in a short time, and does the work itself.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockAddr, SockRef, Socket, Type};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The pause after a call that could not be accepted, as when descriptors have run out.
const BREATHER: Duration = Duration::from_millis(200);
/// A caller that says nothing for so long is dropped.
const SILENCE: Duration = Duration::from_secs(5);

/// Most questions and answers fit, and so take one read.
const USUAL: usize = 16 << 10;

/// One socket of the resident process.
#[derive(Debug, Clone)]
pub struct Door {
    folder: PathBuf,
    name: &'static str,
}

/// How long a caller waits.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// A resident process that does not greet within this time counts as hung.
    pub greeting: Duration,
    /// For the answer of one that keeps greeting.
    pub answer: Duration,
}

/// A door that is being answered. Dropping it waits for the answers that are under way.
pub struct OpenDoor {
    listener: UnixListener,
    /// The folder may be renamed, so it is held.
    folder: File,
    name: &'static str,
    porter: Option<JoinHandle<()>>,
}

impl Door {
    /// The socket `name` in `folder`, which only its owner may enter.
    pub fn new(folder: PathBuf, name: &'static str) -> Self {
        Self { folder, name }
    }

    /// Sends the parts of one question. `kin` holds all that must be the same in both processes.
    pub fn ask(&self, kin: impl FnOnce() -> Vec<u8>, parts: &[&[u8]], patience: Patience) -> Option<Vec<u8>> {
        let (began, mut line) = (Instant::now(), self.connect(patience.greeting).ok()?);
        (greeting(&kin()).ok()? == read_greeting(&line).ok()?).then_some(())?;
        parts.iter().try_for_each(|part| line.write_all(part)).ok()?;
        line.shutdown(Shutdown::Write).ok()?;
        let mut answer = Vec::with_capacity(USUAL);
        while let Err(error) = line.read_to_end(&mut answer) {
            let is_at_work = error.kind() == ErrorKind::WouldBlock
                && began.elapsed() < patience.answer
                && self.connect(patience.greeting).and_then(|other| read_greeting(&other)).is_ok();
            is_at_work.then_some(())?;
        }
        Some(answer)
    }

    /// Answers each question on a thread of its own. The caller makes sure that it is the only one to.
    pub fn open(
        &self,
        kin: &[u8],
        answer: impl Fn(&[u8]) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> io::Result<OpenDoor> {
        let (folder, greeting) = (File::open(&self.folder)?, greeting(kin)?);
        let address = address(&folder, self.name);
        // If one that was left behind stays, binding says why.
        let _ = fs::remove_file(&address);
        let listener = UnixListener::bind(address)?;
        let accepting = listener.try_clone()?;
        let porter = thread::Builder::new().spawn(move || admit(&accepting, &greeting, &answer))?;
        Ok(OpenDoor { listener, folder, name: self.name, porter: Some(porter) })
    }

    fn connect(&self, timeout: Duration) -> io::Result<UnixStream> {
        // To the kernel, zero means for ever.
        let timeout = Some(timeout.max(Duration::from_micros(1)));
        let folder = File::open(&self.folder)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_read_timeout(timeout)?;
        // This also bounds connecting, which waits once a stopped process's backlog is full.
        socket.set_write_timeout(timeout)?;
        socket.connect(&SockAddr::unix(address(&folder, self.name))?)?;
        Ok(socket.into())
    }
}

impl Drop for OpenDoor {
    fn drop(&mut self) {
        // A socket that stays behind only refuses callers.
        let _ = fs::remove_file(address(&self.folder, self.name));
        if SockRef::from(&self.listener).shutdown(Shutdown::Both).is_ok() {
            let _ = self.porter.take().map(JoinHandle::join);
        }
    }
}

fn admit(listener: &UnixListener, greeting: &[u8], answer: &(dyn Fn(&[u8]) -> Option<Vec<u8>> + Sync)) {
    thread::scope(|scope| {
        for line in listener.incoming() {
            match line {
                Ok(line) if (&line).write_all(greeting).is_ok() => {
                    // A caller who is dropped does the work itself.
                    let _ = thread::Builder::new().spawn_scoped(scope, move || serve(line, answer));
                }
                Ok(_) => {}
                // The listener was shut down.
                Err(error) if error.kind() == ErrorKind::InvalidInput => return,
                Err(_) => thread::sleep(BREATHER),
            }
        }
    });
}

fn serve(mut line: UnixStream, answer: &dyn Fn(&[u8]) -> Option<Vec<u8>>) -> io::Result<()> {
    line.set_read_timeout(Some(SILENCE))?;
    line.set_write_timeout(Some(SILENCE))?;
    let mut question = Vec::with_capacity(USUAL);
    line.read_to_end(&mut question)?;
    // A caller who has hung up has gone on alone, and may be far ahead by now.
    let has_hung_up = poll(&mut [PollFd::new(&line, PollFlags::HUP)], Some(&Timespec::default()))? > 0;
    if has_hung_up { Ok(()) } else { line.write_all(&answer(&question).unwrap_or_default()) }
}

/// A socket's path may have about 100 bytes, and a store's folder can have more.
fn address(folder: &File, name: &str) -> PathBuf {
    Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name)
}

/// Kin are also of one version and one user, and see the same files under the same names.
fn greeting(kin: &[u8]) -> io::Result<[u8; 32]> {
    let (mounts, top) = (fs::metadata("/proc/self/ns/mnt")?, fs::metadata("/")?);
    let view = [mounts.ino(), top.dev(), top.ino(), rustix::process::geteuid().as_raw().into()];
    let mut hasher = blake3::Hasher::new();
    hasher.update(view.map(u64::to_le_bytes).as_flattened()).update(env!("CARGO_PKG_VERSION").as_bytes());
    Ok(hasher.update(&[0]).update(kin).finalize().into())
}

fn read_greeting(mut line: &UnixStream) -> io::Result<[u8; 32]> {
    let mut greeting = [0; 32];
    line.read_exact(&mut greeting).map(|()| greeting)
}
