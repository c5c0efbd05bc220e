//! How full a filesystem is.

use std::io;
use std::path::Path;

use rustix::io::Errno;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Filesystem {
    /// Tells filesystems apart.
    pub device: u64,
    pub capacity: u64,
    /// To users other than root, so this and `used` can add up to less than the capacity.
    pub available: u64,
    pub used: u64,
    /// Zero if the filesystem makes them as needed, as btrfs does.
    pub inodes: u64,
    pub free_inodes: u64,
}

impl Filesystem {
    /// The one that holds `path`, or would hold it if it were made.
    pub fn of(path: &Path) -> io::Result<Self> {
        let examine = |path: &Path| Ok((rustix::fs::stat(path)?, rustix::fs::statvfs(path)?));
        let nearest = path.ancestors().map(examine).find(|found| !matches!(found, Err(Errno::NOENT)));
        let (stat, sizes) = nearest.unwrap_or(Err(Errno::NOENT))?;
        let bytes = |blocks: u64| blocks.saturating_mul(sizes.f_frsize);
        Ok(Self {
            device: stat.st_dev,
            capacity: bytes(sizes.f_blocks),
            available: bytes(sizes.f_bavail),
            used: bytes(sizes.f_blocks.saturating_sub(sizes.f_bfree)),
            inodes: sizes.f_files,
            free_inodes: sizes.f_ffree,
        })
    }
}
