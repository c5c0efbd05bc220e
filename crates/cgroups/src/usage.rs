//! Reads what a cgroup and all below it use, in the same terms on either version.
//!
//! Each call reads only the files that it needs. One fails if the cgroup has gone, or if the kernel does not count that.

mod cpu;
mod io;
mod memory;
mod stalls;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use cpu::{CpuLimits, CpuModes, Throttling};
pub use io::DeviceIo;
pub use memory::Memory;
pub use stalls::{Stall, Stalls};

use crate::{Cgroup, Error, Result, Version, file, teardown};

impl Cgroup {
    /// The cgroups directly below this one, in order of name.
    pub fn children(&self) -> Result<Vec<Self>> {
        let directory = self.accounting_directory()?;
        let entries = fs::read_dir(&directory).map_err(|cause| Error::io("list", &directory, cause))?;
        let directories = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut children: Vec<_> =
            directories.filter_map(|entry| self.child(entry.file_name().to_str()?).ok()).collect();
        children.sort_unstable_by(|a, b| a.path().cmp(b.path()));
        Ok(children)
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn created_at(&self) -> Result<SystemTime> {
        let directory = self.accounting_directory()?;
        fs::metadata(&directory).and_then(|it| it.modified()).map_err(|cause| Error::io("examine", &directory, cause))
    }

    /// The ids of the processes in this cgroup and below it, except those outside our PID namespace.
    pub fn processes(&self) -> Result<Vec<i32>> {
        Ok(teardown::processes(&self.accounting_directory()?)?.into_iter().map(|pid| pid.as_raw_pid()).collect())
    }

    /// Each takes up a process id.
    pub fn threads(&self) -> Result<u64> {
        self.control("pids.current")?.number()
    }

    pub fn thread_limit(&self) -> Result<Option<u64>> {
        self.control("pids.max")?.limit()
    }

    /// Every runtime puts its containers into the memory controller's hierarchy, which is not so for all others.
    fn accounting_directory(&self) -> Result<PathBuf> {
        Ok(self.control_file("memory.stat")?.parent().map(Path::to_owned).unwrap_or_default())
    }

    fn is_v2(&self) -> bool {
        self.hierarchies.version() == Version::V2
    }

    fn control(&self, name: &str) -> Result<Control> {
        let path = self.control_file(name)?;
        Ok(Control { text: file::read(&path)?, path })
    }
}

/// A control file, read once.
struct Control {
    path: PathBuf,
    text: String,
}

impl Control {
    fn number(&self) -> Result<u64> {
        self.text.trim().parse().map_err(|_| self.lacks("a number"))
    }

    /// The first word, unless that lifts the limit: `max`, -1, or the largest whole number of pages.
    fn limit(&self) -> Result<Option<u64>> {
        const UNLIMITED: u64 = 1 << 62;
        match self.text.split_whitespace().next().unwrap_or_default() {
            "max" | "-1" => Ok(None),
            word => Ok(Some(word.parse().map_err(|_| self.lacks("a limit"))?).filter(|limit| *limit < UNLIMITED)),
        }
    }

    /// The number after `key`, in a file of `key number` lines.
    fn field(&self, key: &str) -> Result<u64> {
        let value = self.text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok());
        value.ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, what: &str) -> Error {
        Error::io(format!("find {what} in"), &self.path, std::io::ErrorKind::InvalidData)
    }
}
