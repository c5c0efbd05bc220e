//! One routed veth for each pod.
//!
//! The machine's end is named after the pod's address, so the kernel is the allocator: an address is taken exactly
//! while its link exists, and can neither leak nor be given twice.

mod addresses;
pub(crate) mod query;
mod removal;
mod veth;

use std::net::Ipv4Addr;

pub(crate) use addresses::Addresses;
pub(crate) use removal::{Removal, remove_owned_by};
pub use veth::raise_loopback;
pub(crate) use veth::{Veth, allow_loopback_clients};

/// The machine's address on every pod's link, and each pod's default gateway. It is link-local, so that it takes
/// nothing from the range and cannot shadow a real router.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(169, 254, 73, 1);

/// Begins the name of the machine's end of every pod's link.
pub(crate) const PREFIX: &str = "minke";

const RTM_NEWLINK: u16 = 16;
const RTM_DELLINK: u16 = 17;
const RTM_GETLINK: u16 = 18;
const RTM_SETLINK: u16 = 19;

/// Sets one of the settings that an interface has under `/proc/sys/net`.
pub(crate) fn set_sysctl(family: &str, link: &str, setting: &str, on: bool) -> std::io::Result<()> {
    std::fs::write(format!("/proc/sys/net/{family}/conf/{link}/{setting}"), if on { "1" } else { "0" })
}
