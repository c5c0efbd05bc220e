use std::fs::{self, OpenOptions};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use minke_testbed::wait_until;
use serde_json::{Value, json};

use crate::client::{Client, body};
use crate::rig::Rig;

fn append(rig: &Rig, log: &str, records: &[&str]) {
    fs::create_dir_all(rig.path(log).parent().unwrap()).unwrap();
    let mut file = OpenOptions::new().append(true).create(true).open(rig.path(log)).unwrap();
    records.iter().for_each(|record| writeln!(file, "2020-01-01T00:00:00Z {record}").unwrap());
}

fn ended(id: &str) -> Value {
    json!({"terminated": {"exitCode": 1, "containerID": format!("fake://{id}")}})
}

/// In its second run, which is called `new`.
fn container(name: &str, state: Value, last_state: Value) -> Value {
    json!([{"name": name, "containerID": "fake://new", "restartCount": 1, "state": state, "lastState": last_state}])
}

fn running() -> Rig {
    let rig = Rig::started();
    append(&rig, "app/0.log", &["stdout F old"]);
    append(&rig, "app/1.log", &["stdout F one", "stderr F two"]);
    rig.set_status(json!({"containerStatuses": container("app", json!({"running": {}}), ended("old"))}));
    rig
}

#[tokio::test]
async fn a_node_that_has_just_started_denies_no_pod_before_it_knows_them_all() {
    let (rig, request) = (running(), "GET /containerLogs/ns/pod/app");
    let (admin, moment) = (rig.admin(), Duration::from_millis(200));
    rig.pods_are_known.send_replace(false);
    assert_eq!(admin.ask(request).await, "200 one\ntwo\n");

    let pods = std::mem::take(&mut *rig.node.pods.lock().unwrap());
    let (answer, absent, ()) = tokio::join!(admin.ask(request), admin.ask("GET /containerLogs/ns/other/app"), async {
        tokio::time::sleep(moment).await;
        *rig.node.pods.lock().unwrap() = pods;
        rig.pods_are_known.send_replace(true);
    });
    assert_eq!((&*answer, &absent[..3]), ("200 one\ntwo\n", "404"));
}

#[tokio::test]
async fn options_are_read_as_the_kubelet_reads_them() {
    let rig = running();
    let (undecodable, invalid) =
        (r#"400 {"message": "Unable to decode query."}"#, r#"422 {"message": "Invalid request."}"#);
    for (query, expected) in [
        ("", "200 one\ntwo\n"),
        ("previous=true&follow=true", "200 old\n"),
        ("previous=False&timestamps=0&tail=all&sinceTime=&stream=All", "200 one\ntwo\n"),
        ("tailLines=1", "200 two\n"),
        ("tail=1&timestamps=yes", "200 2020-01-01T00:00:00.000000000Z two\n"),
        ("limitBytes=5", "200 one\nt"),
        ("stream=Stdout", "200 one\n"),
        ("sinceSeconds=60", "200 "),
        ("sinceSeconds=9223372036854775807", "200 one\ntwo\n"),
        ("sinceTime=2020-01-01T01:00:00%2B01:00", "200 one\ntwo\n"),
        ("sinceTime=2020-01-01T00:00:01Z", "200 "),
        ("tailLines=", undecodable),
        ("sinceTime=yesterday", undecodable),
        ("tailLines=-1", invalid),
        ("limitBytes=0", invalid),
        ("sinceSeconds=0", invalid),
        ("sinceSeconds=5&sinceTime=2020-01-01T00:00:00Z", invalid),
        ("stream=Other", invalid),
        ("stream=Stderr&tailLines=1", invalid),
    ] {
        assert_eq!(rig.admin().ask(&format!("GET /containerLogs/ns/pod/app?{query}")).await, expected, "{query}");
    }
}

#[tokio::test]
async fn the_status_decides_which_run_is_read_or_why_none_is() {
    let rig = running();
    let (waiting, none) = (|reason: &str| json!({"waiting": {"reason": reason}}), || json!({}));
    let not_started = |why| format!("400 container \"app\" in pod \"pod\" is waiting to start: {why}");
    for (state, last_state, query, expected) in [
        (ended("new"), ended("old"), "follow=1", "200 one\ntwo\n"),
        (waiting("CrashLoopBackOff"), ended("new"), "follow=1", "200 one\ntwo\n"),
        (waiting("CrashLoopBackOff"), ended("new"), "previous=1", "200 one\ntwo\n"),
        (waiting("ContainerCreating"), ended("old"), "", "200 old\n"),
        (ended("new"), ended("removed"), "previous=1", "400 unable to retrieve container logs for fake://removed"),
        (ended("new"), none(), "previous=1", "400 previous terminated container \"app\" in pod \"pod\" not found"),
        (waiting("PodInitializing"), none(), "", &not_started("PodInitializing")),
        (waiting("ErrImagePull"), none(), "", &not_started("image can't be pulled")),
        (waiting("ImagePullBackOff"), none(), "", &not_started("trying and failing to pull image")),
        (json!({"terminated": {"exitCode": 137}}), none(), "", "400 container \"app\" in pod \"pod\" is terminated"),
    ] {
        rig.set_status(json!({"containerStatuses": container("app", state, last_state)}));
        assert_eq!(rig.admin().ask(&format!("GET /containerLogs/ns/pod/app?{query}")).await, expected);
    }

    append(&rig, "init/1.log", &["stdout F init"]);
    append(&rig, "debug/1.log", &["stdout F debug"]);
    rig.set_status(json!({
        "initContainerStatuses": container("init", ended("new"), none()),
        "ephemeralContainerStatuses": container("debug", ended("new"), none()),
    }));
    let cases = [
        ("GET /containerLogs/ns/pod/init", "200 init\n"),
        ("GET /containerLogs/ns/pod/debug", "200 debug\n"),
        ("GET /containerLogs/ns/pod/app", "400 container \"app\" in pod \"pod\" is not available"),
        ("GET /containerLogs/ns/pod/other", "404 container \"other\" not found in pod \"pod\""),
        ("GET /containerLogs/other/pod/app", "404 pod \"pod\" does not exist"),
    ];
    rig.admin().check(&cases).await;
}

#[tokio::test]
async fn a_name_means_the_pod_that_is_not_on_its_way_out() {
    let rig = running();
    rig.add_pod("namesake", |view| (view.is_ending, view.status) = (true, Arc::default()));
    assert_eq!(rig.admin().ask("GET /containerLogs/ns/pod/app").await, "200 one\ntwo\n");
}

#[tokio::test]
async fn following_ends_with_the_run_even_if_the_next_has_begun() {
    for is_http2 in [false, true] {
        let rig = running();
        let client = Client { is_http2, ..rig.admin() };
        let mut response = client.send("GET /containerLogs/ns/pod/app?follow=true&tailLines=0").await.unwrap();
        append(&rig, "app/1.log", &["stdout F three"]);
        assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), "three\n");

        append(&rig, "app/1.log", &["stdout F four"]);
        let next = json!([{"name": "app", "containerID": "fake://next", "restartCount": 2, "state": {"running": {}}}]);
        rig.set_status(json!({"containerStatuses": next}));
        assert_eq!(body(response).await, "four\n");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_of_a_silent_container_is_forgotten_when_it_goes() {
    let rig = running();
    let followers = || rig.node.pods.lock().unwrap()[0].receiver_count();
    for is_http2 in [false, true] {
        let response = Client { is_http2, ..rig.admin() }.send("GET /containerLogs/ns/pod/app?follow=1&tail=0").await;
        assert_eq!(followers(), 1);
        drop(response);
        wait_until("the follower to be dropped", || followers() == 0);
    }
}
