//! Writes that overlap.

use std::net::TcpListener;

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{MAPS, Rig};

/// Creates `slow`, and `quick` while a validating webhook is being asked about that. Returns the answer to `slow`.
fn overtake(path: &str, mut slow: Value, quick: &Value) -> Value {
    let (rig, webhook) = (Rig::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let configuration = json!({"metadata": {"name": "a"}, "webhooks": [{
        "name": "a.minke.test", "clientConfig": {"url": format!("https://{}", webhook.local_addr().unwrap())},
        "rules": [{"operations": ["CREATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}],
        "objectSelector": {"matchLabels": {"slow": ""}}, "failurePolicy": "Ignore", "timeoutSeconds": 30,
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    }]});
    rig.admin.call("POST", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration);
    slow["metadata"]["labels"] = json!({"slow": ""});
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| rig.admin.request("POST", path, &slow).unwrap().1);
        let unanswered = webhook.accept().unwrap();
        rig.admin.call("POST", path, quick);
        drop((webhook, unanswered));
        serde_json::from_str(&waiting.join().unwrap()).unwrap()
    })
}

#[test]
fn a_service_that_waits_for_a_webhook_holds_no_other_up_and_shares_nothing() {
    for spec in [
        json!({"clusterIP": "10.96.0.9", "ports": [{"port": 80}]}),
        json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30009}]}),
    ] {
        let [slow, quick] = ["slow", "quick"].map(|name| json!({"metadata": {"name": name}, "spec": spec}));
        let answer = overtake("/api/v1/namespaces/default/services", slow, &quick);
        assert!(answer["message"].text().contains("already allocated"), "{answer}");
    }
}

#[test]
fn a_definition_that_waits_for_a_webhook_holds_no_other_up_and_shares_no_name() {
    let [slow, quick] = ["slows", "quicks"].map(|plural| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        json!({"metadata": {"name": format!("{plural}.minke.test")}, "spec": {
            "group": "minke.test", "scope": "Cluster", "names": {"plural": plural, "kind": "Same"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }})
    });
    let answer = overtake("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", slow, &quick);
    assert_eq!(answer.condition("NamesAccepted")["status"], "False", "{answer}");
}

#[test]
fn concurrent_patches_all_take_effect() {
    let rig = Rig::new();
    let map = format!("{MAPS}/{}", rig.add_map("a").name());
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let (admin, map) = (&rig.admin, &map);
            scope.spawn(move || {
                (0..10).for_each(|n| drop(admin.call("PATCH", map, &json!({"data": {format!("{writer}-{n}"): ""}}))))
            });
        }
    });
    assert_eq!(rig.admin.find(&map)["data"].entries().count(), 80);
}
