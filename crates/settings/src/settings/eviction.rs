//! When pods are evicted.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use minke_schema::{Quantity, nearest};

use super::resources::amount;
use crate::duration;
use crate::values::{Source, Values};

const SIGNALS: [&str; 9] = [
    "memory.available",
    "allocatableMemory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "pid.available",
];

/// Eviction for the node's sake, and for a pod's own storage limits.
#[derive(Clone, Debug)]
pub struct Eviction {
    /// The hard ones, then the soft ones. None is for `containerfs`, which has those of the filesystem that it is on.
    pub thresholds: Vec<Threshold>,
    /// The most that a soft eviction gives a pod to stop. `None` is the pod's own period.
    pub max_pod_grace: Option<Duration>,
    pub transition_period: Duration,
    /// Whether the node offers `ephemeral-storage`, and enforces limits on it.
    pub storage_limits: bool,
    /// `None` if volumes are not to be measured.
    pub volume_stats_period: Option<Duration>,
}

/// A level below which a signal calls for evictions.
#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    /// Such as `memory.available`.
    pub signal: String,
    pub amount: Amount,
    /// `None` for a hard threshold.
    pub grace: Option<Duration>,
    pub min_reclaim: Option<Amount>,
}

/// It displays as it is written: `100Mi` or `10%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Absolute(Quantity),
    /// Of the capacity, from 0 to 100.
    Percent(f64),
}

impl Amount {
    /// How much it is, where the capacity is `whole`.
    pub fn out_of(self, whole: i64) -> i64 {
        match self {
            Self::Absolute(amount) => amount.value(),
            Self::Percent(percent) => (whole as f64 * percent / 100.0) as i64,
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(quantity) => quantity.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl Eviction {
    pub(super) fn read(values: &mut Values) -> Self {
        if values.is_on("mergeDefaultEvictionSettings") {
            add_default_thresholds(values);
        }
        let graces = values.map("evictionSoftGracePeriod", |signal, text| known(signal).and_then(|()| grace(text)));
        let reclaims = values.map("evictionMinimumReclaim", |signal, text| known(signal).and_then(|()| level(text)));
        let hard = levels(values, "evictionHard").into_iter().map(|(signal, amount)| (signal, amount, None));
        let soft = levels(values, "evictionSoft").into_iter().map(|(signal, amount)| {
            let grace = graces.get(&signal).copied();
            let has_one = !values.get("evictionSoftGracePeriod")[&signal].is_null();
            values.require(has_one, &format!("evictionSoft[{signal}]"), "needs a period in evictionSoftGracePeriod");
            (signal, amount, grace)
        });
        let thresholds = hard.chain(soft).map(|(signal, amount, grace)| {
            let min_reclaim = reclaims.get(&signal).copied();
            Threshold { signal, amount, grace, min_reclaim }
        });
        Self {
            thresholds: thresholds.collect(),
            max_pod_grace: values.fitting("evictionMaxPodGracePeriod").map(Duration::from_secs),
            transition_period: values.duration("evictionPressureTransitionPeriod"),
            storage_limits: values.is_on("localStorageCapacityIsolation"),
            volume_stats_period: values.signed_duration("volumeStatsAggPeriod").filter(|period| !period.is_zero()),
        }
    }
}

fn add_default_thresholds(values: &mut Values) {
    let given = values.get("evictionHard");
    let mut missing = values.default_of("evictionHard");
    missing.as_object_mut().into_iter().for_each(|all| all.retain(|signal, _| given.get(signal).is_none()));
    values.merge("evictionHard", missing, Source::Derived);
}

fn levels(values: &mut Values, name: &str) -> BTreeMap<String, Amount> {
    let mut levels = values.map(name, |signal, text| known(signal).and_then(|()| level(text)));
    levels.retain(|signal, amount| {
        let follows_another = signal.starts_with("containerfs.");
        let reason = "containerfs has the thresholds of the filesystem that it is on";
        values.without_effect.extend(follows_another.then(|| format!("{name}[{signal}] ({reason})")));
        // 0% and 100% are the two ways to switch a threshold off.
        !follows_another && !matches!(amount, Amount::Percent(0.0 | 100.0))
    });
    levels
}

fn known(signal: &str) -> Result<(), String> {
    match nearest(signal, SIGNALS) {
        Some(meant) if meant == signal => Ok(()),
        Some(meant) => Err(format!("unknown signal; did you mean {meant}?")),
        None => Err(format!("unknown signal; there are {}", SIGNALS.join(", "))),
    }
}

fn level(text: &str) -> Result<Amount, String> {
    let Some(number) = text.strip_suffix('%') else { return amount(text).map(Amount::Absolute) };
    let percent = number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(Amount::Percent).ok_or_else(|| format!("expected a percentage from 0% to 100%, found {text:?}"))
}

fn grace(text: &str) -> Result<Duration, String> {
    u64::try_from(duration::parse(text)?).map(Duration::from_nanos).map_err(|_| "must not be negative".into())
}
