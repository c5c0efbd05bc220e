//! The order in which an instance tries the addresses of its range.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU64, Ordering};

use ipnet::Ipv4Net;

/// Goes round the range from a random place. So instances seldom meet, and a freed address rests as long as it can,
/// while peers and connection tracking forget it.
pub(crate) struct Addresses {
    range: Ipv4Net,
    cursor: AtomicU64,
}

impl Addresses {
    pub(crate) fn new(range: Ipv4Net) -> Self {
        Self { range: range.trunc(), cursor: AtomicU64::new(fastrand::u32(..).into()) }
    }

    pub(crate) fn range(&self) -> Ipv4Net {
        self.range
    }

    /// Every usable address once, starting after the last that was tried.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = Ipv4Addr> {
        let size = 1u64 << (32 - self.range.prefix_len());
        // Programs take a network's first and last address for special ones.
        let (skip, count) = if size > 2 { (1, size - 2) } else { (0, size) };
        let start = self.cursor.fetch_add(1, Ordering::Relaxed);
        (start..start + count).map(move |place| {
            self.cursor.fetch_max(place + 1, Ordering::Relaxed);
            Ipv4Addr::from_bits(self.range.network().to_bits() + (skip + place % count) as u32)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usable_address_of_a_range_is_tried_once() {
        for range in ["10.0.0.9/32", "10.0.0.8/31", "10.0.0.9/30", "10.0.0.0/23", "255.255.255.0/24"] {
            let range: Ipv4Net = range.parse().unwrap();
            let mut tried: Vec<_> = Addresses::new(range).candidates().collect();
            tried.sort();
            assert_eq!(tried, range.hosts().collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_address_comes_up_again_only_after_all_the_others() {
        let addresses = Addresses::new("10.0.0.0/29".parse().unwrap());
        let firsts: Vec<_> = (0..7).filter_map(|_| addresses.candidates().next()).collect();
        assert_eq!(firsts.iter().rposition(|address| *address == firsts[0]), Some(6));
        assert!(!firsts[1..6].contains(&firsts[0]));
    }
}
