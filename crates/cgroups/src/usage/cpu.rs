//! CPU time, and how limits have held it back.

use std::time::Duration;

use crate::{Cgroup, Result};

/// How CPU time divides. The kernel samples this, so the sum can differ from the exact total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuModes {
    pub user: Duration,
    pub system: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Throttling {
    /// Periods in which the cgroup had work to do.
    pub periods: u64,
    /// Those in which it used up its quota.
    pub throttled_periods: u64,
    pub throttled: Duration,
}

/// In the units of [`Limits`](crate::Limits).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuLimits {
    pub shares: u64,
    pub quota: Option<u64>,
    pub period: u64,
}

impl Cgroup {
    pub fn cpu_time(&self) -> Result<Duration> {
        if self.is_v2() {
            return self.control("cpu.stat")?.field("usage_usec").map(Duration::from_micros);
        }
        self.control("cpuacct.usage")?.number().map(Duration::from_nanos)
    }

    pub fn cpu_modes(&self) -> Result<CpuModes> {
        let (name, [user, system], per_second) = match self.is_v2() {
            true => ("cpu.stat", ["user_usec", "system_usec"], 1_000_000),
            false => ("cpuacct.stat", ["user", "system"], rustix::param::clock_ticks_per_second()),
        };
        let stat = self.control(name)?;
        let time = |key| stat.field(key).map(|count| Duration::from_secs(count) / per_second as u32);
        Ok(CpuModes { user: time(user)?, system: time(system)? })
    }

    pub fn throttling(&self) -> Result<Throttling> {
        let stat = self.control("cpu.stat")?;
        let throttled = match self.is_v2() {
            true => Duration::from_micros(stat.field("throttled_usec")?),
            false => Duration::from_nanos(stat.field("throttled_time")?),
        };
        Ok(Throttling { periods: stat.field("nr_periods")?, throttled_periods: stat.field("nr_throttled")?, throttled })
    }

    pub fn cpu_limits(&self) -> Result<CpuLimits> {
        if !self.is_v2() {
            return Ok(CpuLimits {
                shares: self.control("cpu.shares")?.number()?,
                quota: self.control("cpu.cfs_quota_us")?.limit()?,
                period: self.control("cpu.cfs_period_us")?.number()?,
            });
        }
        let max = self.control("cpu.max")?;
        let period = max.text.split_whitespace().nth(1).and_then(|word| word.parse().ok());
        Ok(CpuLimits {
            shares: shares(self.control("cpu.weight")?.number()?),
            quota: max.limit()?,
            period: period.ok_or_else(|| max.lacks("a period"))?,
        })
    }
}

/// The inverse of the curve by which shares become a weight.
fn shares(weight: u64) -> u64 {
    let log = ((127.0 * 127.0 + 2448.0 * (weight.max(1) as f64).log10()).sqrt() - 125.0) / 2.0;
    log.exp2().round() as u64
}
