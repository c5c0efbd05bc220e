//! The namespaces that a pod's containers share. The keeper holds them by living in them.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::thread::UnshareFlags;

use crate::protocol::Sandbox;
use crate::users::{self, UserNamespace};
use crate::{errand, sys};

type Sysctls = BTreeMap<PathBuf, String>;

/// Returns the network namespace, for the runtime to connect.
pub(super) fn enter(sandbox: &Sandbox, owner: Option<&UserNamespace>) -> Result<File> {
    let sysctls = match owner {
        Some(owner) => enter_those_owned_by(owner, sandbox)?,
        None => make(sandbox).map(|()| sandbox.sysctls.clone())?,
    };
    for (name, value) in &sysctls {
        set(name, value).with_context(|| setting(name, value))?;
    }
    Ok(File::open("/proc/self/ns/net")?)
}

/// The pod's root makes them, and sets the sysctls, in which ids are the writer's. Returns those that are left, since
/// the kernel keeps some for the host's root and some for the pod's, and which depends on its version.
fn enter_those_owned_by(owner: &UserNamespace, sandbox: &Sandbox) -> Result<Sysctls> {
    let (left, namespaces) = errand::run(|| {
        owner.join()?;
        users::become_root()?;
        make(sandbox)?;
        let mut left = Sysctls::new();
        for (name, value) in &sandbox.sysctls {
            match set(name, value) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    _ = left.insert(name.clone(), value.clone())
                }
                outcome => outcome.with_context(|| setting(name, value))?,
            }
        }
        let open = |kind| File::open(format!("/proc/self/ns/{kind}")).map(OwnedFd::from);
        Ok((left, ["net", "ipc", "uts"].into_iter().map(open).collect::<io::Result<_>>()?))
    })?;
    for namespace in namespaces {
        rustix::thread::move_into_link_name_space(namespace.as_fd(), None).context("joining the pod's namespaces")?;
    }
    Ok(left)
}

fn make(sandbox: &Sandbox) -> Result<()> {
    let mut own = UnshareFlags::empty();
    own.set(UnshareFlags::NEWNET, sandbox.own_network);
    own.set(UnshareFlags::NEWIPC, sandbox.own_ipc);
    own.set(UnshareFlags::NEWUTS, sandbox.hostname.is_some());
    sys::unshare(own).context("making the pod's namespaces")?;
    if let Some(hostname) = &sandbox.hostname {
        rustix::system::sethostname(hostname.as_bytes())
            .with_context(|| format!("setting the host name {hostname:?}"))?;
    }
    Ok(())
}

/// Through the host's /proc, which no container can have tampered with. It shows the writer's own namespaces.
fn set(name: &Path, value: &str) -> io::Result<()> {
    OpenOptions::new().write(true).open(Path::new("/proc/sys").join(name))?.write_all(value.as_bytes())
}

fn setting(name: &Path, value: &str) -> String {
    format!("setting the sysctl {} to {value:?}", name.display())
}
