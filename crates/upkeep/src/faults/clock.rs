//! Notices that the wall clock has been set, by comparing it with the boot clock, which cannot be.

use rustix::time::{ClockId, clock_gettime};

/// In seconds. Less is what time services do in the ordinary way.
const LEAST_STEP: u64 = 10;
const UNITS: [(u64, &str); 4] = [(86_400, "days"), (3_600, "hours"), (60, "minutes"), (1, "seconds")];

/// When the machine booted, in seconds by the wall clock as it is now. Only setting that clock moves it.
pub(super) fn boot_time() -> i64 {
    clock_gettime(ClockId::Realtime).tv_sec.saturating_sub(clock_gettime(ClockId::Boottime).tv_sec)
}

/// Takes two readings of [`boot_time`].
pub(super) fn describe_step(before: i64, after: i64) -> Option<String> {
    let seconds = Some(before.abs_diff(after)).filter(|seconds| *seconds >= LEAST_STEP)?;
    let (size, unit) = UNITS.into_iter().find(|(size, _)| seconds >= 2 * size)?;
    let (way, count) = (if after > before { "forward" } else { "back" }, seconds.saturating_add(size / 2) / size);
    Some(format!("the wall clock was set {way} by {count} {unit}; certificates and timestamps go by it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_told_with_its_size_and_direction_and_a_drift_is_not() {
        const YEAR: i64 = 365 * 86_400;
        for (step, expected) in [
            (YEAR - 1, Some("forward by 365 days")),
            (-YEAR, Some("back by 365 days")),
            (3_600, Some("forward by 60 minutes")),
            (-10, Some("back by 10 seconds")),
            (9, None),
            (-1, None),
        ] {
            let told = describe_step(5, 5 + step);
            let told = told.as_ref().and_then(|it| it.strip_prefix("the wall clock was set ")?.split(';').next());
            assert_eq!(told, expected);
        }
    }
}
