//! What the node and its pods use, as a summary and as metrics.
//!
//! Everything is measured when `usage` is asked, and what cannot be read is left out. CPU, memory and traffic come from
//! the kernel, by way of the `machine` and each `pod`'s cgroups, so they are the same on any runtime. Of `storage`, only
//! writable layers and images are asked of the runtime. `summary` and `metrics` write the pages, and `tallies` keeps
//! the counts that cannot be measured afterwards.

mod machine;
mod metrics;
mod pod;
mod storage;
mod summary;
mod tallies;
mod usage;

pub use machine::Pids;
pub use metrics::{Family, Kind, Page};
pub use pod::PodViewExt;
pub use storage::{ContainerStorage, PodStorage, RuntimeDisk, RuntimeDisks, VolumeStorage};
pub use tallies::Tallies;
pub use usage::{Config, Error, Usage};
