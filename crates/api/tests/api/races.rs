//! Writes that overlap.

use std::net::TcpListener;

use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{MAPS, Rig};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Creates `slow`, and does something else while a validating webhook is being asked about it. Returns the answer.
fn overtake(rig: &Rig, path: &str, mut slow: Value, meanwhile: impl FnOnce() -> Value) -> Value {
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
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
        meanwhile();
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
        let (rig, path) = (Rig::new(), "/api/v1/namespaces/default/services");
        let answer = overtake(&rig, path, slow, || rig.admin.call("POST", path, &quick));
        assert!(answer["message"].text().contains("already allocated"), "{answer}");
    }
}

fn definition(plural: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    json!({"metadata": {"name": format!("{plural}.minke.test")}, "spec": {
        "group": "minke.test", "scope": "Namespaced", "names": {"plural": plural, "kind": "Toy"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }})
}

#[test]
fn a_definition_that_waits_for_a_webhook_holds_no_other_up_and_shares_no_name() {
    let rig = Rig::new();
    let answer =
        overtake(&rig, DEFINITIONS, definition("slows"), || rig.admin.call("POST", DEFINITIONS, &definition("quicks")));
    assert_eq!(answer.condition("NamesAccepted")["status"], "False", "{answer}");
}

#[test]
fn an_object_is_not_created_if_its_namespace_or_its_definition_is_deleted_meanwhile() {
    for home in ["/api/v1/namespaces/a".into(), format!("{DEFINITIONS}/toys.minke.test")] {
        let rig = Rig::new();
        rig.admin.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": "a"}}));
        rig.admin.call("POST", DEFINITIONS, &definition("toys"));
        let toy = json!({"apiVersion": "minke.test/v1", "kind": "Toy", "metadata": {"name": "a"}});
        let delete = || rig.admin.call("DELETE", &home, &Value::Null);
        let answer = overtake(&rig, "/apis/minke.test/v1/namespaces/a/toys", toy, delete);
        assert_eq!(answer["code"], 403, "{home}: {answer}");
    }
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
