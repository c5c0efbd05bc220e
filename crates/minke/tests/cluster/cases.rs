//! What a user of a cluster sees of its node. A case that does not say otherwise passes on upstream's parts too.

mod abuse;
mod admission;
mod chaos;
mod configuration;
mod credentials;
mod csi;
mod csi_faults;
mod devices;
mod disks;
mod environment;
mod isolation;
mod keepers;
mod lifecycle;
mod local_volumes;
mod logs;
mod metrics;
mod node;
mod outages;
mod port;
mod pressure;
mod restarts;
mod shutdown;
mod static_pods;
mod streams;
mod swapping;
mod upgrading;
mod why;

use crate::harness::Case;

/// In the order in which they start, so those that wait longest come first.
pub(crate) const ALL: &[&[Case]] = &[
    pressure::CASES,
    devices::CASES,
    csi::CASES,
    csi_faults::CASES,
    local_volumes::CASES,
    metrics::CASES,
    logs::CASES,
    lifecycle::CASES,
    static_pods::CASES,
    environment::CASES,
    isolation::CASES,
    credentials::CASES,
    streams::CASES,
    port::CASES,
    admission::CASES,
    abuse::CASES,
    configuration::CASES,
    node::CASES,
    why::CASES,
    restarts::CASES,
    outages::CASES,
    shutdown::CASES,
    upgrading::CASES,
    swapping::CASES,
    disks::CASES,
    keepers::CASES,
    chaos::CASES,
];
