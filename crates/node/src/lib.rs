//! Carries out the lifecycle's decisions on a container runtime.
//!
//! A [`Node`] is given pods, reads what they refer to from [`Objects`], and tells a [`Sink`] what becomes of them. It
//! knows neither which runtime it drives nor whether a cluster or a terminal is at the other end.
//!
//! Each pod has one `owner` task, which feeds news to the lifecycle and starts the `actions` that come back.
//!
//! | Modules | Have |
//! |---|---|
//! | `node`, `objects`, `sink`, `view` | the ways in and out |
//! | `roster`, `admission`, `shutdown` | what is decided between pods |
//! | `context`, `pod`, `references`, `clock` | what work on a pod has at hand |
//! | `requests`, `resources`, `calls`, `runtime_watch` | what the runtime is asked, within what time, and what it reports |
//! | `environment`, `volumes`, `devices`, `network` | what a container finds around it |
//! | `cgroups`, `huge_pages`, `user_namespaces` | a pod's share of the machine |
//! | `layout`, `logs`, `termination_message` | its files |
//! | `timeline`, [`explanation`] | what has happened to it, and what it waits for |
//! | `record`, `formats`, `orphans` | what one process of the node leaves for the next |
//! | `kubelet` | what it takes to swap places with upstream's node |

mod actions;
mod admission;
mod calls;
mod cgroups;
mod clock;
mod config;
mod context;
mod devices;
mod environment;
pub mod explanation;
mod formats;
mod huge_pages;
mod kubelet;
mod layout;
mod logs;
mod network;
mod node;
mod objects;
mod orphans;
mod owner;
mod pod;
mod record;
mod references;
mod requests;
mod resources;
mod roster;
mod runtime_watch;
mod shutdown;
mod sink;
mod termination_message;
mod timeline;
mod user_namespaces;
mod view;
mod volumes;

pub use admission::{Finding, Placement, Treatment, UNSUPPORTED_FIELD, findings, unsupported};
pub use cgroups::bound_all_pods;
pub use config::{Capacity, Config, RuntimeFeatures, Surroundings};
pub use huge_pages::HugePages;
pub use kubelet::files::take_over_from_kubelet;
pub use layout::{forget, forget_all, mounts_of, spread_pods, sweep, sweep_logs, sweep_volumes};
pub use minke_devices::{Offer as DeviceOffer, Offers};
pub use minke_lifecycle::{
    Backoff, Event, ProbeKind, Reason, Settings, Severity, TRANSIENT_CONDITIONS, Wait, is_own_condition,
};
pub use node::{Error, Node};
pub use objects::{
    Backing, Claim, CsiSource, DriverPolicy, Expansion, LocalObjects, ObjectKind, Objects, PersistentVolume,
    SecretName, Size, Token, Unavailable,
};
pub use shutdown::is_cut_short_by_shutdown;
pub use sink::Sink;
pub use view::{
    DiskFault, Eviction, PodView, Pods, Pressure, ProbeTally, SEEN_ANNOTATION, SOURCE_ANNOTATION, is_critical,
    is_static, priority,
};
pub use volumes::external::{Amounts, InUse, VolumeUsage};
