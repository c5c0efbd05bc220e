//! Memory and swap.

use crate::error::if_present;
use crate::{Cgroup, Result};

/// Bytes, and counts of faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub usage: u64,
    /// Usage without the file pages that the kernel would drop first. Eviction and autoscaling go by this.
    pub working_set: u64,
    /// Anonymous pages.
    pub rss: u64,
    pub cache: u64,
    pub mapped_files: u64,
    /// Unless the kernel does not account for it.
    pub swap: Option<u64>,
    pub page_faults: u64,
    pub major_page_faults: u64,
    pub limit: Option<u64>,
}

impl Memory {
    /// How much more the working set may grow, if there is a limit.
    pub fn available(&self) -> Option<u64> {
        self.limit.map(|limit| limit.saturating_sub(self.working_set))
    }
}

impl Cgroup {
    pub fn memory(&self) -> Result<Memory> {
        let stat = self.control("memory.stat")?;
        let field = |v1, v2| stat.field(if self.is_v2() { v2 } else { v1 });
        let (rss, cache) = (field("total_rss", "anon")?, field("total_cache", "file")?);
        let (usage, swap, limit) = if self.is_v2() {
            // The machine's true root has none of these files. The root of a cgroup namespace has them all.
            let number = |name| if_present(self.control(name).and_then(|file| file.number()));
            let usage = match self.path() {
                "/" => number("memory.current")?.unwrap_or(rss + cache),
                _ => self.control("memory.current")?.number()?,
            };
            let limit = if_present(self.control("memory.max").and_then(|file| file.limit()))?;
            (usage, number("memory.swap.current")?, limit.flatten())
        } else {
            let limit = self.control("memory.limit_in_bytes")?.limit()?;
            (self.control("memory.usage_in_bytes")?.number()?, stat.field("total_swap").ok(), limit)
        };
        Ok(Memory {
            usage,
            working_set: usage.saturating_sub(field("total_inactive_file", "inactive_file")?),
            rss,
            cache,
            mapped_files: field("total_mapped_file", "file_mapped")?,
            swap,
            page_faults: field("total_pgfault", "pgfault")?,
            major_page_faults: field("total_pgmajfault", "pgmajfault")?,
            limit,
        })
    }

    /// The highest usage so far. On v2 it takes Linux 5.19.
    pub fn memory_peak(&self) -> Result<u64> {
        self.control(if self.is_v2() { "memory.peak" } else { "memory.max_usage_in_bytes" })?.number()
    }

    /// How often usage has reached the limit.
    pub fn memory_limit_hits(&self) -> Result<u64> {
        match self.is_v2() {
            true => self.control("memory.events")?.field("max"),
            false => self.control("memory.failcnt")?.number(),
        }
    }

    /// Of swap alone.
    pub fn swap_limit(&self) -> Result<Option<u64>> {
        if self.is_v2() {
            return self.control("memory.swap.max")?.limit();
        }
        let together = self.control("memory.memsw.limit_in_bytes")?.limit()?;
        let memory = self.control("memory.limit_in_bytes")?.limit()?;
        Ok(together.zip(memory).map(|(together, memory)| together.saturating_sub(memory)))
    }
}
