//! Images that are imported while the cluster is up.

use minke_testbed::{Layer, Registry};

use super::*;

fn build(number: &str) -> Image {
    Image::busybox().layer(Layer::new().file("build", number))
}

fn start_with(cluster: &Cluster, name: &str, image: &str) {
    let container = json!({"name": "main", "image": image, "command": ["sleep", "inf"]});
    cluster.api.call("POST", PODS, &json!({"metadata": {"name": name}, "spec": {"containers": [container]}}));
}

#[test]
fn the_next_pod_has_a_tags_new_image_and_the_last_keeps_its_own() {
    isolated(|| {
        let cluster = Cluster::up("");
        for name in ["one", "two"] {
            import("app:dev", &build(name));
            start_with(&cluster, name, "app:dev");
            cluster.until_ready(name);
        }
        assert_eq!(["one", "two"].map(|name| cluster.exec(name, "cat /build")), ["one", "two"]);

        import("localhost:9/app:latest", &build("three"));
        start_with(&cluster, "three", "localhost:9/app");
        wait_until("advice", || {
            cluster.pod("three")["status"].to_string().contains("set imagePullPolicy: IfNotPresent")
        });
    });
}

#[test]
fn disk_pressure_removes_a_pulled_image_and_not_an_imported_one() {
    isolated(|| {
        let registry = Registry::start();
        command(&format!("image pull {}", registry.push("pulled:1", &build("pulled")))).assert_code(0);
        import("imported:1", &build("imported"));
        let _cluster = Cluster::up("-- --eviction-hard=imagefs.available<1Ei --minimum-image-ttl-duration=1ns");
        wait_until("the pulled image to go", || command("image list").count("pulled:1") == 0);
        command("down").assert_code(0);
        command("image list").assert_in_order(&["imported:1"]);
    });
}
