//! How many pods each of a Deployment's ReplicaSets should have next.

use std::cmp::Reverse;

use serde_json::Value;

use super::sets::{DESIRED, MOST, Set, Sets};
use crate::pods::{share, share_rounded_down};
use crate::workloads::{annotated, number};

/// What a Deployment's strategy allows.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub replicas: i64,
    pub most: i64,
    pub fewest_available: i64,
    is_rolling: bool,
}

impl Bounds {
    pub(super) fn of(deployment: &Value) -> Self {
        let (replicas, strategy) = (number(&deployment["spec"]["replicas"]), &deployment["spec"]["strategy"]);
        let is_rolling = strategy["type"] == "RollingUpdate";
        let surge = share(&strategy["rollingUpdate"]["maxSurge"], replicas);
        let unavailable = share_rounded_down(&strategy["rollingUpdate"]["maxUnavailable"], replicas);
        // Rounding must not leave it no way to move.
        let unavailable = if is_rolling && surge == 0 { unavailable.max(1) } else { unavailable };
        let most = replicas.saturating_add(surge).min(i32::MAX.into());
        Self { replicas, most, fewest_available: (replicas - unavailable).max(0), is_rolling }
    }
}

pub(super) struct Step {
    /// In the order of `Sets::all`.
    pub sizes: Vec<i64>,
    /// The size of the new ReplicaSet, if it is time to make that.
    pub create: Option<i64>,
}

pub(super) fn step(deployment: &Value, sets: &Sets, has_old_pods: &dyn Fn() -> bool) -> Step {
    let bounds = Bounds::of(deployment);
    let is_resized = |set: &Set| set.size > 0 && annotated(&set.value, DESIRED).is_some_and(|it| it != bounds.replicas);
    if deployment["spec"]["paused"] == true || bounds.is_rolling && sets.all.iter().any(is_resized) {
        return Step { sizes: scaled(bounds, sets), create: None };
    }
    let (mut sizes, new) = if bounds.is_rolling {
        // Pods that a ReplicaSet has yet to delete count too, so the surge holds at every moment.
        let room = (bounds.most - sets.sum(Set::pods)).max(0);
        (drained(bounds, sets), Some((sets.latest().map_or(0, |new| new.size) + room).min(bounds.replicas)))
    } else {
        let is_clear = sets.old().all(|set| set.pods() == 0 && set.has_caught_up()) && !has_old_pods();
        (sets.old().map(|_| 0).collect(), is_clear.then_some(bounds.replicas))
    };
    sizes.extend(sets.latest().map(|set| new.unwrap_or(set.size)));
    Step { sizes, create: new.filter(|_| sets.latest().is_none()) }
}

/// The old sets' sizes, less what can be spared: first pods that are not available, and the oldest sets' first.
fn drained(bounds: Bounds, sets: &Sets) -> Vec<i64> {
    let mut sizes = Vec::from_iter(sets.old().map(|set| set.size));
    let Some(new) = sets.latest() else { return sizes };
    let mut spare = sizes.iter().sum::<i64>() + new.available().min(bounds.replicas) - bounds.fewest_available;
    for keeps_available in [true, false] {
        for (size, set) in sizes.iter_mut().zip(sets.old()) {
            let taken = (*size - if keeps_available { set.available() } else { 0 }).min(spare).max(0);
            (*size, spare) = (*size - taken, spare - taken);
        }
    }
    sizes
}

/// Follows a change of `replicas`, and takes no rollout further.
fn scaled(bounds: Bounds, sets: &Sets) -> Vec<i64> {
    let mut sizes = Vec::from_iter(sets.all.iter().map(|set| set.size));
    let mut active = Vec::from_iter((0..sizes.len()).filter(|index| sizes[*index] > 0));
    let is_done = sets.latest().is_some_and(|new| new.size == bounds.replicas && new.available() == new.size);
    if active.len() <= 1 || is_done {
        let only = active.last().copied().filter(|_| !is_done).or(sizes.len().checked_sub(1));
        return (0..sizes.len()).map(|index| if Some(index) == only { bounds.replicas } else { 0 }).collect();
    }
    if !bounds.is_rolling {
        return sizes;
    }
    // In mid-rollout each keeps its share. The larger go first; of equals, the newer grows and the older shrinks.
    let (total, allowed) = (sets.sum(|set| set.size), if bounds.replicas > 0 { bounds.most } else { 0 });
    let mut left = allowed - total;
    if left > 0 {
        active.reverse();
    }
    active.sort_by_key(|index| Reverse(sizes[*index]));
    for index in active.iter().copied() {
        let before = annotated(&sets.all[index].value, MOST).filter(|most| *most > 0).unwrap_or(total);
        let share = (sizes[index] as f64 * allowed as f64 / before as f64).round() as i64;
        let change = (share - sizes[index]).clamp(left.min(0), left.max(0));
        (sizes[index], left) = (sizes[index] + change, left - change);
    }
    for index in active {
        let change = left.max(-sizes[index]);
        (sizes[index], left) = (sizes[index] + change, left - change);
    }
    sizes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::sets::tests::sets;
    use super::*;

    fn rolling(replicas: i64, surge: Value, unavailable: Value) -> Value {
        let rolling = json!({"maxSurge": surge, "maxUnavailable": unavailable});
        json!({"spec": {"replicas": replicas, "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling}}})
    }

    fn next(deployment: &Value, sets: &Sets, has_old_pods: bool) -> (Vec<i64>, Option<i64>) {
        let Step { sizes, create } = step(deployment, sets, &|| has_old_pods);
        (sizes, create)
    }

    #[test]
    fn the_surge_is_rounded_up_and_the_unavailable_down() {
        for (replicas, surge, unavailable, expected) in [
            (10, json!("25%"), json!("25%"), [13, 8]),
            (1, json!("25%"), json!("25%"), [2, 1]),
            (3, json!(0), json!("10%"), [3, 2]),
            (2, json!("9000000000000000000%"), json!(5), [i32::MAX.into(), 0]),
        ] {
            let bounds = Bounds::of(&rolling(replicas, surge, unavailable));
            assert_eq!([bounds.most, bounds.fewest_available], expected);
        }
    }

    #[test]
    fn a_rolling_update_stays_within_its_bounds() {
        let deployment = rolling(10, json!(3), json!(2));
        for (before, sizes, create) in [
            ("", vec![], Some(10)),
            ("a 10/10", vec![10], Some(3)),
            ("a 10/10, new 3/0", vec![8, 3], None),
            ("a 8/8/10, new 3/0", vec![8, 3], None),
            ("a 8/8, new 3/0", vec![8, 5], None),
            ("a 8/8, new 5/2", vec![6, 5], None),
            ("a 6/8/8, new 5/2", vec![6, 5], None),
            ("a 1/1, new 10/10", vec![0, 10], None),
            ("a 10/0, new 3/0", vec![8, 3], None),
            ("a 8/8, broken 5/0", vec![8, 5], Some(0)),
            ("a 8/8, broken 5/0, new 0/0", vec![8, 0, 0], None),
            ("new 8/8, broken 5/0", vec![0, 8], None),
        ] {
            assert_eq!(next(&deployment, &sets(before, [10, 13]), false), (sizes, create), "{before}");
        }
    }

    #[test]
    fn scaling_in_mid_rollout_is_in_proportion() {
        for (replicas, before, sizes) in [
            (30, "a 8/8, new 5/0", vec![20, 13]),
            (15, "a 8/8, new 5/0", vec![11, 7]),
            (2, "a 8/8, new 5/0", vec![3, 2]),
            (0, "a 8/8, new 5/0", vec![0, 0]),
            (5, "a 8/8, new 5/5", vec![0, 5]),
            (4, "a 10/10, b 0/0", vec![4, 0]),
        ] {
            let deployment = rolling(replicas, json!(3), json!(2));
            assert_eq!(next(&deployment, &sets(before, [10, 13]), false), (sizes, None), "{replicas} {before}");
        }
    }

    #[test]
    fn a_paused_deployment_is_scaled_but_not_rolled_out() {
        let mut deployment = rolling(3, json!(1), json!(0));
        deployment["spec"]["paused"] = true.into();
        for (before, sizes) in [("", vec![]), ("a 0/0, b 0/0", vec![0, 3]), ("a 3/3, new 0/0", vec![3, 0])] {
            assert_eq!(next(&deployment, &sets(before, [3, 4]), false), (sizes, None), "{before}");
        }
    }

    #[test]
    fn recreate_waits_for_the_last_old_pod() {
        let deployment = json!({"spec": {"replicas": 3, "strategy": {"type": "Recreate"}}});
        for (before, has_old_pods, sizes, create) in [
            ("a 2/2", true, vec![0], None),
            ("a 0/0", true, vec![0], None),
            ("new 0/0, a 0/0", true, vec![0, 0], None),
            ("a 0/0", false, vec![0], Some(3)),
            ("new 0/0, a 0/0", false, vec![0, 3], None),
        ] {
            assert_eq!(next(&deployment, &sets(before, [2, 2]), has_old_pods), (sizes, create), "{before}");
        }
    }
}
