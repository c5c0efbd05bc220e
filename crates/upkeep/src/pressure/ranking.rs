//! Decides which pod goes first, and what it is told.

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::PodSpec;
use minke_schema::{Quantity, Resources, pod_requests};

use super::monitor::Level;
use crate::limits::containers;
use crate::threshold::{Resource, units};
use crate::{Amount, Threshold};

/// How much of the scarce resource a pod uses.
#[derive(Clone, Debug, Default)]
pub(super) struct Consumption {
    pub total: u64,
    /// By name. Only for resources that a container can request.
    pub containers: Vec<(String, u64)>,
    /// Whether some of its files could not be measured, most likely because there are so many.
    pub is_partial: bool,
}

/// The least goes first: pods over their request, then by priority, then by how far above the request they are.
///
/// A pod that cannot be measured in full counts as using the most. Nobody requests process ids, so there priority leads.
pub(super) fn rank(spec: &PodSpec, resource: Resource, used: Option<&Consumption>) -> impl Ord + use<> {
    let request = pod_requests(spec).get(resource.name()).map_or(0, units);
    let excess = used.map_or(i128::MAX, |used| i128::from(used.total) - i128::from(request));
    let standing = match used {
        _ if resource == Resource::Pids => 0,
        None | Some(Consumption { is_partial: true, .. }) => 0,
        Some(_) if excess > 0 => 1,
        Some(_) => 2,
    };
    (standing, spec.priority.unwrap_or(0), Reverse(excess))
}

pub(super) fn message(threshold: &Threshold, level: Level, spec: &PodSpec, used: Option<&Consumption>) -> String {
    let resource = threshold.signal.resource();
    let amount = match threshold.amount {
        Amount::Quantity(given) => given.to_string(),
        share => Quantity::of_bytes(share.of(level.capacity)).to_string(),
    };
    let available = match resource {
        Resource::Memory | Resource::Storage => Quantity::of_bytes(level.available).to_string(),
        Resource::Inodes | Resource::Pids => level.available.to_string(),
    };
    let resource = resource.name();
    let mut message =
        format!("The node was low on resource: {resource}. Threshold quantity: {amount}, available: {available}. ");
    for (name, used) in used.iter().flat_map(|used| &used.containers) {
        let resources = containers(spec).find(|container| container.name == *name).and_then(|it| it.resources.as_ref());
        let request = Resources::requests(resources).get(resource).unwrap_or_default();
        if *used > units(request) {
            let used = Quantity::of_bytes(*used);
            message += &format!("Container {name} was using {used}, request is {request}, ");
            message += &format!("has larger consumption of {resource}. ");
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Container;
    use serde_json::json;

    use super::*;
    use crate::Signal;

    fn spec(priority: i32, request: &str) -> PodSpec {
        let resources = json!({"requests": {"memory": request, "ephemeral-storage": request}});
        let containers = json!([{"name": "app", "resources": resources}, {"name": "other"}]);
        serde_json::from_value(json!({"priority": priority, "containers": containers})).unwrap()
    }

    /// Each pod is its priority, its request and its usage, in the order in which they must go.
    #[track_caller]
    fn check(resource: Resource, pods: &[(i32, &str, Option<u64>)]) {
        let ranks = pods.iter().map(|&(priority, request, used)| {
            let used = used.map(|total| Consumption { total, ..Default::default() });
            rank(&spec(priority, request), resource, used.as_ref())
        });
        assert!(ranks.is_sorted_by(|a, b| a < b), "{resource:?}");
    }

    #[test]
    fn exceeding_the_request_counts_before_priority_and_priority_before_size() {
        for resource in [Resource::Memory, Resource::Storage] {
            let pods = [
                (9, "0", None),
                (-1, "0", Some(1)),
                (0, "10", Some(60)),
                (0, "900", Some(940)),
                (9, "0", Some(9000)),
                (-5, "100", Some(100)),
                (0, "100", Some(90)),
                (0, "900", Some(800)),
            ];
            check(resource, &pods);
        }
    }

    #[test]
    fn a_sidecars_request_counts_as_an_apps_does() {
        let (as_app, mut as_sidecar) = (spec(0, "100"), spec(0, "0"));
        let sidecar = Container { restart_policy: Some("Always".into()), ..as_app.containers[0].clone() };
        as_sidecar.containers[0].name = "idle".into();
        as_sidecar.init_containers = Some(vec![sidecar]);
        let (threshold, level) =
            (Threshold::hard(Signal::AllocatableMemory, "1M".parse().unwrap()), Level { available: 0, capacity: 0 });
        for total in [99, 101] {
            let used = Consumption { total, containers: vec![("app".into(), total)], is_partial: false };
            for resource in [Resource::Memory, Resource::Storage] {
                assert!(rank(&as_sidecar, resource, Some(&used)) == rank(&as_app, resource, Some(&used)));
            }
            let told = message(&threshold, level, &as_sidecar, Some(&used));
            assert_eq!(told.contains("Container app was using 101, request is 100,"), total > 100, "{told}");
            assert_eq!(told, message(&threshold, level, &as_app, Some(&used)));
        }
    }

    #[test]
    fn inodes_and_process_ids_have_no_requests() {
        check(Resource::Inodes, &[(0, "900", Some(50)), (0, "0", Some(5)), (1, "0", Some(99)), (-1, "0", Some(0))]);
        check(Resource::Pids, &[(-1, "0", Some(0)), (0, "0", None), (0, "900", Some(50)), (0, "0", Some(5))]);
    }

    #[test]
    fn the_message_names_the_containers_that_are_over_their_request() {
        let level = Level { available: 1500 << 10, capacity: 20 << 30 };
        let told = |signal, amount: &str, app| {
            let containers = vec![("app".into(), app), ("other".into(), 0)];
            let used = Consumption { containers, ..Default::default() };
            message(&Threshold::hard(signal, amount.parse().unwrap()), level, &spec(0, "1M"), Some(&used))
        };
        assert_eq!(
            told(Signal::AllocatableMemory, "100M", 3 << 20),
            "The node was low on resource: memory. Threshold quantity: 100M, available: 1500Ki. \
             Container app was using 3Mi, request is 1M, has larger consumption of memory. "
        );
        assert_eq!(
            told(Signal::ImageBytes, "10%", 1_000_000),
            "The node was low on resource: ephemeral-storage. Threshold quantity: 2Gi, available: 1500Ki. "
        );
        let written = [0, 999, 1025, 2048].map(|bytes| Quantity::of_bytes(bytes).to_string());
        assert_eq!(written, ["0", "999", "1025", "2Ki"]);
    }
}
