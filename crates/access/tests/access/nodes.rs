use minke_model::User;
use serde_json::{Value, json};

use crate::rig::*;

const LEASES: &str = "leases.coordination.k8s.io";
const MIRROR: &str = "kubernetes.io/config.mirror";

fn node() -> User {
    User::new("system:node:n", "system:nodes")
}

fn write(rig: &Rig, target: &str, name: &str, old: &Value, new: &Value) -> u16 {
    code(rig.write(&node(), target, name, old, new))
}

#[test]
fn a_node_reads_its_own_objects_and_little_else() {
    let allowed = [
        "watch pods / spec.nodeName=n",
        "watch nodes n",
        "list services",
        "create events a/",
        "update leases.coordination.k8s.io kube-node-lease/n",
        "get runtimeclasses.node.k8s.io r",
        "create tokenreviews.authentication.k8s.io",
    ];
    let refused = [
        "list pods",
        "list pods / spec.nodeName=other",
        "list pods / spec.nodeName!=n",
        "list nodes",
        "get nodes other",
        "delete nodes n",
        "get nodes/proxy n",
        "list secrets a/",
        "watch configmaps",
        "create secrets a/",
        "update pods a/p",
        "create pods/exec a/p",
        "create pods/binding a/p",
        "update leases.coordination.k8s.io kube-node-lease/other",
        "create leases.coordination.k8s.io kube-system/",
        "list deployments.apps",
    ];
    let rig = Rig::new();
    rig.expect(&node(), &allowed, &refused);
    for impostor in
        [User::new("system:node:n", "staff"), User::new("n", "system:nodes"), User::new("system:node:", "system:nodes")]
    {
        rig.expect(&impostor, &[], &allowed);
    }
}

#[test]
fn a_node_reads_what_its_pods_need_while_they_are_there() {
    let rig = Rig::new();
    let variable = |from: &str, name: &str| json!({"env": [{"valueFrom": {from: {"name": name}}}]});
    let pod = json!({"metadata": {"labels": {"app": "mentioned"}}, "spec": {
        "nodeName": "n",
        "serviceAccountName": "robot",
        "imagePullSecrets": [{"name": "pull"}],
        "initContainers": [variable("secretKeyRef", "init")],
        "containers": [{"envFrom": [{"secretRef": {"name": "whole"}}, {"configMapRef": {"name": "settings"}}]}],
        "ephemeralContainers": [variable("configMapKeyRef", "debug")],
        "volumes": [
            {"secret": {"secretName": "mounted"}},
            {"configMap": {"name": "files"}},
            {"projected": {"sources": [{"secret": {"name": "projected"}}, {"configMap": {"name": "ca"}}]}},
            {"persistentVolumeClaim": {"claimName": "data"}},
            {"name": "scratch", "ephemeral": {}},
        ],
    }});
    let secret = |name| json!({"namespace": "drivers", "name": name});
    let driver = json!({"nodeStageSecretRef": secret("stage"), "controllerPublishSecretRef": secret("controller")});
    rig.put(
        "persistentvolumes",
        "disk",
        json!({"spec": {"claimRef": {"namespace": "a", "name": "data"}, "csi": driver}}),
    );
    rig.put("persistentvolumes", "unclaimed", json!({}));
    let needed = [
        "get secrets a/pull",
        "get secrets a/init",
        "list secrets a/whole",
        "watch secrets a/mounted",
        "get secrets a/projected",
        "get secrets drivers/stage",
        "get configmaps a/settings",
        "get configmaps a/debug",
        "get configmaps a/files",
        "get configmaps a/ca",
        "get persistentvolumeclaims a/data",
        "get persistentvolumeclaims a/p-scratch",
        "get persistentvolumes disk",
        "create serviceaccounts/token a/robot",
    ];
    let never = [
        "get secrets a/mentioned",
        "get secrets a/files",
        "get secrets b/pull",
        "list secrets pull",
        "update secrets a/pull",
        "get secrets drivers/controller",
        "get configmaps a/mounted",
        "get persistentvolumes unclaimed",
        "create serviceaccounts/token a/default",
    ];
    rig.put("pods", "a/p", pod.clone());
    rig.expect(&node(), &needed, &never);
    rig.expect(&node(), &["get pods a/p"], &["get pods a/q"]);
    rig.expect(&User::new("system:node:other", "system:nodes"), &[], &["get pods a/p"]);
    for changed in [
        with(&pod, &["spec", "nodeName"], "other".into()),
        with(&pod, &["metadata", "annotations", MIRROR], "x".into()),
    ] {
        rig.put("pods", "a/p", changed);
        rig.expect(&node(), &[], &needed);
    }
    rig.delete("pods", "a/p");
    rig.expect(&node(), &[], &needed);
}

#[test]
fn a_node_changes_only_its_own_pods_and_not_their_labels() {
    let rig = Rig::new();
    for (name, bound_to, expected) in [("a/own", "n", 200), ("a/foreign", "other", 403)] {
        let pod = rig.put("pods", name, json!({"spec": {"nodeName": bound_to}}));
        assert_eq!(
            write(&rig, "pods/status", name, &pod, &with(&pod, &["status", "phase"], "Running".into())),
            expected
        );
        assert_eq!(write(&rig, "pods/eviction", name, &Value::Null, &json!({})), expected);
        assert_eq!(write(&rig, "pods", name, &pod, &Value::Null), expected);
        assert_eq!(
            write(&rig, "pods/status", name, &pod, &with(&pod, &["metadata", "labels", "app"], "db".into())),
            403
        );
        assert_eq!(
            write(&rig, "pods/status", name, &pod, &with(&pod, &["status", "resourceClaimStatuses"], json!([{}]))),
            403
        );
        assert_eq!(write(&rig, "pods", name, &pod, &pod), 403);
    }
}

#[test]
fn a_node_creates_only_mirror_pods_that_name_nothing() {
    let rig = Rig::new();
    rig.put("nodes", "n", json!({"metadata": {"uid": "u"}}));
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "u", "controller": true});
    let mirror =
        json!({"metadata": {"annotations": {MIRROR: "x"}, "ownerReferences": [owner]}, "spec": {"nodeName": "n"}});
    assert_eq!(write(&rig, "pods", "a/p", &Value::Null, &mirror), 200);
    let changes = [
        (["metadata", "annotations"], json!({})),
        (["metadata", "ownerReferences"], json!([])),
        (["metadata", "ownerReferences"], json!([with(&owner, &["kind"], "ReplicaSet".into())])),
        (["metadata", "ownerReferences"], json!([with(&owner, &["uid"], "old".into())])),
        (["spec", "nodeName"], json!("other")),
        (["spec", "serviceAccountName"], json!("default")),
        (["spec", "imagePullSecrets"], json!([{"name": "s"}])),
        (["spec", "volumes"], json!([{"configMap": {"name": "c"}}])),
        (["spec", "volumes"], json!([{"persistentVolumeClaim": {"claimName": "c"}}])),
        (["spec", "volumes"], json!([{"projected": {"sources": [{"serviceAccountToken": {}}]}}])),
    ];
    for (path, value) in changes {
        assert_eq!(write(&rig, "pods", "a/p", &Value::Null, &with(&mirror, &path, value.clone())), 403, "{value}");
    }
}

#[test]
fn a_node_cannot_draw_pods_to_itself() {
    let rig = Rig::new();
    let old = json!({"metadata": {"labels": {"node-role.kubernetes.io/edge": ""}}, "spec": {"taints": [{"key": "k"}]}});
    let update = |path: &[&str], value| write(&rig, "nodes", "n", &old, &with(&old, path, value));
    let label = |key| update(&["metadata", "labels", key], "x".into());
    assert_eq!(["tier", "kubernetes.io/os", "a.node.kubernetes.io/b", "mykubernetes.io/a"].map(label), [200; 4]);
    assert_eq!(["node-restriction.kubernetes.io/a", "kubernetes.io/role", "k8s.io/a"].map(label), [403; 3]);
    assert_eq!(update(&["metadata", "labels"], Value::Null), 403);
    assert_eq!(update(&["spec", "taints"], Value::Null), 403);
    assert_eq!(update(&["metadata", "ownerReferences"], json!([{}])), 403);
    assert_eq!(write(&rig, "nodes", "n", &Value::Null, &old), 403);
    let tainted = json!({"spec": old["spec"]});
    assert_eq!(["n", "other"].map(|name| write(&rig, "nodes", name, &Value::Null, &tainted)), [200, 403]);
    assert_eq!(["n", "other"].map(|name| write(&rig, "nodes/status", name, &old, &old)), [200, 403]);
    let leases = ["kube-node-lease/n", "kube-node-lease/other", "a/n"];
    assert_eq!(leases.map(|name| write(&rig, LEASES, name, &Value::Null, &json!({}))), [200, 403, 403]);
}

#[test]
fn a_node_gets_tokens_only_for_its_pods_and_their_audiences() {
    let rig = Rig::new();
    let volumes = json!([{"projected": {"sources": [{"serviceAccountToken": {"audience": "vault"}}]}}]);
    rig.put("pods", "a/own", json!({"spec": {"nodeName": "n", "volumes": volumes}}));
    rig.put("pods", "a/foreign", json!({"spec": {"nodeName": "other"}}));
    let ask = |bound: Value, audiences: &[&str]| {
        let request = json!({"spec": {"boundObjectRef": bound, "audiences": audiences}});
        write(&rig, "serviceaccounts/token", "a/robot", &Value::Null, &request)
    };
    let pod = |name| json!({"kind": "Pod", "name": name, "uid": "u"});
    assert_eq!(
        [&[][..], &["vault"], &["cloud"], &["vault", "cloud"]].map(|it| ask(pod("own"), it)),
        [200, 200, 403, 403]
    );
    let bonds = [
        pod("foreign"),
        Value::Null,
        json!({"kind": "Pod", "name": "own"}),
        with(&pod("own"), &["kind"], "Secret".into()),
    ];
    assert_eq!(bonds.map(|bound| ask(bound, &[])), [403; 4]);
    rig.grant("cloud", "system:node:n", json!([rule("request-serviceaccounts-token-audience", "core", "cloud")]));
    assert_eq!(ask(pod("own"), &["cloud"]), 200);

    rig.put("csidrivers.storage.k8s.io", "d", json!({"spec": {"tokenRequests": [{"audience": "disks"}]}}));
    rig.put("persistentvolumes", "v", json!({"spec": {"csi": {"driver": "d"}}}));
    rig.put("persistentvolumeclaims", "a/c", json!({"spec": {"volumeName": "v"}}));
    let volumes = json!([{"persistentVolumeClaim": {"claimName": "c"}}]);
    rig.put("pods", "a/claiming", json!({"spec": {"nodeName": "n", "volumes": volumes}}));
    assert_eq!(["claiming", "own"].map(|name| ask(pod(name), &["disks"])), [200, 403]);
}

#[test]
fn a_node_reports_only_the_growth_of_a_claim() {
    let (rig, old) = (Rig::new(), json!({"status": {"phase": "Bound"}}));
    let report =
        |field| write(&rig, "persistentvolumeclaims/status", "a/c", &old, &with(&old, &["status", field], json!({})));
    assert_eq!(["capacity", "phase"].map(report), [200, 403]);
}
