//! Whether the user should be told of the watcher. A hook can't tell them, so it leaves word.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

const SLOW: &str = "slow";
const TOLD: &str = "told";

/// Failing to leave word loses only the hint.
pub fn note_slow_scan(doors: &Path) {
    if !doors.join(SLOW).exists() {
        let _ = DirBuilder::new().mode(0o700).create(doors);
        let _ = fs::write(doors.join(SLOW), "");
    }
}

/// True once, after the first slow scan that no watcher in `doors` took.
pub fn take_hint(doors: &Path) -> bool {
    doors.join(SLOW).exists() && fs::File::create_new(doors.join(TOLD)).is_ok()
}
