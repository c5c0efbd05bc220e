//! Kills everything in a cgroup's subtree, and removes it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::error::if_present;
use crate::{Cgroup, Error, Result, file};

/// A process with much memory, or much to write back, takes seconds to die.
const KILL_LIMIT: Duration = Duration::from_secs(30);
/// A task in uninterruptible sleep never freezes; the others are killed without waiting longer for it.
const FREEZE_LIMIT: Duration = Duration::from_secs(1);
/// A cgroup stays busy for a moment after its last process has been reaped.
const REMOVE_LIMIT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

impl Cgroup {
    /// Kills every process in this cgroup and below it, however fast they fork, and returns once all are dead.
    pub fn kill(&self) -> Result<()> {
        self.refuse_root()?;
        let tracker = self.tracker()?;
        let emptied = wait_until(KILL_LIMIT, || {
            let is_empty = if_present(tracker.is_empty())?.unwrap_or(true);
            if !is_empty {
                if_present(tracker.kill())?;
            }
            Ok(is_empty)
        })?;
        emptied.then_some(()).ok_or_else(|| Error::StillPopulated { cgroup: self.path().into(), waited: KILL_LIMIT })
    }

    /// Removes this cgroup and all below it, which must hold no processes. It is fine if it is already gone.
    pub fn remove(&self) -> Result<()> {
        self.refuse_root()?;
        for (_, directory) in self.directories() {
            // Most cgroups have no children, and are not worth listing.
            let removed = || Ok(remove_directory(&directory)? || remove_subtree(&directory)?);
            if !wait_until(REMOVE_LIMIT, removed)? {
                return Err(Error::io("remove", &directory, io::Error::other("it still holds processes")));
            }
        }
        Ok(())
    }

    /// Whether any process is in it or below it.
    pub fn is_populated(&self) -> Result<bool> {
        Ok(if_present(self.tracker()?.is_empty())? == Some(false))
    }

    fn refuse_root(&self) -> Result<()> {
        match self.path() {
            root @ "/" => Err(Error::invalid("cgroup path", root, "the root cannot be killed or removed")),
            _ => Ok(()),
        }
    }

    fn tracker(&self) -> Result<Tracker> {
        if let Some(directory) = self.v2_directory() {
            return Ok(Tracker::V2(directory));
        }
        let freezer = self.hierarchies.iter().find(|hierarchy| hierarchy.has_v1_controller("freezer"));
        Ok(Tracker::V1Freezer(self.directory_in(freezer.ok_or_else(|| self.no_controller("freezer"))?)))
    }
}

/// The cgroup's directory in the one hierarchy through which its processes are found and stopped.
enum Tracker {
    V2(PathBuf),
    V1Freezer(PathBuf),
}

impl Tracker {
    fn is_empty(&self) -> Result<bool> {
        match self {
            Self::V2(directory) => Ok(file::read_counter(&directory.join("cgroup.events"), "populated")? == 0),
            Self::V1Freezer(directory) => Ok(processes(directory)?.is_empty()),
        }
    }

    fn kill(&self) -> Result<()> {
        // cgroup.kill came with Linux 5.14.
        if let Self::V2(directory) = self
            && if_present(file::write(&directory.join("cgroup.kill"), "1"))?.is_some()
        {
            return Ok(());
        }
        self.kill_frozen()
    }

    /// Frozen processes can neither fork nor exit, so the list of them is complete and its PIDs are not reused.
    fn kill_frozen(&self) -> Result<()> {
        let (directory, control, frozen, thawed) = match self {
            Self::V2(directory) => (directory, "cgroup.freeze", "1", "0"),
            Self::V1Freezer(directory) => (directory, "freezer.state", "FROZEN", "THAWED"),
        };
        file::write(&directory.join(control), frozen)?;
        let killed = wait_until(FREEZE_LIMIT, || self.is_frozen()).and_then(|_| {
            processes(directory)?.into_iter().try_for_each(|pid| match kill_process(pid, Signal::KILL) {
                Ok(()) | Err(Errno::SRCH) => Ok(()),
                Err(cause) => Err(Error::io("kill a process in", directory, cause)),
            })
        });
        // On v1 a frozen process does not die, and a child cgroup may have been frozen by itself.
        for cgroup in subtree(directory)? {
            if_present(file::write(&cgroup.join(control), thawed))?;
        }
        killed
    }

    fn is_frozen(&self) -> Result<bool> {
        match self {
            Self::V2(directory) => Ok(file::read_counter(&directory.join("cgroup.events"), "frozen")? == 1),
            Self::V1Freezer(directory) => Ok(file::read(&directory.join("freezer.state"))?.trim() == "FROZEN"),
        }
    }
}

/// The processes in and below `directory`, except those outside our PID namespace.
pub(crate) fn processes(directory: &Path) -> Result<Vec<Pid>> {
    let mut pids = Vec::new();
    for cgroup in subtree(directory)? {
        let list = match file::read(&cgroup.join("cgroup.procs")) {
            // A threaded cgroup's processes are listed by its parent.
            Err(error) if error.is_absent() || error.errno() == Some(Errno::OPNOTSUPP) => continue,
            list => list?,
        };
        pids.extend(list.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)));
    }
    Ok(pids)
}

/// `directory` and every cgroup below it, parents first.
fn subtree(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut unlisted = vec![directory.to_owned()];
    while let Some(cgroup) = unlisted.pop() {
        let entries = if_present(fs::read_dir(&cgroup).map_err(|cause| Error::io("list", &cgroup, cause)))?;
        let entries = entries.into_iter().flatten().map_while(io::Result::ok);
        unlisted.extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
        found.push(cgroup);
    }
    Ok(found)
}

/// False if some cgroup in it is busy.
fn remove_subtree(directory: &Path) -> Result<bool> {
    subtree(directory)?.iter().rev().try_fold(true, |all, cgroup| Ok(remove_directory(cgroup)? && all))
}

/// False if it is busy: it has children or processes.
fn remove_directory(directory: &Path) -> Result<bool> {
    match rustix::fs::rmdir(directory) {
        Ok(()) | Err(Errno::NOENT | Errno::NODEV) => Ok(true),
        Err(Errno::BUSY) => Ok(false),
        Err(cause) => Err(Error::io("remove", directory, cause)),
    }
}

/// False if `limit` passed first. v1 sends no notice of these changes, and v2 at most one in 10 ms, so this asks.
fn wait_until(limit: Duration, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    while !is_done()? {
        if start.elapsed() > limit {
            return Ok(false);
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use crate::{Hierarchies, file};

    #[test]
    fn the_freezer_does_the_job_on_a_kernel_without_cgroup_kill() {
        minke_testbed::isolated(|| {
            let pod = Hierarchies::discover().unwrap().cgroup("/pod").unwrap();
            let container = pod.child("container").unwrap();
            container.create().unwrap();
            let mut process = Command::new("sleep").arg("1000").spawn().unwrap();
            for (_, directory) in container.directories() {
                file::write(&directory.join("cgroup.procs"), &process.id().to_string()).unwrap();
            }
            let tracker = pod.tracker().unwrap();
            tracker.kill_frozen().unwrap();
            assert_eq!(process.wait().unwrap().signal(), Some(9));
            assert!(!tracker.is_frozen().unwrap());
        });
    }
}
