//! Runs the `nft` program.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::error::{Error, Result, Step};

const TIMEOUT: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };
/// How much of a complaint is kept.
const MAX_COMPLAINT: u64 = 1024;
/// `PATH` often lacks these, for instance after `su`.
const SYSTEM_DIRS: [&str; 3] = ["/usr/sbin", "/sbin", "/usr/local/sbin"];

pub(super) fn run(script: &str) -> Result<()> {
    let program = find().ok_or(Error::NftMissing)?;
    match execute(program, script).step("run nft")? {
        None => Ok(()),
        Some(complaint) => Err(Error::Nft(complaint)),
    }
}

fn find() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute()).chain(SYSTEM_DIRS.map(PathBuf::from));
    dirs.map(|dir| dir.join("nft")).find(|program| program.is_file())
}

/// Returns what went wrong, if anything. Input and errors are files in memory, which unlike pipes never block.
fn execute(program: PathBuf, script: &str) -> io::Result<Option<String>> {
    let memory_file = || memfd_create("nft", MemfdFlags::CLOEXEC).map(File::from);
    let (mut input, mut errors) = (memory_file()?, memory_file()?);
    input.write_all(script.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new(program);
    command.args(["-f", "-"]).stdin(input).stdout(Stdio::null()).stderr(errors.try_clone()?);
    // Its own group keeps it out of the way of Ctrl-C.
    let mut child = command.process_group(0).spawn()?;

    let ended = ends_in_time(&child);
    if !matches!(ended, Ok(true)) {
        child.kill()?;
    }
    let status = child.wait()?;
    if !ended? {
        return Ok(Some(format!("it did not finish in {} s", TIMEOUT.tv_sec)));
    }
    if status.success() {
        return Ok(None);
    }
    let mut complaint = Vec::new();
    errors.rewind()?;
    errors.take(MAX_COMPLAINT).read_to_end(&mut complaint)?;
    Ok(Some(String::from_utf8_lossy(&complaint).lines().next().map_or_else(|| status.to_string(), str::to_owned)))
}

fn ends_in_time(child: &Child) -> io::Result<bool> {
    let process = pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
    Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&TIMEOUT)))? > 0)
}
