//! The node's podCIDRs. A kubelet tells them only when they change, so they are kept for the next start.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, bail};
use ipnet::IpNet;
use minke_network::GATEWAY;

use crate::error::invalid;
use crate::shared::{lock, make_private_directory};

const FILE: &str = "pod-cidr";
/// The file's first line is this and its format. The ranges are on the second.
const HEADING: &str = "minke pod-cidr ";
const FORMAT: &str = "1";
/// A larger range would take in addresses that mean something else, such as loopback's.
const SHORTEST_PREFIX: u8 = 8;

#[derive(Default)]
pub(super) struct Ranges {
    directory: Option<PathBuf>,
    current: Mutex<Vec<IpNet>>,
}

impl Ranges {
    pub(super) fn remembered_in(directory: &Path) -> Self {
        let file = directory.join(FILE);
        let remembered = read(&file).and_then(|text| parse(&text));
        let warn = |error: &anyhow::Error| tracing::warn!("ignoring {}: {error}", file.display());
        Self { directory: Some(directory.to_owned()), current: remembered.inspect_err(warn).unwrap_or_default().into() }
    }

    pub(super) fn get(&self) -> Vec<IpNet> {
        lock(&self.current).clone()
    }

    /// If the ranges are new, `apply` sees them before `get` does.
    pub(super) fn update(&self, text: &str, apply: impl FnOnce(&[IpNet])) -> Result<()> {
        let (ranges, mut current) = (parse(text)?, lock(&self.current));
        if ranges.is_empty() || ranges == *current {
            return Ok(());
        }
        // Nobody tells them twice, so a refusal would leave the node with no network long after its disk was mended.
        if let Some(directory) = &self.directory
            && let Err(error) = save(directory, text)
        {
            tracing::warn!("cannot keep the podCIDR in {}: {error:#}", directory.join(FILE).display());
        }
        apply(&ranges);
        *current = ranges;
        Ok(())
    }
}

fn parse(text: &str) -> Result<Vec<IpNet>> {
    let range = |word: &str| {
        let range: IpNet =
            word.parse().map_err(|_| invalid(format!("the podCIDR {word:?} is not like 10.244.1.0/24")))?;
        let first = range.network();
        let is_special = first.is_unspecified() || first.is_loopback() || first.is_multicast();
        if range.prefix_len() < SHORTEST_PREFIX || is_special || range.contains(&IpAddr::from(GATEWAY)) {
            return Err(invalid(format!("the podCIDR {word} has addresses that a pod cannot have")));
        }
        Ok(range.trunc())
    };
    text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(range).collect()
}

/// Empty if there is no file.
fn read(file: &Path) -> Result<String> {
    let text = match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        bytes => String::from_utf8_lossy(&bytes?).into_owned(),
    };
    match text.strip_prefix(HEADING).and_then(|rest| rest.split_once('\n')) {
        Some((FORMAT, ranges)) => Ok(ranges.to_owned()),
        Some((other, _)) => bail!("it has format {other}, and this minke reads {FORMAT}"),
        None => Ok(text),
    }
}

fn save(directory: &Path, text: &str) -> Result<()> {
    make_private_directory(directory)?;
    let file = directory.join(FILE);
    // One of a newer format is left as it is.
    read(&file)?;
    crate::record::replace(&file, format!("{HEADING}{FORMAT}\n{text}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn format_1_is_read_and_a_newer_one_is_neither_read_nor_replaced() {
        let (old, new) = ("minke pod-cidr 1\n10.1.0.0/24\n", "minke pod-cidr 1\n10.2.0.0/24\n");
        let newer = "minke pod-cidr 12\n10.1.0.0/24\n";
        for (before, known, after) in [(old, 1, new), ("10.1.0.0/24", 1, new), ("\0\0", 0, new), (newer, 0, newer)] {
            let directory = tempfile::tempdir().unwrap();
            fs::write(directory.path().join("pod-cidr"), before).unwrap();
            let ranges = Ranges::remembered_in(directory.path());
            assert_eq!(ranges.get(), vec!["10.1.0.0/24".parse().unwrap(); known]);
            ranges.update("10.2.0.0/24", |_| {}).unwrap();
            assert_eq!(ranges.get(), ["10.2.0.0/24".parse().unwrap()]);
            assert_eq!(fs::read_to_string(directory.path().join("pod-cidr")).unwrap(), after);
        }
    }

    #[test]
    fn ranges_that_cannot_be_kept_still_apply() {
        let not_a_directory = tempfile::NamedTempFile::new().unwrap();
        let ranges = Ranges::remembered_in(not_a_directory.path());
        ranges.update("10.2.0.0/24", |_| {}).unwrap();
        assert_eq!(ranges.get().len(), 1);
    }
}
