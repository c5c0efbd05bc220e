//! The traffic of a network namespace.

use std::{fs, io};

/// The one that statistics single out.
pub const DEFAULT_INTERFACE: &str = "eth0";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub received: Traffic,
    pub sent: Traffic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traffic {
    pub bytes: u64,
    pub packets: u64,
    pub errors: u64,
    pub dropped: u64,
}

impl Interface {
    /// Those in a process's namespace, without loopback and the host's ends of pods' links, which the pods report.
    pub fn all_of(pid: i32) -> io::Result<Vec<Self>> {
        Ok(parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/net/dev"))?)))
    }
}

fn parse(table: &str) -> Vec<Interface> {
    let row = |line: &str| {
        let (name, counts) = line.rsplit_once(':')?;
        let counts: Vec<u64> = counts.split_whitespace().map_while(|count| count.parse().ok()).collect();
        let traffic = |first: usize| {
            let [bytes, packets, errors, dropped] = *counts.get(first..)?.first_chunk()?;
            Some(Traffic { bytes, packets, errors, dropped })
        };
        Some(Interface { name: name.trim().to_owned(), received: traffic(0)?, sent: traffic(8)? })
    };
    let is_reported = |name: &str| name != "lo" && !["veth", "docker", "minke"].iter().any(|it| name.starts_with(it));
    table.lines().filter_map(row).filter(|interface| is_reported(&interface.name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_direction_has_its_own_columns() {
        let table = "Inter-|   Receive    |  Transmit\n face |bytes    packets errs drop\n\
            \x20   lo: 9 9 0 0 0 0 0 0 9 9 0 0 0 0 0 0\n\
            \x20 eth0:12345678901 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0\n\
            veth12: 9 9 0 0 0 0 0 0 9 9 0 0 0 0 0 0\n\
            short: 1 2 3 4\n";
        let received = Traffic { bytes: 12_345_678_901, packets: 2, errors: 3, dropped: 4 };
        let sent = Traffic { bytes: 5, packets: 6, errors: 7, dropped: 8 };
        assert_eq!(parse(table), [Interface { name: "eth0".into(), received, sent }]);
    }
}
