//! What systemd is told of a unit.

use minke_cgroups::{Limits, Version};

use crate::manager::Property;

const INFINITY: u64 = u64::MAX;
const DEFAULT_PERIOD_MICROS: u64 = 100_000;
const SECOND_MICROS: u64 = 1_000_000;
/// systemd keeps a quota in whole hundredths of a CPU, and would round any other down when it reloads.
const QUOTA_STEP_MICROS: u64 = 10_000;

/// It is measured. A shutdown does not stop it, so pods last until the node has stopped them or all else has ended.
pub(crate) fn of_any_unit(description: &str, version: Version) -> Vec<Property> {
    let io = if version == Version::V1 { "BlockIOAccounting" } else { "IOAccounting" };
    let counters = ["CPUAccounting", "MemoryAccounting", "TasksAccounting", io].map(|name| (name, true.into()));
    let own = [("Description", description.to_owned().into()), ("DefaultDependencies", false.into())];
    own.into_iter().chain(counters).collect()
}

/// Those of the limits that a node sets and systemd would undo. It leaves huge pages alone.
pub(crate) fn of_limits(limits: &Limits, version: Version) -> Vec<Property> {
    let given = |limit: Option<i64>| limit.filter(|limit| *limit != 0).map(|it| it.try_into().unwrap_or(INFINITY));
    // The default is left unsaid, since a systemd before 242 knows no period, and would refuse the whole unit.
    let period = limits.cpu_period.filter(|period| ![0, DEFAULT_PERIOD_MICROS].contains(period));
    let per_second = |quota: u64| {
        let exact = quota.checked_mul(SECOND_MICROS)?.div_ceil(period.unwrap_or(DEFAULT_PERIOD_MICROS));
        exact.checked_next_multiple_of(QUOTA_STEP_MICROS)
    };
    let (weight, memory) = match version {
        Version::V1 => (("CPUShares", limits.shares()), "MemoryLimit"),
        Version::V2 => (("CPUWeight", limits.weight()), "MemoryMax"),
    };
    let all = [
        weight,
        ("CPUQuotaPerSecUSec", given(limits.cpu_quota).map(|quota| per_second(quota).unwrap_or(INFINITY))),
        ("CPUQuotaPeriodUSec", period),
        (memory, given(limits.memory)),
        ("TasksMax", given(limits.pids)),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect()
}

/// systemd makes it around the process, hands over all controllers, and forgets it once it is empty.
pub(crate) fn of_delegated_scope(slice: &str, pid: u32) -> [Property; 5] {
    [
        ("Slice", slice.to_owned().into()),
        ("PIDs", vec![pid].into()),
        // With it, an OOM kill inside is also no reason for systemd to stop the rest.
        ("Delegate", true.into()),
        ("TasksMax", INFINITY.into()),
        ("CollectMode", "inactive-or-failed".into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(limits: &Limits, version: Version) -> Vec<(&'static str, u64)> {
        of_limits(limits, version).into_iter().map(|(name, value)| (name, value.try_into().unwrap())).collect()
    }

    #[test]
    fn each_version_has_its_own_names() {
        let limits = Limits { cpu_shares: Some(1024), memory: Some(5), pids: Some(-1), ..Limits::default() };
        assert_eq!(numbers(&limits, Version::V1), [("CPUShares", 1024), ("MemoryLimit", 5), ("TasksMax", INFINITY)]);
        assert_eq!(numbers(&limits, Version::V2), [("CPUWeight", 100), ("MemoryMax", 5), ("TasksMax", INFINITY)]);
        assert_eq!(numbers(&Limits { memory: Some(0), ..Limits::default() }, Version::V2), []);
    }

    #[test]
    fn a_quota_is_never_rounded_down() {
        for (quota, period, per_second) in [
            (50_000, 100_000, 500_000),
            (12_300, 100_000, 130_000),
            (1000, 1_000_000, 10_000),
            (-1, 100_000, INFINITY),
            (i64::MAX, 1000, INFINITY),
        ] {
            let limits = Limits { cpu_quota: Some(quota), cpu_period: Some(period), ..Limits::default() };
            let mut expected = vec![("CPUQuotaPerSecUSec", per_second)];
            expected.extend((period != 100_000).then_some(("CPUQuotaPeriodUSec", period)));
            assert_eq!(numbers(&limits, Version::V2), expected);
        }
    }
}
