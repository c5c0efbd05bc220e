//! The controllers that make pods. No node is added, so pods stay as the tests leave them.

use minke_model::{Json, time};
use serde_json::{Value, json};

use crate::rig::{EVENTS, NODES, PODS, Rig, has_event, pod, reference, skip};

const APPS: &str = "/apis/apps/v1/namespaces/default";
const BATCH: &str = "/apis/batch/v1/namespaces/default";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";

fn template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

fn workload(mut spec: Value) -> Value {
    spec.or_set("template", template("one"));
    spec.or_set("selector", json!({"matchLabels": {"app": "web"}}));
    json!({"metadata": {"name": "web"}, "spec": spec})
}

fn job_spec(mut spec: Value) -> Value {
    spec["template"] = template("one");
    spec["template"]["spec"]["restartPolicy"] = "Never".into();
    spec
}

fn image(holder: &Value) -> &str {
    holder["spec"]["containers"][0]["image"].text()
}

impl Rig {
    async fn exactly(&self, path: &str, count: usize) -> Vec<Value> {
        self.until(path, |list| list["items"].items().len() == count).await["items"].items().to_vec()
    }

    async fn set_status(&self, pod: &Value, status: Value) {
        self.merge(&format!("{PODS}/{}/status", pod.name()), json!({"status": status})).await;
    }

    /// Makes every pod ready as it comes, until the object at `path` is as wanted.
    async fn run_pods_until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        let run = async {
            loop {
                for pod in self.get(PODS).await["items"].items().iter().filter(|it| it["status"]["phase"] == "Pending")
                {
                    // It may have been deleted since.
                    let _ = self.client.merge(&format!("{PODS}/{}/status", pod.name()), &ready).await;
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        tokio::select! { found = self.until(path, holds) => found, found = run => found }
    }

    async fn rolled_out(&self, path: &str) -> Value {
        let is_done = |it: &Value| {
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && counts.iter().all(|count| it["status"][count] == it["spec"]["replicas"])
        };
        self.run_pods_until(path, is_done).await
    }

    async fn restart(&mut self) {
        self.stop().await;
        self.start();
    }

    fn writes_to(&self, plural: &str) -> Vec<String> {
        self.calls().into_iter().filter(|call| !call.starts_with("GET") && call.contains(plural)).collect()
    }
}

#[tokio::test]
async fn a_replication_controller_adopts_and_releases_and_makes_each_pod_once() {
    let (mut rig, all) = (Rig::new().await, "/api/v1/namespaces/default/replicationcontrollers");
    rig.post(PODS, pod("stray", json!({}))).await;
    rig.post(all, workload(json!({"replicas": 20, "selector": {"app": "web"}}))).await;
    rig.until(&format!("{all}/web"), |it| it["status"]["replicas"] == 20).await;
    assert_eq!(rig.get(&format!("{PODS}/stray")).await["metadata"]["ownerReferences"][0]["name"], "web");
    rig.restart().await;
    rig.merge(&format!("{PODS}/stray"), json!({"metadata": {"labels": {"app": "other"}}})).await;
    let pods = rig.exactly(PODS, 21).await;
    assert!(pods[0]["metadata"]["ownerReferences"].is_null(), "{}", pods[0]);
    rig.settle().await;
    assert_eq!(rig.calls().iter().filter(|call| **call == format!("POST {PODS}")).count(), 20);
}

#[tokio::test]
async fn a_deployment_rolls_out_and_back_and_then_rests() {
    let (mut rig, path, sets) = (Rig::new().await, format!("{APPS}/deployments/web"), format!("{APPS}/replicasets"));
    rig.post(&format!("{APPS}/deployments"), workload(json!({"replicas": 3, "revisionHistoryLimit": 1}))).await;
    rig.rolled_out(&path).await;
    let first = rig.exactly(&sets, 1).await.remove(0);
    for (new, revision) in [("two", "2"), ("one", "3"), ("three", "4")] {
        rig.merge(&path, json!({"spec": {"template": template(new)}})).await;
        let done = rig.rolled_out(&path).await;
        assert_eq!(done["metadata"]["annotations"]["deployment.kubernetes.io/revision"], revision);
        assert_eq!(done.condition("Progressing")["reason"], "NewReplicaSetAvailable");
        assert!(rig.exactly(PODS, 3).await.iter().all(|pod| image(pod) == new));
    }
    assert!(rig.exactly(&sets, 2).await.iter().any(|set| set.uid() == first.uid()));
    rig.settle().await;
    rig.restart().await;
    rig.calls();
    rig.settle().await;
    assert_eq!(rig.writes_to("/apis/apps"), [""; 0]);
}

#[tokio::test]
async fn a_name_that_is_taken_is_a_collision() {
    let (rig, path, sets) = (Rig::new().await, format!("{APPS}/deployments/web"), format!("{APPS}/replicasets"));
    rig.post(&format!("{APPS}/deployments"), workload(json!({"replicas": 0}))).await;
    let first = rig.exactly(&sets, 1).await.remove(0);
    rig.merge(&format!("{sets}/{}", first.name()), json!({"spec": {"template": {"spec": {"hostname": "a"}}}})).await;
    rig.exactly(&sets, 2).await;
    assert_eq!(rig.get(&path).await["status"]["collisionCount"], 1);
}

#[tokio::test]
async fn a_refused_template_is_told_of_until_it_is_taken() {
    let (rig, path) = (Rig::new().await, format!("{APPS}/deployments/web"));
    let mut web = workload(json!({}));
    web["spec"]["template"]["spec"]["serviceAccountName"] = "late".into();
    rig.post(&format!("{APPS}/deployments"), web).await;
    let failing = rig.until(&path, |it| it.condition("ReplicaFailure")["reason"] == "FailedCreate").await;
    assert!(failing.condition("ReplicaFailure")["message"].text().contains("late"), "{failing}");
    let set = rig.exactly(&format!("{APPS}/replicasets"), 1).await.remove(0);
    rig.until(EVENTS, |all| has_event(all, set.name(), "FailedCreate")).await;
    rig.post("/api/v1/namespaces/default/serviceaccounts", json!({"metadata": {"name": "late"}})).await;
    rig.until(&path, |it| it.condition("ReplicaFailure").is_null() && it["status"]["replicas"] == 1).await;
}

#[tokio::test]
async fn nothing_is_made_that_would_be_released_and_made_again() {
    let rig = Rig::new().await;
    for (plural, label, condition) in [
        ("deployments", "pod-template-hash", "Progressing"),
        ("daemonsets", "controller-revision-hash", "ReplicaFailure"),
    ] {
        let mut web = workload(json!({"selector": {"matchLabels": {label: "pasted"}}}));
        web["spec"]["template"]["metadata"]["labels"][label] = "pasted".into();
        rig.post(&format!("{APPS}/{plural}"), web).await;
        let tells = |it: &Value| it.condition(condition)["message"].text().contains("the selector asks about a label");
        rig.until(&format!("{APPS}/{plural}/web"), tells).await;
    }
    rig.exactly(&format!("{APPS}/replicasets"), 0).await;
    rig.exactly(&format!("{APPS}/controllerrevisions"), 0).await;
}

#[tokio::test]
async fn pods_that_their_node_turns_away_neither_spin_nor_pile_up() {
    let (rig, path) = (Rig::new().await, format!("{APPS}/replicasets/web"));
    let pending = format!("{PODS}?fieldSelector=status.phase=Pending");
    rig.post(&format!("{APPS}/replicasets"), workload(json!({}))).await;
    for (round, wait) in [0, 1, 2, 4, 8].into_iter().enumerate() {
        let pod = rig.exactly(&pending, 1).await.remove(0);
        rig.until(&path, |it| it["status"]["replicas"] == 1).await;
        rig.set_status(&pod, json!({"phase": "Failed", "reason": "OutOfcpu", "message": "no room"})).await;
        if wait > 0 {
            let told = |all: &Value| {
                all["items"].items().iter().any(|it| it["reason"] == "FailedCreate" && it["count"] == round)
            };
            rig.until(EVENTS, told).await;
            let says_why = |it: &Value| it.condition("ReplicaFailure")["message"].text().ends_with("OutOfcpu: no room");
            // A short wait may be over before it is looked at.
            rig.until(&path, |it| wait < 8 || says_why(it)).await;
            skip(wait).await;
        }
    }
    rig.exactly(&pending, 1).await;
    rig.exactly(PODS, 4).await;
    rig.until(&path, |it| it["status"]["replicas"] == 1).await;
    skip(3).await;
    rig.until(&path, |it| it.condition("ReplicaFailure").is_null()).await;
}

#[tokio::test]
async fn pods_that_a_taint_removes_at_once_do_not_spin() {
    let (rig, mut web) = (Rig::new().await, workload(json!({})));
    let taints = json!([{"key": "closed", "effect": "NoExecute"}]);
    rig.post(NODES, json!({"metadata": {"name": "n"}, "spec": {"taints": taints}})).await;
    web["spec"]["template"]["spec"]["nodeName"] = "n".into();
    rig.post(&format!("{APPS}/replicasets"), web).await;
    let says_why = |it: &Value| it.condition("ReplicaFailure")["message"].text().contains("DeletionByTaintManager");
    rig.until(&format!("{APPS}/replicasets/web"), says_why).await;
}

#[tokio::test]
async fn pods_that_a_shutdown_stops_are_replaced_at_once_and_with_no_warning() {
    let (rig, pending) = (Rig::new().await, format!("{PODS}?fieldSelector=status.phase=Pending"));
    rig.post(&format!("{APPS}/replicasets"), workload(json!({}))).await;
    for _ in 0..3 {
        let pod = rig.exactly(&pending, 1).await.remove(0);
        rig.set_status(&pod, json!({"phase": "Failed", "reason": "Terminated"})).await;
    }
    rig.exactly(&pending, 1).await;
    rig.until(EVENTS, |all| all["items"].items().iter().filter(|it| it["reason"] == "SuccessfulCreate").count() == 4)
        .await;
    assert!(!has_event(&rig.get(EVENTS).await, "web", "FailedCreate"));
}

#[tokio::test]
async fn a_daemon_set_that_needs_no_pod_has_no_failure_to_tell_of() {
    let (rig, path) = (Rig::new().await, format!("{APPS}/daemonsets/web"));
    let (pending, mut web) = (format!("{PODS}?fieldSelector=status.phase=Pending"), workload(json!({})));
    web["spec"]["template"]["spec"]["affinity"] = json!({"nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [{"key": "shunned", "operator": "DoesNotExist"}]}],
        },
    }});
    rig.add_node("a").await;
    rig.post(&format!("{APPS}/daemonsets"), web).await;
    for round in 0..5 {
        let pod = rig.exactly(&pending, 1).await.remove(0);
        rig.until(&path, |it| it["status"]["currentNumberScheduled"] == 1).await;
        rig.set_status(&pod, json!({"phase": "Failed", "reason": "OutOfcpu"})).await;
        if round > 0 {
            let is_told = |it: &Value| it["reason"] == "FailedCreate" && it["count"] == round;
            rig.until(EVENTS, |all| all["items"].items().iter().any(is_told)).await;
        }
        if (1..4).contains(&round) {
            skip(1 << (round - 1)).await;
        }
    }
    rig.until(&path, |it| !it.condition("ReplicaFailure").is_null()).await;
    rig.merge(&format!("{NODES}/a"), json!({"metadata": {"labels": {"shunned": "yes"}}})).await;
    rig.until(&path, |it| it.condition("ReplicaFailure").is_null()).await;
}

#[tokio::test]
async fn a_stateful_set_keeps_names_claims_and_revisions() {
    let (rig, path) = (Rig::new().await, format!("{APPS}/statefulsets/web"));
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1"}}});
    let spec = json!({
        "replicas": 3, "serviceName": "all", "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    });
    rig.post(&format!("{APPS}/statefulsets"), workload(spec)).await;
    let first = rig.exactly(PODS, 1).await.remove(0);
    assert_eq!([&first["spec"]["hostname"], &first["spec"]["subdomain"]], ["web-0", "all"]);
    assert_eq!(first["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"], "data-web-0");
    rig.rolled_out(&path).await;

    let partition = |at: u8| json!({"rollingUpdate": {"partition": at}});
    rig.merge(&path, json!({"spec": {"template": template("two"), "updateStrategy": partition(2)}})).await;
    rig.run_pods_until(&format!("{PODS}/web-2"), |pod| image(pod) == "two").await;
    rig.delete(&format!("{PODS}/web-0"), json!({})).await;
    assert_eq!(image(&rig.appears(&format!("{PODS}/web-0")).await), "one");

    rig.merge(&path, json!({"spec": {"replicas": 2, "updateStrategy": partition(0)}})).await;
    let done = rig.rolled_out(&path).await;
    assert_eq!(done["status"]["currentRevision"], done["status"]["updateRevision"]);
    assert_eq!(Vec::from_iter(rig.exactly(CLAIMS, 2).await.iter().map(Json::name)), ["data-web-0", "data-web-1"]);

    rig.merge(&path, json!({"spec": {"template": template("one")}})).await;
    rig.rolled_out(&path).await;
    rig.merge(&path, json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}})).await;
    let (claim, is_controlled) =
        (format!("{CLAIMS}/data-web-0"), |it: &Value| it["metadata"]["ownerReferences"][0]["controller"] == true);
    rig.until(&claim, is_controlled).await;
    rig.merge(&claim, json!({"metadata": {"ownerReferences": [reference(&done)]}})).await;
    rig.until(&claim, is_controlled).await;
    let revision = first["metadata"]["labels"]["controller-revision-hash"].text();
    assert_eq!(rig.get(&format!("{APPS}/controllerrevisions/{revision}")).await["revision"], 3);
}

#[tokio::test]
async fn a_daemon_set_follows_the_nodes() {
    let (rig, path) = (Rig::new().await, format!("{APPS}/daemonsets/web"));
    rig.post(&format!("{APPS}/daemonsets"), workload(json!({}))).await;
    rig.until(&path, |it| it["status"]["observedGeneration"] == 1).await;
    for (node, count) in [("a", 1), ("b", 2)] {
        rig.add_node(node).await;
        rig.until(&format!("{PODS}?fieldSelector=spec.nodeName={node}"), |all| all["items"].items().len() == 1).await;
        rig.run_pods_until(&path, |it| it["status"]["numberAvailable"] == count).await;
    }
    rig.merge(&path, json!({"spec": {"template": template("two")}})).await;
    rig.until(&path, |it| it["status"]["observedGeneration"] == 2).await;
    assert_eq!(rig.exactly(PODS, 2).await.iter().filter(|pod| pod.is_deleting()).count(), 1);
    rig.exactly(&format!("{APPS}/controllerrevisions"), 2).await;
}

#[tokio::test]
async fn a_job_counts_pods_that_ended_and_were_deleted_while_it_was_not_looking() {
    let (mut rig, path) = (Rig::new().await, format!("{BATCH}/jobs/work"));
    let spec = job_spec(json!({"completions": 3, "parallelism": 3, "suspend": false}));
    rig.post(&format!("{BATCH}/jobs"), json!({"metadata": {"name": "work"}, "spec": spec})).await;
    rig.exactly(PODS, 3).await;
    rig.merge(&path, json!({"spec": {"suspend": true}})).await;
    rig.exactly(PODS, 0).await;
    // As if it had been suspended for long.
    rig.merge(&format!("{path}/status"), json!({"status": {"startTime": "2001-01-01T00:00:00Z"}})).await;
    rig.merge(&path, json!({"spec": {"suspend": false, "activeDeadlineSeconds": 3600}})).await;
    rig.until(&path, |job| job.condition("Suspended")["status"] == "False").await;
    let pods = rig.exactly(PODS, 3).await;

    rig.stop().await;
    for pod in &pods {
        rig.set_status(pod, json!({"phase": "Succeeded"})).await;
        rig.delete(&format!("{PODS}/{}", pod.name()), json!({})).await;
    }
    rig.start();
    let done = rig.until(&path, |job| job.condition("Complete")["status"] == "True").await;
    assert_eq!(
        json!([done["status"]["succeeded"], done["status"]["failed"], done["status"]["ready"]]),
        json!([3, null, 0])
    );
    rig.exactly(PODS, 0).await;
    rig.merge(&path, json!({"spec": {"ttlSecondsAfterFinished": 0}})).await;
    rig.goes(&path).await;
}

#[tokio::test]
async fn no_pod_keeps_the_finalizer_of_a_job_that_has_gone() {
    let rig = Rig::new().await;
    for policy in ["Background", "Foreground", "Orphan"] {
        let spec = job_spec(json!({"completions": 1, "completionMode": "Indexed"}));
        rig.post(&format!("{BATCH}/jobs"), json!({"metadata": {"name": "work"}, "spec": spec})).await;
        let pod = rig.exactly(PODS, 1).await.remove(0);
        assert_eq!(pod["metadata"]["finalizers"], json!(["batch.kubernetes.io/job-tracking"]));
        assert_eq!(pod["spec"]["hostname"], "work-0");
        rig.delete(&format!("{BATCH}/jobs/work"), json!({"propagationPolicy": policy})).await;
        rig.goes(&format!("{BATCH}/jobs/work")).await;
        let left = rig.until(&format!("{PODS}/{}", pod.name()), |pod| pod["metadata"]["finalizers"].is_null()).await;
        if policy == "Orphan" {
            assert_eq!(left.uid(), pod.uid());
        } else {
            rig.exactly(PODS, 0).await;
        }
    }
}

#[tokio::test]
async fn a_cron_job_makes_up_for_its_latest_missed_time_once() {
    let (rig, path, jobs) = (Rig::new().await, format!("{BATCH}/cronjobs/tick"), format!("{BATCH}/jobs"));
    let spec = json!({
        "schedule": "@every 1000h", "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 0,
        "jobTemplate": {"spec": job_spec(json!({}))},
    });
    rig.post(&format!("{BATCH}/cronjobs"), json!({"metadata": {"name": "tick"}, "spec": spec})).await;
    let hours_ago = |hours: i64| time::after(jiff::Timestamp::now(), -hours * 3600);
    let last_ran =
        async |at| rig.merge(&format!("{path}/status"), json!({"status": {"lastScheduleTime": time::write(at)}})).await;
    let long_ago = hours_ago(5500);
    last_ran(long_ago).await;
    let (job, due) = (rig.exactly(&jobs, 1).await.remove(0), time::after(long_ago, 5000 * 3600));
    assert_eq!(job.name(), format!("tick-{}", due.as_second() / 60));
    let cron = rig.until(&path, |cron| cron["status"]["active"][0]["uid"] == job.uid()).await;
    assert_eq!(cron["status"]["lastScheduleTime"], time::write(due));

    last_ran(hours_ago(1001)).await;
    rig.until(EVENTS, |all| has_event(all, "tick", "JobAlreadyActive")).await;
    rig.set_status(&rig.exactly(PODS, 1).await[0], json!({"phase": "Succeeded"})).await;
    rig.goes(&format!("{jobs}/{}", job.name())).await;
    rig.exactly(&jobs, 1).await;
    assert!(!rig.get(&path).await["status"]["lastSuccessfulTime"].is_null());
}
