//! The cluster's DNS, as `minke up` sets it up.

use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use anyhow::{Context, Result};
use minke_dns::{Config, Server};
use minke_network::GATEWAY;
use minke_settings::Settings;

use crate::control_plane::Charter;

pub(super) fn bind(charter: &Charter, settings: &Settings) -> Result<Server> {
    let &Charter { pod_range, service_range, .. } = charter;
    let is_in_range = move |client| matches!(client, IpAddr::V4(client) if pod_range.contains(&client));
    let config = Config {
        domain: settings.dns.cluster_domain.clone().unwrap_or_else(|| "cluster.local".into()),
        pod_range,
        service_range,
        home: charter.home_address(),
        resolv_conf: settings.dns.resolv_conf.clone().unwrap_or_else(|| "/etc/resolv.conf".into()),
        is_pod: Box::new(move |client| is_in_range(client) || is_on_this_machine(client)),
    };
    Server::bind(config).context("starting the cluster's DNS")
}

/// As a pod on the host's network is, or one from an earlier range. The route to it tells, and nothing is sent.
fn is_on_this_machine(client: IpAddr) -> bool {
    let source = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))
        .and_then(|socket| socket.connect((client, 53)).and_then(|()| socket.local_addr()));
    client.is_loopback() || source.is_ok_and(|source| [client, GATEWAY.into()].contains(&source.ip()))
}
