//! The namespaces that a pod's containers share. The keeper holds them by living in them.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::thread::UnshareFlags;

use crate::protocol::Sandbox;
use crate::sys;

/// Returns the network namespace, for the runtime to connect.
pub(super) fn enter(sandbox: &Sandbox) -> Result<File> {
    let mut own = UnshareFlags::empty();
    own.set(UnshareFlags::NEWNET, sandbox.own_network);
    own.set(UnshareFlags::NEWIPC, sandbox.own_ipc);
    own.set(UnshareFlags::NEWUTS, sandbox.hostname.is_some());
    sys::unshare(own).context("making the pod's namespaces")?;
    if let Some(hostname) = &sandbox.hostname {
        rustix::system::sethostname(hostname.as_bytes())
            .with_context(|| format!("setting the host name {hostname:?}"))?;
    }
    // Through the host's /proc, which no container can have tampered with. It shows the writer's own namespaces.
    for (name, value) in &sandbox.sysctls {
        let file = OpenOptions::new().write(true).open(Path::new("/proc/sys").join(name));
        file.and_then(|mut file| file.write_all(value.as_bytes()))
            .with_context(|| format!("setting the sysctl {} to {value:?}", name.display()))?;
    }
    Ok(File::open("/proc/self/ns/net")?)
}
