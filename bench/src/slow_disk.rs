//! A disk whose syncs are slow, and counted.
//!
//! A seccomp filter holds each sync until a thread here lets it go on. No other call leaves the
//! kernel, and it makes no difference whether a program goes through the C library.

#[allow(dead_code, reason = "the tracer's calls into the kernel, of which this needs three")]
// A link to the tracer's file, which a package then holds a copy of.
mod kernel;

use rustix::event::{PollFd, PollFlags, poll};
use seccompiler::sock_filter;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{num::NonZero, thread};

const SYNCS: [libc::c_long; 5] =
    [libc::SYS_fsync, libc::SYS_fdatasync, libc::SYS_syncfs, libc::SYS_sync_file_range, libc::SYS_msync];

/// Runs `work` on a thread where each sync takes `delay` longer, as it does in all the threads and
/// processes that this starts. `work` is given the count of their syncs.
pub fn with<T: Send>(delay: Duration, work: impl FnOnce(&AtomicU64) -> T + Send) -> T {
    let (count, (listeners, listener)) = (Arc::new(AtomicU64::new(0)), mpsc::channel());
    let counting = count.clone();
    thread::spawn(move || hold(listener.recv().unwrap(), delay, &counting));
    let filtered = || {
        listeners.send(kernel::install(&filter()).unwrap()).unwrap();
        work(&count)
    };
    thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

fn filter() -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: usize| sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let load_number = step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let tests = SYNCS.iter().enumerate();
    let tests =
        tests.map(|(place, &call)| step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, SYNCS.len() - place));
    let ends = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF].map(|end| step(libc::BPF_RET, end, 0));
    [load_number].into_iter().chain(tests).chain(ends).collect()
}

/// Syncs that are made together wait together. It ends with the last process that has the filter.
fn hold(listener: OwnedFd, delay: Duration, count: &AtomicU64) {
    let (listener, (held, due)) = (listener.as_fd(), mpsc::channel::<(Instant, u64)>());
    thread::scope(move |scope| {
        scope.spawn(move || {
            rustix::thread::set_current_timer_slack(NonZero::new(1)).unwrap();
            for (time, id) in due {
                thread::sleep(time.saturating_duration_since(Instant::now()));
                let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                // Its process may have been killed.
                let _ = kernel::send(listener, libc::seccomp_notif_resp { id, val: 0, error: 0, flags });
            }
        });
        let mut ready = [PollFd::new(&listener, PollFlags::IN)];
        while poll(&mut ready, None).is_err() || !ready[0].revents().contains(PollFlags::HUP) {
            if let Ok(call) = kernel::receive(listener) {
                count.fetch_add(1, Ordering::SeqCst);
                held.send((Instant::now() + delay, call.id)).unwrap();
            }
        }
    });
}
