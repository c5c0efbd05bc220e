//! The flags of `minke runtime`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use minke_images::Mirror;
use minke_network::Ipv4Net;
use minke_runtime::DriverChoice;

use super::handlers::Handler;
use crate::logging::LogFormat;

const AFTER_HELP: &str = "\
Pods outlive it: after SIGTERM or a crash, the next `minke runtime` takes them over.

Examples:
  sudo minke runtime
  sudo minke runtime --network cni --registry-mirror docker.io=https://cache.example
  sudo crictl --runtime-endpoint unix:///run/minke/cri.sock ps";

/// Serve the built-in container runtime over CRI, for a kubelet, `minke node` or crictl
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Options {
    /// Where to serve CRI. Only root can connect
    #[arg(long, value_name = "PATH", default_value = "/run/minke/cri.sock", value_parser = minke_cri_grpc::socket_path)]
    pub(super) socket: PathBuf,
    /// What connects pods
    #[arg(long, value_enum, default_value_t = NetworkKind::Own)]
    pub(super) network: NetworkKind,
    /// With --network own: the range of pods' addresses [default: the node's podCIDR]
    #[arg(long, value_name = "CIDR", value_parser = crate::pod_range::parse)]
    pub(super) pod_cidr: Option<Ipv4Net>,
    /// With --network cni: where the network's configuration is [default: /etc/cni/net.d]
    #[arg(long, value_name = "DIR")]
    pub(super) cni_conf_dir: Option<PathBuf>,
    /// With --network cni: where the plugins are [default: /opt/cni/bin,/usr/lib/cni]
    #[arg(long, value_name = "DIRS", value_delimiter = ',')]
    pub(super) cni_bin_dir: Vec<PathBuf>,
    /// The driver that the node is told to use [default: systemd where that runs, unless pods run under cgroupfs]
    #[arg(long, value_name = "DRIVER", value_enum)]
    cgroup_driver: Option<CgroupDriver>,
    #[command(flatten)]
    pub(super) abilities: Abilities,
    /// How much to log: from 4, also each call that fails
    #[arg(short, long, value_name = "LEVEL", default_value_t = 0)]
    pub(super) verbosity: u32,
    /// The form of the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t = LogFormat::Text)]
    pub(super) log_format: LogFormat,
}

/// The flags that `minke up` has too.
#[derive(Args)]
pub(crate) struct Abilities {
    /// A mirror to try before a registry: docker.io unless one is named, and * for all. May be repeated
    #[arg(long, value_name = "[REGISTRY=]URL")]
    pub(super) registry_mirror: Vec<Mirror>,
    /// An OCI runtime for a RuntimeClass's handler. May be repeated. crun, runc and runsc on PATH need none
    #[arg(long, value_name = "NAME=PROGRAM")]
    pub(super) runtime_handler: Vec<Handler>,
    /// Turn on the built-in image, which shows pods this machine's /usr
    #[arg(long)]
    pub(super) host_image: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum NetworkKind {
    /// minke itself, for a cluster of one node
    Own,
    /// CNI plugins
    Cni,
}

#[derive(Clone, Copy, ValueEnum)]
enum CgroupDriver {
    /// Plain directories
    Cgroupfs,
    /// A scope for each pod, in the slice that the node names
    Systemd,
}

impl Options {
    pub(super) fn cgroup_driver(&self) -> Result<DriverChoice> {
        Ok(match (self.cgroup_driver, minke_systemd::is_running()) {
            (Some(CgroupDriver::Cgroupfs), _) | (None, false) => DriverChoice::Cgroupfs,
            (Some(CgroupDriver::Systemd), true) => DriverChoice::Systemd,
            (Some(CgroupDriver::Systemd), false) => bail!("systemd is not running here: leave out --cgroup-driver"),
            (None, true) => DriverChoice::PreferSystemd,
        })
    }

    /// What to say of a flag that would have no effect.
    pub(super) fn idle_flag(&self) -> Option<&'static str> {
        match self.network {
            NetworkKind::Cni if self.pod_cidr.is_some() => Some("--pod-cidr is for --network own"),
            NetworkKind::Own if self.cni_conf_dir.is_some() => Some("--cni-conf-dir needs --network cni"),
            NetworkKind::Own if !self.cni_bin_dir.is_empty() => Some("--cni-bin-dir needs --network cni"),
            _ => None,
        }
    }
}
