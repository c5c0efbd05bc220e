//! What is settled when a cluster is made, so that a new host name or a new route strands nothing.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use minke_files::{Flush, PUBLIC, if_present, replace};
use minke_model::Json;
use minke_network::{DEFAULT_RANGE, Ipv4Net, clash_with};
use minke_resolv::ResolvConf;
use serde_json::{Value, json};

use super::Options;
use crate::layout::Layout;
use crate::machine::host_name;

const FORMAT: u64 = 1;
/// That of a label's value, which a node's name is too.
const MAX_NAME_LENGTH: usize = 63;

pub(crate) const USUAL_SERVICE_RANGE: Ipv4Net = block(10, 96);
/// In order of preference. The later ones are for a machine whose VPN takes all of 10.0.0.0/8, and more.
const POD_RANGES: [Ipv4Net; 5] = [DEFAULT_RANGE, block(10, 173), block(172, 29), block(100, 73), block(198, 18)];
const SERVICE_RANGES: [Ipv4Net; 5] =
    [USUAL_SERVICE_RANGE, block(10, 196), block(172, 28), block(100, 96), block(198, 19)];

const fn block(first: u8, second: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(first, second, 0, 0), 16)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Charter {
    pub node_name: String,
    pub pod_range: Ipv4Net,
    pub service_range: Ipv4Net,
    /// Whether this start changes it.
    pub has_new_pod_range: bool,
}

impl Charter {
    /// The stored one, as far as the flags may change it, or else a new one. It writes nothing.
    pub(crate) fn settle(layout: &Layout, options: &Options) -> Result<Self> {
        let charter = match Self::read(&layout.charter())? {
            Some(stored) => stored.amended(options)?,
            None => Self::draw_up(options),
        };
        let Self { pod_range, service_range, .. } = charter;
        ensure!(
            !overlap(pod_range, service_range),
            "the pod range {pod_range} overlaps the Service range {service_range}: give another --pod-cidr"
        );
        // The pod network warns of its own range.
        if let Some((network, link)) = clash_with(service_range) {
            tracing::warn!("the Service range {service_range} overlaps this machine's route to {network} on {link}");
        }
        Ok(charter)
    }

    fn draw_up(options: &Options) -> Self {
        // Inside another cluster's pod, the name server is the one sign of that cluster's Service range.
        let resolver = ResolvConf::read(minke_resolv::USUAL_FILE);
        let servers = resolver.servers.iter().filter_map(|server| server.parse().ok());
        let given = [options.pod_cidr, options.service_cidr].into_iter().flatten();
        let taken: Vec<_> = servers.map(<Ipv4Net as From<Ipv4Addr>>::from).chain(given).collect();
        let choose = |ranges: [Ipv4Net; 5]| {
            let untaken = || ranges.into_iter().filter(|range| !taken.iter().any(|other| overlap(*range, *other)));
            untaken().find(|range| clash_with(*range).is_none()).or_else(|| untaken().next()).unwrap_or(ranges[0])
        };
        Self {
            node_name: options.node_name.clone().unwrap_or_else(|| name_after(&host_name())),
            pod_range: options.pod_cidr.unwrap_or_else(|| choose(POD_RANGES)),
            service_range: options.service_cidr.unwrap_or_else(|| choose(SERVICE_RANGES)),
            has_new_pod_range: false,
        }
    }

    fn amended(self, options: &Options) -> Result<Self> {
        let advice = "leave the flag out, or make a new cluster after `minke reset`";
        if options.node_name.as_ref().is_some_and(|name| *name != self.node_name) {
            bail!("--node-name cannot change, since this cluster's pods are bound to {}: {advice}", self.node_name);
        }
        if options.service_cidr.is_some_and(|range| range != self.service_range) {
            bail!(
                "--service-cidr cannot change, since this cluster's Services are in {}: {advice}",
                self.service_range
            );
        }
        let pod_range = options.pod_cidr.unwrap_or(self.pod_range);
        Ok(Self { pod_range, has_new_pod_range: pod_range != self.pod_range, ..self })
    }

    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = if_present(fs::read(path)).with_context(|| format!("reading {}", path.display()))?;
        let Some(bytes) = bytes else { return Ok(None) };
        let stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(format) = stored["format"].as_u64().filter(|format| *format != FORMAT) {
            bail!("{} has format {format}, and this minke reads {FORMAT}: use the minke that wrote it", path.display());
        }
        let whole = || {
            Some(Self {
                node_name: Some(stored["nodeName"].text()).filter(|name| is_node_name(name))?.into(),
                pod_range: crate::pod_range::parse(stored["podRange"].text()).ok()?,
                service_range: crate::pod_range::parse(stored["serviceRange"].text()).ok()?,
                has_new_pod_range: false,
            })
        };
        whole().map(Some).with_context(|| format!("{} is damaged: mend it, or use `minke restore`", path.display()))
    }

    /// It leaves a file that says the same alone.
    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        if Self::read(path).is_ok_and(|stored| stored.as_ref() == Some(self)) {
            return Ok(());
        }
        let [pods, services] = [self.pod_range, self.service_range].map(|range| range.to_string());
        let stored = json!({"format": FORMAT, "nodeName": self.node_name, "podRange": pods, "serviceRange": services});
        replace(path, format!("{stored:#}\n").as_bytes(), PUBLIC, Flush::ContentsAndName)
            .with_context(|| format!("writing {}", path.display()))
    }

    /// No pod has the first address of its range, so the machine can.
    pub(crate) fn home_address(&self) -> Ipv4Addr {
        self.pod_range.network()
    }
}

pub(super) fn is_node_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH && minke_schema::dns_subdomain(name).is_ok()
}

/// A host name can be anything.
fn name_after(host: &str) -> String {
    let first = host.split('.').next().unwrap_or_default();
    let plain = first.chars().take(MAX_NAME_LENGTH).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    let plain: String = plain.collect();
    [host, plain.trim_matches('-')].into_iter().find(|name| is_node_name(name)).unwrap_or("minke").into()
}

fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_host_name_gives_a_node_name() {
        let long = format!("edge.{}.example", "a".repeat(60));
        for (host, name) in
            [("a.lan", "a.lan"), ("my_box", "my-box"), ("(none)", "none"), ("", "minke"), (&long, "edge")]
        {
            assert_eq!(name_after(host), name);
        }
    }

    #[test]
    fn format_1_is_read_and_a_newer_or_damaged_one_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |text: &str| {
            fs::write(&file, text).unwrap();
            Charter::read(file.path()).map_err(|error| error.to_string())
        };
        let sample = r#"{"format": 1, "nodeName": "a", "podRange": "10.1.0.0/16", "serviceRange": "10.2.0.0/16"}"#;
        let (pod_range, service_range) = (block(10, 1), block(10, 2));
        let charter = Charter { node_name: "a".into(), pod_range, service_range, has_new_pod_range: false };
        assert_eq!(read(sample), Ok(Some(charter)));
        assert!(read(r#"{"format": 2}"#).unwrap_err().contains("has format 2"));
        assert!(read(&sample[..40]).unwrap_err().contains("is damaged"));
    }
}
