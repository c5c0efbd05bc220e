//! What a cluster's node reads: static manifests, and pods from a newer API server.

use minke_schema::{parse_static_pod, unknown_pod_fields};
use serde_json::json;

use crate::{EVERYTHING, first_pod, pod};

#[test]
fn a_static_pod_is_defaulted_keeps_its_uid_and_has_no_service_account() {
    let text = pod("", "").replace("name: p", "name: p, uid: abc-1");
    let pod = parse_static_pod("f", text.as_bytes()).unwrap().object;
    let spec = pod.spec.unwrap();
    assert_eq!((pod.metadata.uid.as_deref(), pod.metadata.namespace.as_deref()), (Some("abc-1"), Some("default")));
    assert_eq!((spec.restart_policy.as_deref(), spec.service_account_name), (Some("Always"), None));
}

#[test]
fn a_static_manifest_is_one_pod_that_needs_no_api_server() {
    let plain = pod("", "");
    for (text, wanted) in [
        ("# nothing\n".into(), "f: the file is empty"),
        ("[1]".into(), "f:1:1: expected an object with apiVersion and kind"),
        (format!("{plain}---\n{plain}"), "f:8:1: a second object starts here"),
        (plain.replace("Pod", "ConfigMap"), "f:2:1: kind: a static manifest holds one Pod, not a \"ConfigMap\""),
        (plain.replace("name: p", "generateName: p"), "metadata.name: "),
        (plain.replace("name: p", "name: p, uid: ../x"), "metadata.uid: must be"),
        (pod("", "comand: [x]"), "f:6:36: spec.containers[0].comand: unknown field; did you mean \"command\"?"),
        (pod("restartPolicy: Often", ""), "f:5:3: spec.restartPolicy: "),
        (pod("serviceAccountName: s", ""), "f:5:3: spec.serviceAccountName: a static pod runs without"),
        (pod("volumes: [{name: v, secret: {secretName: s}}]", ""), "spec.volumes[0].secret: a static pod"),
        (pod("", "envFrom: [{configMapRef: {name: m}}]"), "envFrom[0].configMapRef: a static pod"),
    ] {
        let outcome = parse_static_pod("f", text.as_bytes()).expect_err(&text).to_string();
        assert!(outcome.contains(wanted) && !outcome.contains('\n'), "wanted {wanted}\n   got {outcome}");
    }
}

#[test]
fn fields_of_a_newer_version_are_found_unless_they_are_empty() {
    assert_eq!(unknown_pod_fields(&first_pod(EVERYTHING)), [""; 0]);
    let pod = json!({"metadata": {"new": 1}, "status": {"new": 1}, "spec": {
        "containers": [{"name": "a"}, {"securityContext": {"sealed": false, "none": null}}],
        "nodeSelector": {"any": "key"}, "workloadRef": {"name": "w"}, "list": [], "map": {}, "text": "",
    }});
    assert_eq!(unknown_pod_fields(&pod), ["spec.containers[1].securityContext.sealed", "spec.workloadRef"]);
}
