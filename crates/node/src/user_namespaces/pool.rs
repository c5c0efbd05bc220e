//! The ids that pods' ranges are cut from.

use std::fs;
use std::io::{self, ErrorKind};

use super::Range;

/// Whose subordinate ids are the pool, if it has any.
const OWNER: &str = "kubelet";
/// Those below are the machine's own users.
const FIRST_ID: u64 = 1 << 16;
/// To the kernel this is no id.
const END: u64 = u32::MAX as u64;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Pool {
    pub start: u64,
    pub end: u64,
    pub ids_per_pod: u32,
}

impl Pool {
    pub(super) fn of_machine(ids_per_pod: u32) -> io::Result<Self> {
        let read = |path| match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            Err(error) => Err(io::Error::new(error.kind(), format!("cannot read {path}: {error}"))),
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        };
        Self::from_files(&read("/etc/passwd")?, &read("/etc/subuid")?, &read("/etc/subgid")?, ids_per_pod)
    }

    fn from_files(passwd: &str, subuid: &str, subgid: &str, ids_per_pod: u32) -> io::Result<Self> {
        let uid = rows(passwd).find(|[name, ..]| *name == OWNER).map(|[_, _, uid]| uid);
        let owned =
            |table| rows(table).find(|[owner, ..]| *owner == OWNER || Some(*owner) == uid).map(|[_, a, b]| (a, b));
        let (start, end) = match (owned(subuid), owned(subgid)) {
            (None, None) => (FIRST_ID, END),
            (Some((first, count)), groups) if groups == Some((first, count)) => {
                let number = |text: &str| text.parse::<u32>().map(u64::from).ok();
                let malformed = || io::Error::other(format!("/etc/subuid has a malformed line for {OWNER}"));
                number(first).zip(number(count)).map(|(first, count)| (first, first + count)).ok_or_else(malformed)?
            }
            _ => return Err(io::Error::other(format!("/etc/subuid and /etc/subgid must give {OWNER} the same ids"))),
        };
        Ok(Self { start: start.max(FIRST_ID), end: end.min(END), ids_per_pod })
    }

    /// Each starts at a multiple of its length, since the kubelet takes over no other.
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range> {
        let (length, step) = (self.ids_per_pod, u64::from(self.ids_per_pod.max(1)));
        let firsts = (self.start.div_ceil(step)..self.end / step).map(move |place| place * step);
        firsts.filter_map(move |first| Some(Range { first: first.try_into().ok()?, length }))
    }
}

/// The first three fields of each line.
fn rows(table: &str) -> impl Iterator<Item = [&str; 3]> {
    table.lines().filter_map(|line| {
        let mut fields = line.trim().split(':');
        Some([fields.next()?, fields.next()?, fields.next()?])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firsts(table: &str, ids_per_pod: u32) -> Vec<u32> {
        let pool = Pool::from_files("kubelet:x:77:77::/:/bin/false", table, table, ids_per_pod).unwrap();
        pool.ranges().map(|range| range.first).collect()
    }

    #[test]
    fn by_default_it_is_every_whole_range_above_the_machines_own_users() {
        let all = firsts("someone:100000:65536", 65536);
        assert_eq!((all[0], all.len(), all[all.len() - 1]), (65536, 65534, u32::MAX - 2 * 65536 + 1));
        assert_eq!(firsts("", 1 << 30), [1 << 30, 2 << 30]);
    }

    #[test]
    fn the_kubelet_users_ids_take_its_place() {
        assert_eq!(firsts("a:1:2\nkubelet:655360:131072\n", 65536), [655_360, 720_896]);
        assert_eq!(firsts("77:100000:200000", 65536), [131_072, 196_608]);
        assert_eq!(firsts("kubelet:0:131072", 65536), [65536]);
        assert_eq!(firsts("kubelet:4294967295:4294967295", 65536), [0; 0]);
        for (subuid, subgid) in
            [("kubelet:65536:65536", ""), ("", "kubelet:65536:65536"), ("kubelet:a:1", "kubelet:a:1")]
        {
            assert!(Pool::from_files("", subuid, subgid, 65536).is_err(), "{subuid} {subgid}");
        }
    }
}
