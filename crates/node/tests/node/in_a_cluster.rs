//! What only the node of a cluster does.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, ServiceAccountTokenProjection};
use minke_cri::NamespaceMode;
use minke_node::{Backoff, Eviction, LocalObjects, ObjectKind, Objects, Pods, Token, Unavailable};
use serde_json::{Value, json};

use crate::rig::{Rig, eventually, isolated};

fn rig() -> Rig {
    Rig::in_cluster(Arc::new(LocalObjects::default()))
}

fn cpu(amount: &str) -> Value {
    json!({"resources": {"requests": {"cpu": amount}}})
}

#[tokio::test]
async fn a_new_process_takes_up_known_pods_and_stops_the_rest_gracefully() {
    let rig = rig();
    let greeting = json!({"lifecycle": {"postStart": {"exec": {"command": ["hello"]}}}});
    rig.add("kept", greeting.clone(), json!({}));
    rig.add("orphan", json!({"lifecycle": {"preStop": {"exec": {"command": ["goodbye"]}}}}), json!({}));
    rig.status("/kept/phase", "Running").await;
    rig.status("/orphan/phase", "Running").await;
    let (before, calls) = (rig.last_status("kept"), rig.calls().len());
    fs::create_dir_all(rig.root.path().join("pods/long-gone/volumes")).unwrap();

    let rig = rig.restarted().await;
    // The API never got its status.
    rig.add("kept", greeting, json!({}));
    rig.node.remove_orphans().await;
    rig.status("/kept", before).await;
    assert_eq!(rig.calls()[calls..], ["exec goodbye", "signal orphan/main/0"]);

    rig.runtime.exit("kept/main/0", 3);
    rig.status("/kept/containerStatuses/0/state/terminated/exitCode", 3).await;
    rig.finish("kept").await;
}

#[tokio::test]
async fn a_running_pod_with_a_refused_field_fails_only_when_it_needs_a_new_container() {
    let rig = rig();
    rig.add("web", json!({}), json!({"restartPolicy": "Always"}));
    rig.status("/web/phase", "Running").await;
    let calls = rig.calls().len();

    let rig = rig.restarted().await;
    rig.add("web", json!({}), json!({"restartPolicy": "Always", "resourceClaims": [{"name": "gpu"}]}));
    rig.reported("the pod runs on").await;
    rig.status("/web/phase", "Running").await;
    assert_eq!(rig.calls().len(), calls);
    rig.runtime.exit("web/main/0", 1);
    rig.status("/web/reason", "UnsupportedField").await;
    rig.status("/web/phase", "Failed").await;
    assert!(!rig.calls().concat().contains("web/main/1"), "{:?}", rig.calls());
}

#[tokio::test]
async fn a_resize_that_was_pending_is_not_granted_by_a_restart() {
    let rig = rig();
    let status = json!({"startTime": "2020-01-01T00:00:00Z", "containerStatuses": [
        {"name": "main", "state": {"waiting": {}}, "resources": {"requests": {"cpu": "1"}}},
    ]});
    rig.node
        .update(Pod { status: serde_json::from_value(status).unwrap(), ..crate::rig::pod("web", cpu("9"), json!({})) })
        .unwrap();
    rig.node.remove_orphans().await;
    rig.status("/web/conditions/0/reason", "Infeasible").await;
    rig.add("other", cpu("1"), json!({}));
    rig.status("/other/phase", "Running").await;
}

#[tokio::test]
async fn a_resize_that_was_granted_is_not_taken_back_by_a_restart() {
    let rig = rig();
    let status = json!({"startTime": "2020-01-01T00:00:00Z", "containerStatuses": [
        {"name": "main", "resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": "2"}},
    ]});
    rig.node
        .update(Pod { status: serde_json::from_value(status).unwrap(), ..crate::rig::pod("web", cpu("2"), json!({})) })
        .unwrap();
    rig.add("other", cpu("1"), json!({}));
    rig.status("/other/reason", "OutOfcpu").await;
    rig.status("/web/containerStatuses/0/allocatedResources/cpu", "2").await;
}

#[tokio::test]
async fn what_a_failed_call_has_made_is_removed_before_the_next_try() {
    let short = Duration::from_millis(1);
    let rig = Rig::with(|config| config.lifecycle.call_backoff = Backoff { first: short, max: short });
    rig.runtime.state.send_modify(|state| state.lost_answers = vec!["sandbox", "container"]);
    rig.add("web", json!({}), json!({}));
    rig.status("/web/phase", "Running").await;
    assert!(rig.runtime.state.borrow().lost_answers.is_empty());
    rig.finish("web").await;
}

#[tokio::test]
async fn without_a_network_only_pods_on_the_hosts_start() {
    let rig = rig();
    rig.node.set_network_trouble(Some("no plugin".into()));
    rig.add("own", json!({}), json!({}));
    rig.add("host", json!({}), json!({"hostNetwork": true}));
    rig.reported("own NetworkNotReady: network is not ready: no plugin").await;
    rig.status("/host/phase", "Running").await;
    assert_eq!(rig.calls(), ["start host/main/0"]);
    rig.node.set_network_trouble(None);
    rig.status("/own/phase", "Running").await;
}

#[tokio::test]
async fn a_critical_pod_starts_once_its_victim_has_stopped() {
    let rig = rig();
    let mut stubborn = cpu("2");
    stubborn["command"] = json!(["ignore"]);
    rig.add("victim", stubborn, json!({"terminationGracePeriodSeconds": 3600}));
    rig.status("/victim/phase", "Running").await;
    rig.add("critical", cpu("1"), json!({"priority": 2_000_000_000}));
    rig.reported("critical main: waiting for the pod's sandbox: other pods are being stopped").await;
    rig.called("signal victim/main/0").await;
    assert!(!rig.calls().contains(&"start critical/main/0".into()));
    rig.runtime.exit("victim/main/0", 0);
    rig.status("/victim/reason", "Preempting").await;
    rig.status("/critical/phase", "Running").await;
}

#[tokio::test]
async fn a_deferred_resize_is_made_when_there_is_room() {
    let rig = rig();
    rig.add("other", cpu("1"), json!({}));
    rig.add("web", cpu("1"), json!({}));
    rig.status("/web/phase", "Running").await;
    rig.add("web", cpu("2"), json!({}));
    rig.status("/web/conditions/0/reason", "Deferred").await;
    assert_eq!(rig.last_status("web")["containerStatuses"][0]["allocatedResources"]["cpu"], "1");
    rig.node.delete("other", None);
    rig.called("resize web/main/0 to 2048 shares").await;
    rig.status("/web/containerStatuses/0/resources/requests/cpu", "2").await;
    rig.add("late", cpu("1m"), json!({}));
    rig.status("/late/reason", "OutOfcpu").await;
}

#[tokio::test]
async fn an_ephemeral_container_joins_its_target_or_says_why_it_cannot_start() {
    let rig = rig();
    let volumes = json!([{"name": "unused", "emptyDir": {}}]);
    rig.add("web", json!({}), json!({"volumes": volumes}));
    rig.status("/web/phase", "Running").await;
    let added = json!([
        {"name": "shell", "image": "a", "targetContainerName": "main", "volumeMounts": [{"name": "unused", "mountPath": "/v"}]},
        {"name": "root", "image": "a", "securityContext": {"privileged": true}},
        {"name": "picky", "image": "a", "restartPolicy": "Always"},
    ]);
    rig.add("web", json!({}), json!({"volumes": volumes, "ephemeralContainers": added}));
    rig.called("start web/shell/0").await;
    rig.called("start web/root/0").await;
    let linux = rig.runtime.container("web/shell/0").unwrap().config.linux.unwrap();
    let namespaces = linux.security_context.unwrap().namespace_options.unwrap();
    assert_eq!((namespaces.pid(), namespaces.target_id.as_str()), (NamespaceMode::Target, "web/main/0"));
    assert!(rig.mounted("web/shell/0", "/v").is_dir());
    rig.reported("spec.ephemeralContainers[2].restartPolicy").await;
    rig.status("/web/ephemeralContainerStatuses/2/state/waiting/reason", "CreateContainerConfigError").await;
    assert_eq!(rig.last_status("web")["phase"], "Running");
    rig.finish("web").await;
}

#[tokio::test]
async fn an_evicted_pod_keeps_its_status_and_nothing_on_disk() {
    let rig = rig();
    rig.add("web", json!({}), json!({}));
    rig.status("/web/phase", "Running").await;
    let logs = rig.node.list()[0].log_directory.clone();
    assert!(logs.join("main/0.log").exists());
    rig.node.evict("web", Eviction { message: "Too big.".into(), max_grace: None, node_pressure: true });
    rig.status("/web/reason", "Evicted").await;
    eventually(|| !logs.exists() && rig.runtime.state.borrow().containers.is_empty()).await;
    assert_eq!(rig.last_status("web")["containerStatuses"][0]["state"]["terminated"]["exitCode"], 0);
}

/// Issues two tokens that are soon due for renewal, and then no more.
#[derive(Default)]
struct Issuer(AtomicU32);

#[async_trait]
impl Objects for Issuer {
    async fn config_map(&self, _: &str, _: &str) -> Result<Option<Arc<ConfigMap>>, Unavailable> {
        Ok(None)
    }

    async fn secret(&self, _: &str, _: &str) -> Result<Option<Arc<Secret>>, Unavailable> {
        Ok(None)
    }

    fn changes(&self, _: ObjectKind, _: &str, _: &str) -> BoxStream<'static, ()> {
        stream::pending().boxed()
    }

    async fn token(&self, _: &Pod, _: &ServiceAccountTokenProjection) -> Result<Option<Token>, Unavailable> {
        match self.0.fetch_add(1, Ordering::SeqCst) {
            number @ 0..2 => Ok(Some(Token { text: format!("token {number}"), lifetime: Duration::ZERO })),
            _ => Err(Unavailable("the API is away".into())),
        }
    }
}

#[test]
fn a_token_is_renewed_and_is_left_in_place_when_it_cannot_be() {
    isolated(async || {
        let rig = Rig::in_cluster(Arc::new(Issuer::default()));
        let volume = json!({"name": "api", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}});
        rig.add("web", json!({"volumeMounts": [{"name": "api", "mountPath": "/api"}]}), json!({"volumes": [volume]}));
        rig.reported("failed to fetch token: the API is away").await;
        assert_eq!(fs::read_to_string(rig.mounted("web/main/0", "/api").join("token")).unwrap(), "token 1");
        rig.finish("web").await;
    });
}
