//! What lets this node and upstream's kubelet take turns under running pods, beyond the paths and labels that they share.

pub(crate) mod files;
mod sizes;
mod static_pods;

/// The kubelet's checksum of a value that Go prints like this, which is FNV-1a.
pub(crate) fn go_checksum(printed: &str) -> u32 {
    printed.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
