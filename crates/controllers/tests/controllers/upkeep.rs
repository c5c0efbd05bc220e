use base64::prelude::{BASE64_STANDARD, Engine};
use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{DEFINITIONS, NAMESPACES, PODS, Rig, pod, reference, skip};

const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
const ADDRESSES: &str = "/apis/networking.k8s.io/v1/ipaddresses";
const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";

#[tokio::test]
async fn a_namespace_is_furnished_and_stays_so() {
    let rig = Rig::new().await;
    rig.post(NAMESPACES, json!({"metadata": {"name": "n"}})).await;
    let [account, map] =
        ["serviceaccounts/default", "configmaps/kube-root-ca.crt"].map(|it| format!("{NAMESPACES}/n/{it}"));
    let is_right = |map: &Value| map["data"] == json!({"ca.crt": rig.ca_pem});
    rig.appears(&account).await;
    rig.until(&map, is_right).await;
    rig.delete(&account, json!({})).await;
    rig.merge(&map, json!({"data": {"ca.crt": "forged", "more": "x"}})).await;
    rig.appears(&account).await;
    rig.until(&map, is_right).await;
}

#[tokio::test]
async fn a_token_secret_is_filled_in_and_goes_with_its_account() {
    let rig = Rig::new().await;
    let [accounts, secrets] = ["serviceaccounts", "secrets"].map(|it| format!("{NAMESPACES}/default/{it}"));
    rig.post(&accounts, json!({"metadata": {"name": "robot"}})).await;
    let metadata = json!({"name": "t", "annotations": {"kubernetes.io/service-account.name": "robot"}});
    rig.post(&secrets, json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"})).await;
    let secret = rig.until(&format!("{secrets}/t"), |secret| secret["data"]["token"].is_string()).await;
    let data = |key: &str| String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].text()).unwrap()).unwrap();
    assert_eq!([data("namespace"), data("ca.crt")], ["default", &rig.ca_pem]);
    let review =
        rig.post("/apis/authentication.k8s.io/v1/tokenreviews", json!({"spec": {"token": data("token")}})).await;
    assert_eq!(review["status"]["user"]["username"], "system:serviceaccount:default:robot");
    rig.delete(&format!("{accounts}/robot"), json!({})).await;
    rig.goes(&format!("{secrets}/t")).await;
}

#[tokio::test]
async fn a_rule_rises_from_view_to_admin_and_leaves_again() {
    let rig = Rig::new().await;
    let rule = json!({"apiGroups": ["a.test"], "resources": ["widgets"], "verbs": ["get"]});
    let metadata = json!({"name": "widgets", "labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    rig.post(ROLES, json!({"metadata": metadata, "rules": [rule]})).await;
    rig.until(&format!("{ROLES}/admin"), |role| role["rules"].items().contains(&rule)).await;
    rig.delete(&format!("{ROLES}/widgets"), json!({})).await;
    rig.until(&format!("{ROLES}/admin"), |role| !role["rules"].items().contains(&rule)).await;
}

#[tokio::test]
async fn a_budget_allows_one_eviction_and_another_when_the_pod_is_replaced() {
    let rig = Rig::new().await;
    let (selector, template) = (json!({"matchLabels": {"app": "web"}}), pod("t", Value::Null));
    let spec = json!({"replicas": 3, "selector": selector, "template": template});
    let set = rig
        .post("/apis/apps/v1/namespaces/default/replicasets", json!({"metadata": {"name": "s"}, "spec": spec}))
        .await;
    let mut owner = reference(&set);
    owner["controller"] = true.into();
    let add = async |name| rig.add_ready_pod(name, "a", "10.1.0.1", json!({"ownerReferences": [owner]})).await;
    let evict = async |name: &str| {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        rig.client.post(&format!("{PODS}/{name}/eviction"), &eviction).await.err().and_then(|error| error.code())
    };
    for name in ["p1", "p2", "p3"] {
        add(name).await;
    }
    rig.post(BUDGETS, json!({"metadata": {"name": "b"}, "spec": {"maxUnavailable": 1, "selector": selector}})).await;
    let path = format!("{BUDGETS}/b");
    let budget = rig.until(&path, |budget| budget["status"]["disruptionsAllowed"] == 1).await;
    assert_eq!([&budget["status"]["expectedPods"], &budget["status"]["desiredHealthy"]], [3, 2]);
    assert_eq!([evict("p1").await, evict("p2").await], [None, Some(429)]);
    rig.until(&path, |budget| budget["status"]["currentHealthy"] == 2 && budget["status"]["disruptedPods"].is_null())
        .await;
    add("p4").await;
    rig.until(&path, |budget| budget.condition("DisruptionAllowed")["status"] == "True").await;
    assert_eq!(evict("p2").await, None);
}

#[tokio::test]
async fn a_settled_cluster_needs_no_write_at_a_restart_and_then_no_call_but_its_watches() {
    let mut rig = Rig::new().await;
    let services = format!("{NAMESPACES}/default/services");
    for (name, spec) in [
        ("a", json!({"ports": [{"port": 80}]})),
        ("b", json!({"clusterIP": "None"})),
        ("c", json!({"ports": [{"port": 1, "targetPort": "none"}]})),
    ] {
        let mut service = json!({"metadata": {"name": name}, "spec": spec});
        service["spec"]["selector"] = json!({"app": "web"});
        rig.post(&services, service).await;
    }
    rig.add_node("a").await;
    rig.add_ready_pod("p", "a", "10.1.0.1", Value::Null).await;
    rig.post(PODS, pod("waiting", json!({"nodeSelector": {"no": "such"}}))).await;
    rig.post(BUDGETS, json!({"metadata": {"name": "b"}, "spec": {"minAvailable": 1, "selector": {}}})).await;
    rig.until(&format!("{BUDGETS}/b"), |budget| budget["status"]["expectedPods"] == 2).await;
    rig.until(&format!("{PODS}/waiting"), |pod| !pod.condition("PodScheduled").is_null()).await;
    let slices = "/apis/discovery.k8s.io/v1/endpointslices";
    rig.until(slices, |list| list["items"].items().iter().filter(|it| !it["endpoints"].is_null()).count() == 4).await;
    rig.until(&format!("{NAMESPACES}/default/endpoints"), |list| list["items"].items().len() == 4).await;
    rig.until(&format!("{NAMESPACES}/default/events"), |list| !list["items"].items().is_empty()).await;
    rig.until(ADDRESSES, |list| list["items"].items().len() == 3).await;
    rig.settle().await;
    let others = |calls: Vec<String>, part: &str| {
        Vec::from_iter(calls.into_iter().filter(|call| !call.contains(part) && !call.contains("/configmaps/")))
    };
    assert_eq!(rig.calls().iter().filter(|call| call.starts_with("PATCH") && call.contains(ROLES)).count(), 0);

    rig.stop().await;
    rig.start();
    rig.settle().await;
    assert_eq!(others(rig.calls(), "GET "), [""; 0]);
    skip(1800).await;
    rig.settle().await;
    assert_eq!(others(rig.calls(), "watch=true"), [""; 0]);
}

#[tokio::test]
async fn a_services_address_and_a_definitions_group_are_registered_while_they_last() {
    let rig = Rig::new().await;
    let (services, spec) = (format!("{NAMESPACES}/default/services"), json!({"ports": [{"port": 80}]}));
    let service = rig.post(&services, json!({"metadata": {"name": "s"}, "spec": spec})).await;
    rig.define_widgets().await;
    let address = format!("{ADDRESSES}/{}", service["spec"]["clusterIP"].text());
    let group = "/apis/apiregistration.k8s.io/v1/apiservices/v1.a.test";
    assert_eq!(rig.appears(&address).await["spec"]["parentRef"]["name"], "s");
    assert_eq!(rig.appears(group).await.condition("Available")["status"], "True");
    rig.delete(&format!("{services}/s"), json!({})).await;
    rig.delete(&format!("{DEFINITIONS}/widgets.a.test"), json!({})).await;
    rig.goes(&address).await;
    rig.goes(group).await;
}
