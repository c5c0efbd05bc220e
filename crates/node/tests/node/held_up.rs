//! A pod that has no sandbox and no volumes yet.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use minke_node::LocalObjects;
use serde_json::json;

use crate::rig::{Rig, pod};

#[tokio::test]
async fn its_active_deadline_survives_a_restart_under_a_clock_that_has_jumped() {
    let rig = Rig::in_cluster(Arc::new(LocalObjects::default()));
    let web = pod("web", json!({}), json!({"activeDeadlineSeconds": 3600}));
    rig.node.set_network_trouble(Some("no plugin".into()));
    rig.node.update(web.clone()).unwrap();
    rig.status("/web/phase", "Pending").await;

    // To the next process, that is what a start before the jump looks like.
    let long_ago = json!("2001-01-01T00:00:00Z");
    let path = rig.root.path().join("pods").join(web.metadata.uid.as_ref().unwrap()).join("minke.json");
    let mut record: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    record["status"]["startTime"] = long_ago.clone();
    let rig = rig.restarted().await;
    std::fs::write(&path, record.to_string()).unwrap();

    rig.node.update(Pod { status: serde_json::from_value(record["status"].clone()).unwrap(), ..web }).unwrap();
    rig.status("/web/phase", "Running").await;
    assert_eq!(rig.last_status("web")["startTime"], long_ago);
    rig.finish("web").await;
}
