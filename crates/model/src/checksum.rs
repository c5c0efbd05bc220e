//! The checksum in the kubelet's checkpoints and its containers' labels.

/// Of a value that Go prints like this. It is FNV-1a.
pub fn go_checksum(printed: &str) -> u32 {
    printed.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
