//! A program's input and output. Made inside the container's root, so that no file of the host's is among them.

use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result};
use oci_spec::runtime::Process;
use rustix::fs::Uid;
use rustix::pipe::PipeFlags;

use crate::protocol::{Stdin, TerminalSize};
use crate::rootfs::{self, Root};
use crate::sys;
use crate::users::UserNamespace;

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
    /// The same terminal, by way of the caller's own mounts. A program asks /proc for its terminal's name, and one that
    /// was opened in another mount namespace has none.
    pub(crate) fn opened_again(&self) -> Option<Self> {
        let Self::Terminal(terminal) = self else { return None };
        let number = rustix::fs::fstat(terminal).ok()?.st_rdev;
        let path = format!("/dev/pts/{}", rustix::fs::minor(number));
        rootfs::open_device(&Root::open("/").ok()?, &path, number).ok().map(Self::Terminal)
    }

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

pub(super) fn for_container(process: &Process, users: Option<&UserNamespace>, stdin: Stdin) -> Result<Streams> {
    let (root, user) = (Root::open("/")?, user_on_host(process, users)?);
    if process.terminal() == Some(true) {
        let (master, terminal) = open_terminal(&root, user)?;
        rootfs::bind_console(&root, terminal.as_fd())?;
        Ok(Streams { program: ProgramEnds::Terminal(terminal), keeper: KeeperEnds::of_terminal(master)? })
    } else if stdin == Stdin::Empty {
        with_output_pipes(user, rootfs::open_null(&root)?, None)
    } else {
        pipes(user, true)
    }
}

/// The input is never /dev/null, since a running container may have done anything to that.
pub(super) fn for_exec(
    process: &Process,
    users: Option<&UserNamespace>,
    terminal: Option<TerminalSize>,
) -> Result<Streams> {
    let user = user_on_host(process, users)?;
    let Some(size) = terminal else { return pipes(user, true) };
    let (master, terminal) = open_terminal(&Root::open("/")?, user)?;
    size.apply_to(&master)?;
    Ok(Streams { program: ProgramEnds::Terminal(terminal), keeper: KeeperEnds::of_terminal(master)? })
}

pub(crate) fn pipes(user: Uid, keep_input_open: bool) -> Result<Streams> {
    let (stdin, input) = pipe(user)?;
    rustix::io::ioctl_fionbio(&input, true)?;
    with_output_pipes(user, stdin, keep_input_open.then_some(input))
}

fn open_terminal(root: &Root, user: Uid) -> Result<(OwnedFd, OwnedFd)> {
    let master = rootfs::open_terminal_master(root)?;
    let terminal = sys::open_terminal(master.as_fd())?;
    give_to_user(&terminal, user)?;
    Ok((master, terminal))
}

fn with_output_pipes(user: Uid, stdin: OwnedFd, input: Option<OwnedFd>) -> Result<Streams> {
    let ((output, stdout), (errors, stderr)) = (pipe(user)?, pipe(user)?);
    rustix::io::ioctl_fionbio(&output, true)?;
    rustix::io::ioctl_fionbio(&errors, true)?;
    let keeper = KeeperEnds { outputs: vec![output, errors], input };
    Ok(Streams { program: ProgramEnds::Separate { stdin, stdout, stderr }, keeper })
}

fn pipe(user: Uid) -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
    give_to_user(&reader, user)?;
    Ok((reader, writer))
}

/// Programs reopen /dev/stdout, which takes the right to open what is behind it.
fn give_to_user(stream: &OwnedFd, user: Uid) -> Result<()> {
    Ok(rustix::fs::fchown(stream, Some(user), None)?)
}

pub(crate) fn user_on_host(process: &Process, users: Option<&UserNamespace>) -> Result<Uid> {
    let uid = process.user().uid();
    let on_host = users.map_or(Some(uid), |users| users.ids.uids.on_host(uid));
    on_host.map(Uid::from_raw_unchecked).with_context(|| format!("the pod's user namespace has no user {uid}"))
}
