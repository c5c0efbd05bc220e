//! Which webhooks are called, with what, and what their answers do.

use minke_model::{Json, Operation};
use serde_json::{Value, json};

use crate::mock::{Mock, patch};
use crate::world::{World, built_in, hook, service};

fn answer(path: &str, request: &Value) -> Value {
    let add = |path: &str, value: Value| patch(json!([{"op": "add", "path": path, "value": value}]));
    match path {
        "port" => add("/spec", json!({"ports": [{"port": 80, "unknown": 1}]})),
        "label" => add("/metadata/labels", json!({"a": "b"})),
        "halve" => add("/spec/maxReplicas", (request["object"]["spec"]["maxReplicas"].as_i64().unwrap() / 2).into()),
        "misfit" => add("/no/such", json!(1)),
        "malformed" => add("/spec", json!(1)),
        "rekind" => add("/kind", json!("Pod")),
        "warn" => json!({"allowed": true, "warnings": ["careful"]}),
        "deny" => json!({"allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": "not today"}}),
        "curt" => json!({"allowed": false, "status": {"code": 200}}),
        "stranger" => json!({"allowed": true, "uid": "another"}),
        "untyped" => json!({"allowed": true, "patch": "W10="}),
        "garbled" => json!({"allowed": true, "patch": "!", "patchType": "JSONPatch"}),
        "bare" => json!(r#"{"response": {"allowed": true}}"#),
        "html" => json!("<html>"),
        "empty" => json!("{}"),
        "huge" => json!({"allowed": true, "padding": " ".repeat(8 << 20)}),
        "silent" => Value::Null,
        _ => json!({"allowed": true}),
    }
}

#[tokio::test]
async fn each_webhook_sees_the_last_ones_patch_with_defaults_and_may_be_called_again() {
    let (world, mock, (kind, object)) = (World::new(), Mock::start(answer).await, service());
    let again = json!({"reinvocationPolicy": "IfNeeded"});
    let hooks = [("first", &again), ("once", &json!({})), ("port", &again), ("last", &again)];
    world.hooks("mutating", &hooks.map(|(path, more)| hook(mock.client(path), more.clone()))).await;
    let object = world.create(&kind, object).await.unwrap();
    assert_eq!(object["spec"]["ports"], json!([{"port": 80, "protocol": "TCP", "targetPort": 80}]));

    let reviews = mock.reviews();
    let urls = ["first", "once", "port", "last", "first"].map(|path| format!("/{path}?timeout=10s"));
    assert_eq!(reviews.iter().map(|review| review["url"].text()).collect::<Vec<_>>(), urls);
    let mut request = reviews[3]["request"].clone();
    assert_ne!(request.remove("uid"), reviews[2]["request"]["uid"]);
    let kind = json!({"group": "", "version": "v1", "kind": "Service"});
    let resource = json!({"group": "", "version": "v1", "resource": "services"});
    let expected = json!({
        "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource, "operation": "CREATE",
        "name": "a", "namespace": "shop", "userInfo": {"username": "ann", "groups": ["staff", "system:authenticated"]},
        "object": object, "oldObject": null, "dryRun": false, "options": null,
    });
    assert_eq!(request, expected);
}

#[tokio::test]
async fn a_refusal_has_the_webhooks_status_and_everyones_warnings() {
    let (world, mock, (kind, object)) = (World::new(), Mock::start(answer).await, service());
    for (path, code, reason, why) in
        [("deny", 403, "Forbidden", ": not today"), ("curt", 400, "", " without explanation")]
    {
        let lenient = json!({"failurePolicy": "Ignore"});
        world.hooks("validating", &[path, "warn"].map(|path| hook(mock.client(path), lenient.clone()))).await;
        let status = world.create(&kind, object.clone()).await.unwrap_err();
        assert_eq!((status.code, &*status.reason), (code, reason));
        assert_eq!(status.message, format!(r#"admission webhook "hook.test" denied the request{why}"#));
        assert_eq!(world.findings.take_warnings(), ["careful"]);
    }
}

#[tokio::test]
async fn a_bad_answer_is_a_failure_that_the_policy_may_ignore_but_a_bad_patch_is_not() {
    let (world, mock, (kind, object)) = (World::new(), Mock::start(answer).await, service());
    let outcome = async |sort, path, more| {
        world.hooks(sort, &[hook(mock.client(path), more)]).await;
        let outcome = world.create(&kind, object.clone()).await;
        world.hooks(sort, &[]).await;
        outcome
    };
    let bad = ["stranger", "untyped", "garbled", "bare", "html", "empty", "huge"].map(|path| ("mutating", path));
    for (sort, path) in bad.into_iter().chain([("validating", "label")]) {
        let status = outcome(sort, path, json!({})).await.unwrap_err();
        assert!(
            status.message.starts_with(r#"Internal error occurred: failed calling webhook "hook.test": "#),
            "{path}"
        );
        assert_eq!(outcome(sort, path, json!({"failurePolicy": "Ignore"})).await.as_ref(), Ok(&object), "{path}");
    }
    for path in ["misfit", "malformed", "rekind"] {
        let status = outcome("mutating", path, json!({"failurePolicy": "Ignore"})).await.unwrap_err();
        assert!(status.code == 500 && status.message.contains("the patch of"), "{status}");
    }
    let status = outcome("validating", "silent", json!({"timeoutSeconds": 1})).await.unwrap_err();
    assert!(status.message.ends_with("/silent?timeout=1s: context deadline exceeded"), "{status}");

    mock.reviews();
    assert!(outcome("mutating", "bare", json!({"admissionReviewVersions": ["v9", "v1beta1", "v1"]})).await.is_ok());
    assert_eq!(mock.reviews()[0]["apiVersion"], "admission.k8s.io/v1beta1");
}

#[tokio::test]
async fn rules_and_selectors_choose_the_webhooks() {
    let (world, mock, (services, object)) = (World::new(), Mock::start(answer).await, service());
    let rule = |resource: &str, operation: &str, scope: &str| {
        json!({"rules": [{
            "operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "scope": scope,
        }]})
    };
    let tier = |field: &str, value: &str| json!({field: {"matchLabels": {"tier": value}}});
    let hooks = [
        ("all", json!({})),
        ("objects", rule("*", "*", "*")),
        ("statuses", rule("*/status", "*", "*")),
        ("deletes", rule("services/*", "DELETE", "*")),
        ("cluster", rule("*", "*", "Cluster")),
        ("shop", tier("namespaceSelector", "shop")),
        ("gold", tier("namespaceSelector", "gold")),
        ("labelled", tier("objectSelector", "gold")),
    ];
    world.hooks("mutating", &hooks.map(|(path, more)| hook(mock.client(path), more))).await;
    assert_eq!(world.create(&services, object.clone()).await.unwrap_err().code, 404);
    mock.reviews();
    world.put("namespaces", json!({"metadata": {"name": "shop", "labels": {"tier": "shop"}}})).await;

    let gold = json!({"metadata": {"labels": {"tier": "gold"}}});
    let (nodes, namespaces) = (built_in("nodes", "v1"), built_in("namespaces", "v1"));
    let configurations = built_in("mutatingwebhookconfigurations.admissionregistration.k8s.io", "v1");
    for (kind, operation, subresource, new, old, called) in [
        (&services, Operation::Create, "", &object, &Value::Null, "all objects shop"),
        (&services, Operation::Update, "status", &gold, &object, "all statuses shop labelled"),
        (&services, Operation::Delete, "", &Value::Null, &gold, "all objects deletes shop labelled"),
        (&nodes, Operation::Create, "", &object, &Value::Null, "all objects cluster shop gold"),
        (&namespaces, Operation::Create, "", &gold, &Value::Null, "all objects cluster gold labelled"),
        (&configurations, Operation::Delete, "", &Value::Null, &gold, ""),
    ] {
        world.admit(kind, operation, subresource, new.clone(), old.clone()).await.unwrap();
        assert_eq!(mock.paths().join(" "), called);
    }
}

#[tokio::test]
async fn a_webhook_for_another_version_gets_the_object_in_that_version() {
    let (world, mock) = (World::new(), Mock::start(answer).await);
    let rules = json!([{"operations": ["*"], "apiGroups": ["autoscaling"], "apiVersions": ["v1"], "resources": ["*"]}]);
    let hooks =
        ["Exact", "Equivalent"].map(|it| hook(mock.client("halve"), json!({"rules": rules, "matchPolicy": it})));
    world.hooks("mutating", &hooks).await;
    let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 30}});
    let spec = json!({"maxReplicas": 8, "metrics": [{"type": "Resource", "resource": cpu}]});
    let object = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec});
    let object = world.create(&built_in("horizontalpodautoscalers.autoscaling", "v2"), object).await.unwrap();
    assert_eq!([&object["spec"]["maxReplicas"], &object["spec"]["metrics"]], [&json!(4), &spec["metrics"]]);
    let request = &mock.reviews()[0]["request"];
    assert_eq!([&request["kind"]["version"], &request["requestKind"]["version"]], ["v1", "v2"]);
    assert_eq!(request["object"]["spec"]["targetCPUUtilizationPercentage"], 30);
}
