use serde_json::{Value, json};

use crate::rig::*;

fn labelled(labels: &[(&str, &str)]) -> Value {
    let labels: Value =
        labels.iter().map(|(key, value)| (format!("pod-security.kubernetes.io/{key}"), *value)).collect();
    json!({"metadata": {"labels": labels}})
}

fn rig(labels: &[(&str, &str)]) -> Rig {
    let rig = Rig::new();
    rig.put("namespaces", "a", labelled(labels));
    rig
}

fn confined() -> Value {
    let context =
        json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}});
    json!({
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "c", "image": "one", "securityContext": context}],
    })
}

/// The confined spec with one change, where `own` stands for the container's security context.
fn loosened(path: &str, value: &Value) -> Value {
    with(&confined(), &path.replace("own.", "containers.0.securityContext."), value.clone())
}

#[test]
fn baseline_refuses_what_reaches_the_host() {
    let (baseline, restricted, open) = (rig(&[("enforce", "baseline")]), rig(&[("enforce", "restricted")]), Rig::new());
    let cases = [
        ("hostNetwork", json!(true), "host namespaces"),
        ("hostPID", json!(true), "host namespaces"),
        ("hostIPC", json!(true), "host namespaces"),
        ("volumes", json!([{"name": "v", "hostPath": {}}]), "hostPath volumes"),
        ("containers.0.ports", json!([{"hostPort": 80}]), "hostPort"),
        ("containers.0.startupProbe.tcpSocket.host", json!("h"), "probe or lifecycle host"),
        ("containers.0.lifecycle.preStop.httpGet.host", json!("h"), "probe or lifecycle host"),
        ("own.privileged", json!(true), "privileged"),
        ("initContainers", json!([{"securityContext": {"privileged": true}}]), "privileged"),
        ("own.capabilities.add", json!(["CHOWN", "NET_RAW"]), "non-default capabilities"),
        ("own.procMount", json!("Unmasked"), "procMount"),
        ("own.seccompProfile.type", json!("Unconfined"), "seccompProfile"),
        ("own.appArmorProfile.type", json!("Unconfined"), "forbidden AppArmor profile"),
        ("own.seLinuxOptions.type", json!("spc_t"), "seLinuxOptions"),
        ("securityContext.seLinuxOptions.role", json!("r"), "seLinuxOptions"),
        ("securityContext.sysctls", json!([{"name": "kernel.msgmax"}]), "forbidden sysctls"),
        ("securityContext.windowsOptions.hostProcess", json!(true), "hostProcess"),
    ];
    for (path, value, reason) in cases {
        let spec = loosened(path, &value);
        let message = refusal(baseline.pod(spec.clone()));
        assert!(message.contains(&format!("violates PodSecurity \"baseline:latest\": {reason} (")), "{message}");
        refusal(restricted.pod(spec.clone()));
        open.pod(spec).unwrap();
    }
    let annotations = json!({"container.apparmor.security.beta.kubernetes.io/c": "unconfined"});
    refusal(baseline.create("pods", "a/p", json!({"metadata": {"annotations": annotations}, "spec": confined()})));
}

#[test]
fn restricted_also_refuses_what_is_merely_usual() {
    let (baseline, restricted) = (rig(&[("enforce", "baseline")]), rig(&[("enforce", "restricted")]));
    restricted.pod(confined()).unwrap();
    let cases = [
        ("own.allowPrivilegeEscalation", Value::Null, "allowPrivilegeEscalation != false"),
        ("own.capabilities.drop", json!(["NET_RAW"]), "unrestricted capabilities"),
        ("own.capabilities.add", json!(["CHOWN"]), "unrestricted capabilities"),
        ("volumes", json!([{"name": "v", "nfs": {}}]), "restricted volume types"),
        ("securityContext.runAsNonRoot", Value::Null, "runAsNonRoot != true"),
        ("own.runAsNonRoot", json!(false), "runAsNonRoot != true"),
        ("securityContext.runAsUser", json!(0), "runAsUser=0"),
        ("securityContext.seccompProfile", Value::Null, "seccompProfile"),
    ];
    for (path, value, reason) in cases {
        let message = refusal(restricted.pod(loosened(path, &value)));
        assert!(message.contains(&format!("\"restricted:latest\": {reason} (")), "{message}");
        baseline.pod(loosened(path, &value)).unwrap();
    }
}

#[test]
fn a_pinned_version_has_the_rules_of_its_day() {
    let (old, new) =
        (rig(&[("enforce", "restricted"), ("enforce-version", "v1.21")]), rig(&[("enforce", "restricted")]));
    let later_forbidden = loosened("own.capabilities", &json!({"add": ["CHOWN"]}));
    let later_allowed = loosened("securityContext.sysctls", &json!([{"name": "net.ipv4.tcp_rmem"}]));
    assert_eq!([&old, &new].map(|rig| rig.pod(later_forbidden.clone()).is_ok()), [true, false]);
    assert_eq!([&old, &new].map(|rig| rig.pod(later_allowed.clone()).is_ok()), [false, true]);
    assert!(refusal(old.pod(loosened("own.capabilities.add", &json!(["SYS_ADMIN"])))).contains("restricted:v1.21"));
}

#[test]
fn a_pod_from_before_the_label_can_be_changed_but_can_run_nothing_new() {
    let (rig, old) = (rig(&[("enforce", "baseline")]), json!({"spec": loosened("hostPID", &json!(true))}));
    rig.write("pods", "a/p", &old, with(&old, "metadata.labels.a", "b".into())).unwrap();
    refusal(rig.write("pods", "a/p", &old, with(&old, "spec.containers.0.image", "two".into())));
    let (good, debugger) =
        (json!({"spec": confined()}), json!([{"image": "one", "securityContext": {"privileged": true}}]));
    refusal(rig.write("pods/ephemeralcontainers", "a/p", &good, with(&good, "spec.ephemeralContainers", debugger)));
}

#[test]
fn workloads_are_only_warned() {
    let template = json!({"spec": loosened("hostPID", &json!(true))});
    let warning = [r#"would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)"#];
    for mode in ["warn", "enforce"] {
        let rig = rig(&[(mode, "baseline")]);
        for (resource, path) in
            [("deployments.apps", "spec.template"), ("cronjobs.batch", "spec.jobTemplate.spec.template")]
        {
            rig.create(resource, "a/w", with(&json!({}), path, template.clone())).unwrap();
            assert_eq!(rig.findings.take_warnings(), warning);
        }
        assert_eq!(rig.create("pods", "a/p", template.clone()).is_ok(), mode == "warn");
        assert_eq!(rig.findings.take_warnings().len(), usize::from(mode == "warn"));
    }
}

#[test]
fn a_new_label_is_checked_and_names_the_pods_that_break_it() {
    let rig = Rig::new();
    for bad in [("enforce", "strict"), ("audit", ""), ("warn-version", "1.30"), ("enforce-version", "v1.030")] {
        assert_eq!(rig.create("namespaces", "b", labelled(&[bad])).unwrap_err().code, 422, "{bad:?}");
    }
    for (name, is_shared) in [("a/one", true), ("a/two", true), ("a/good", false)] {
        rig.put("pods", name, json!({"spec": loosened("hostPID", &json!(is_shared))}));
    }
    let baseline = labelled(&[("enforce", "baseline")]);
    rig.write("namespaces", "a", &labelled(&[("enforce", "restricted")]), baseline.clone()).unwrap();
    assert_eq!(rig.findings.take_warnings(), [""; 0]);
    rig.write("namespaces", "a", &json!({}), baseline).unwrap();
    let heading = r#"existing pods in namespace "a" violate the new PodSecurity enforce level "baseline:latest""#;
    assert_eq!(rig.findings.take_warnings(), [heading, "one (and 1 other pod): host namespaces"]);
}
