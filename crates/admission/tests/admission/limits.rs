use serde_json::{Value, json};

use crate::rig::*;

fn limited(limit: Value) -> Rig {
    let rig = Rig::new();
    rig.put("limitranges", "a/range", json!({"spec": {"limits": [limit]}}));
    rig
}

fn cpu(request: Option<&str>, limit: Option<&str>) -> Value {
    let list = |amount: Option<&str>| amount.map(|amount| json!({"cpu": amount}));
    json!({"name": "c", "resources": {"requests": list(request), "limits": list(limit)}})
}

#[test]
fn defaults_fill_only_what_is_left_out_and_say_so() {
    let rig =
        limited(json!({"type": "Container", "default": {"cpu": "2", "memory": "1Gi"}, "defaultRequest": {"cpu": "1"}}));
    let spec = json!({"containers": [cpu(Some("100m"), None)], "initContainers": [cpu(None, Some("3"))]});
    let pod = rig.create("pods", "a/p", json!({"spec": spec})).unwrap();
    assert_eq!(
        pod["spec"]["containers"][0]["resources"],
        json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "2", "memory": "1Gi"}})
    );
    let note = "LimitRanger plugin set: cpu, memory limit for container c; cpu request for init container c; \
        memory limit for init container c";
    assert_eq!(pod["metadata"]["annotations"]["kubernetes.io/limit-ranger"], note);
}

#[test]
fn a_container_stays_within_its_bounds_also_when_it_is_resized() {
    let rig = limited(
        json!({"type": "Container", "min": {"cpu": "100m"}, "max": {"cpu": "2"}, "maxLimitRequestRatio": {"cpu": "2"}}),
    );
    let old = json!({"spec": rig.pod(json!({"containers": [cpu(Some("1"), Some("2"))]})).unwrap()});
    let cases = [
        (cpu(Some("99m"), Some("100m")), "minimum cpu usage per Container is 100m, but request is 99m"),
        (cpu(Some("2"), Some("2001m")), "maximum cpu usage per Container is 2, but limit is 2001m"),
        (cpu(Some("500m"), Some("2")), "ratio per Container is 2, but provided ratio is 4.000000"),
        (cpu(Some("1"), None), "but no limit is specified"),
        (cpu(None, None), "but no request is specified"),
    ];
    for (container, expected) in cases {
        let new = with(&old, "spec.containers.0", container.clone());
        for result in [
            rig.pod(with(&old["spec"], "initContainers", json!([container]))),
            rig.write("pods/resize", "a/p", &old, new.clone()),
        ] {
            let message = refusal(result);
            assert!(message.contains(expected), "{message}");
        }
        // One that was there before the range can still be labelled.
        rig.write("pods", "a/p", &new, new.clone()).unwrap();
    }
}

#[test]
fn a_pods_bounds_are_for_all_that_runs_at_once() {
    let (rig, one) = (limited(json!({"type": "Pod", "max": {"cpu": "2"}})), cpu(Some("1"), Some("1")));
    rig.pod(json!({"containers": [one, one], "initContainers": [one]})).unwrap();
    let sidecar = with(&one, "restartPolicy", "Always".into());
    assert!(
        refusal(rig.pod(json!({"containers": [one, one], "initContainers": [sidecar]}))).ends_with("but limit is 3")
    );
}

#[test]
fn a_claim_stays_within_its_bounds() {
    let rig = limited(json!({"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}}));
    let claim = |size| {
        rig.create("persistentvolumeclaims", "a/c", json!({"spec": {"resources": {"requests": {"storage": size}}}}))
    };
    assert_eq!(["1G", "1Gi", "2Gi", "3Gi"].map(|size| claim(size).is_ok()), [false, true, true, false]);
}

#[test]
fn what_a_quota_would_count_is_warned_that_it_does_not() {
    let rig = Rig::new();
    rig.pod(json!({})).unwrap();
    rig.put("resourcequotas", "a/budget", json!({}));
    rig.create("events", "a/e", json!({})).unwrap();
    rig.write("leases.coordination.k8s.io", "a/l", &json!({}), json!({})).unwrap();
    assert_eq!(rig.findings.take_warnings(), [""; 0]);
    rig.pod(json!({})).unwrap();
    assert_eq!(
        rig.findings.take_warnings(),
        [r#"the ResourceQuota "budget" is stored, but minke does not enforce it"#]
    );
}
