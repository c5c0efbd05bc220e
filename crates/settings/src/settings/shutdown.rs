//! How long pods get to stop when the machine shuts down.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::values::Values;

const WHOLE: &str = "shutdownGracePeriod";
const CRITICAL: &str = "shutdownGracePeriodCriticalPods";
const BY_PRIORITY: &str = "shutdownGracePeriodByPodPriority";
/// That of `system-cluster-critical`.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// The time for pods from this priority up to the next stage's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShutdownStage {
    pub priority: i32,
    pub period: Duration,
}

pub(super) fn stages(values: &mut Values) -> Vec<ShutdownStage> {
    let mut periods = by_priority(values);
    // Preset periods give way to whatever they would clash with.
    if !periods.is_empty() || values.get("featureGates")["GracefulNodeShutdown"] == false {
        [WHOLE, CRITICAL].into_iter().for_each(|name| values.drop_preset(name));
    } else if values.is_given(WHOLE) {
        values.drop_preset(CRITICAL);
    }
    let (whole, critical) = (period(values, WHOLE), period(values, CRITICAL));
    if !periods.is_empty() {
        let is_alone = whole.is_zero() && critical.is_zero();
        values.require(is_alone, BY_PRIORITY, format_args!("must not be set together with {WHOLE} or {CRITICAL}"));
        require_gates(values, BY_PRIORITY, &["GracefulNodeShutdown", "GracefulNodeShutdownBasedOnPodPriority"]);
    } else if critical > whole {
        values.error(CRITICAL, format_args!("must not be more than {WHOLE}, of which it is a part"));
    } else if !whole.is_zero() {
        require_gates(values, WHOLE, &["GracefulNodeShutdown"]);
        periods.extend([(0, whole - critical), (CRITICAL_PRIORITY, critical)]);
    }
    periods.into_iter().map(|(priority, period)| ShutdownStage { priority, period }).collect()
}

fn period(values: &mut Values, name: &str) -> Duration {
    let period = values.duration(name);
    values.require(period.is_zero() || period.as_secs() > 0, name, "must be 0s, or at least 1s");
    period
}

fn by_priority(values: &mut Values) -> BTreeMap<i32, Duration> {
    let mut periods = BTreeMap::new();
    for (index, entry) in values.get(BY_PRIORITY).as_array().into_iter().flatten().enumerate() {
        let priority = entry["priority"].as_i64().and_then(|number| number.try_into().ok()).unwrap_or(0);
        let period = Duration::from_secs(entry["shutdownGracePeriodSeconds"].as_u64().unwrap_or(0));
        if periods.insert(priority, period).is_some() {
            values.error(&format!("{BY_PRIORITY}[{index}]"), format_args!("the priority {priority} is listed twice"));
        }
    }
    periods
}

fn require_gates(values: &mut Values, name: &str, gates: &[&str]) {
    for gate in gates {
        let is_on = values.get("featureGates")[gate] != false;
        values.require(is_on, name, format_args!("must not be set while the gate {gate} is off"));
    }
}
