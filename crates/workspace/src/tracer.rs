//! The port through which the ledger learns what a process tree is about to write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{io, sync::Arc};
use whodid_events::CanonicalPath;

/// Holds each call of a process tree that may change a file, until the ledger has answered it.
///
/// The methods of this port block.
pub trait Tracer: Send + Sync + 'static {
    /// Prepares the trace of one command. It fails with [`io::ErrorKind::ResourceBusy`] if this
    /// process is traced itself.
    fn start(&self, workspace: &CanonicalPath) -> io::Result<Trace>;

    /// Sends [`Aim::Knock`] to whoever traces this process, and waits. Returns whether one agreed.
    fn knock(&self, word: &Path) -> bool;

    /// The folders in which programs keep temporary files and caches.
    fn scratch(&self) -> Vec<PathBuf>;
}

/// The parts of one trace.
pub struct Trace {
    /// Starts the command. Somebody must be answering `attempts` by then.
    pub launch: Launch,
    /// Ends when the last traced process has.
    pub attempts: Box<dyn Iterator<Item = io::Result<Attempt>> + Send>,
    /// What is known of the places that attempts name.
    pub terrain: Arc<dyn Terrain>,
}

/// Starts a command whose whole process tree is traced.
pub type Launch = Box<dyn FnOnce(Command) -> io::Result<Child> + Send + Sync>;

/// A call that waits for its answer. Whether it then succeeds is never told.
pub struct Attempt {
    /// What it would do.
    pub aim: Aim,
    /// Who made it. If this is dropped with no answer, the call fails.
    pub caller: Arc<dyn Caller>,
}

/// What a call would do.
#[derive(Debug)]
pub enum Aim {
    /// It would change these paths.
    Touch(Vec<Touch>),
    /// It would rename the first, and all below it, to the second.
    Move(Touch, Touch),
    /// It would trade the two.
    Swap(Touch, Touch),
    /// A traced process has a word for the ledger.
    Knock(PathBuf),
    /// That can't be told.
    Unseen,
}

/// One path that a call would change.
#[derive(Debug, Clone)]
pub struct Touch {
    /// Where.
    pub path: CanonicalPath,
    /// How.
    pub act: Act,
    /// Whether a folder is there, or is to be.
    pub is_folder: bool,
    /// The length of what is there; `None` if nothing is.
    pub size: Option<u64>,
}

/// How a call would change a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Act {
    /// It changes the bytes of the file that is there.
    Write,
    /// It starts the command with the file open for writing.
    Inherit,
    /// It changes permission bits.
    Chmod,
    /// It makes something where nothing is.
    Create,
    /// It makes a private file under a name that must be free, as `mkstemp` does.
    Draft,
    /// It removes what is there.
    Remove,
    /// It moves what is there away.
    Leave,
    /// It moves something here.
    Arrive,
}

/// The thread behind one call.
pub trait Caller: Send + Sync {
    /// Lets the call go on, or ends it. Only the first answer counts.
    fn answer(&self, answer: Answer);

    /// Whether the call is certain to have had its effect, or to have failed.
    fn is_done(&self) -> bool;

    /// The values that the thread's environment has for any of `names`.
    fn variables(&self, names: &[String]) -> Vec<(String, String)>;
}

/// What becomes of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// It runs as if it had never been held.
    Proceed,
    /// It succeeds without running. This agrees to a knock.
    Agree,
    /// It fails with `EACCES`.
    Forbidden,
    /// It fails with `EDQUOT`.
    OverBudget,
    /// It fails with `EIO`.
    Unrecordable,
}

/// What is known of paths, apart from their content.
pub trait Terrain: Send + Sync {
    /// What kind of place `path` is. Ignore rules and Git's index count as they were when first needed.
    fn ground(&self, path: &CanonicalPath, is_folder: bool) -> Ground;

    /// The files that Git tracks now in these ignored folders.
    fn tracked_in(&self, folders: &BTreeSet<CanonicalPath>) -> BTreeSet<CanonicalPath>;

    /// Whether any process may hold the file at `path` open or mapped for writing. This is quick.
    fn is_open(&self, path: &CanonicalPath) -> bool;

    /// Whether a traced process may be among those that do.
    fn is_open_in_trace(&self, path: &CanonicalPath) -> bool;

    /// The others among them; `None` if nobody holds the file.
    fn outsiders(&self, path: &CanonicalPath) -> Option<Outsiders>;
}

/// The untraced processes that hold a file open for writing, at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outsiders {
    /// How many write calls each process has made so far, to any file. Those with none are left out.
    Counted(BTreeMap<u32, u64>),
    /// One of them can't be watched, or has the file mapped.
    Uncounted,
}

impl Default for Outsiders {
    fn default() -> Self {
        Self::Counted(BTreeMap::new())
    }
}

impl Outsiders {
    /// Whether any may have written to the file between this moment and a `later` one.
    pub fn may_have_written(&self, later: &Self) -> bool {
        self != later || *self == Self::Uncounted
    }
}

/// The kinds of place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ground {
    /// Any other.
    Plain,
    /// This ignored folder, or something in it that Git does not track.
    Ignored(CanonicalPath),
    /// A part of a Git folder that changes in everyday use.
    Git,
    /// The kernel's own, such as `/dev` and `/proc`.
    Kernel,
}

/// The tracer of a system that has none.
#[derive(Debug, Clone, Copy)]
pub struct NoTracer;

impl Tracer for NoTracer {
    fn start(&self, _: &CanonicalPath) -> io::Result<Trace> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn knock(&self, _: &Path) -> bool {
        false
    }

    fn scratch(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
