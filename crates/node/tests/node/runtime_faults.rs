//! A runtime that hangs, or whose calls are cut short by its own end or the node's.

use std::os::unix::fs::MetadataExt;

use minke_cri::ContainerState;
use serde_json::json;

use crate::fake_runtime::FakeContainer;
use crate::rig::{Rig, eventually, isolated};

const MAIN: &str = "/web/containerStatuses/0";
const STARTING: &str = "hangs-at-start/main/0";

#[tokio::test]
async fn a_call_that_hangs_holds_up_only_its_own_pod() {
    let rig = Rig::new();
    for call in ["sandbox", "create", "start", "status", "stop", "teardown", "removal"] {
        let name = format!("hangs-at-{call}");
        rig.add(&name, json!({}), json!({}));
        if ["stop", "teardown", "removal"].contains(&call) {
            rig.status(&format!("/{name}/phase"), "Running").await;
            rig.node.delete(&name, None);
        }
        rig.called(&format!("hanging {call}")).await;
    }
    rig.add("web", json!({}), json!({"restartPolicy": "Always"}));
    rig.status("/web/phase", "Running").await;
    rig.runtime.exit("web/main/0", 1);
    rig.status(&format!("{MAIN}/restartCount"), 1).await;
    rig.node.delete("web", None);
    rig.gone("web").await;
}

#[tokio::test]
async fn a_start_or_a_hook_that_was_cut_short_is_not_held_against_the_container() {
    for (lost, starts, hooks) in [("start request", 2, 1), ("start", 1, 1), ("exec", 1, 2)] {
        let rig = Rig::new();
        rig.runtime.state.send_modify(|state| state.lost_answers = vec![lost]);
        rig.add("web", json!({"lifecycle": {"postStart": {"exec": {"command": ["hook"]}}}}), json!({}));
        rig.status(&format!("{MAIN}/ready"), true).await;
        assert_eq!(rig.calls(), [vec!["start web/main/0"; starts], vec!["exec hook"; hooks]].concat(), "{lost}");
    }
}

/// Restarts the node amid its one pod's start, and has that start fail.
async fn fail_start(rig: Rig, add: impl Fn(&Rig), failure: &str, is_still_under_way: bool) -> Rig {
    let rig = rig.restarted().await;
    let fail = || {
        rig.runtime.state.send_modify(|state| {
            let FakeContainer { config, status, .. } = state.containers.get_mut(STARTING).unwrap();
            status.set_state(ContainerState::Exited);
            (status.exit_code, status.reason, status.message) = (128, "StartError".into(), failure.into());
            status.finished_at = 1;
            status.mounts = config.mounts.clone();
        });
    };
    if is_still_under_way {
        rig.runtime.state.send_modify(|state| state.lost_answers = vec!["start request"]);
        add(&rig);
        rig.runtime.state.subscribe().wait_for(|state| state.lost_answers.is_empty()).await.unwrap();
        fail();
    } else {
        fail();
        add(&rig);
    }
    rig
}

async fn assert_made_anew(rig: Rig) {
    rig.status("/hangs-at-start/phase", "Running").await;
    assert_eq!(rig.last_status("hangs-at-start")["containerStatuses"][0]["restartCount"], 0);
    rig.finish("hangs-at-start").await;
}

#[tokio::test]
async fn a_start_that_the_nodes_death_rolled_back_is_a_run_only_if_the_program_may_have_begun() {
    for is_still_under_way in [false, true] {
        let after = async |failure| {
            let (rig, add) = (Rig::new(), |rig: &Rig| rig.add("hangs-at-start", json!({}), json!({})));
            add(&rig);
            rig.called("hanging start").await;
            fail_start(rig, add, failure, is_still_under_way).await
        };
        assert_made_anew(after("failed to create containerd task: context canceled: unknown").await).await;
        assert_made_anew(after("failed to create containerd task: failed to start shim: signal: killed").await).await;
        let rig = after("failed to start containerd task \"1\": context canceled: unknown").await;
        rig.status("/hangs-at-start/phase", "Failed").await;
    }
}

#[test]
fn a_start_whose_sub_path_an_update_has_deleted_is_no_run() {
    isolated(async || {
        let main = json!({"volumeMounts": [{"name": "settings", "mountPath": "/key", "subPath": "key"}]});
        let spec = json!({"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]});
        let (rig, add) = (Rig::new(), |rig: &Rig| rig.add("hangs-at-start", main.clone(), spec.clone()));
        rig.put_config_map("settings", json!({"key": "old"}));
        add(&rig);
        rig.called("hanging start").await;
        rig.put_config_map("settings", json!({"key": "new"}));
        eventually(|| rig.mounted(STARTING, "/key").metadata().unwrap().nlink() == 0).await;
        assert_made_anew(fail_start(rig, add, "mounting /key: No such file or directory", true).await).await;
    });
}
