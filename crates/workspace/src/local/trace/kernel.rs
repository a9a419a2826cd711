//! The system calls of tracing that no safe wrapper offers. All of whodid's `unsafe` is here.
//!
//! Each function makes one call, on descriptors that it borrows and memory that it owns or borrows
//! for the length of that call. The kernel keeps no pointer afterwards.

#![allow(unsafe_code)]

use libc::{c_int, c_long, seccomp_notif, seccomp_notif_resp};
use seccompiler::sock_filter;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP` of `linux/seccomp.h`.
const SYNC_WAKE_UP: libc::c_ulong = 1;
/// `F_SETSIG` of `asm-generic/fcntl.h`.
const F_SETSIG: c_int = 10;

fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
}

/// Puts `program` on this thread and all that it starts, for good. Returns the listener.
///
/// Once a call has been received, no signal but a fatal one interrupts it (Linux 5.19).
pub fn install(program: &[sock_filter]) -> io::Result<OwnedFd> {
    rustix::thread::set_no_new_privs(true)?;
    let len = program.len().try_into().map_err(io::Error::other)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
        | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
        | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `len` instructions in the kernel's layout, which it only reads.
    let listener = checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })?;
    // SAFETY: the call has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as c_int) })
}

/// Has a call and its answer run on one processor, which halves the wait (Linux 6.6).
pub fn wake_in_step(listener: BorrowedFd) -> io::Result<()> {
    // SAFETY: this request takes its flags by value.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) })
        .map(drop)
}

/// Takes the next call that is held.
pub fn receive(listener: BorrowedFd) -> io::Result<seccomp_notif> {
    let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
    let mut call = seccomp_notif { id: 0, pid: 0, flags: 0, data };
    // SAFETY: the request's number holds the size of `seccomp_notif`, and the kernel writes no more.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
    Ok(call)
}

/// Answers a call.
pub fn send(listener: BorrowedFd, mut answer: seccomp_notif_resp) -> io::Result<()> {
    // SAFETY: the request's number holds the size of `seccomp_notif_resp`, and the kernel reads no more.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) })
        .map(drop)
}

/// Copies from another thread's memory, and returns how many bytes that was.
pub fn read_memory(thread: u32, address: u64, into: &mut [u8]) -> io::Result<usize> {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    let remote = libc::iovec { iov_base: address as _, iov_len: into.len() };
    // SAFETY: the kernel writes only within `into`. It checks `remote`, which we never follow.
    let read = unsafe { libc::process_vm_readv(thread as _, &raw const local, 1, &raw const remote, 1, 0) };
    checked(read as c_long).map(|read| read as usize)
}

/// Takes a read lease until `file` is closed. That fails while anyone has it open for writing.
pub fn lease(file: BorrowedFd) -> io::Result<()> {
    // A writer that comes meanwhile raises a signal here. SIGIO would end us; SIGURG is ignored.
    for (request, value) in [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, libc::F_RDLCK)] {
        // SAFETY: both requests take an integer by value.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), request, value) })?;
    }
    Ok(())
}
