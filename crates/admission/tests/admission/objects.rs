use serde_json::{Value, json};

use crate::rig::*;

const CLAIMS: &str = "persistentvolumeclaims";
const STORAGE_CLASSES: &str = "storageclasses.storage.k8s.io";

#[test]
fn nothing_is_made_in_a_namespace_that_is_absent_or_ending() {
    let rig = Rig::new();
    rig.put("namespaces", "ending", json!({"status": {"phase": "Terminating"}}));
    assert_eq!(
        rig.create("configmaps", "absent/c", json!({})).unwrap_err().message,
        r#"namespaces "absent" not found"#
    );
    let status = rig.create("configmaps", "ending/c", json!({})).unwrap_err();
    assert_eq!((status.code, &status.details["causes"][0]["reason"]), (403, &json!("NamespaceTerminating")));
    for name in ["absent/c", "ending/c"] {
        rig.write("configmaps", name, &json!({}), json!({})).unwrap();
        rig.write("configmaps", name, &json!({}), Value::Null).unwrap();
        rig.create("localsubjectaccessreviews.authorization.k8s.io", name, json!({})).unwrap();
    }
}

#[test]
fn the_systems_namespaces_cannot_be_deleted() {
    let rig = Rig::new();
    let names = ["default", "kube-system", "kube-public", "a"];
    assert_eq!(
        names.map(|name| rig.write("namespaces", name, &json!({}), Value::Null).is_ok()),
        [false, false, false, true]
    );
}

#[test]
fn a_new_node_is_tainted_until_it_is_ready() {
    let rig = Rig::new();
    let node = rig.create("nodes", "n", json!({"spec": {"taints": [{"key": "own"}]}})).unwrap();
    assert_eq!(
        node["spec"]["taints"],
        json!([{"key": "own"}, {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}])
    );
    assert_eq!(rig.write("nodes", "n", &node, json!({})).unwrap()["spec"], Value::Null);
}

#[test]
fn a_certificate_request_names_who_made_it() {
    let forged = json!({"spec": {"username": "root", "uid": "0", "groups": ["system:masters"]}});
    let request = Rig::new().create("certificatesigningrequests.certificates.k8s.io", "r", forged).unwrap();
    assert_eq!(request["spec"], json!({"username": "alice", "groups": ["staff", "system:authenticated"]}));
}

#[test]
fn the_newest_default_class_is_given_to_what_names_none() {
    let kinds = [
        (CLAIMS, STORAGE_CLASSES, "storageclass", "storageClassName", "volume.beta.kubernetes.io/storage-class"),
        (
            "ingresses.networking.k8s.io",
            "ingressclasses.networking.k8s.io",
            "ingressclass",
            "ingressClassName",
            "kubernetes.io/ingress.class",
        ),
    ];
    let rig = Rig::new();
    for (resource, classes, domain, field, annotation) in kinds {
        let class_of = |object| rig.create(resource, "a/x", object).unwrap()["spec"][field].clone();
        assert_eq!(class_of(json!({})), Value::Null);
        for (name, year, is_default) in
            [("a", 2020, "true"), ("b", 2021, "true"), ("c", 2021, "true"), ("d", 2022, "false")]
        {
            let annotations = json!({format!("{domain}.kubernetes.io/is-default-class"): is_default});
            let metadata = json!({"annotations": annotations, "creationTimestamp": format!("{year}-01-01T00:00:00Z")});
            rig.put(classes, name, json!({"metadata": metadata}));
        }
        assert_eq!(class_of(json!({})), "b");
        assert_eq!(class_of(json!({"spec": {field: ""}})), "");
        assert_eq!(class_of(json!({"metadata": {"annotations": {annotation: "x"}}})), Value::Null);
    }
}

#[test]
fn a_claim_grows_only_if_its_class_allows() {
    let rig = Rig::new();
    let old = json!({"spec": {"storageClassName": "s", "resources": {"requests": {"storage": "1Gi"}}}, "status": {"phase": "Bound"}});
    let resize =
        |size: &str| rig.write(CLAIMS, "a/c", &old, with(&old, "spec.resources.requests.storage", size.into()));
    rig.put(STORAGE_CLASSES, "s", json!({}));
    resize("1024Mi").unwrap();
    assert!(refusal(resize("2Gi")).contains("allowVolumeExpansion"));
    rig.put(STORAGE_CLASSES, "s", json!({"allowVolumeExpansion": true}));
    resize("2Gi").unwrap();
}
