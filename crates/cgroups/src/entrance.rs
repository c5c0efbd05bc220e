//! Puts a new process in a cgroup without writing to `cgroup.procs`.
//!
//! Such a write takes a machine-wide lock that waits out an RCU grace period, about 20 ms. Being born in a cgroup (v2)
//! and moving only the calling thread (v1) do not.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};

use crate::{Cgroup, Error, Result, file};

/// The open way into a cgroup. It needs no paths, so it works from another root. Its descriptors close on exec.
#[derive(Debug)]
pub struct Entrance {
    v2_directory: Option<OwnedFd>,
    v1_tasks: Vec<(File, PathBuf)>,
}

impl Cgroup {
    /// The slow way, for a process that is running already.
    pub fn take(&self, pid: u32) -> Result<()> {
        self.directories().try_for_each(|(_, directory)| file::write(&directory.join("cgroup.procs"), &pid.to_string()))
    }

    pub fn entrance(&self) -> Result<Entrance> {
        let mut entrance = Entrance { v2_directory: None, v1_tasks: Vec::new() };
        for hierarchy in self.hierarchies.iter() {
            let directory = self.directory_in(hierarchy);
            if hierarchy.is_v2() {
                let opened = rustix::fs::open(&directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
                entrance.v2_directory = Some(opened.map_err(|cause| Error::io("open", &directory, cause))?);
            } else {
                let tasks = directory.join("tasks");
                entrance.v1_tasks.push((file::open_to_write(&tasks)?, tasks));
            }
        }
        Ok(entrance)
    }
}

impl Entrance {
    /// The v2 directory, if there is one: for `CLONE_INTO_CGROUP`, and to attach a device program to.
    pub fn clone_into(&self) -> Option<BorrowedFd<'_>> {
        self.v2_directory.as_ref().map(AsFd::as_fd)
    }

    /// Moves the calling thread into the cgroup in every v1 hierarchy. The process must have no other threads.
    pub fn join(self) -> Result<()> {
        self.v1_tasks
            .into_iter()
            .try_for_each(|(mut tasks, path)| tasks.write_all(b"0").map_err(|cause| Error::io("join", &path, cause)))
    }
}
