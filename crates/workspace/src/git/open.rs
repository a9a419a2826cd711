//! The one way in which a repository is opened.

use gix::open::{Options, Permissions, permissions};
use gix::sec::Permission;
use std::{io, path::Path};

/// Opens the repository whose top level, or whose Git folder, is `path`.
///
/// A hook inherits its client's environment, so `GIT_DIR`, `GIT_INDEX_FILE` and the other `GIT_*`
/// variables are ignored. The user's own settings are read. No program is started: gix is built
/// without the features that run filters, monitors and helpers.
pub fn open_repository(path: &Path) -> io::Result<gix::Repository> {
    let mut permissions = Permissions::isolated();
    permissions.config = permissions::Config { env: false, git_binary: false, ..permissions::Config::all() };
    permissions.env.home = Permission::Allow;
    permissions.env.xdg_config_home = Permission::Allow;
    // gix's own message names the path, which is host-only.
    let unreadable = |_| io::Error::other("the Git repository can't be opened");
    Options::isolated().permissions(permissions).open(path).map_err(unreadable)
}
