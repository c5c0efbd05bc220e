//! A program's input and output. Made inside the container's root, so that no file of the host's is among them.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use oci_spec::runtime::Process;
use rustix::fs::Uid;
use rustix::pipe::PipeFlags;

use crate::rootfs::{self, Root};
use crate::sys;

pub(super) struct Streams {
    pub(super) program: ProgramEnds,
    /// The keeper's ends.
    pub(super) outputs: Vec<OwnedFd>,
    pub(super) input: Option<OwnedFd>,
}

pub(crate) enum ProgramEnds {
    Separate { stdin: OwnedFd, stdout: OwnedFd, stderr: OwnedFd },
    Terminal(OwnedFd),
}

impl ProgramEnds {
    /// Makes them descriptors 0 to 2 of this process, which must lead a session.
    pub(crate) fn install(&self) -> rustix::io::Result<()> {
        let (stdin, stdout, stderr) = match self {
            Self::Separate { stdin, stdout, stderr } => (stdin, stdout, stderr),
            Self::Terminal(terminal) => {
                rustix::process::ioctl_tiocsctty(terminal)?;
                (terminal, terminal, terminal)
            }
        };
        rustix::stdio::dup2_stdin(stdin)?;
        rustix::stdio::dup2_stdout(stdout)?;
        rustix::stdio::dup2_stderr(stderr)
    }
}

pub(super) fn for_container(process: &Process, open_stdin: bool) -> Result<Streams> {
    let root = Root::open("/")?;
    if process.terminal() == Some(true) {
        let master = rootfs::open_terminal_master(&root)?;
        let terminal = sys::open_terminal(master.as_fd())?;
        give_to_user(&terminal, process)?;
        rootfs::bind_console(&root, terminal.as_fd())?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Streams { program: ProgramEnds::Terminal(terminal), outputs: vec![master], input: None })
    } else if open_stdin {
        let (stdin, input) = pipe(process)?;
        with_output_pipes(process, stdin, Some(input))
    } else {
        with_output_pipes(process, rootfs::open_null(&root)?, None)
    }
}

/// The input is an empty pipe, since a running container may have done anything to its /dev/null.
pub(super) fn for_exec(process: &Process) -> Result<Streams> {
    let (stdin, _) = pipe(process)?;
    with_output_pipes(process, stdin, None)
}

fn with_output_pipes(process: &Process, stdin: OwnedFd, input: Option<OwnedFd>) -> Result<Streams> {
    let ((output, stdout), (errors, stderr)) = (pipe(process)?, pipe(process)?);
    rustix::io::ioctl_fionbio(&output, true)?;
    rustix::io::ioctl_fionbio(&errors, true)?;
    Ok(Streams { program: ProgramEnds::Separate { stdin, stdout, stderr }, outputs: vec![output, errors], input })
}

fn pipe(process: &Process) -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    give_to_user(&reader, process)?;
    Ok((reader, writer))
}

/// Programs reopen /dev/stdout, which takes the right to open what is behind it.
fn give_to_user(stream: &OwnedFd, process: &Process) -> Result<()> {
    Ok(rustix::fs::fchown(stream, Some(Uid::from_raw_unchecked(process.user().uid())), None)?)
}
