//! Whether the host has SELinux.

use std::sync::LazyLock;

const FILESYSTEM: &str = "/sys/fs/selinux";
const FILESYSTEM_MAGIC: u32 = 0xf97c_ff8c;

/// Whether a policy is loaded, be it enforced or not. Inside a container the filesystem is absent or read-only.
pub fn is_enabled() -> bool {
    static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| {
        rustix::fs::statfs(FILESYSTEM).is_ok_and(|it| it.f_type as u32 == FILESYSTEM_MAGIC)
            && rustix::fs::statvfs(FILESYSTEM).is_ok_and(|it| !it.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
            // Until a policy is loaded, every process has this in place of a label.
            && std::fs::read("/proc/self/attr/current").is_ok_and(|label| !label.starts_with(b"kernel"))
    });
    *IS_ENABLED
}
