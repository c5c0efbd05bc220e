//! `minke api`: the API server and the controllers, for a node that is another process.

use std::net::{IpAddr, SocketAddr};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::control_plane::{self, Charter, ControlPlane, Files, Reach};
use crate::daemon;
use crate::layout::Layout;
use crate::logging::{LogFormat, start_logging};
use crate::machine::{Directories, allow_many_open_files};

const AFTER_HELP: &str = "\
It listens on loopback and at the node's address. It writes admin.conf, node.conf and pki/ca.crt in the data directory.

Example:
  sudo minke api &
  sudo minke runtime &
  sudo minke node --kubeconfig /var/lib/minke/node.conf --client-ca-file /var/lib/minke/pki/ca.crt \\
    --container-runtime-endpoint unix:///run/minke/cri.sock";

/// Serve the Kubernetes API and run the controllers, for one `minke node` or kubelet
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[group(skip)]
pub(crate) struct Options {
    #[command(flatten)]
    cluster: control_plane::Options,
}

pub(crate) fn run(Options { cluster: options }: &Options, directories: &Directories) -> Result<ExitCode> {
    start_logging(options.verbosity.unwrap_or(0), options.log_format.unwrap_or(LogFormat::Text));
    allow_many_open_files();
    let layout = directories.layout()?;
    let _lock = layout.lock()?;
    layout.claim()?;
    let threads = daemon::serving_runtime()?;
    let outcome = threads.block_on(async {
        let termination = daemon::termination()?;
        tokio::select! {
            failure = serve(options, &layout) => failure,
            () = termination => Ok(()),
        }
    });
    threads.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(options: &control_plane::Options, layout: &Layout) -> Result<()> {
    let charter = Charter::settle(layout, options)?;
    let node_ip = options.node_ip.map_or_else(|| minke_network::host_address().map(IpAddr::from), Ok)?;
    let reach = Reach { options, endpoint: node_ip, node_ip, domain: None };
    let listeners = reach.listen()?;
    let files = Files::open(layout, &charter, &reach).await?;
    let mut plane = ControlPlane::start(files, &charter, &reach, None).await?;
    let addresses: Vec<SocketAddr> = listeners.iter().map(|listener| listener.address).collect();
    plane.serve(listeners, async {});
    control_plane::takes_pods(&plane.store).await;
    tracing::info!("serving the API of the node {} at {addresses:?}", charter.node_name);
    daemon::notify_ready();
    Err(plane.failure().await)
}
