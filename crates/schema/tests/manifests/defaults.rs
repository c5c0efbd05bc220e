//! The values of fields that were left out.

use serde_json::json;

use crate::{EVERYTHING, accepted, first_pod, pod};

#[test]
fn a_bare_pod_gets_an_api_servers_defaults() {
    let container = json!({
        "name": "c", "image": "i", "imagePullPolicy": "Always", "resources": {},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
    });
    let expected = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "p", "namespace": "default", "generation": 1},
        "spec": {
            "containers": [container], "dnsPolicy": "ClusterFirst", "enableServiceLinks": true,
            "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {},
            "serviceAccount": "default", "serviceAccountName": "default", "terminationGracePeriodSeconds": 30,
        },
        "status": {"qosClass": "BestEffort"},
    });
    assert_eq!(first_pod(pod("", "")), expected);
    assert_eq!(first_pod(pod("hostname: '', restartPolicy: '', volumes: null", "env: ~, workingDir: ''")), expected);
}

#[test]
fn nested_fields_get_defaults() {
    let host_network = pod("hostNetwork: true, terminationGracePeriodSeconds: -5", "ports: [{containerPort: 80}]");
    let annotated = pod("serviceAccount: old", "resources: {limits: {cpu: 0.0001}}")
        .replace("name: p", "name: p, annotations: {container.apparmor.security.beta.kubernetes.io/c: localhost/x}");
    let probe = json!({
        "grpc": {"port": 81, "service": ""},
        "timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3,
    });
    for (text, pointer, expected) in [
        (EVERYTHING, "containers/0/livenessProbe", probe),
        (EVERYTHING, "containers/0/readinessProbe/httpGet/path", json!("/")),
        (EVERYTHING, "containers/0/readinessProbe/httpGet/scheme", json!("HTTP")),
        (EVERYTHING, "containers/0/ports/0/protocol", json!("TCP")),
        (EVERYTHING, "containers/0/env/2/valueFrom/fieldRef/apiVersion", json!("v1")),
        (EVERYTHING, "containers/0/resources/requests/memory", json!("128Mi")),
        (EVERYTHING, "resources/requests", json!({"cpu": "500m", "memory": "128Mi", "hugepages-2Mi": "4Mi"})),
        (EVERYTHING, "volumes/0/emptyDir", json!({})),
        (EVERYTHING, "volumes/3/projected/defaultMode", json!(0o644)),
        (EVERYTHING, "volumes/3/projected/sources/2/serviceAccountToken/expirationSeconds", json!(3600)),
        (&host_network, "containers/0/ports/0/hostPort", json!(80)),
        (&host_network, "terminationGracePeriodSeconds", json!(1)),
        (&annotated, "serviceAccountName", json!("old")),
        (&annotated, "containers/0/resources/limits/cpu", json!("1m")),
        (&annotated, "containers/0/securityContext/appArmorProfile/localhostProfile", json!("x")),
    ] {
        assert_eq!(first_pod(text).pointer(&format!("/spec/{pointer}")), Some(&expected), "{pointer}");
    }
}

#[test]
fn only_an_image_that_can_change_is_always_pulled() {
    for (image, policy) in [
        ("a:latest", "Always"),
        ("host:5000/a", "Always"),
        (&format!("a:latest@sha256:{:064}", 0), "Always"),
        ("host:5000/a:1", "IfNotPresent"),
        ("a@sha256:00", "IfNotPresent"),
    ] {
        let read = first_pod(pod("", "").replace("image: i", &format!("image: '{image}'")));
        assert_eq!(read["spec"]["containers"][0]["imagePullPolicy"], policy, "{image}");
        let read = first_pod(pod(&format!("volumes: [{{name: v, image: {{reference: '{image}'}}}}]"), ""));
        assert_eq!(read["spec"]["volumes"][0]["image"]["pullPolicy"], policy, "{image}");
    }
}

#[test]
fn string_data_is_merged_over_data() {
    let secret =
        "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: eA==, b: \"eH\\nl6\\n\"}\nstringData: {a: é}";
    let secret = accepted(format!("{}---\n{secret}", pod("", ""))).secrets.remove(0).object;
    let data = secret.data.unwrap();
    assert_eq!((&*data["a"].0, &*data["b"].0), ("é".as_bytes(), &b"xyz"[..]));
    assert_eq!((secret.string_data, secret.type_.as_deref()), (None, Some("Opaque")));
}

#[test]
fn generate_name_gives_each_pod_its_own_name() {
    let text = pod("", "").replace("name: p", "generateName: job-");
    let names: Vec<_> =
        accepted(format!("{text}---\n{text}")).pods.into_iter().flat_map(|p| p.object.metadata.name).collect();
    assert!(names.iter().all(|name| name.starts_with("job-") && name.len() == 9) && names[0] != names[1], "{names:?}");
}
