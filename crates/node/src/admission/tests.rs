//! What is refused, what is warned of, and what fits.

use serde_json::{Value, json};

use super::Treatment::{Refuse, Warn};
use super::*;
use crate::pod::example;

fn container(mut fields: Value) -> Value {
    fields["name"] = "main".into();
    json!({"containers": [fields]})
}

fn volume(kind: &str, source: Value) -> Value {
    json!({"volumes": [{"name": "v", kind: source}]})
}

#[test]
fn each_unsupported_field_is_named() {
    let limit = |name: &str| container(json!({"resources": {"limits": {name: "1"}, "requests": {name: "1"}}}));
    let security = |context| container(json!({"securityContext": context}));
    for (spec, treatment, field) in [
        (json!({"hostUsers": false}), Refuse, "hostUsers"),
        (json!({"runtimeClassName": "gvisor"}), Refuse, "runtimeClassName"),
        (json!({"ephemeralContainers": [{"name": "debug"}]}), Refuse, "ephemeralContainers"),
        (json!({"securityContext": {"seLinuxOptions": {"level": "s0"}}}), Refuse, "securityContext.seLinuxOptions"),
        (volume("persistentVolumeClaim", json!({"claimName": "c"})), Refuse, "volumes[0].persistentVolumeClaim"),
        (volume("image", json!({})), Refuse, "volumes[0].image"),
        (volume("emptyDir", json!({"medium": "HugePages"})), Refuse, "volumes[0].emptyDir.medium"),
        (volume("emptyDir", json!({"sizeLimit": "1Gi"})), Warn, "volumes[0].emptyDir.sizeLimit"),
        (limit("example.com/gpu"), Refuse, "containers[0].resources.limits[example.com/gpu]"),
        (limit("hugepages-2Mi"), Refuse, "containers[0].resources.limits[hugepages-2Mi]"),
        (limit("ephemeral-storage"), Warn, "containers[0].resources.limits[ephemeral-storage]"),
        (security(json!({"procMount": "Unmasked"})), Refuse, "containers[0].securityContext.procMount"),
        (container(json!({"restartPolicy": "Always"})), Refuse, "containers[0].restartPolicy"),
        (container(json!({"tty": true})), Warn, "containers[0].tty"),
        (json!({"nodeSelector": {"disk": "ssd"}}), Warn, "nodeSelector"),
        (json!({"readinessGates": [{"conditionType": "x"}]}), Warn, "readinessGates"),
    ] {
        let found: Vec<_> = unsupported(&example(spec)).into_iter().map(|each| (each.treatment, each.field)).collect();
        assert_eq!(found, [(treatment, format!("spec.{field}"))]);
    }
}

#[test]
fn what_a_cluster_adds_to_every_pod_raises_nothing() {
    let spec = json!({
        "initContainers": [{"name": "side", "restartPolicy": "Always", "securityContext": {"procMount": "Default"}}],
        "securityContext": {"seLinuxOptions": {}, "appArmorProfile": {"type": "Unconfined"}},
        "nodeName": "elsewhere", "priority": 0, "schedulerName": "default-scheduler", "serviceAccountName": "default",
        "nodeSelector": {"kubernetes.io/os": "linux"}, "affinity": {}, "hostUsers": true,
        "tolerations": [{"key": "node.kubernetes.io/not-ready"}, {"key": "node.kubernetes.io/unreachable"}],
        "volumes": [{"name": "v", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}],
    });
    assert_eq!(unsupported(&example(spec)), []);
}

/// The reason why the second pod is rejected once the first is admitted.
fn rejection(first: Value, second: Value) -> Option<String> {
    let config = Config { max_pods: Some(2), allowed_unsafe_sysctls: vec!["kernel.*".into()], ..Config::example() };
    let (mut ledger, mut first) = (Ledger::default(), example(first));
    first.metadata.uid = Some("first".into());
    ledger.admit(&config, &first).unwrap();
    ledger.admit(&config, &example(second)).err().map(|rejection| rejection.reason)
}

#[test]
fn a_pod_is_rejected_for_what_it_asks() {
    let sysctl = |name| json!({"sysctls": [{"name": name, "value": "1"}]});
    for (spec, reason) in [
        (json!({"os": {"name": "windows"}}), Some("PodOSNotSupported")),
        (json!({"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}), Some("AppArmor")),
        (json!({"hostUsers": false}), Some("UnsupportedField")),
        (json!({"securityContext": sysctl("net/ipv4/tcp_syncookies")}), None),
        (json!({"securityContext": sysctl("net.ipv4.tcp_syncookies"), "hostNetwork": true}), Some("SysctlForbidden")),
        (json!({"securityContext": sysctl("net.core.somaxconn")}), Some("SysctlForbidden")),
        (json!({"securityContext": sysctl("kernel.msgmax")}), None),
        (json!({"securityContext": sysctl("kernel.msgmax"), "hostIPC": true}), Some("SysctlForbidden")),
        (json!({"securityContext": sysctl("kernel.panic")}), Some("SysctlForbidden")),
    ] {
        assert_eq!(rejection(json!({}), spec.clone()).as_deref(), reason, "{spec}");
    }
}

#[test]
fn a_pod_is_rejected_for_what_others_hold_and_sidecars_count() {
    let init = |policy: Option<&str>, mut fields: Value| {
        (fields["name"], fields["restartPolicy"]) = ("init".into(), policy.into());
        json!({"initContainers": [fields]})
    };
    let request = |name: &str, amount| json!({"resources": {"requests": {name: amount}}});
    let port =
        |protocol, ip| json!({"ports": [{"containerPort": 1, "hostPort": 80, "protocol": protocol, "hostIP": ip}]});
    for (first, second, reason) in [
        (container(request("cpu", "1")), request("cpu", "1"), None),
        (init(Some("Always"), request("cpu", "1")), request("cpu", "1001m"), Some("OutOfcpu")),
        (json!({}), request("memory", "5Gi"), Some("OutOfmemory")),
        (init(Some("Always"), port("TCP", "")), port("TCP", "10.0.0.1"), Some("NodePorts")),
        (container(port("TCP", "10.0.0.1")), port("TCP", "0.0.0.0"), Some("NodePorts")),
        (container(port("TCP", "10.0.0.1")), port("TCP", "10.0.0.2"), None),
        (container(port("UDP", "")), port("TCP", ""), None),
        (init(None, port("TCP", "")), port("TCP", ""), None),
    ] {
        assert_eq!(rejection(first, container(second.clone())).as_deref(), reason, "{second}");
    }
}

#[test]
fn a_released_pod_frees_its_slot() {
    let config = Config { max_pods: Some(1), ..Config::example() };
    let (mut ledger, first, mut second) = (Ledger::default(), example(json!({})), example(json!({})));
    second.metadata.uid = Some("u2".into());
    ledger.admit(&config, &first).unwrap();
    let detail = "Node didn't have enough resource: pods, requested: 1, used: 1, capacity: 1";
    assert_eq!(ledger.admit(&config, &second), reject("OutOfpods", detail));
    ledger.release("u1");
    assert_eq!(ledger.admit(&config, &second), Ok(Vec::new()));
}
