//! Services, as `minke up` sets them up.

use std::net::{IpAddr, SocketAddrV4};
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use minke_network::{Network, Protocol};
use minke_services::Config;
use minke_settings::Settings;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Options;
use crate::control_plane::{Charter, ControlPlane, Reach};

/// The longest that pods wait for the first rules.
const PATIENCE: Duration = Duration::from_secs(10);

/// Through the machine's own firewall, to the API and to DNS.
pub(super) fn admit_pods(network: &Network, charter: &Charter, options: &Options, dns: &minke_dns::Server) {
    let ports =
        [(Protocol::Tcp, options.cluster.port), (Protocol::Tcp, dns.tcp_port()), (Protocol::Udp, dns.udp_port())];
    for (protocol, port) in ports {
        network.admit(protocol, SocketAddrV4::new(charter.home_address(), port));
    }
}

pub(super) fn config(charter: &Charter, reach: &Reach, settings: &Settings) -> Result<Config> {
    let server = &settings.server;
    let of_node = [server.https.as_ref().map(|https| https.address), server.healthz, server.read_only];
    Ok(Config {
        node_name: charter.node_name.clone(),
        node_address: if let IpAddr::V4(address) = reach.node_ip { address } else { minke_network::host_address()? },
        service_range: charter.service_range,
        pod_range: charter.pod_range,
        own_ports: of_node.into_iter().flatten().map(|address| address.port()).chain([reach.options.port]).collect(),
    })
}

/// No pod should start before the future that it returns has ended, or its first DNS query would be refused.
pub(super) fn start(plane: &mut ControlPlane, network: Network, config: Config) -> impl Future<Output = ()> + use<> {
    let (started, first_rules) = oneshot::channel();
    plane.keep(minke_services::run(plane.own_client("minke-services"), network, config, started));
    timeout(PATIENCE, first_rules).map(drop)
}
