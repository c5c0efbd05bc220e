//! `/stats/summary`.

use std::sync::Arc;

use minke_node::Pods;
use minke_usage::Usage;
use serde_json::{Value, json};

use crate::stage::{STARTED, fill};
use crate::{MIB, with_pod};

async fn summary(usage: &Arc<Usage>, only_cpu_and_memory: bool) -> Value {
    serde_json::from_str(&usage.summary(only_cpu_and_memory).await.unwrap()).unwrap()
}

#[track_caller]
fn number(value: &Value, pointer: &str) -> u64 {
    value.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {pointer} in {value}"))
}

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap()
}

#[test]
fn a_sidecars_files_count_toward_its_pod() {
    with_pod(async |stage, usage| {
        let sidecar = json!({"name": "side", "restartPolicy": "Always"});
        stage.add_pod("a", json!({"initContainers": [sidecar], "containers": [{"name": "app"}]}));
        fill("layers/a-side/file", 1);
        fill("logs/ns_a_a/side/0.log", 2);
        assert_eq!(number(&summary(&usage, false).await, "/pods/0/ephemeral-storage/usedBytes") / MIB, 3);
        let storage = usage.storage_of(&stage.list()[1]).await;
        assert_eq!((&*storage.containers[0].name, storage.containers[0].total().bytes / MIB), ("side", 3));
    });
}

#[test]
fn the_first_summary_has_every_figure() {
    with_pod(async |stage, usage| {
        stage.add_pod("done", json!({"containers": [{"name": "app"}]}));
        stage.finish("done");
        let summary = summary(&usage, false).await;
        let (node, [pod]) = (&summary["node"], &summary["pods"].as_array().unwrap()[..]) else { panic!("{summary}") };
        let (app, all_pods) = (named(&pod["containers"], "app"), named(&node["systemContainers"], "pods"));
        assert_eq!(pod["podRef"], json!({"name": "web", "namespace": "ns", "uid": "web"}));
        assert_eq!([&pod["startTime"], &app["startTime"], &node["nodeName"]], [STARTED, STARTED, "node"]);

        for holder in [app, pod, all_pods, node] {
            assert!(number(holder, "/memory/workingSetBytes") >= 8 * MIB, "{holder}");
            assert!(number(holder, "/cpu/usageCoreNanoSeconds") > 0);
            number(holder, "/cpu/usageNanoCores");
        }
        assert_eq!(number(app, "/memory/availableBytes") + number(app, "/memory/workingSetBytes"), 64 * MIB);
        assert!(pod["memory"].get("availableBytes").is_none() && number(node, "/memory/availableBytes") > 0);
        for idle in ["side", "debug"] {
            assert_eq!(number(named(&pod["containers"], idle), "/cpu/usageNanoCores"), 0);
        }

        let volume = |name| named(&pod["volume"], name);
        let used = [&app["rootfs"], &app["logs"], volume("disk"), volume("memory"), &pod["ephemeral-storage"]];
        assert_eq!(used.map(|it| number(it, "/usedBytes")), [1, 2, 4, 1, 7].map(|mib| mib * MIB));
        assert_eq!(used.map(|it| number(it, "/capacityBytes")), [20, 20, 20, 2, 20].map(|mib| mib * MIB));
        let used = ["/fs/usedBytes", "/runtime/imageFs/usedBytes", "/runtime/containerFs/availableBytes"];
        assert_eq!(used.map(|pointer| number(node, pointer)), [10 * MIB, 3 * MIB, 10 * MIB]);

        assert_eq!((&pod["network"]["name"], number(pod, "/network/interfaces/0/rxErrors")), (&json!("eth0"), 0));
        assert!(!node["network"].to_string().contains("veth0"));
        assert_eq!(pod["process_stats"], json!({"process_count": 1}));
        assert!((1..number(node, "/rlimit/maxpid")).contains(&number(node, "/rlimit/curproc")));
    });
}

#[test]
fn cpu_and_memory_need_no_runtime_and_no_disk() {
    with_pod(async |stage, usage| {
        let brief = summary(&usage, true).await;
        assert!(number(&brief, "/pods/0/containers/1/memory/workingSetBytes") >= 8 * MIB);
        assert!(!brief.to_string().contains("usedBytes") && stage.state().measured.is_empty());

        stage.state().is_runtime_down = true;
        let partial = summary(&usage, false).await;
        assert_eq!(number(&partial, "/pods/0/containers/1/logs/usedBytes"), 2 * MIB);
        for unknown in ["/pods/0/containers/1/rootfs", "/pods/0/ephemeral-storage", "/node/runtime"] {
            assert_eq!(partial.pointer(unknown), None);
        }
    });
}
