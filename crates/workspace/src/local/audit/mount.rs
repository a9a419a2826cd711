//! What a scan may assume of the filesystem that it is on.

use std::os::fd::BorrowedFd;

#[derive(Clone, Copy, PartialEq)]
pub enum Mount {
    /// A folder's times change whenever its names do, so an unchanged folder is not listed again.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Local,
    /// Its files are the kernel's own, and reading one may have effects.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Kernel,
    /// Network, FUSE and FAT filesystems may leave a folder's times alone.
    Other,
}

impl Mount {
    #[cfg(target_os = "linux")]
    pub fn of(folder: BorrowedFd) -> Self {
        match rustix::fs::fstatfs(folder).map(|found| found.f_type as u32) {
            // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS
            Ok(
                0xef53 | 0x5846_5342 | 0x9123_683e | 0x0102_1994 | 0x794c_7630 | 0x2fc1_2fc1 | 0xf2f5_2010,
            ) => Self::Local,
            // proc, sysfs
            Ok(0x9fa0 | 0x6265_6572) => Self::Kernel,
            _ => Self::Other,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn of(_: BorrowedFd) -> Self {
        Self::Other
    }
}
