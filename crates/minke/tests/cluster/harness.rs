//! Starts a cluster, and gives each case a namespace in it.
//!
//! | Module | Job |
//! |---|---|
//! | `stack` | which parts are minke's |
//! | `machine`, `pki`, `daemon` | what a cluster stands on |
//! | `control_plane`, `worker` | how each part is configured and started |
//! | `cluster` | all of those, running |
//! | `runner` | which case runs when, and the report |
//! | `scene`, `pod`, `api`, `program`, `upgrade`, `device_plugin`, `driver` | what a case works with |

pub(crate) mod api;
mod cluster;
pub(crate) mod control_plane;
mod daemon;
mod device_plugin;
mod driver;
pub(crate) mod machine;
mod pki;
mod pod;
mod program;
mod runner;
mod scene;
mod stack;
mod upgrade;
pub(crate) mod worker;

pub(crate) use cluster::NodeProgram;
pub(crate) use daemon::{Daemon, tail};
pub(crate) use device_plugin::{DevicePlugin, PodResourcesSocket};
pub(crate) use driver::{Driver, claim, is_mounted};
pub(crate) use machine::{NODE, NODE_IP};
pub(crate) use pki::{Authority, Identity};
pub(crate) use pod::{Draft, IDLE, Pod, condition, merge};
pub(crate) use program::{Session, output_of};
pub(crate) use runner::{Case, case, run};
pub(crate) use scene::{Scene, wait_for, wait_until};
pub(crate) use stack::{INSTALLED_MINKE, Stack, minke_under_test, tool};
pub(crate) use worker::{CLUSTER_DNS, HANDLER, HANDLER_LOG, KUBECONFIG, LOG_FILES, MANIFESTS, Network, node_command};
