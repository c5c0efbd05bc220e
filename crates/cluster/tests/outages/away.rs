//! An hour without the API, for each way in which it can fail.

use std::fs;
use std::time::Duration;

use serde_json::json;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use crate::api::Trouble;
use crate::rig::{MAIN, MINUTE, eventually, volume, with_a_node};

/// All must have caught up within `seconds` of the API's return.
fn an_hour_of(trouble: Trouble, seconds: u64) {
    with_a_node(async |rig| {
        rig.api.patch("configmaps", "map", json!({"data": {"key": "old"}}));
        let main = json!({
            "envFrom": [{"configMapRef": {"name": "map"}}], "volumeMounts": [{"name": "map", "mountPath": "/map"}],
        });
        rig.start("crashing", main, json!({"volumes": [{"name": "map", "configMap": {"name": "map"}}]})).await;
        rig.start("ending", json!({"command": ["ignore"]}), json!({})).await;
        rig.start("deleted", json!({}), json!({})).await;
        rig.start("steady", json!({}), json!({})).await;
        rig.delete("ending");
        rig.called("signal ending/main/0").await;

        rig.api.fail(trouble);
        rig.runtime.exit("ending/main/0", 7);
        rig.delete("deleted");
        rig.create("new", json!({}), json!({}));
        rig.api.patch("configmaps", "map", json!({"data": {"key": "new"}}));
        let (mut tasks, mut calls) = (Vec::new(), Vec::new());
        for minute in 0..60 {
            rig.runtime.exit(&format!("crashing/main/{minute}"), 1);
            rig.called(&format!("start crashing/main/{}", minute + 1)).await;
            sleep(MINUTE).await;
            tasks.push(Handle::current().metrics().num_alive_tasks());
            calls.push(rig.api.calls(""));
        }
        assert_eq!(rig.variable("crashing/main/60", "key").unwrap(), "old");
        assert_eq!(tasks[59], tasks[9], "{tasks:?}");
        assert!(calls[59] - calls[49] < 10 * 120, "more than two calls a second: {calls:?}");
        assert!(rig.runtime.state.borrow().containers.len() <= 5);

        let (back, lease, writes) =
            (Instant::now(), rig.api.get("leases", "node"), rig.api.versions("pods", "crashing"));
        rig.api.recover();
        rig.shown("crashing", &format!("{MAIN}/restartCount"), 60).await;
        rig.shown("new", "/status/phase", "Running").await;
        assert_eq!(rig.gone("ending").await.pointer(&format!("{MAIN}/state/terminated/exitCode")).unwrap(), 7);
        assert_eq!(rig.gone("deleted").await["status"]["phase"], "Succeeded");
        let file = volume("crashing", "configmap", "map").join("key");
        assert!(eventually(|| fs::read(&file).unwrap() == b"new" && rig.api.get("leases", "node") != lease).await);
        assert!(back.elapsed() < Duration::from_secs(seconds), "{:?}", back.elapsed());

        sleep(MINUTE).await;
        assert_eq!(rig.api.versions("pods", "crashing").len(), writes.len() + 1, "only the newest status is written");
        assert_eq!(Vec::from_iter(rig.calls().iter().filter(|call| call.contains("steady"))), ["start steady/main/0"]);
    });
}

#[test]
fn an_hour_of_refused_connections() {
    an_hour_of(Trouble::Refusing, 8);
}

/// A call that is in flight is given its 30 s.
#[test]
fn an_hour_of_silence() {
    an_hour_of(Trouble::Silent, 38);
}

#[test]
fn an_hour_of_429() {
    an_hour_of(Trouble::Busy(1), 8);
}

#[test]
fn an_hour_of_500() {
    an_hour_of(Trouble::Answering(500, r#"{"message": "etcdserver: no leader"}"#), 8);
}

#[test]
fn an_hour_of_404_from_a_proxy() {
    an_hour_of(Trouble::Answering(404, "<h1>No such backend</h1>"), 8);
}

#[test]
fn retry_after_is_honoured_up_to_a_minute() {
    with_a_node(async |rig| {
        rig.start("web", json!({}), json!({})).await;
        for (run, (asked, tries)) in [(20, 5), (86_400, 2)].into_iter().enumerate() {
            sleep(MINUTE).await;
            let count =
                || ["PATCH /api/v1/namespaces/default/pods/web", "GET /api/v1/pods"].map(|it| rig.api.calls(it));
            let before = count();
            rig.api.fail(Trouble::Busy(asked));
            rig.runtime.exit(&format!("web/main/{run}"), 1);
            sleep(Duration::from_secs(90)).await;
            assert_eq!(count(), before.map(|calls| calls + tries));
            rig.api.recover();
            rig.shown("web", &format!("{MAIN}/restartCount"), run + 1).await;
        }
    });
}
