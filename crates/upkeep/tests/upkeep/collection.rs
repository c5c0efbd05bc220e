//! Images, and what is left of pods that are gone.

use std::time::Duration;

use minke_cri::{ContainerState, PodSandbox, PodSandboxState};
use minke_testbed::{shell, wait_until};
use serde_json::json;

use crate::stage::{fill, on_disk};
use crate::with_node;

#[test]
fn images_go_until_the_low_mark_and_what_cannot_be_freed_is_reported() {
    with_node(|mut node| {
        (node.config.images.high_percent, node.config.images.low_percent) = (70, 60);
        let images = ["pinned", "in-container", "in-spec", "first", "second"];
        images.iter().for_each(|id| node.add_image(id, 3));
        node.add_container("pod", "in-container", ContainerState::Exited);
        let containers = json!([{"name": "a", "image": "short/in-spec"}, {"name": "b", "image": "MALFORMED"}]);
        node.stage.add_pod("pod", json!({"containers": containers}));
        let _upkeep = node.start();
        wait_until("an image to go", || node.images().len() < images.len());
        node.await_rounds();
        assert_eq!(node.images(), ["pinned", "in-container", "in-spec", "second"]);
        assert_eq!(*node.warnings.lock().unwrap(), []);

        node.add_image("young", 7);
        let message = node.await_warning("FreeDiskSpaceFailed");
        assert!(message.starts_with("Failed to garbage collect required amount of images. Attempted to free "));
        assert!(node.await_warning("ImageGCFailed").ends_with("but only found 0 bytes eligible to free."));
        assert_eq!(node.images(), ["pinned", "in-container", "in-spec", "young"]);
    });
}

#[test]
fn the_image_of_a_sidecar_that_has_no_container_yet_is_kept() {
    with_node(|mut node| {
        node.config.images.max_age = Some(Duration::from_millis(20));
        ["of-sidecar", "unused"].iter().for_each(|id| node.add_image(id, 1));
        let sidecar = json!({"name": "side", "image": "short/of-sidecar", "restartPolicy": "Always"});
        node.stage.add_pod("pod", json!({"initContainers": [sidecar], "containers": []}));
        let _upkeep = node.start();
        wait_until("an image to go", || node.images().len() < 2);
        node.await_rounds();
        assert_eq!(node.images(), ["of-sidecar"]);
    });
}

#[test]
fn an_image_goes_for_its_age_even_with_room_to_spare_but_never_that_of_sandboxes() {
    with_node(|mut node| {
        node.config.images.max_age = Some(Duration::from_millis(20));
        ["used", "pause", "unused"].iter().for_each(|id| node.add_image(id, 1));
        node.add_container("pod", "used", ContainerState::Running);
        node.stage.state().sandboxes.push(PodSandbox::default());
        let _upkeep = node.start();
        wait_until("the image to go", || node.images().len() < 3);
        node.stage.state().sandboxes.clear();
        node.await_rounds();
        assert_eq!(node.images(), ["used", "pause"]);
    });
}

#[test]
fn leftovers_go_once_all_pods_are_known_and_nothing_else_does() {
    with_node(|mut node| {
        node.config.images.high_percent = 99;
        node.stage.add_pod("known", json!({"containers": [{"name": "app"}]}));
        for (uid, state) in
            [("known", ContainerState::Exited), ("gone", ContainerState::Exited), ("running", ContainerState::Running)]
        {
            node.add_container(uid, "image", state);
            node.stage.state().sandboxes.push(PodSandbox {
                id: format!("{uid}-sandbox"),
                state: PodSandboxState::NotReady.into(),
                labels: [("io.kubernetes.pod.uid".into(), uid.into())].into(),
                ..Default::default()
            });
            let log = format!("logs/ns_{uid}_{uid}/app/0.log");
            // The known pod's log is being rotated.
            fill(&format!("{log}{}", if uid == "known" { ".1" } else { "" }), 0);
            shell(&format!("cd /run/disk && mkdir -p links && ln -s $PWD/{log} links/{uid}_ns_app-1.log"));
        }
        fill("logs/foreign/file", 0);
        fill("precious/file", 0);
        shell("cd /run/disk && ln -s /nowhere links/foreign.log && ln -s $PWD/precious logs/ns_gone_gone/link");
        let listing = || shell("cd /run/disk && echo links/* logs/* precious/*").trim().to_owned();
        let before = listing();
        let upkeep = node.start();
        node.await_rounds();
        assert_eq!((listing(), node.stage.state().containers.len()), (before, 3));

        upkeep.all_pods_are_known();
        wait_until("the sandbox to go", || node.stage.state().sandboxes.len() == 2);
        let ids: Vec<_> = node.stage.state().containers.iter().map(|container| container.id.clone()).collect();
        assert_eq!(ids, ["known-app", "running-app"]);
        let expected = "links/foreign.log links/known_ns_app-1.log links/running_ns_app-1.log \
                        logs/foreign logs/ns_known_known logs/ns_running_running precious/file";
        assert_eq!(listing(), expected);

        node.stage.state().is_runtime_down = true;
        assert!(node.await_warning("ContainerGCFailed").ends_with(": down"));
        assert!(on_disk("logs/ns_running_running").exists());
    });
}
