//! The system calls that can change a file, and the filter that holds them.

use crate::Leaf;
use libc::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp};
use seccompiler::{SeccompCondition, SeccompFilter, SeccompRule};

/// Where a call has a path: the numbers of its arguments for a folder's descriptor and for a name.
/// With no descriptor the name starts at the current folder. With no name it is the descriptor's file.
#[derive(Clone, Copy)]
pub struct Place {
    pub folder: Option<usize>,
    pub name: Option<usize>,
}

/// What a call does, and in which arguments it says so.
#[derive(Clone, Copy)]
pub enum Shape {
    /// The flags are in this argument, and the mode in the next.
    Open(Place, usize),
    /// The flags and the mode are in the `open_how` that this argument points to.
    OpenHow(Place, usize),
    /// An open with these flags.
    OpenAs(Place, c_int),
    Mkdir(Place),
    Make(Place),
    Link(Place, Place),
    Remove(Place),
    Rename(Place, Place, Option<usize>),
    /// Setting an extended attribute counts, since an access list sets permission bits too.
    Chmod(Place, Leaf),
    /// It clears a file's set-user-id and set-group-id bits.
    Chown(Place, Leaf),
    /// An open by a handle, which names no path. The flags are in this argument.
    OpenHandle(usize),
    /// It makes a socket, if the address is a path.
    Bind,
    Exec,
    /// It changes no file, but may change where paths lead.
    Reroot,
    /// What goes through an `io_uring` passes no filter.
    Ring,
}

const fn at(folder: usize, name: usize) -> Place {
    Place { folder: Some(folder), name: Some(name) }
}

const fn named(name: usize) -> Place {
    Place { folder: None, name: Some(name) }
}

const DESCRIPTOR: Place = Place { folder: Some(0), name: None };
/// These have one number on every architecture.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;

/// Calls that write through a descriptor need no entry, since its open had one. `fchown` has none
/// either: archivers make it for every file, and it changes a mode only if that is set-id.
const SHAPES: &[(c_long, Shape)] = &[
    (SYS_openat, Shape::Open(at(0, 1), 2)),
    (SYS_openat2, Shape::OpenHow(at(0, 1), 2)),
    (SYS_truncate, Shape::OpenAs(named(0), O_WRONLY)),
    (SYS_mkdirat, Shape::Mkdir(at(0, 1))),
    (SYS_mknodat, Shape::Make(at(0, 1))),
    (SYS_symlinkat, Shape::Make(at(1, 2))),
    (SYS_linkat, Shape::Link(at(0, 1), at(2, 3))),
    (SYS_unlinkat, Shape::Remove(at(0, 1))),
    (SYS_renameat2, Shape::Rename(at(0, 1), at(2, 3), Some(4))),
    (SYS_fchmod, Shape::Chmod(DESCRIPTOR, Leaf::Follow)),
    (SYS_fchmodat, Shape::Chmod(at(0, 1), Leaf::Follow)),
    (SYS_FCHMODAT2, Shape::Chmod(at(0, 1), Leaf::Follow)),
    (SYS_setxattr, Shape::Chmod(named(0), Leaf::Follow)),
    (SYS_lsetxattr, Shape::Chmod(named(0), Leaf::Keep)),
    (SYS_fsetxattr, Shape::Chmod(DESCRIPTOR, Leaf::Follow)),
    (SYS_SETXATTRAT, Shape::Chmod(at(0, 1), Leaf::Follow)),
    (SYS_fchownat, Shape::Chown(at(0, 1), Leaf::Follow)),
    (SYS_open_by_handle_at, Shape::OpenHandle(2)),
    (SYS_bind, Shape::Bind),
    (SYS_execve, Shape::Exec),
    (SYS_unshare, Shape::Reroot),
    (SYS_setns, Shape::Reroot),
    (SYS_chroot, Shape::Reroot),
    (SYS_pivot_root, Shape::Reroot),
    (SYS_io_uring_setup, Shape::Ring),
];

/// The architecture's `AUDIT_ARCH_*`, and the older calls that it still has.
#[cfg(target_arch = "x86_64")]
const NATIVE: (u32, &[(c_long, Shape)]) = (
    0xc000_003e,
    &[
        (SYS_open, Shape::Open(named(0), 1)),
        (SYS_creat, Shape::OpenAs(named(0), O_WRONLY | O_CREAT)),
        (SYS_mkdir, Shape::Mkdir(named(0))),
        (SYS_mknod, Shape::Make(named(0))),
        (SYS_symlink, Shape::Make(named(1))),
        (SYS_link, Shape::Link(named(0), named(1))),
        (SYS_unlink, Shape::Remove(named(0))),
        (SYS_rmdir, Shape::Remove(named(0))),
        (SYS_rename, Shape::Rename(named(0), named(1), None)),
        (SYS_renameat, Shape::Rename(at(0, 1), at(2, 3), None)),
        (SYS_chmod, Shape::Chmod(named(0), Leaf::Follow)),
        (SYS_chown, Shape::Chown(named(0), Leaf::Follow)),
        (SYS_lchown, Shape::Chown(named(0), Leaf::Keep)),
    ],
);
#[cfg(target_arch = "aarch64")]
const NATIVE: (u32, &[(c_long, Shape)]) = (0xc000_00b7, &[(38, Shape::Rename(at(0, 1), at(2, 3), None))]);

/// An open with none of these changes nothing.
pub const WRITE_FLAGS: [c_int; 4] = [O_WRONLY, O_RDWR, O_CREAT, O_TRUNC];

/// `None` for a call of another architecture, such as a 32-bit program's.
pub fn shape_of(call: &seccomp_data) -> Option<Shape> {
    let mut shapes = SHAPES.iter().chain(NATIVE.1).filter(|_| call.arch == NATIVE.0);
    shapes.find(|(number, _)| *number == c_long::from(call.nr)).map(|(_, shape)| *shape)
}

/// The program that holds those calls, and every call of another architecture.
pub fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let has = |argument: usize, flag: c_int| {
        let is_set = SeccompCmpOp::MaskedEq(flag as u64);
        let condition = SeccompCondition::new(argument as u8, SeccompCmpArgLen::Dword, is_set, flag as u64)?;
        SeccompRule::new(vec![condition])
    };
    let rules = SHAPES.iter().chain(NATIVE.1).map(|&(number, shape)| match shape {
        Shape::Open(_, flags) | Shape::OpenHandle(flags) => {
            Ok((number, WRITE_FLAGS.iter().map(|&flag| has(flags, flag)).collect::<Result<_, _>>()?))
        }
        _ => Ok((number, Vec::new())),
    });
    let (rules, arch) = (rules.collect::<Result<_, _>>()?, std::env::consts::ARCH.try_into()?);
    let mut program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::KillProcess, arch)?.try_into()?;
    // The compiler has no action that notifies, so killing stands in for it up to here.
    for step in &mut program {
        if (u32::from(step.code), step.k) == (BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS) {
            step.k = SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(program)
}
