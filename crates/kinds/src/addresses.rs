//! The forms of IP addresses and ranges.

use std::net::IpAddr;

use ipnet::IpNet;
use minke_model::{At, Json, formats};

use crate::checks::rule;

/// An address to which another machine could send.
pub(crate) fn reachable(text: &str) -> Result<(), &'static str> {
    formats::ip_address(text)?;
    let Ok(address) = text.parse().map(|address: IpAddr| address.to_canonical()) else { return Ok(()) };
    rule(!address.is_unspecified(), "may not be unspecified")?;
    rule(!address.is_loopback(), "may not be in the loopback range (127.0.0.0/8, ::1/128)")?;
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.octets().starts_with(&[224, 0, 0]),
        IpAddr::V6(address) => address.is_unicast_link_local() || address.segments()[0] & 0xff0f == 0xff02,
    };
    rule(!is_link_local, "may not be link-local (169.254.0.0/16, 224.0.0.0/24, fe80::/10, ff02::/16)")
}

/// A domain name that cannot be taken for an address.
pub(crate) fn host_name(text: &str) -> Result<(), &'static str> {
    rule(text.parse::<IpAddr>().is_err(), "must be a DNS name, not an IP address")?;
    formats::dns_subdomain(text)
}

/// The range in a field, or a fault. An address with a prefix length stands for its network, with a warning.
pub(crate) fn range(field: &At) -> Option<IpNet> {
    let parse = |(address, length): (&str, &str)| {
        let length = length.parse().ok().filter(|_| !length.starts_with('+'))?;
        IpNet::new(address.parse().ok()?, length).ok()
    };
    let range = field.text().split_once('/').and_then(parse);
    match range {
        None => field.invalid("must be a range in CIDR form, such as 10.1.0.0/16 or 2001:db8::/64"),
        Some(range) if range != range.trunc() => field.warn(format_args!("{range} is taken as {}", range.trunc())),
        Some(_) => {}
    }
    range.map(|range| range.trunc())
}

/// Whether there is at most one range of each family.
pub(crate) fn is_one_of_each_family(ranges: &[IpNet]) -> bool {
    match ranges {
        [first, second] => first.addr().is_ipv4() != second.addr().is_ipv4(),
        _ => ranges.len() < 2,
    }
}
