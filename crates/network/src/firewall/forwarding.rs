//! Switches on forwarding for the machine's own interfaces, so that answers get back to pods, and off again.
//!
//! `net.ipv4.ip_forward` is never written. If it is on, someone else needs forwarding, whether they came before minke
//! or after, and nothing is changed. Otherwise each instance lists in a file the interfaces that forward for its sake,
//! and guards them in its table. An interface is switched off when the last file that lists it goes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::Duration;

use minke_files::{if_present, lock_within};
use rustix::net::netdevice::{index_to_name, name_to_index};

use crate::error::{Result, Step};
use crate::links::{PREFIX, set_sysctl};
use crate::owner::Owner;

const SETTINGS: &str = "/proc/sys/net/ipv4/conf";
/// The first line of a claim. An interface's index is on each of the others.
const FORMAT: &str = "minke forwarding 1";
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Forwarding {
    dir: PathBuf,
    claim: PathBuf,
}

impl Forwarding {
    pub(super) fn new(owner: &Owner, shared_dir: &Path) -> Self {
        Self { dir: shared_dir.to_owned(), claim: shared_dir.join(&owner.label) }
    }

    /// The interfaces that do not forward, or do so only for minke.
    pub(super) fn needed(&self) -> Result<Vec<u32>> {
        let survey = || -> io::Result<_> {
            if forwards("all") {
                return Ok(Vec::new());
            }
            fs::create_dir_all(&self.dir)?;
            let _lock = self.lock()?;
            let (claimed, socket) = (self.claimed_by(|_| true)?, UnixDatagram::unbound()?);
            let names = fs::read_dir(SETTINGS)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
            let names = names.filter(|name| !name.starts_with(PREFIX) && !["all", "default", "lo"].contains(&&**name));
            let interfaces = names.filter_map(|name| Some((name_to_index(&socket, &name).ok()?, name)));
            let needed = interfaces.filter(|(index, name)| claimed.contains(index) || !forwards(name));
            Ok(needed.map(|(index, _)| index).collect())
        };
        survey().step(&format!("read the state of forwarding in {}", self.dir.display()))
    }

    pub(super) fn claim(&self, interfaces: &[u32]) -> Result<()> {
        if interfaces.is_empty() {
            return Ok(());
        }
        let claim = || {
            let _lock = self.lock()?;
            // Written first, so that a sweep can undo whatever follows.
            let lines: String = interfaces.iter().map(|index| format!("{index}\n")).collect();
            fs::write(&self.claim, format!("{FORMAT}\n{lines}"))?;
            switch(interfaces, true)
        };
        claim().step("switch on forwarding")
    }

    pub(super) fn release(&self) -> Result<()> {
        if !self.claim.exists() {
            return Ok(());
        }
        let release = || {
            let _lock = self.lock()?;
            let own = self.claimed_by(|file| file == self.claim)?;
            if !forwards("all") {
                switch(own.difference(&self.claimed_by(|file| file != self.claim)?), false)?;
            }
            if_present(fs::remove_file(&self.claim)).map(drop)
        };
        release().step("switch off forwarding")
    }

    fn claimed_by(&self, counts: impl Fn(&Path) -> bool) -> io::Result<BTreeSet<u32>> {
        let mut interfaces = BTreeSet::new();
        for file in fs::read_dir(&self.dir)?.flatten().map(|entry| entry.path()).filter(|file| counts(file)) {
            let text = fs::read_to_string(&file).unwrap_or_default();
            let mut lines = text.lines();
            if let Some(other) = lines.next().filter(|first| *first != FORMAT) {
                let file = file.display();
                return Err(io::Error::other(format!("{file} has format {other:?}, and this minke reads {FORMAT:?}")));
            }
            interfaces.extend(lines.flat_map(str::parse::<u32>));
        }
        Ok(interfaces)
    }

    /// Locks the directory itself, so that no lock file stays behind. It is held only for a few file operations.
    fn lock(&self) -> io::Result<File> {
        let dir = File::open(&self.dir)?;
        if lock_within(&dir, LOCK_TIMEOUT)? { Ok(dir) } else { Err(io::Error::other("another minke keeps it locked")) }
    }
}

fn forwards(interface: &str) -> bool {
    fs::read(format!("{SETTINGS}/{interface}/forwarding")).is_ok_and(|value| value != b"0\n")
}

/// Interfaces that have gone are skipped.
fn switch<'a>(interfaces: impl IntoIterator<Item = &'a u32>, on: bool) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    let mut names = interfaces.into_iter().filter_map(|index| index_to_name(&socket, *index).ok());
    names.try_for_each(|name| if_present(set_sysctl("ipv4", &name, "forwarding", on)).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_a_newer_claim_is_refused_and_kept() {
        minke_testbed::isolated(|| {
            let forwarding = Forwarding { dir: "/run/claims".into(), claim: "/run/claims/own".into() };
            fs::create_dir(&forwarding.dir).unwrap();
            fs::write(&forwarding.claim, "minke forwarding 1\n2\n14\n").unwrap();
            assert_eq!(forwarding.claimed_by(|_| true).unwrap(), [2, 14].into());

            fs::write(&forwarding.claim, "minke forwarding 12\n2\n").unwrap();
            for error in [forwarding.needed().unwrap_err(), forwarding.release().unwrap_err()] {
                assert!(error.to_string().contains(r#"own has format "minke forwarding 12""#), "{error}");
            }
            assert!(forwarding.claim.exists());
        });
    }
}
