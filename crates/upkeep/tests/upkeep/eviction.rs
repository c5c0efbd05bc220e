//! Storage limits and node pressure.

use std::fs;
use std::time::Duration;

use minke_cgroups::Limits;
use minke_cri::ContainerState;
use minke_node::Pressure;
use minke_testbed::{shell, wait_until};
use minke_upkeep::{Signal, Threshold};
use minke_usage::Page;
use serde_json::{Value, json};

use crate::stage::{fill, on_disk};
use crate::with_node;

const CRITICAL: i32 = 2_000_000_000;

pub(crate) fn spec(priority: i32, resources: Value) -> Value {
    json!({"priority": priority, "containers": [{"name": "app", "resources": resources}]})
}

pub(crate) fn hard(signal: Signal, amount: &str) -> Threshold {
    Threshold::hard(signal, amount.parse().unwrap())
}

#[test]
fn a_pod_over_its_limit_is_evicted_once_and_pods_without_one_are_never_measured() {
    with_node(|node| {
        let limit = json!({"limits": {"ephemeral-storage": "2Mi"}});
        let pods =
            [("over", 0, &limit), ("within", 0, &limit), ("critical", CRITICAL, &limit), ("free", 0, &json!({}))];
        for (uid, priority, resources) in pods {
            node.stage.add_pod(uid, spec(priority, resources.clone()));
            fill(&format!("layers/{uid}-app/file"), if uid == "over" || uid == "within" { 2 } else { 3 });
        }
        let _upkeep = node.start();
        let await_rounds = || {
            let start = node.stage.state().measured.len();
            wait_until("more rounds", || node.stage.state().measured.len() > start + 6);
        };
        await_rounds();
        assert!(node.evicted().is_empty());

        fill("logs/ns_over_over/app/0.log", 1);
        wait_until("the eviction", || !node.evicted().is_empty());
        await_rounds();
        assert_eq!(node.evicted(), ["over"]);
        let eviction = node.stage.state().evictions[0].1.clone();
        assert_eq!(eviction.message, "Pod ephemeral local storage usage exceeds the total limit of containers 2Mi. ");
        assert_eq!((eviction.max_grace, eviction.node_pressure), (Some(Duration::from_secs(1)), false));
        assert!(node.stage.state().measured.iter().all(|it| ["over-sandbox", "within-sandbox"].contains(&it.as_str())));
        let metrics = node.tokio.block_on(node.usage.metrics(Page::Node)).unwrap();
        assert!(metrics.contains("\nkubelet_evictions{eviction_signal=\"ephemeralpodfs.limit\"} 1\n"), "{metrics}");
    });
}

#[test]
fn a_full_disk_costs_dead_containers_and_unused_images_before_any_pod() {
    with_node(|mut node| {
        node.config.eviction.thresholds = vec![hard(Signal::NodeBytes, "50%")];
        node.config.eviction.transition_period = Duration::from_secs(3600);
        ["running", "finished"].iter().for_each(|uid| node.stage.add_pod(uid, spec(0, json!({}))));
        node.stage.finish("finished");
        node.add_container("running", "used", ContainerState::Running);
        node.add_container("finished", "spare", ContainerState::Exited);
        fill("layers/finished-app/file", 3);
        node.add_image("used", 8);
        node.add_image("spare", 3);
        let upkeep = node.start();

        assert_eq!(node.await_warning("EvictionThresholdMet"), "Attempting to reclaim ephemeral-storage");
        wait_until("the image to go", || node.images() == ["used"]);
        node.await_rounds();
        assert!(!on_disk("layers/finished-app").exists());
        assert!(node.evicted().is_empty() && node.stage.state().measured.is_empty());
        let disk = Pressure { disk: true, ..Default::default() };
        assert_eq!((node.stage.state().pressure, *upkeep.pressure().borrow()), (disk, disk));
    });
}

#[test]
fn pods_go_one_at_a_time_until_the_minimum_is_reclaimed() {
    with_node(|mut node| {
        let min_reclaim = "5Mi".parse().ok();
        node.config.eviction.thresholds = vec![Threshold { min_reclaim, ..hard(Signal::ImageBytes, "4Mi") }];
        let volumes = |uid| format!("pods/{uid}/volumes/kubernetes.io~empty-dir");
        for (uid, priority, request, mib) in
            [("critical", CRITICAL, "0", 5), ("modest", 0, "9Mi", 5), ("important", 9, "0", 4), ("first", 0, "1Mi", 3)]
        {
            node.stage.add_pod(uid, spec(priority, json!({"requests": {"ephemeral-storage": request}})));
            fill(&format!("{}/data/file", volumes(uid)), mib);
        }
        let upkeep = node.start();

        let mut expected = Vec::new();
        for uid in ["first", "important"] {
            expected.push(uid);
            wait_until("an eviction", || node.evicted().len() >= expected.len());
            node.add_container(uid, "image", ContainerState::Exited);
            node.await_rounds();
            node.stage.finish(uid);
            node.await_rounds();
            assert_eq!(node.evicted(), expected);
            for directory in [volumes(uid), format!("logs/ns_{uid}_{uid}")] {
                fs::remove_dir_all(on_disk(&directory)).unwrap();
            }
            node.await_rounds();
            assert_eq!(node.evicted(), expected);
            node.stage.state().containers.clear();
        }
        wait_until("the condition to clear", || !upkeep.pressure().borrow().disk);
        assert_eq!(node.evicted(), expected);
        let eviction = node.stage.state().evictions[0].1.clone();
        let message = "The node was low on resource: ephemeral-storage. Threshold quantity: 4Mi, available: 3Mi. ";
        assert_eq!((eviction.message.as_str(), eviction.node_pressure), (message, true));
    });
}

#[test]
fn a_shortage_of_inodes_costs_the_pod_with_the_most_files() {
    with_node(|mut node| {
        node.config.eviction.thresholds = vec![hard(Signal::ContainerInodes, "50%")];
        ["large", "many"].iter().for_each(|uid| node.stage.add_pod(uid, spec(0, json!({}))));
        fill("layers/large-app/file", 5);
        shell("cd /run/disk/layers/many-app && touch $(seq 600)");
        let _upkeep = node.start();
        assert_eq!(node.await_warning("EvictionThresholdMet"), "Attempting to reclaim inodes");
        wait_until("the eviction", || node.evicted() == ["many"]);
    });
}

#[test]
fn memory_is_short_when_the_pods_near_the_limit_of_their_cgroup() {
    with_node(|mut node| {
        node.config.eviction.thresholds = vec![hard(Signal::Memory, "32Mi")];
        node.usage.config.pods_cgroup.apply(&Limits { memory: Some(64 << 20), ..Limits::default() }).unwrap();
        for (uid, request, mib) in [("modest", "40Mi", 26), ("greedy", "1Mi", 12)] {
            node.stage.add_pod(uid, spec(0, json!({"requests": {"memory": request}})));
            node.stage.run_in(uid, "app", &format!("head -c {mib}M /dev/zero >/dev/shm/{uid}"));
        }
        let upkeep = node.start();
        wait_until("the eviction", || node.evicted() == ["greedy"]);
        assert_eq!(node.stage.state().pressure, Pressure { memory: true, ..Default::default() });
        let message = node.stage.state().evictions[0].1.message.clone();
        assert!(message.starts_with("The node was low on resource: memory. Threshold quantity: 32Mi, "), "{message}");
        assert!(message.ends_with("request is 1Mi, has larger consumption of memory. "), "{message}");

        fs::remove_file("/dev/shm/greedy").unwrap();
        wait_until("the condition to clear", || !upkeep.pressure().borrow().memory);
    });
}

#[test]
fn a_soft_shortage_of_process_ids_costs_the_pod_with_the_most_and_lets_it_stop() {
    with_node(|mut node| {
        // No machine has this many.
        let soft = Threshold { grace: Some(Duration::from_millis(20)), ..hard(Signal::Pids, "1G") };
        (node.config.eviction.thresholds, node.config.eviction.max_pod_grace) =
            (vec![soft], Some(Duration::from_secs(7)));
        for (uid, count) in [("few", 1), ("many", 5)] {
            node.stage.add_pod(uid, spec(0, json!({})));
            node.stage.run_in(uid, "app", &format!("for _ in $(seq {count}); do sleep 1000 & done"));
        }
        let upkeep = node.start();
        wait_until("the eviction", || node.evicted() == ["many"]);
        assert_eq!(*upkeep.pressure().borrow(), Pressure { pids: true, ..Default::default() });
        assert_eq!(node.stage.state().evictions[0].1.max_grace, Some(Duration::from_secs(7)));
    });
}

#[test]
fn a_soft_threshold_waits_out_a_long_grace_period_and_a_hard_one_cuts_it_short() {
    with_node(|mut node| {
        let soft = Threshold { grace: Some(Duration::from_millis(1)), ..hard(Signal::NodeBytes, "15Mi") };
        let (long, least) = (Some(Duration::from_secs(300)), Some(Duration::from_secs(1)));
        node.config.eviction.thresholds = vec![soft, hard(Signal::NodeBytes, "8Mi")];
        node.config.eviction.max_pod_grace = long;
        for (uid, mib) in [("small", 1), ("growing", 6)] {
            let mut spec = spec(0, json!({}));
            spec["terminationGracePeriodSeconds"] = i64::MAX.into();
            node.stage.add_pod(uid, spec);
            fill(&format!("layers/{uid}-app/file"), mib);
        }
        let _upkeep = node.start();
        wait_until("the eviction", || !node.evicted().is_empty());
        node.await_rounds();
        assert_eq!(node.evicted(), ["growing"]);

        fill("layers/growing-app/more", 7);
        wait_until("the second eviction", || node.evicted().len() > 1);
        node.await_rounds();
        assert_eq!(node.evicted(), ["growing", "growing"]);
        let graces: Vec<_> = node.stage.state().evictions.iter().map(|(_, eviction)| eviction.max_grace).collect();
        assert_eq!(graces, [long, least]);
        let metrics = node.tokio.block_on(node.usage.metrics(Page::Node)).unwrap();
        assert!(metrics.contains("\nkubelet_evictions{eviction_signal=\"nodefs.available\"} 1\n"), "{metrics}");

        fs::remove_file(on_disk("layers/growing-app/more")).unwrap();
        fs::remove_dir_all(on_disk("logs/ns_growing_growing")).unwrap();
        node.stage.finish("growing");
        wait_until("the next pod's turn", || node.evicted() == ["growing", "growing", "small"]);
    });
}
