//! Makes a throwaway machine fit to be a node.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use minke_testbed::{HOSTNAME, MACHINE_ADDRESS, Netns, shell};

pub(crate) const NODE: &str = HOSTNAME;
pub(crate) const NODE_IP: Ipv4Addr = MACHINE_ADDRESS;

/// No namespace holds these, and a kubelet insists on their values.
const MACHINE_WIDE_SETTINGS: [(&str, u32); 6] = [
    ("kernel/keys/root_maxbytes", 25_000_000),
    ("kernel/keys/root_maxkeys", 1_000_000),
    ("kernel/panic", 10),
    ("kernel/panic_on_oops", 1),
    ("vm/overcommit_memory", 1),
    ("vm/panic_on_oom", 0),
];

pub(crate) fn prepare() {
    Netns::outside();
    write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n");
    // The real machine's own, if it is a node too.
    shell("rm -rf /etc/cni /etc/containerd /etc/kubernetes; mkdir -p /etc/cni/net.d");
    // A file in each one's place keeps the real machine's as it is.
    for (setting, value) in MACHINE_WIDE_SETTINGS {
        let (real, stand_in) = (format!("/proc/sys/{setting}"), format!("/run/sysctl/{setting}"));
        if Path::new(&real).exists() {
            write(&stand_in, format!("{value}\n"));
            rustix::mount::mount_bind(stand_in, real).unwrap();
        }
    }
}

/// Writes a file in one step, so that nothing that watches for it reads a part.
pub(super) fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let directory = path.as_ref().parent().unwrap();
    fs::create_dir_all(directory).unwrap();
    let file = tempfile::NamedTempFile::new_in(directory).unwrap();
    fs::write(&file, content).unwrap();
    file.persist(path).unwrap();
}
