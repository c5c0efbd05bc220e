use minke_model::Json;
use serde_json::{Value, json};

use crate::rig::{PODS, Rig};

const SERVICES: &str = "/api/v1/namespaces/default/services";
const ENDPOINTS: &str = "/api/v1/namespaces/default/endpoints";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

fn slices_of(service: &str) -> String {
    format!("{SLICES}?labelSelector=kubernetes.io/service-name%3D{service}")
}

/// Each slice's addresses, with a `!` before those that are not ready.
fn addresses(list: &Value) -> Vec<String> {
    let address = |it: &Value| {
        format!("{}{}", if it["conditions"]["ready"] == true { "" } else { "!" }, it["addresses"][0].text())
    };
    let of_slice = |slice: &Value| Vec::from_iter(slice["endpoints"].items().iter().map(address)).join(" ");
    list["items"].items().iter().map(of_slice).collect()
}

#[tokio::test]
async fn endpoints_follow_a_services_pods_are_mended_and_go_with_it() {
    let rig = Rig::new().await;
    let (slices, endpoints) = (slices_of("web"), format!("{ENDPOINTS}/web"));
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": "http"}]});
    rig.post(SERVICES, json!({"metadata": {"name": "web"}, "spec": spec})).await;
    rig.until(&slices, |list| addresses(list) == [""]).await;
    for (name, address) in [("p1", "10.1.0.1"), ("p2", "10.1.0.2")] {
        rig.add_ready_pod(name, "a", address, Value::Null).await;
    }
    let list = rig.until(&slices, |list| addresses(list) == ["10.1.0.1 10.1.0.2"]).await;
    assert_eq!(list["items"][0]["ports"], json!([{"name": "", "port": 8080, "protocol": "TCP"}]));
    assert_eq!(rig.calls().iter().filter(|call| **call == format!("POST {SLICES}")).count(), 1);

    rig.delete(&format!("{PODS}/p1"), json!({})).await;
    rig.delete(&format!("{SLICES}/{}", list["items"][0].name()), json!({})).await;
    rig.delete(&endpoints, json!({})).await;
    rig.until(&slices, |list| addresses(list) == ["!10.1.0.1 10.1.0.2"]).await;
    rig.until(&endpoints, |found| found["subsets"][0]["addresses"][0]["ip"] == "10.1.0.2").await;
    rig.merge(&format!("{PODS}/p2"), json!({"metadata": {"labels": null}})).await;
    rig.until(&endpoints, |found| found["subsets"].items().is_empty()).await;

    rig.delete(&format!("{SERVICES}/web"), json!({"propagationPolicy": "Foreground"})).await;
    rig.goes(&endpoints).await;
    rig.until(&slices, |list| addresses(list).is_empty()).await;
}

#[tokio::test]
async fn hand_made_endpoints_wait_for_their_service_and_are_mirrored() {
    let rig = Rig::new().await;
    let subsets = |address| json!([{"addresses": [{"ip": address}], "ports": [{"port": 5432}]}]);
    rig.post(ENDPOINTS, json!({"metadata": {"name": "db"}, "subsets": subsets("192.0.2.7")})).await;
    rig.settle().await;
    rig.post(SERVICES, json!({"metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}})).await;
    rig.until(&slices_of("db"), |list| addresses(list) == ["192.0.2.7"]).await;
    rig.merge(&format!("{ENDPOINTS}/db"), json!({"subsets": subsets("192.0.2.8")})).await;
    rig.until(&slices_of("db"), |list| addresses(list) == ["192.0.2.8"]).await;
    rig.delete(&format!("{SERVICES}/db"), json!({})).await;
    rig.goes(&format!("{ENDPOINTS}/db")).await;
    rig.until(&slices_of("db"), |list| addresses(list).is_empty()).await;
    assert_eq!(addresses(&rig.get(&slices_of("kubernetes")).await), ["192.0.2.1"]);
}
