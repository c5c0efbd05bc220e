//! The node's own part of a pod's status, as a strategic merge patch.
//!
//! It sets or clears every field that the node owns, and names no other. So it is right whatever the server has, and
//! never undoes what somebody else wrote meanwhile.

use k8s_openapi::api::core::v1::{PodCondition, PodStatus};
use minke_node::{TRANSIENT_CONDITIONS, is_own_condition};
use serde_json::{Value, json};

pub(super) fn own_part(status: &PodStatus) -> Value {
    let mut own: Vec<_> = status.conditions.iter().flatten().filter(|each| is_own_condition(each)).collect();
    own.sort_by_key(|condition| ORDER.iter().position(|kind| *kind == condition.type_));
    let lapsed = TRANSIENT_CONDITIONS.into_iter().filter(|kind| own.iter().all(|each| each.type_ != *kind));
    let removals = lapsed.map(|kind| json!({"type": kind, "$patch": "delete"}));
    json!({
        "phase": status.phase,
        "reason": status.reason,
        "message": status.message,
        "observedGeneration": status.observed_generation,
        "startTime": status.start_time,
        "hostIP": status.host_ip,
        "hostIPs": replacing(json!(status.host_ips)),
        "podIP": status.pod_ip,
        "podIPs": replacing(json!(status.pod_ips)),
        "conditions": own.iter().copied().map(condition).chain(removals).collect::<Value>(),
        "initContainerStatuses": status.init_container_statuses,
        "containerStatuses": status.container_statuses,
        "ephemeralContainerStatuses": status.ephemeral_container_statuses,
    })
}

/// As `kubectl describe` has always shown them.
const ORDER: [&str; 8] = [
    "DisruptionTarget",
    "PodResizePending",
    "PodResizeInProgress",
    "PodReadyToStartContainers",
    "Initialized",
    "Ready",
    "ContainersReady",
    "PodScheduled",
];

fn condition(condition: &PodCondition) -> Value {
    json!({
        "type": condition.type_,
        "status": condition.status,
        "reason": condition.reason,
        "message": condition.message,
        "observedGeneration": condition.observed_generation,
        "lastTransitionTime": condition.last_transition_time,
    })
}

/// For a list that the server would otherwise merge with the one that it has.
fn replacing(mut list: Value) -> Value {
    list.as_array_mut().into_iter().for_each(|items| items.push(json!({"$patch": "replace"})));
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(status: Value) -> Value {
        own_part(&serde_json::from_value(status).unwrap())
    }

    #[test]
    fn what_others_write_is_left_out_and_what_has_lapsed_is_cleared() {
        let ready = json!({"type": "Ready", "status": "True"});
        let others = [json!({"type": "gate", "status": "True"}), json!({"type": "DisruptionTarget", "status": "True"})];
        let own = of(json!({"conditions": [ready], "podIPs": [{"ip": "10.0.0.2"}]}));
        let beside =
            json!({"conditions": [others[0], ready, others[1]], "podIPs": [{"ip": "10.0.0.2"}], "qosClass": "x"});
        assert_eq!(of(beside), own);
        assert_eq!(own["conditions"][0].get("reason"), Some(&Value::Null));
        assert_eq!(own["conditions"][1], json!({"type": "PodResizePending", "$patch": "delete"}));
        assert_eq!(own["podIPs"], json!([{"ip": "10.0.0.2"}, {"$patch": "replace"}]));
    }

    #[test]
    fn the_servers_order_and_precision_make_no_difference() {
        let condition = |kind, time| json!({"type": kind, "status": "True", "lastTransitionTime": time});
        let ours = [condition("Ready", "2030-01-01T00:00:00.9Z"), condition("PodScheduled", "2030-01-01T00:00:00Z")];
        let theirs = [condition("PodScheduled", "2030-01-01T00:00:00Z"), condition("Ready", "2030-01-01T00:00:00Z")];
        assert_eq!(of(json!({"conditions": ours})), of(json!({"conditions": theirs})));
    }
}
