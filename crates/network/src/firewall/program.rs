//! Runs `nft` and its like.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Error, Result, Step};

const TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a complaint is kept.
const MAX_COMPLAINT: u64 = 1024;
/// `PATH` often lacks these, for instance after `su`.
const SYSTEM_DIRS: [&str; 3] = ["/usr/sbin", "/sbin", "/usr/local/sbin"];

/// Returns what it printed.
pub(super) fn run(name: &'static str, arguments: &[&str], script: &str) -> Result<String> {
    let mut command = Command::new(find(name).ok_or(Error::ProgramMissing(name))?);
    command.args(arguments);
    execute(command, script).step(&format!("run {name}"))?.map_err(|complaint| Error::Program(name, complaint))
}

pub(super) fn find(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).filter(|dir| dir.is_absolute()).chain(SYSTEM_DIRS.map(PathBuf::from));
    dirs.map(|dir| dir.join(name)).find(|program| program.is_file())
}

/// Returns its output, or what went wrong. Its streams are files in memory, which unlike pipes never block.
fn execute(mut command: Command, script: &str) -> io::Result<Result<String, String>> {
    let memory_file = || memfd_create("firewall", MemfdFlags::CLOEXEC).map(File::from);
    let (mut input, output, errors) = (memory_file()?, memory_file()?, memory_file()?);
    input.write_all(script.as_bytes())?;
    input.rewind()?;
    command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    // Its own group keeps it out of the way of Ctrl-C.
    let mut child = command.process_group(0).spawn()?;

    let Some(status) = minke_program::wait_within(&mut child, TIMEOUT)? else {
        return Ok(Err(format!("it did not finish in {} s", TIMEOUT.as_secs())));
    };
    if status.success() {
        return read(output, u64::MAX).map(Ok);
    }
    Ok(Err(read(errors, MAX_COMPLAINT)?.lines().next().map_or_else(|| status.to_string(), str::to_owned)))
}

fn read(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
