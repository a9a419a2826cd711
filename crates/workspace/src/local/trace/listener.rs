//! Receives the calls that the filter holds, and answers them.

use super::decode::Decoder;
use super::kernel;
use super::links::HardLinks;
use super::syscalls::{Shape, shape_of};
use super::tracee::{Miss, OwnView, Tracee};
use crate::{Aim, Answer, Attempt, Caller};
use rustix::event::{PollFd, PollFlags, poll};
use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{fs, io};

/// A thread that is still busy this long after its answer has gone on to other work.
const LONGEST_CALL: Duration = Duration::from_secs(2);

pub struct Listener {
    descriptor: Arc<OwnedFd>,
    own: OwnView,
    links: HardLinks,
    /// Each thread's latest call, while anyone waits for it to be done.
    latest: HashMap<u32, Weak<HeldCall>>,
    has_started: bool,
}

struct HeldCall {
    listener: Arc<OwnedFd>,
    id: u64,
    tracee: Tracee,
    data: libc::seccomp_data,
    answered: OnceLock<Instant>,
    /// Its thread has made another call since.
    is_overtaken: AtomicBool,
}

impl Listener {
    pub fn new(descriptor: OwnedFd, own: OwnView, links: HardLinks) -> Self {
        // An older kernel is only slower.
        let _ = kernel::wake_in_step(descriptor.as_fd());
        Self { descriptor: descriptor.into(), own, links, latest: HashMap::new(), has_started: false }
    }

    /// `None` once no process has the filter.
    fn receive(&self) -> io::Result<Option<libc::seccomp_notif>> {
        let mut ready = [PollFd::new(&self.descriptor, PollFlags::IN)];
        poll(&mut ready, None)?;
        ready[0]
            .revents()
            .contains(PollFlags::IN)
            .then(|| kernel::receive(self.descriptor.as_fd()))
            .transpose()
    }

    /// `None` if the call can change no file, and has been answered.
    fn attempt(&mut self, libc::seccomp_notif { id, pid, data, .. }: libc::seccomp_notif) -> Option<Attempt> {
        let (listener, tracee) = (self.descriptor.clone(), Tracee(pid));
        let (answered, is_overtaken) = Default::default();
        let call = Arc::new(HeldCall { listener, id, tracee, data, answered, is_overtaken });
        if let Some(earlier) = self.latest.insert(pid, Arc::downgrade(&call)).and_then(|call| call.upgrade())
        {
            earlier.is_overtaken.store(true, Ordering::Relaxed);
        }
        if self.latest.len() == self.latest.capacity() {
            self.latest.retain(|_, call| call.strong_count() > 0);
            self.latest.reserve(self.latest.len());
        }
        let aim = match shape_of(&data) {
            None => Err(Miss::Unseen),
            // Programs then do without, as on a kernel that has none.
            Some(Shape::Ring) => {
                call.reply(Some(libc::ENOSYS));
                return None;
            }
            // Any later program inherits only what was opened under the trace.
            Some(Shape::Exec) if std::mem::replace(&mut self.has_started, true) => Err(Miss::Harmless),
            Some(shape) => {
                Decoder { tracee, arguments: data.args, own: &mut self.own, links: &mut self.links }
                    .aim(shape)
            }
        };
        match aim {
            Ok(aim) => Some(Attempt { aim, caller: call }),
            Err(Miss::Unseen) => Some(Attempt { aim: Aim::Unseen, caller: call }),
            Err(Miss::Harmless) => {
                call.answer(Answer::Proceed);
                None
            }
        }
    }
}

impl Iterator for Listener {
    type Item = io::Result<Attempt>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.receive() {
                Ok(None) => return None,
                Ok(Some(call)) => {
                    if let Some(attempt) = self.attempt(call) {
                        return Some(Ok(attempt));
                    }
                }
                // A signal came to us, or to the caller before its call was received.
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::NotFound) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl HeldCall {
    /// With no `errno`, the call runs.
    fn reply(&self, errno: Option<i32>) {
        if self.answered.set(Instant::now()).is_ok() {
            let flags = if errno.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
            let answer = libc::seccomp_notif_resp { id: self.id, val: 0, error: -errno.unwrap_or(0), flags };
            // This fails only if the caller has been killed.
            let _ = kernel::send(self.listener.as_fd(), answer);
        }
    }
}

impl Caller for HeldCall {
    fn answer(&self, answer: Answer) {
        self.reply(match answer {
            Answer::Proceed => None,
            Answer::Agree => Some(0),
            Answer::Forbidden => Some(libc::EACCES),
            Answer::OverBudget => Some(libc::EDQUOT),
            Answer::Unrecordable => Some(libc::EIO),
        });
    }

    fn is_done(&self) -> bool {
        let Some(answered) = self.answered.get() else { return false };
        if self.is_overtaken.load(Ordering::Relaxed) {
            return true;
        }
        // This names the call in which a thread sleeps, and none for a thread that runs.
        match fs::read_to_string(self.tracee.entry("syscall")).map_err(Miss::from) {
            Ok(state) if !state.starts_with("running") => {
                let [first, second, third, ..] = self.data.args;
                !state.starts_with(&format!("{} {first:#x} {second:#x} {third:#x} ", self.data.nr))
            }
            Err(Miss::Harmless) => true,
            Ok(_) | Err(Miss::Unseen) => answered.elapsed() > LONGEST_CALL,
        }
    }

    fn variables(&self, names: &[String]) -> Vec<(String, String)> {
        let environment = fs::read(self.tracee.entry("environ")).unwrap_or_default();
        let pairs = environment
            .split(|&byte| byte == 0)
            .filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='));
        let wanted = pairs.filter(|(name, _)| names.iter().any(|wanted| wanted == name));
        wanted.map(|(name, value)| (name.into(), value.into())).collect()
    }
}

impl Drop for HeldCall {
    fn drop(&mut self) {
        self.answer(Answer::Unrecordable);
    }
}
