//! Pressure stall information: how long processes have waited for a resource.

use std::time::Duration;

use crate::{Cgroup, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stalls {
    /// While at least one process waited.
    pub some: Stall,
    /// While all waited. Before Linux 5.13 CPU has none.
    pub full: Option<Stall>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stall {
    pub total: Duration,
    /// Of the last 10, 60 and 300 seconds.
    pub percentages: [f64; 3],
}

impl Cgroup {
    /// `resource` is `cpu`, `memory` or `io`. Only v2 counts this.
    pub fn stalls(&self, resource: &str) -> Result<Stalls> {
        let file = self.control(&format!("{resource}.pressure"))?;
        let stall = |kind| {
            // some avg10=0.12 avg60=0.05 avg300=0.01 total=123456
            let line = file.text.lines().find_map(|line| line.strip_prefix(kind))?;
            let value = |key| line.split(' ').find_map(|pair| pair.strip_prefix(key));
            let percentage = |key| value(key)?.parse().ok();
            Some(Stall {
                total: Duration::from_micros(value("total=")?.parse().ok()?),
                percentages: [percentage("avg10=")?, percentage("avg60=")?, percentage("avg300=")?],
            })
        };
        Ok(Stalls { some: stall("some").ok_or_else(|| file.lacks("some"))?, full: stall("full") })
    }
}
