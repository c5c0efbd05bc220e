//! A program's input and output. Made inside the container's root, so that no file of the host's is among them.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::Result;
use oci_spec::runtime::Process;
use rustix::fs::Uid;
use rustix::pipe::PipeFlags;

use crate::protocol::{Stdin, TerminalSize};
use crate::rootfs::{self, Root};
use crate::sys;

pub(crate) struct Streams {
    pub(crate) program: ProgramEnds,
    pub(crate) keeper: KeeperEnds,
}

/// None of them blocks.
pub(crate) struct KeeperEnds {
    /// Stdout and stderr, or a terminal.
    pub(crate) outputs: Vec<OwnedFd>,
    pub(crate) input: Option<OwnedFd>,
}

impl KeeperEnds {
    pub(crate) fn of_terminal(master: OwnedFd) -> Result<Self> {
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self { input: Some(master.try_clone()?), outputs: vec![master] })
    }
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

pub(super) fn for_container(process: &Process, stdin: Stdin) -> Result<Streams> {
    let root = Root::open("/")?;
    if process.terminal() == Some(true) {
        let (master, terminal) = open_terminal(&root, process)?;
        rootfs::bind_console(&root, terminal.as_fd())?;
        Ok(Streams { program: ProgramEnds::Terminal(terminal), keeper: KeeperEnds::of_terminal(master)? })
    } else if stdin == Stdin::Empty {
        with_output_pipes(process, rootfs::open_null(&root)?, None)
    } else {
        pipes(process, true)
    }
}

/// The input is never /dev/null, since a running container may have done anything to that.
pub(super) fn for_exec(process: &Process, terminal: Option<TerminalSize>) -> Result<Streams> {
    let Some(size) = terminal else { return pipes(process, true) };
    let (master, terminal) = open_terminal(&Root::open("/")?, process)?;
    size.apply_to(&master)?;
    Ok(Streams { program: ProgramEnds::Terminal(terminal), keeper: KeeperEnds::of_terminal(master)? })
}

pub(crate) fn pipes(process: &Process, keep_input_open: bool) -> Result<Streams> {
    let (stdin, input) = pipe(process)?;
    rustix::io::ioctl_fionbio(&input, true)?;
    with_output_pipes(process, stdin, keep_input_open.then_some(input))
}

fn open_terminal(root: &Root, process: &Process) -> Result<(OwnedFd, OwnedFd)> {
    let master = rootfs::open_terminal_master(root)?;
    let terminal = sys::open_terminal(master.as_fd())?;
    give_to_user(&terminal, process)?;
    Ok((master, terminal))
}

fn with_output_pipes(process: &Process, stdin: OwnedFd, input: Option<OwnedFd>) -> Result<Streams> {
    let ((output, stdout), (errors, stderr)) = (pipe(process)?, pipe(process)?);
    rustix::io::ioctl_fionbio(&output, true)?;
    rustix::io::ioctl_fionbio(&errors, true)?;
    let keeper = KeeperEnds { outputs: vec![output, errors], input };
    Ok(Streams { program: ProgramEnds::Separate { stdin, stdout, stderr }, keeper })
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
