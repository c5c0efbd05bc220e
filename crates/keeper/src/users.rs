//! A pod's user namespace.
//!
//! The keeper never enters it. It stays the host's root, which a launch needs and which nothing in the pod can signal or
//! trace, and only its children join.

use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rustix::process::Signal;
use rustix::thread::{self, Gid, LinkNameSpaceType, Uid};

use crate::Channel;
use crate::child::Child;
use crate::init::protect_from_tracing;
use crate::protocol::{USER_NAMESPACE, Users};
use crate::sys::{self, Fork, Forked};

pub(crate) struct UserNamespace {
    pub(crate) ids: Users,
    file: OwnedFd,
}

impl UserNamespace {
    /// It is linked to from the keeper's `directory`, for other programs to join it by.
    pub(crate) fn make(ids: Users, directory: &Path) -> Result<Self> {
        let (ours, theirs) = Channel::pair()?;
        let forked =
            sys::fork(Fork { own_users: true, ..Fork::default() }).map_err(|error| match error.raw_os_error() {
                Some(libc::ENOSPC) => anyhow!("the sysctl user.max_user_namespaces allows no more"),
                _ => error.into(),
            });
        let founder = match forked? {
            Forked::Parent(pid) => Child::adopt(pid)?,
            Forked::Child(process) => process.run(|| {
                drop(ours);
                // Until it is killed, or the keeper is.
                let _ = theirs.receive::<()>();
            }),
        };
        let describe = || -> Result<OwnedFd> {
            let process = Path::new("/proc").join(founder.pid().as_raw_pid().to_string());
            for (name, range) in [("uid_map", ids.uids), ("gid_map", ids.gids)] {
                fs::write(process.join(name), format!("0 {} {}", range.first, range.length))
                    .with_context(|| format!("mapping {} ids from {}", range.length, range.first))?;
            }
            Ok(File::open(process.join("ns/user"))?.into())
        };
        let file = describe();
        founder.kill();
        founder.wait();
        let file = file?;
        let held = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        std::os::unix::fs::symlink(held, directory.join(USER_NAMESPACE))?;
        Ok(Self { ids, file })
    }

    /// The process gets every capability over the pod, and loses all over the host. Its ids stay the host's root's.
    pub(crate) fn join(&self) -> Result<()> {
        thread::move_into_link_name_space(self.file.as_fd(), Some(LinkNameSpaceType::User))
            .context("joining the pod's user namespace")
    }

    /// What `work` makes belongs to the pod's root, though it has the rights of the host's. For a launcher.
    pub(crate) fn as_owner<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        own_files_as(self.ids.uids.first, self.ids.gids.first)?;
        let outcome = work()?;
        own_files_as(0, 0)?;
        Ok(outcome)
    }
}

impl AsFd for UserNamespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// For after [`UserNamespace::join`].
pub(crate) fn become_root() -> Result<()> {
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
    thread::set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
    protect_again()
}

fn own_files_as(uid: u32, gid: u32) -> Result<()> {
    let capabilities = thread::capabilities(None)?;
    sys::set_file_owner(uid, gid);
    thread::set_capabilities(None, capabilities)?;
    protect_again()
}

/// A change of ids clears both of these.
fn protect_again() -> Result<()> {
    protect_from_tracing()?;
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}
