//! The value of `--pod-cidr`, or of another range.

use std::net::Ipv4Addr;

use minke_network::Ipv4Net;

/// The kernel gives these a meaning of their own, so a pod there could not be reached, or would hide what is.
const RESERVED: [(Ipv4Net, &str); 4] = [
    (Ipv4Net::new_assert(Ipv4Addr::new(0, 0, 0, 0), 8), "unspecified"),
    (Ipv4Net::new_assert(Ipv4Addr::new(127, 0, 0, 0), 8), "loopback"),
    (Ipv4Net::new_assert(Ipv4Addr::new(169, 254, 0, 0), 16), "link-local"),
    (Ipv4Net::new_assert(Ipv4Addr::new(224, 0, 0, 0), 4), "multicast"),
];

pub(crate) fn parse(text: &str) -> Result<Ipv4Net, String> {
    let range: Ipv4Net = text.parse().map_err(|_| "it must be an IPv4 range, such as 10.73.0.0/16")?;
    match RESERVED.iter().find(|(reserved, _)| reserved.contains(&range) || range.contains(reserved)) {
        Some((reserved, kind)) => Err(format!("it overlaps the {kind} addresses, {reserved}, which pods cannot have")),
        None => Ok(range),
    }
}
