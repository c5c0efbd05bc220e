//! What a writer sends, and in which order.

use serde_json::{Value, from_value, json};

use super::*;
use crate::api::mock::{self, Server};

const STATUS: &str = "PATCH /api/v1/namespaces/shop/pods/web/status";
const DELETE: &str = "DELETE /api/v1/namespaces/shop/pods/web";

fn stored(version: u32, phase: &str) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": "u", "resourceVersion": version.to_string()});
    json!({"metadata": metadata, "status": {"phase": phase}})
}

fn pod(version: u32, phase: &str) -> Pod {
    from_value(stored(version, phase)).unwrap()
}

fn start(phase: &str) -> (Statuses, Server) {
    let (client, server) = mock::open();
    let statuses = Statuses::new(Some(client), Lingering::default(), Box::new(drop));
    statuses.track("u", true);
    statuses.observe("u", &pod(1, phase));
    (statuses, server)
}

fn set(statuses: &Statuses, phase: &str) {
    let pod = pod(1, phase);
    statuses.set(&pod, pod.status.as_ref().unwrap());
}

#[tokio::test]
async fn only_the_newest_is_sent_and_the_object_goes_after_it() {
    let (statuses, mut server) = start("Pending");
    set(&statuses, "Running");
    let failed = server.expect(STATUS).await;
    set(&statuses, "Unknown");
    set(&statuses, "Failed");
    statuses.finish(&pod(1, "Failed"));
    failed.answer(500, &Value::Null);
    let retried = server.expect(STATUS).await;
    assert_eq!((&retried.body["status"]["phase"], &retried.body["metadata"]["uid"]), (&json!("Failed"), &json!("u")));
    retried.answer(200, &stored(2, "Failed"));
    drop(server.expect(DELETE).await);
    assert_eq!(server.expect(DELETE).await.body, json!({"gracePeriodSeconds": 0, "preconditions": {"uid": "u"}}));
}

#[tokio::test]
async fn a_status_is_written_again_only_when_somebody_has_changed_it() {
    let (statuses, mut server) = start("Failed");
    set(&statuses, "Failed");
    tokio::task::yield_now().await;
    statuses.observe("u", &pod(2, "Unknown"));
    // This server spells it in its own way, and its watch is behind.
    server.expect(STATUS).await.answer(200, &stored(3, "FAILED"));
    statuses.observe("u", &pod(2, "Unknown"));
    statuses.finish(&pod(3, "Failed"));
    server.expect(DELETE).await;
}

#[tokio::test]
async fn a_status_that_is_refused_does_not_keep_the_object() {
    let (statuses, mut server) = start("Running");
    set(&statuses, "Failed");
    statuses.finish(&pod(1, "Failed"));
    server.expect(STATUS).await.answer(422, &Value::Null);
    server.expect(DELETE).await;
}

#[tokio::test]
async fn nothing_is_sent_about_a_pod_whose_object_has_gone() {
    let (statuses, mut server) = start("Running");
    statuses.object_is_gone("u", "u");
    set(&statuses, "Failed");
    statuses.finish(&pod(1, "Failed"));
    while !lock(&statuses.slots).is_empty() {
        tokio::task::yield_now().await;
    }
    let client = statuses.client.clone().unwrap();
    tokio::spawn(async move { client.get("/next").await });
    server.expect("GET /next").await;
}

#[tokio::test]
async fn a_mirror_that_takes_anothers_place_is_written_anew() {
    let (statuses, mut server) = start("Pending");
    set(&statuses, "Failed");
    server.expect(STATUS).await.answer(404, &Value::Null);
    let mut successor = pod(2, "Pending");
    successor.metadata.uid = Some("v".into());
    statuses.observe("u", &successor);
    assert_eq!(server.expect(STATUS).await.body["metadata"]["uid"], "v");
}

#[tokio::test]
async fn a_final_status_counts_as_stored_only_once_the_server_has_taken_it() {
    let (statuses, mut server) = start("Running");
    let uids = ["u".to_owned()];
    let is_stored = || futures_util::FutureExt::now_or_never(statuses.finals_are_stored(&uids)).is_some();
    assert!(!is_stored());
    set(&statuses, "Failed");
    server.expect(STATUS).await.answer(500, &Value::Null);
    let retried = server.expect(STATUS).await;
    assert!(!is_stored());
    retried.answer(200, &stored(2, "Failed"));
    statuses.finals_are_stored(&uids).await;

    statuses.finish(&pod(2, "Failed"));
    let removal = server.expect(DELETE).await;
    assert!(!is_stored());
    removal.answer(200, &Value::Null);
    statuses.finals_are_stored(&uids).await;
}
