//! Which pods stop together, and how long they get.

use std::time::Duration;

/// Of any delay, this much is kept for the last kills and statuses.
const RESERVE: Duration = Duration::from_secs(1);

/// The time for pods from this priority up to the next stage's. The first stage also has all pods below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub priority: i32,
    pub period: Duration,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The lowest priority first.
    stages: Vec<Stage>,
}

impl Plan {
    /// None without a stage.
    pub fn new(stages: impl IntoIterator<Item = Stage>) -> Option<Self> {
        let mut stages = Vec::from_iter(stages);
        stages.sort_by_key(|stage| stage.priority);
        (!stages.is_empty()).then_some(Self { stages })
    }

    pub fn all_at_once(period: Duration) -> Self {
        Self { stages: vec![Stage { priority: 0, period }] }
    }

    pub(crate) fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// An index into [`stages`](Self::stages).
    pub(crate) fn stage_of(&self, priority: i32) -> usize {
        self.stages.partition_point(|stage| stage.priority <= priority).saturating_sub(1)
    }

    pub(crate) fn length(&self) -> Duration {
        self.stages.iter().fold(Duration::ZERO, |sum, stage| sum.saturating_add(stage.period))
    }

    /// Shortens every stage in proportion if need be, or the first would use up the time of the most important.
    pub(crate) fn within(&self, limit: Duration) -> Self {
        let (mut plan, usable) = (self.clone(), limit.saturating_sub(RESERVE));
        if usable < self.length() {
            let share = usable.div_duration_f64(self.length());
            plan.stages.iter_mut().for_each(|stage| stage.period = stage.period.mul_f64(share));
        }
        plan
    }
}
