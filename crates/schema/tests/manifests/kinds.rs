//! Workloads, lists, and kinds that are not run.

use serde_json::json;

use crate::{WORKLOADS, accepted, check_refusals, first_pod, pod};

const TEMPLATE: &str = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}";

fn object(api_version: &str, kind: &str, rest: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: p}}\n{rest}\n")
}

fn apps(kind: &str) -> String {
    object("apps/v1", kind, &format!("spec: {{selector: {{matchLabels: {{app: a}}}}, {TEMPLATE}}}"))
}

#[test]
fn every_workload_gives_one_pod_and_says_so() {
    let job = object("batch/v1", "Job", &format!("spec: {{{TEMPLATE}}}"));
    for text in [
        apps("Deployment"),
        apps("ReplicaSet"),
        apps("DaemonSet"),
        job.replace("containers", "restartPolicy: Never, containers"),
        object("v1", "ReplicationController", &format!("spec: {{replicas: 3, {TEMPLATE}}}")),
        object("v1", "PodTemplate", TEMPLATE),
    ] {
        let read = accepted(&text);
        assert_eq!((read.pods.len(), read.notes.len()), (1, 1));
        assert!(read.notes[0].cause.contains("one pod of its template, \"p\""), "{}", read.notes[0]);
        assert_eq!(first_pod(&text)["metadata"]["labels"]["app"], "a");
    }
}

#[test]
fn a_pod_gets_the_identity_that_its_controller_would_give() {
    let read = accepted(WORKLOADS);
    let [db, report] = [0, 1].map(|index| json!(read.pods[index].object));
    let identity =
        [&db["metadata"]["name"], &db["metadata"]["namespace"], &db["spec"]["hostname"], &db["spec"]["subdomain"]];
    assert_eq!(identity, ["db-0", "shop", "db-0", "dbs"]);
    assert_eq!(db["spec"]["volumes"], json!([{"name": "data", "emptyDir": {}}]));
    assert_eq!(report["spec"]["containers"][0]["env"], json!([{"name": "JOB_COMPLETION_INDEX", "value": "0"}]));
    assert_eq!(report["spec"]["activeDeadlineSeconds"], 60);
    for part in ["f:30:1: skipped Service \"dbs\"", "f:1:1: the volume claim \"data\" becomes an emptyDir"] {
        assert!(read.notes.iter().any(|note| note.to_string().starts_with(part)), "{:?}", read.notes);
    }
    let problem = read.pods[1].origin.problem("spec.containers[0].imagePullPolicy", "no");
    assert_eq!(problem.to_string(), "f:28:24: spec.jobTemplate.spec.template.spec.containers[0].imagePullPolicy: no");
}

#[test]
fn a_workloads_pod_gives_way_to_a_pod_of_the_same_name() {
    let read = accepted(format!("{}---\n{}", apps("Deployment"), pod("", "")));
    let [first, second] = [0, 1].map(|index| read.pods[index].object.metadata.name.clone().unwrap());
    assert!(first.starts_with("p-") && second == "p", "{first} {second}");
}

#[test]
fn items_of_a_typed_list_need_no_kind() {
    let list =
        "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}]}";
    assert_eq!(first_pod(list)["metadata"]["name"], "a");
}

#[test]
fn other_kinds_are_skipped_with_a_note() {
    for (api_version, kind) in [("v1", "Node"), ("batch.example.com/v1", "Job"), ("example.com/v1", "AllowList")] {
        let read = accepted(format!("{}---\n{}", object(api_version, kind, "odd: 1"), pod("", "")));
        assert_eq!(read.pods.len(), 1);
        assert!(read.notes[0].cause.starts_with(&format!("skipped {kind}")));
    }
}

#[test]
fn wrong_kinds_and_workloads_are_refused() {
    let deployment = apps("Deployment");
    check_refusals([
        (pod("", "").replace("Pod", "pod"), "f:2:1: kind: unknown kind \"pod\"; did you mean \"Pod\"?"),
        (pod("", "").replace("Pod", "Ｐｏｄ"), "a kind has only ASCII letters and digits"),
        (apps("Deploymnet"), "did you mean \"Deployment\"?"),
        (pod("", "").replace("v1", "apps/v1"), "f:1:1: apiVersion: a Pod has apiVersion v1, not \"apps/v1\""),
        (deployment.replace("apps/v1", "extensions/v1beta1"), "a Deployment has apiVersion apps/v1"),
        (pod("", "").replace("apiVersion", "apiversion"), "f:1:1: apiversion: unknown field; did you mean"),
        (pod("", "").replace("kind: Pod\n", ""), "kind: is required"),
        (pod("", "").replace("apiVersion: v1\n", ""), "apiVersion: is required"),
        ("just some text".into(), "f:1:1: expected an object with apiVersion and kind, found a string"),
        (object("v1", "List", "item: []"), "f:4:1: item: unknown field"),
        (object("v1", "Service", ""), "f: no pod to run"),
        ("# nothing\n---\n".into(), "f: no pod to run"),
        (object("apps/v1", "Deployment", ""), "spec.template.spec: is required"),
        (deployment.replace("selector", "replica: 1, selector"), "spec.replica: unknown field; did you mean"),
        (deployment.replace("image: i", "image: 1"), "spec.template.spec.containers[0].image: expected a string"),
        (deployment.replace("name: c", "name: C"), "spec.template.spec.containers[0].name: \"C\" must be"),
        (deployment.replace("name: p", "name: P"), "f:3:12: metadata.name: \"P\" must be"),
        (deployment.replacen("app: a", "app: b", 1), "labels[app]: must be \"b\" to match spec.selector"),
        (deployment.replace("containers", "restartPolicy: Never, containers"), "must be Always in a Deployment"),
        (object("batch/v1", "Job", &format!("spec: {{{TEMPLATE}}}")), "must be OnFailure or Never in a Job"),
    ]);
}
