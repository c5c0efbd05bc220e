//! What a Node's status says of the machine.

use std::fs;

use serde_json::{Value, json};

/// As Go names it.
pub const ARCHITECTURE: &str = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => "amd64",
    b"aarch64" => "arm64",
    b"x86" => "386",
    b"powerpc64" => "ppc64le",
    b"loongarch64" => "loong64",
    _ => std::env::consts::ARCH,
};

pub(super) fn describe(version: &str) -> Value {
    let machine_id = first_of(&["/etc/machine-id", "/var/lib/dbus/machine-id"]);
    let release = first_of(&["/etc/os-release", "/usr/lib/os-release"]).unwrap_or_default();
    let system = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    json!({
        "architecture": ARCHITECTURE,
        "bootID": first_of(&["/proc/sys/kernel/random/boot_id"]).unwrap_or_default(),
        "kernelVersion": rustix::system::uname().release().to_string_lossy(),
        "kubeProxyVersion": "",
        "kubeletVersion": version,
        "machineID": machine_id.clone().unwrap_or_default(),
        "operatingSystem": "linux",
        "osImage": system.map_or("Unknown", |name| name.trim_matches(['"', '\''])),
        "systemUUID": first_of(&["/sys/class/dmi/id/product_uuid"]).or(machine_id).unwrap_or_default(),
    })
}

fn first_of(files: &[&str]) -> Option<String> {
    files.iter().find_map(|file| Some(fs::read_to_string(file).ok()?.trim().to_owned()))
}
