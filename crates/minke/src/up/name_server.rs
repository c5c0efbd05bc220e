//! The cluster's DNS, as `minke up` sets it up, and its passing from one process to the next with no query refused.

use std::cell::{Cell, OnceCell};
use std::net::{IpAddr, Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use anyhow::{Context, Result};
use minke_dns::{Closer, Config, Server};
use minke_keeper::{Holder, Spawner};
use minke_network::GATEWAY;
use minke_settings::Settings;

use super::tenancy;
use crate::control_plane::Charter;

/// The server's sockets outlive this process in a [`Holder`], so queries wait in them until the next one answers.
#[derive(Default)]
pub(super) struct NameServer {
    closer: Closer,
    sockets: OnceCell<[OwnedFd; 2]>,
    holder: Cell<Option<Holder>>,
}

impl NameServer {
    /// Takes over the sockets of the last process, if they are still held.
    pub(super) fn bind(&self, charter: &Charter, settings: &Settings) -> Result<Server> {
        let holder = Holder::find(&holder_path());
        let inherited = holder.as_ref().map_or(Ok(Vec::new()), Holder::share).unwrap_or_else(|error| {
            tracing::warn!("DNS queries that came while minke was away are lost: their holder fails: {error}");
            Vec::new()
        });
        self.holder.set(holder);

        let &Charter { pod_range, service_range, .. } = charter;
        let is_in_range = move |client| matches!(client, IpAddr::V4(client) if pod_range.contains(&client));
        let config = Config {
            domain: settings.dns.cluster_domain.clone().unwrap_or_else(|| "cluster.local".into()),
            pod_range,
            service_range,
            home: charter.home_address(),
            inherited,
            resolv_conf: settings.dns.resolv_conf.clone().unwrap_or_else(|| minke_resolv::USUAL_FILE.into()),
            is_pod: Box::new(move |client| is_in_range(client) || is_on_this_machine(client)),
            closer: self.closer.clone(),
        };
        let server = Server::bind(config).context("starting the cluster's DNS")?;
        let sockets = server.copy_sockets().context("starting the cluster's DNS")?;
        self.sockets.get_or_init(|| sockets);
        Ok(server)
    }

    /// Replaces the last process's holder. A new one shares the spawner's pages, and pins no older binary.
    pub(super) fn hold_sockets(&self, spawner: &Spawner) {
        let Some(sockets) = self.sockets.get() else { return };
        match Holder::start(spawner, &holder_path(), &sockets.each_ref().map(AsFd::as_fd)) {
            Ok(holder) => {
                if let Some(last) = self.holder.replace(Some(holder)) {
                    tokio::task::spawn_blocking(|| last.dismiss());
                }
            }
            Err(error) => tracing::warn!("DNS may refuse queries while minke restarts: starting a holder: {error}"),
        }
    }

    /// Answers the queries that have been read. With no pod to ask more, it leaves no process behind.
    pub(super) async fn hand_over(&self) {
        self.closer.close().await;
        self.holder.take().filter(|_| !tenancy::has_pods()).into_iter().for_each(Holder::dismiss);
    }
}

/// For when no server is coming: a query is then refused at once, and does not wait in vain.
pub(super) fn release_sockets() {
    Holder::find(&holder_path()).into_iter().for_each(Holder::dismiss);
}

fn holder_path() -> PathBuf {
    tenancy::state_directory().join("holder.sock")
}

/// As a pod on the host's network is, or one from an earlier range. The route to it tells, and nothing is sent.
fn is_on_this_machine(client: IpAddr) -> bool {
    let source = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))
        .and_then(|socket| socket.connect((client, 53)).and_then(|()| socket.local_addr()));
    client.is_loopback() || source.is_ok_and(|source| [client, GATEWAY.into()].contains(&source.ip()))
}
