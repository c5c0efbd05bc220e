//! What the node concludes from a list, once its watch has lost the thread.

use serde_json::json;
use tokio::time::sleep;

use crate::api::Trouble;
use crate::rig::{MAIN, MINUTE, eventually, with_a_node};

#[test]
fn no_pod_is_stopped_for_an_answer_that_is_not_a_whole_list() {
    with_a_node(async |rig| {
        rig.start("web", json!({}), json!({})).await;
        for (code, body) in [
            (410, "{}"),
            (403, "{}"),
            (404, "{}"),
            (200, "<h1>Please log in</h1>"),
            (200, r#"{"kind": "Status"}"#),
            (200, r#"{"items": []}"#),
            (200, r#"{"metadata": {"resourceVersion": "9"}, "items": ["#),
            (200, r#"{"metadata": {"resourceVersion": "9", "continue": "more"}, "items": []}"#),
        ] {
            let lists = rig.api.calls("GET /api/v1/pods?field");
            rig.api.fail(Trouble::Answering(code, body));
            sleep(MINUTE).await;
            rig.restart().await;
            sleep(MINUTE).await;
            assert!(rig.api.calls("GET /api/v1/pods?field") > lists);
            rig.api.recover();
            sleep(MINUTE).await;
            assert_eq!(rig.calls(), ["start web/main/0"], "{code} {body}");
        }
    });
}

#[test]
fn a_relist_stops_the_pods_that_have_gone_and_no_other() {
    with_a_node(async |rig| {
        for name in ["kept", "forced", "replaced"] {
            rig.start(name, json!({}), json!({})).await;
        }
        rig.api.fail(Trouble::Unwatchable);
        rig.api.remove("pods", "forced");
        let successor = json!({"metadata": {"uid": "other"}, "spec": {"nodeSelector": {"no": "such"}}, "status": null});
        rig.api.patch("pods", "replaced", successor);
        sleep(MINUTE).await;
        rig.api.recover();
        rig.shown("replaced", "/status/reason", "NodeAffinity").await;
        assert!(eventually(|| rig.runtime.state.borrow().sandboxes.len() == 1).await);
        sleep(MINUTE).await;
        let mut stops = rig.calls().split_off(3);
        // A force delete leaves only a millisecond between the signal and the kill.
        stops.retain(|call| !["kill forced/main/0", "kill replaced/main/0"].contains(&call.as_str()));
        stops.sort();
        assert_eq!(stops, ["signal forced/main/0", "signal replaced/main/0"]);
        assert_eq!(rig.api.get("pods", "replaced")["status"]["reason"], "NodeAffinity");
    });
}

#[test]
fn a_status_that_was_held_up_does_not_undo_a_final_phase() {
    with_a_node(async |rig| {
        rig.start("web", json!({}), json!({})).await;
        rig.api.fail(Trouble::Refusing);
        rig.runtime.exit("web/main/0", 1);
        sleep(MINUTE).await;
        // A controller gives the node up, and then the node's writes come back before its watch does.
        rig.api.patch("pods", "web", json!({"status": {"phase": "Failed"}}));
        let since = rig.api.versions("pods", "web").len();
        rig.api.fail(Trouble::Unwatchable);
        sleep(MINUTE).await;
        rig.api.recover();
        rig.shown("web", &format!("{MAIN}/state/terminated/exitCode"), 0).await;
        assert!(rig.api.versions("pods", "web")[since..].iter().all(|pod| pod["status"]["phase"] == "Failed"));
    });
}

#[test]
fn a_pod_that_succeeded_meanwhile_keeps_the_final_phase_that_a_controller_gave_it() {
    with_a_node(async |rig| {
        rig.start("job", json!({}), json!({"restartPolicy": "Never"})).await;
        rig.api.fail(Trouble::Refusing);
        rig.runtime.exit("job/main/0", 0);
        sleep(MINUTE).await;
        rig.api.patch("pods", "job", json!({"status": {"phase": "Failed", "reason": "NodeLost"}}));
        rig.api.recover();
        rig.shown("job", &format!("{MAIN}/state/terminated/exitCode"), 0).await;
        sleep(MINUTE).await;
        let (status, writes) = (rig.api.get("pods", "job")["status"].take(), rig.api.calls("pods/job/status"));
        assert_eq!([&status["phase"], &status["reason"]], ["Failed", "NodeLost"]);
        sleep(MINUTE).await;
        assert_eq!(rig.api.calls("pods/job/status"), writes);
    });
}
