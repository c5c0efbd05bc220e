//! A small machine needs no configuration file.

use minke_testbed::shell;

use super::*;

#[test]
fn it_runs_pods_with_swap_on_and_a_nearly_full_disk() {
    isolated(|| {
        shell("printf 'Filename\\n/swap file 1 0 -2\\n' >/run/swaps; mount --bind /run/swaps /proc/swaps");
        shell(&format!("mount -t tmpfs -o size=200m none {DATA}; fallocate -l 180MiB {DATA}/filler"));
        import(BUSYBOX, &Image::busybox());
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        let config = cluster.api.find("/api/v1/nodes/testbed/proxy/configz")["kubeletconfig"].take();
        assert!(
            !config["evictionHard"].to_string().contains('%') && config["imageGCHighThresholdPercent"] == 100,
            "{config}"
        );
        let node = cluster.node();
        let holding = node["status"]["conditions"].as_array().unwrap().iter().filter(|it| it["status"] == "True");
        assert_eq!(Vec::from_iter(holding.map(|it| &it["type"])), ["Ready"]);
    });
}

#[test]
fn nothing_is_warned_of() {
    with_image(|| {
        let cluster = Cluster::up("");
        cluster.start("a", json!({}));
        let events = |selector| cluster.api.find(&format!("/api/v1/events?fieldSelector={selector}"))["items"].take();
        // Events are sent in order.
        wait_until("the pod's last event", || events("reason=Started") != json!([]));
        assert_eq!(events("type=Warning"), json!([]));
    });
}

#[test]
fn the_nodes_heartbeat_leaves_the_disk_alone() {
    isolated(|| {
        let head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration";
        fs::write("/tmp/config", format!("{head}\nnodeLeaseDurationSeconds: 1")).unwrap();
        let cluster = Cluster::up("--config /tmp/config");
        let lease = || cluster.api.find("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/testbed");
        let files = || shell(&format!("find {DATA} -type f | sort | xargs cksum"));
        // The writes of its start have to end first.
        wait_until("three renewals with no write", || {
            let before = files();
            for _ in 0..3 {
                let last = lease();
                wait_until("a renewal", || lease() != last);
            }
            files() == before
        });
    });
}
