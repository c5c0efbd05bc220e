//! The node's process restarts, also while it cannot reach the API.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use serde_json::json;

use crate::harness::{Case, IDLE, KUBECONFIG, NODE_IP, Scene, api, case, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_node_that_starts_with_no_api_restarts_containers).needs_parts_apart().alone().needs_minke_node(),
    case!(time_to_take_up_110_pods)
        .needs_parts_apart()
        .alone()
        .needs(|_| env::var_os("MINKE_TEST_MEASURE").is_some(), "MINKE_TEST_MEASURE=1"),
];

const RELAY_PORT: u16 = 6444;

/// Starts the node with a way to the API at which nothing listens yet.
fn restart_cut_off(scene: &Scene) {
    let usual = fs::read_to_string(KUBECONFIG).unwrap();
    fs::write(KUBECONFIG, usual.replace(":6443", &format!(":{RELAY_PORT}"))).unwrap();
    // A setting of its own, so that the harness restarts it afterwards.
    scene.cluster.relaunch_node(json!({"maxPods": 199}));
    fs::write(KUBECONFIG, usual).unwrap();
}

/// Passes connections on to the API server from now on.
fn reconnect() {
    let listener = TcpListener::bind((NODE_IP, RELAY_PORT)).unwrap();
    thread::spawn(move || {
        for node in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect((NODE_IP, 6443)).unwrap();
            for (mut from, mut to) in [(node.try_clone().unwrap(), server.try_clone().unwrap()), (server, node)] {
                thread::spawn(move || drop((io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))));
            }
        }
    });
}

fn a_node_that_starts_with_no_api_restarts_containers(scene: &Scene) {
    api::create(&scene.path("secrets"), json!({"metadata": {"name": "secret"}, "stringData": {"WORD": "hush"}}));
    let script = "echo $WORD $KUBERNETES_SERVICE_HOST >/shared/started; \
                  trap exit TERM; until rm /shared/crash 2>/dev/null; do sleep .1; done; exit 1";
    let crashing = scene.pod("crashing", script).container(json!({"envFrom": [{"secretRef": {"name": "secret"}}]}));
    let crashing = crashing.spec(json!({"automountServiceAccountToken": true})).start();
    let deleted = scene.pod("deleted", IDLE).start();
    assert_eq!(scene.read("started"), "hush 10.96.0.1");

    restart_cut_off(scene);
    deleted.delete(30);
    scene.write("started", "");
    scene.write("crash", "");
    assert_eq!(scene.read("started"), "hush 10.96.0.1");
    assert_eq!((crashing.container()["restartCount"].as_u64(), deleted.process().is_some()), (Some(0), true));

    reconnect();
    crashing.until_container("to show its restart", |main| main["restartCount"] == 1 && main["ready"] == true);
    deleted.until_gone();
}

/// A measurement. Every pod is relabelled while the node is down, and is managed again once its volume shows that.
fn time_to_take_up_110_pods(scene: &Scene) {
    let labels = json!({"downwardAPI": {"items": [{"path": "all", "fieldRef": {"fieldPath": "metadata.labels"}}]}});
    let draft = |number| scene.pod(&format!("p{number}"), IDLE).volume("labels", labels.clone());
    let pods =
        Vec::from_iter((0..110).map(|it| draft(it).spec(json!({"automountServiceAccountToken": true})).create()));
    pods.iter().for_each(|pod| drop(pod.until_ready()));
    let file = |uid| format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~downward-api/labels/all");
    let files = Vec::from_iter(pods.iter().map(|pod| file(pod.uid())));
    for round in 1..=5 {
        scene.cluster.kill_node();
        pods.iter()
            .for_each(|pod| api::patch(&pod.path(""), json!({"metadata": {"labels": {"n": round.to_string()}}})));
        thread::sleep(Duration::from_secs(2));
        let (began, expected) = (Instant::now(), format!("n=\"{round}\""));
        scene.cluster.relaunch_node(json!({}));
        for file in &files {
            wait_until("a new label", || fs::read_to_string(file).is_ok_and(|text| text == expected));
        }
        println!("all {} pods were managed again after {} ms", pods.len(), began.elapsed().as_millis());
    }
    assert!(pods.iter().all(|pod| pod.container()["restartCount"] == 0));
}
