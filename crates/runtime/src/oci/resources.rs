//! A container's limits.

use std::collections::HashMap;

use anyhow::Result;
use minke_cgroups::Hierarchies;
use minke_cri::{HugepageLimit, LinuxContainerResources};
use oci_spec::runtime::{LinuxCpu, LinuxHugepageLimit, LinuxMemory, LinuxResources};

use crate::error::invalid;

/// Without the rules for devices.
pub(crate) fn to_oci(asked: &LinuxContainerResources, cgroups: &Hierarchies) -> Result<LinuxResources> {
    let given = |value: i64| (value != 0).then_some(value);
    let unsigned = |what: &str, value: i64| {
        given(value).map(u64::try_from).transpose().map_err(|_| invalid(format!("the CPU {what} cannot be {value}")))
    };
    let listed = |list: &String| (!list.is_empty()).then(|| list.clone());
    let mut cpu = LinuxCpu::default();
    cpu.set_shares(unsigned("shares", asked.cpu_shares)?)
        .set_quota(given(asked.cpu_quota))
        .set_period(unsigned("period", asked.cpu_period)?)
        .set_cpus(listed(&asked.cpuset_cpus))
        .set_mems(listed(&asked.cpuset_mems));
    // Unless told otherwise, a limit on memory allows no swap.
    let limit = given(asked.memory_limit_in_bytes);
    let mut memory = LinuxMemory::default();
    memory.set_limit(limit).set_swap(given(asked.memory_swap_limit_in_bytes).or(limit));
    let unified: HashMap<_, _> = asked.unified.clone().into_iter().collect();

    let mut resources = LinuxResources::default();
    resources
        .set_cpu(Some(cpu))
        .set_memory(Some(memory))
        .set_hugepage_limits(hugepages(&asked.hugepage_limits, cgroups)?)
        .set_unified((!unified.is_empty()).then_some(unified));
    Ok(resources)
}

/// A kubelet gives every container a limit of 0 for each size that it did not ask for, whether or not the machine has
/// the controller. Those alone are no reason for it not to run.
fn hugepages(asked: &[HugepageLimit], cgroups: &Hierarchies) -> Result<Option<Vec<LinuxHugepageLimit>>> {
    if asked.is_empty() || !cgroups.has_controller("hugetlb") {
        return match asked.iter().find(|pages| pages.limit != 0) {
            Some(pages) => {
                Err(invalid(format!("a limit on {} huge pages needs the hugetlb cgroup controller", pages.page_size)))
            }
            None => Ok(None),
        };
    }
    let convert = |pages: &HugepageLimit| {
        let mut limit = LinuxHugepageLimit::default();
        limit.set_page_size(pages.page_size.clone()).set_limit(pages.limit.try_into().unwrap_or(i64::MAX));
        limit
    };
    Ok(Some(asked.iter().map(convert).collect()))
}

/// What `change` does not give stays as it is. So does the OOM score, which belongs to each process.
pub(crate) fn merge(before: &LinuxContainerResources, change: &LinuxContainerResources) -> LinuxContainerResources {
    fn newest<T: Clone + Default + PartialEq>(old: &T, new: &T) -> T {
        if *new == T::default() { old.clone() } else { new.clone() }
    }
    let memory = newest(&before.memory_limit_in_bytes, &change.memory_limit_in_bytes);
    // The total follows the memory, so that the allowance of swap is kept.
    let total = match before.memory_swap_limit_in_bytes {
        1.. if memory < 0 => memory,
        total @ 1.. => total.saturating_sub(before.memory_limit_in_bytes).saturating_add(memory),
        other => other,
    };
    LinuxContainerResources {
        cpu_period: newest(&before.cpu_period, &change.cpu_period),
        cpu_quota: newest(&before.cpu_quota, &change.cpu_quota),
        cpu_shares: newest(&before.cpu_shares, &change.cpu_shares),
        memory_limit_in_bytes: memory,
        memory_swap_limit_in_bytes: newest(&total, &change.memory_swap_limit_in_bytes),
        oom_score_adj: before.oom_score_adj,
        unified: before.unified.clone().into_iter().chain(change.unified.clone()).collect(),
        cpuset_cpus: newest(&before.cpuset_cpus, &change.cpuset_cpus),
        cpuset_mems: newest(&before.cpuset_mems, &change.cpuset_mems),
        hugepage_limits: newest(&before.hugepage_limits, &change.hugepage_limits),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_memory_limit_keeps_the_allowance_of_swap() {
        let limits = |(memory_limit_in_bytes, memory_swap_limit_in_bytes)| LinuxContainerResources {
            memory_limit_in_bytes,
            memory_swap_limit_in_bytes,
            ..Default::default()
        };
        for (before, change, after) in [
            ((100, 100), (200, 0), (200, 200)),
            ((100, 150), (60, 0), (60, 110)),
            ((100, 150), (60, 60), (60, 60)),
            ((100, 150), (0, 0), (100, 150)),
            ((100, 150), (-1, 0), (-1, -1)),
            ((100, -1), (200, 0), (200, -1)),
            ((100, 0), (200, 0), (200, 0)),
        ] {
            assert_eq!(merge(&limits(before), &limits(change)), limits(after), "{before:?} and {change:?}");
        }
    }
}
