//! The node's podCIDRs. A kubelet tells them only when they change, so they are kept for the next start.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use ipnet::IpNet;
use minke_network::GATEWAY;

use crate::error::invalid;
use crate::shared::{lock, make_private_directory};

const FILE: &str = "pod-cidr";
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
        let remembered = match std::fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            text => text.map_err(Into::into).and_then(|text| parse(&text)),
        };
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
        if let Some(directory) = &self.directory {
            save(directory, text).with_context(|| format!("keeping the podCIDR in {}", directory.display()))?;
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

fn save(directory: &Path, text: &str) -> Result<()> {
    make_private_directory(directory)?;
    let (file, draft) = (directory.join(FILE), directory.join(FILE).with_extension("new"));
    std::fs::write(&draft, text)?;
    Ok(std::fs::rename(draft, file)?)
}
