//! Disk pressure while something cannot be measured.

use minke_testbed::wait_until;
use minke_upkeep::Signal;
use serde_json::json;

use crate::eviction::{hard, spec};
use crate::stage::fill;
use crate::{Node, with_node};

/// The disk is short, and `large` has the most of it, in its writable layer.
fn with_full_disk(test: impl FnOnce(Node)) {
    with_node(|mut node| {
        node.config.eviction.thresholds = vec![hard(Signal::NodeBytes, "50%"), hard(Signal::ImageBytes, "50%")];
        ["small", "large"].iter().for_each(|uid| node.stage.add_pod(uid, spec(0, json!({}))));
        fill("pods/small/volumes/kubernetes.io~empty-dir/data/file", 1);
        fill("layers/large-app/file", 11);
        test(node);
    });
}

fn first_victim(node: &Node) -> String {
    let _upkeep = node.start();
    wait_until("an eviction", || !node.evicted().is_empty());
    node.evicted().remove(0)
}

#[test]
fn nothing_is_evicted_until_the_runtime_has_named_its_filesystems() {
    with_full_disk(|node| {
        node.stage.state().filesystem_failures = 6;
        assert_eq!(first_victim(&node), "large");
        assert_eq!(node.stage.state().filesystem_failures, 0);
    });
}

#[test]
fn a_runtime_that_never_names_them_is_taken_to_share_the_nodes() {
    with_full_disk(|node| {
        node.stage.state().filesystem_failures = usize::MAX;
        node.add_image("spare", 1);
        assert_eq!(first_victim(&node), "large");
        assert!(node.images().is_empty() && node.stage.state().pressure.disk);
    });
}

#[test]
fn a_layer_that_is_measured_late_counts_for_what_it_is() {
    with_full_disk(|node| {
        node.stage.state().usage_failures.insert("small-sandbox".into(), 2);
        assert_eq!(first_victim(&node), "large");
    });
}

#[test]
fn a_pod_whose_layer_is_never_measured_goes_first() {
    with_full_disk(|node| {
        node.stage.add_pod("unknown", spec(0, json!({})));
        node.stage.state().usage_failures.insert("unknown-sandbox".into(), usize::MAX);
        assert_eq!(first_victim(&node), "unknown");
    });
}

#[test]
fn a_pod_whose_volumes_cannot_be_read_goes_first() {
    with_full_disk(|node| {
        node.stage.add_pod("unknown", spec(0, json!({})));
        // A file in the place of a directory.
        fill("pods/unknown/volumes/kubernetes.io~empty-dir", 0);
        assert_eq!(first_victim(&node), "unknown");
    });
}
