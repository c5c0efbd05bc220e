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
    for (spec, treatment, field) in [
        (json!({"runtimeClassName": "gvisor"}), Refuse, "runtimeClassName"),
        (json!({"ephemeralContainers": [{"name": "debug"}]}), Refuse, "ephemeralContainers"),
        (volume("persistentVolumeClaim", json!({"claimName": "c"})), Refuse, "volumes[0].persistentVolumeClaim"),
        (volume("gitRepo", json!({"repository": "r"})), Refuse, "volumes[0].gitRepo"),
        (volume("emptyDir", json!({"medium": "HugePages"})), Refuse, "volumes[0].emptyDir.medium"),
        (volume("emptyDir", json!({"sizeLimit": "1Gi"})), Warn, "volumes[0].emptyDir.sizeLimit"),
        (volume("hostPath", json!({"path": "./data"})), Refuse, "volumes[0].hostPath.path"),
        (limit("memory"), Refuse, "containers[0].resources.limits[memory]"),
        (limit("example.com/gpu"), Refuse, "containers[0].resources.limits[example.com/gpu]"),
        (limit("hugepages-2Mi"), Refuse, "containers[0].resources.limits[hugepages-2Mi]"),
        (limit("ephemeral-storage"), Warn, "containers[0].resources.limits[ephemeral-storage]"),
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
fn an_extended_resource_that_a_claim_stands_behind_is_refused() {
    let status = json!({"extendedResourceClaimStatus": {"resourceClaimName": "c", "requestMappings": []}});
    let pod = Pod { status: serde_json::from_value(status).unwrap(), ..example(json!({})) };
    let found: Vec<_> = unsupported(&pod).into_iter().map(|each| (each.treatment, each.field)).collect();
    assert_eq!(found, [(Refuse, "status.extendedResourceClaimStatus".into())]);
}

#[test]
fn labels_without_se_linux_are_warned_of_once() {
    let labelled = json!({"seLinuxOptions": {"level": "s0"}});
    let spec = json!({"securityContext": labelled, "containers": [{"name": "a", "securityContext": labelled}]});
    let warned = unsupported(&example(spec)).into_iter().filter(|each| each.treatment == Warn).map(|each| each.field);
    let expected = (!minke_lsm::selinux::is_enabled()).then_some("spec.securityContext.seLinuxOptions");
    assert_eq!(Vec::from_iter(warned), Vec::from_iter(expected));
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
    let (mut ledger, second) = (Ledger::new(&config), example(second));
    ledger.admit(&named("first", first)).unwrap();
    check_fields(&config, &second).and_then(|_| ledger.admit(&second)).err().map(|rejection| rejection.reason)
}

fn named(uid: &str, spec: Value) -> Pod {
    let mut pod = example(spec);
    pod.metadata.uid = Some(uid.into());
    pod
}

#[test]
fn a_pod_is_rejected_for_what_it_asks() {
    let no_app_armor = (!minke_lsm::apparmor::is_enabled()).then_some("AppArmor");
    let sysctl = |name| json!({"sysctls": [{"name": name, "value": "1"}]});
    for (spec, reason) in [
        (json!({"os": {"name": "windows"}}), Some("PodOSNotSupported")),
        (json!({"securityContext": {"appArmorProfile": {"type": "RuntimeDefault"}}}), no_app_armor),
        (json!({"resourceClaims": [{"name": "c"}]}), Some("UnsupportedField")),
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
    let (mut ledger, first, mut second) = (Ledger::new(&config), example(json!({})), example(json!({})));
    second.metadata.uid = Some("u2".into());
    ledger.admit(&first).unwrap();
    let detail = "Node didn't have enough resource: pods, requested: 1, used: 1, capacity: 1";
    assert_eq!(ledger.admit(&second), reject("OutOfpods", detail));
    ledger.release("u1");
    assert_eq!(ledger.admit(&second), Ok(Vec::new()));
}

#[test]
fn a_cluster_honours_what_only_a_cluster_can() {
    let mut spec = container(json!({"tty": true, "resources": {"limits": {"ephemeral-storage": "1Gi"}}}));
    (spec["runtimeClassName"], spec["nodeSelector"]) = ("gvisor".into(), json!({"disk": "ssd"}));
    assert_eq!(unsupported(&example(spec.clone())).len(), 4);
    assert_eq!(findings(&example(spec), crate::Surroundings::Cluster), []);
}

#[test]
fn a_pod_must_match_the_nodes_labels_and_tolerate_its_evicting_taints() {
    let taints = json!([{"key": "a", "value": "1", "effect": "NoExecute"}, {"key": "b", "effect": "NoSchedule"}]);
    let labels = [("cores".into(), "8".into())].into();
    let node =
        Placement { name: "n".into(), labels, taints: serde_json::from_value(taints).unwrap(), ..Placement::default() };
    let reason = |spec| node.check(&example(spec)).err().map(|rejection| rejection.reason);
    for (toleration, is_enough) in [
        (json!({"key": "a", "value": "1"}), true),
        (json!({"operator": "Exists"}), true),
        (json!({"key": "a", "value": "2"}), false),
        (json!({"key": "a", "operator": "Exists", "effect": "NoSchedule"}), false),
    ] {
        assert_eq!(reason(json!({"tolerations": [toleration]})).as_deref(), (!is_enough).then_some("TaintToleration"));
    }
    let label = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    for (terms, is_met) in [
        (json!([label("cores", "In", &["4", "8"])]), true),
        (json!([label("cores", "Gt", &["10"]), label("cores", "Lt", &["10"])]), true),
        (json!([label("gpu", "NotIn", &["yes"])]), true),
        (json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]), true),
        (json!([label("cores", "DoesNotExist", &[]), label("gpu", "Exists", &[]), label("gpu", "Lt", &["1"])]), false),
        (json!([{}]), false),
    ] {
        let affinity =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
        let spec = json!({"affinity": affinity, "tolerations": [{"operator": "Exists"}]});
        assert_eq!(reason(spec).as_deref(), (!is_met).then_some("NodeAffinity"), "{terms}");
    }
}

#[test]
fn under_pressure_only_some_pods_are_admitted() {
    let (memory, disk) =
        (Pressure { memory: true, ..Pressure::default() }, Pressure { disk: true, ..Pressure::default() });
    let is_admitted = |pressure, spec| check_pressure(pressure, &example(spec)).is_ok();
    assert!(!is_admitted(memory, json!({})) && is_admitted(memory, asking("1", None, 0)));
    assert!(is_admitted(memory, json!({"tolerations": [{"operator": "Exists"}]})));
    assert!(!is_admitted(disk, asking("1", None, 0)) && is_admitted(disk, json!({"priority": CRITICAL})));
}

const CRITICAL: i32 = 2_000_000_000;

/// With `memory` the pod is Guaranteed, and otherwise Burstable.
fn asking(cpu: &str, memory: Option<&str>, priority: i32) -> Value {
    let amounts = json!({"cpu": cpu, "memory": memory.unwrap_or("1Mi")});
    let mut spec = container(json!({"resources": {"requests": amounts, "limits": memory.map(|_| amounts.clone())}}));
    spec["priority"] = priority.into();
    spec
}

#[test]
fn a_critical_pod_preempts_the_holder_of_an_extended_resource() {
    let seated = |priority| {
        let mut spec = container(json!({"resources": {"requests": {"a.test/seat": "1", "a.test/unlisted": "9"}}}));
        spec["priority"] = Value::from(priority);
        spec
    };
    let mut ledger = Ledger::new(&Config::example());
    ledger.listed.insert("a.test/seat".into(), 1);
    ledger.admit(&named("bystander", json!({}))).unwrap();
    ledger.admit(&named("holder", seated(0))).unwrap();
    assert_eq!(ledger.admit(&named("ordinary", seated(0))).unwrap_err().reason, "OutOfa.test/seat");
    assert_eq!(ledger.admit(&named("critical", seated(CRITICAL))).unwrap(), ["holder"]);
}

#[test]
fn a_critical_pod_preempts_the_fewest_of_the_best_served() {
    let victims = |cpu, priority| {
        let mut ledger = Ledger::new(&Config::example());
        ledger.admit(&named("guaranteed", asking("800m", Some("1Mi"), 0))).unwrap();
        ledger.admit(&named("large", asking("600m", None, 0))).unwrap();
        ledger.admit(&named("small", asking("200m", None, 0))).unwrap();
        ledger.admit(&named("critical", asking("400m", None, CRITICAL))).unwrap();
        ledger.admit(&named("new", asking(cpu, None, priority))).map(|uids| uids.join(" ")).map_err(|it| it.reason)
    };
    assert_eq!(victims("100m", CRITICAL), Ok("small".into()));
    assert_eq!(victims("500m", CRITICAL), Ok("large".into()));
    assert_eq!(victims("700m", CRITICAL), Ok("large small".into()));
    assert_eq!(victims("900m", CRITICAL), Ok("guaranteed small".into()));
    assert_eq!(victims("1700m", CRITICAL), Err("OutOfcpu".into()));
    assert_eq!(victims("1700m", CRITICAL + 1).map(|uids| uids.contains("critical")), Ok(true));
    assert_eq!(victims("100m", 1000), Err("OutOfcpu".into()));
}

#[test]
fn a_resize_is_granted_deferred_or_infeasible() {
    let mut ledger = Ledger::new(&Config::example());
    ledger.admit(&named("a", asking("1", None, 0))).unwrap();
    ledger.admit(&named("b", asking("500m", None, 0))).unwrap();
    let mut resize = |cpu| ledger.resize(&named("b", asking(cpu, None, 0))).map_err(|pending| pending.is_feasible);
    assert_eq!(["3", "1500m", "1"].map(&mut resize), [Err(false), Err(true), Ok(())]);
    assert_eq!(ledger.burstable_milli_cpu(), 2000);
}

#[test]
fn a_static_pod_with_no_priority_is_never_preempted() {
    let (mut ledger, mut fixture) = (Ledger::new(&Config::example()), named("static", asking("2", None, 0)));
    fixture.metadata.annotations = Some([(crate::SOURCE_ANNOTATION.into(), "file".into())].into());
    fixture.spec.as_mut().unwrap().priority = None;
    ledger.admit(&fixture).unwrap();
    assert_eq!(ledger.admit(&named("new", asking("1", None, CRITICAL))).unwrap_err().reason, "OutOfcpu");
}
