//! The files that all of a pod's containers mount: its host name, its resolver settings and its /dev/shm.

use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minke_cri::{DnsConfig, PodSandboxConfig};
use minke_keeper::protocol::{IMAGE_VOLUME_PREFIX, ROOT, USER_NAMESPACE, Users};
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags};

use crate::error::invalid;
use crate::shared::{ids_in, make_private_directory, remove_directory};

#[derive(Clone)]
pub(crate) struct Files(PathBuf);

impl Files {
    pub(super) fn at(directory: PathBuf) -> Self {
        Self(directory)
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.0
    }

    pub(crate) fn hostname(&self) -> PathBuf {
        self.0.join("hostname")
    }

    pub(crate) fn resolv_conf(&self) -> PathBuf {
        self.0.join("resolv.conf")
    }

    /// Where the sandbox's handler keeps its own state.
    pub(super) fn handler_state(&self) -> PathBuf {
        self.0.join("handler")
    }

    pub(crate) fn shm(&self) -> PathBuf {
        self.0.join("shm")
    }

    pub(crate) fn user_namespace(&self) -> PathBuf {
        self.0.join(USER_NAMESPACE)
    }

    pub(super) fn create(&self, config: &PodSandboxConfig, own_shm: bool, users: Option<Users>) -> Result<()> {
        make_private_directory(&self.0)?;
        write_readable(&self.hostname(), &(hostname(config) + "\n"))?;
        let resolver = match &config.dns_config {
            Some(dns) => resolv_conf(dns)?,
            None => std::fs::read_to_string("/etc/resolv.conf").context("reading the host's /etc/resolv.conf")?,
        };
        write_readable(&self.resolv_conf(), &resolver)?;
        if own_shm {
            make_private_directory(&self.shm())?;
            let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
            rustix::mount::mount("shm", self.shm(), "tmpfs", flags, c"mode=1777,size=65536k")
                .context("mounting /dev/shm")?;
        }
        if let Some(Users { uids, gids }) = users {
            for path in [self.hostname(), self.resolv_conf()].into_iter().chain(own_shm.then(|| self.shm())) {
                std::os::unix::fs::chown(&path, Some(uids.first), Some(gids.first))
                    .with_context(|| format!("giving {} to the pod's root", path.display()))?;
            }
        }
        Ok(())
    }

    pub(super) fn remove(&self) -> Result<()> {
        unmount(&self.shm())?;
        // A removal must never walk into a container's root, where volumes may be mounted.
        ids_in(&self.0)?.iter().try_for_each(|container| unmount_in_bundle(&self.0.join(container)))?;
        remove_directory(&self.0)
    }
}

/// Detaches what was mounted for a handler: the root, and then each image volume.
pub(crate) fn unmount_in_bundle(bundle: &Path) -> Result<()> {
    unmount(&bundle.join(ROOT))?;
    let volumes = (0..).map(|number| bundle.join(format!("{IMAGE_VOLUME_PREFIX}{number}")));
    volumes.take_while(|volume| volume.exists()).try_for_each(|volume| unmount(&volume))
}

/// Detaches all that is mounted on `path`, which may be nothing.
fn unmount(path: &Path) -> Result<()> {
    loop {
        match rustix::mount::unmount(path, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW) {
            Ok(()) => {}
            Err(Errno::INVAL | Errno::NOENT) => return Ok(()),
            Err(error) => return Err(error).with_context(|| format!("unmounting {}", path.display())),
        }
    }
}

/// Removes the state directory of a runtime that has ended, with whatever its sandboxes left mounted.
pub fn remove_state_directory(directory: &Path) -> Result<()> {
    let sandboxes = match std::fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        listing => listing.with_context(|| format!("listing {}", directory.display()))?,
    };
    for sandbox in sandboxes {
        Files(sandbox?.path()).remove()?;
    }
    remove_directory(directory)
}

/// The pod's, or else the machine's.
pub(crate) fn hostname(config: &PodSandboxConfig) -> String {
    match config.hostname.as_str() {
        "" => rustix::system::uname().nodename().to_string_lossy().into_owned(),
        name => name.to_owned(),
    }
}

/// Readable by every user of a container, whatever minke's umask.
fn write_readable(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text)
        .and_then(|()| std::fs::set_permissions(path, Permissions::from_mode(0o644)))
        .with_context(|| format!("writing {}", path.display()))
}

fn resolv_conf(dns: &DnsConfig) -> Result<String> {
    let mut words = dns.searches.iter().chain(&dns.servers).chain(&dns.options);
    if let Some(word) = words.find(|word| word.contains(|c: char| c.is_whitespace() || c.is_control())) {
        return Err(invalid(format!("the DNS setting {word:?} is more than one word")));
    }
    let line = |keyword: &str, words: &[String]| match words {
        [] => String::new(),
        _ => format!("{keyword} {}\n", words.join(" ")),
    };
    let servers: String = dns.servers.chunks(1).map(|server| line("nameserver", server)).collect();
    Ok(line("search", &dns.searches) + &servers + &line("options", &dns.options))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split(',').map(String::from).collect()
    }

    #[test]
    fn each_server_has_a_line_and_empty_lists_have_none() {
        let dns =
            DnsConfig { servers: words("192.0.2.1,192.0.2.2"), searches: words("a.test,b.test"), options: vec![] };
        assert_eq!(resolv_conf(&dns).unwrap(), "search a.test b.test\nnameserver 192.0.2.1\nnameserver 192.0.2.2\n");
    }

    #[test]
    fn a_setting_cannot_add_a_line() {
        let dns = DnsConfig { options: words("ndots:2\nnameserver 192.0.2.9"), ..Default::default() };
        assert!(resolv_conf(&dns).unwrap_err().to_string().contains("more than one word"));
    }
}
