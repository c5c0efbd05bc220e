//! Control groups through the filesystem: v1, hybrid and v2.
//!
//! A [`Cgroup`] is one path, the same in every mounted hierarchy. Paths start at the root of the mount, so they work
//! inside a cgroup namespace too. Everything here is synchronous, and makes few system calls: it runs each time a
//! container starts.
//!
//! | Module | Has |
//! |---|---|
//! | `hierarchies` | which are mounted |
//! | `cgroup`, `file` | one path in all of them, and its control files |
//! | `create`, `teardown` | making one; killing what is in it, and removing it |
//! | `entrance` | putting a new process in one, without a wait |
//! | `limits`, `devices` | what its processes may use |
//! | `usage` | what they do use |

mod cgroup;
mod create;
mod devices;
mod entrance;
mod error;
mod file;
mod hierarchies;
mod limits;
mod teardown;
mod usage;

pub use cgroup::Cgroup;
pub use devices::{Access, DeviceKind, DeviceRule, device_program};
pub use entrance::Entrance;
pub use error::{Error, Result};
pub use hierarchies::{Hierarchies, Version};
pub use limits::Limits;
pub use usage::{CpuLimits, CpuModes, DeviceIo, Memory, Stall, Stalls, Throttling};
