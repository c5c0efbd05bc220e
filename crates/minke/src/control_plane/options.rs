//! The flags that `minke api` and `minke up` share.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use clap::Args;
use minke_network::Ipv4Net;

use crate::logging::LogFormat;

#[derive(Args)]
#[group(skip)]
pub(crate) struct Options {
    /// The node's name. The cluster keeps it [default: the host name at the first start]
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    pub node_name: Option<String>,
    /// The node's address, at which the API and the node then listen [default: that of the default route]
    #[arg(long, value_name = "ADDRESS", value_parser = node_ip)]
    pub node_ip: Option<IpAddr>,
    /// Further addresses for the API to listen at; 0.0.0.0 is all
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    pub bind_address: Vec<IpAddr>,
    /// The API's port
    #[arg(long, value_name = "PORT", default_value_t = 6443, value_parser = port)]
    pub port: u16,
    /// Further names and addresses for the API's certificate
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = host)]
    pub tls_san: Vec<String>,
    /// The range of pods' addresses. The cluster keeps it [default: 10.73.0.0/16, or another if that is routed]
    #[arg(long, value_name = "CIDR", value_parser = range::<8>)]
    pub pod_cidr: Option<Ipv4Net>,
    /// The range of Services' addresses. It cannot change later [default: 10.96.0.0/16, or another if that is routed]
    #[arg(long, value_name = "CIDR", value_parser = range::<12>)]
    pub service_cidr: Option<Ipv4Net>,
    /// The range of Services' node ports
    #[arg(long, value_name = "FIRST-LAST", default_value = "30000-32767", value_parser = ports)]
    pub service_node_port_range: RangeInclusive<u16>,
    /// How much to log: 4 is for debugging, and 6 traces [default: 0]
    #[arg(short, long, value_name = "LEVEL")]
    pub verbosity: Option<u32>,
    /// The form of the log, which goes to standard error [default: text]
    #[arg(long, value_name = "FORMAT", value_enum)]
    pub log_format: Option<LogFormat>,
}

impl Options {
    /// Those that are given, and that the machine does not have just now.
    pub(crate) fn absent_addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.node_ip.iter().chain(&self.bind_address).copied().filter(|address| !crate::node::is_own_address(address))
    }
}

fn node_name(text: &str) -> Result<String, String> {
    let name = text.trim().to_lowercase();
    match super::charter::is_node_name(&name) {
        true => Ok(name),
        false => Err("it must be a DNS name of at most 63 characters, such as edge-1".into()),
    }
}

fn node_ip(text: &str) -> Result<IpAddr, String> {
    let address = text.parse().ok().filter(|address: &IpAddr| !address.is_unspecified() && !address.is_multicast());
    address.ok_or_else(|| "it must be one address of this machine".into())
}

fn host(text: &str) -> Result<String, String> {
    let name = text.to_lowercase();
    let is_name = minke_schema::dns_subdomain(name.strip_prefix("*.").unwrap_or(&name)).is_ok();
    if is_name || name.parse::<IpAddr>().is_ok() { Ok(name) } else { Err("it must be a DNS name or an address".into()) }
}

fn range<const SHORTEST: u8>(text: &str) -> Result<Ipv4Net, String> {
    const LONGEST: u8 = 29;
    let range = crate::pod_range::parse(text)?.trunc();
    let fits = (SHORTEST..=LONGEST).contains(&range.prefix_len());
    if fits { Ok(range) } else { Err(format!("its prefix must be from /{SHORTEST} to /{LONGEST}")) }
}

fn port(text: &str) -> Result<u16, &'static str> {
    text.parse().ok().filter(|port| *port != 0).ok_or("it must be a number from 1 to 65535")
}

fn ports(text: &str) -> Result<RangeInclusive<u16>, String> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    let range = range.filter(|range| !range.is_empty() && !range.contains(&0));
    range.ok_or_else(|| "it must be two ports, the lower first, such as 30000-32767".into())
}
