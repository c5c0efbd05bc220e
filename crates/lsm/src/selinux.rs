//! Whether the host has SELinux, and what its policy says. A container's `labels` are chosen by that, and `relabel`
//! gives one to a volume's files.

mod labels;
mod relabel;

use std::fs;
use std::io::Write;
use std::sync::LazyLock;

use anyhow::{Context, Result};

pub use self::labels::{Labels, Levels, Options, Policy};
pub use self::relabel::relabel;

const FILESYSTEM: &str = "/sys/fs/selinux";
const FILESYSTEM_MAGIC: u32 = 0xf97c_ff8c;

/// Whether a policy is loaded, be it enforced or not. Inside a container the filesystem is absent or read-only.
pub fn is_enabled() -> bool {
    static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| {
        rustix::fs::statfs(FILESYSTEM).is_ok_and(|it| it.f_type as u32 == FILESYSTEM_MAGIC)
            && rustix::fs::statvfs(FILESYSTEM).is_ok_and(|it| !it.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
            // Until a policy is loaded, every process has this in place of a label.
            && fs::read("/proc/self/attr/current").is_ok_and(|label| !label.starts_with(b"kernel"))
    });
    *IS_ENABLED
}

impl Policy {
    /// `None` without SELinux. It is read anew each time, since a policy for containers can be installed at any.
    pub fn of_host() -> Result<Option<Self>> {
        if !is_enabled() {
            return Ok(None);
        }
        let own = fs::read_to_string("/proc/self/attr/current").context("reading minke's own SELinux label")?;
        let settings = fs::read_to_string("/etc/selinux/config").unwrap_or_default();
        let name = labels::setting(&settings, "SELINUXTYPE").unwrap_or("targeted");
        let contexts = fs::read_to_string(format!("/etc/selinux/{name}/contexts/lxc_contexts")).unwrap_or_default();
        Ok(Some(Self::new(own.trim_end_matches(['\0', '\n']), &contexts, kernel_accepts)))
    }
}

fn kernel_accepts(label: &str) -> bool {
    let judge = fs::File::options().write(true).open(format!("{FILESYSTEM}/context"));
    judge.and_then(|mut judge| judge.write(label.as_bytes())).is_ok()
}
