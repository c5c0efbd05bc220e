//! What the node says of a configuration that it cannot follow.

use crate::harness::{Case, KUBECONFIG, Scene, Session, case, node_command};

pub(super) const CASES: &[Case] = &[
    case!(a_broken_configuration_is_named_with_its_field_and_cause).needs_minke_node(),
    case!(a_broken_kubeconfig_is_named_with_its_field_and_cause).needs_minke_node(),
    case!(one_warning_names_the_settings_that_have_no_effect).needs_minke_node(),
];

/// Starts a second node with a file that must stop it before it touches anything.
#[track_caller]
fn assert_refused(scene: &Scene, flag: &str, content: &str, complaints: &[&str]) {
    scene.write("file", content);
    let path = scene.directory.join("file");
    let mut node = node_command(scene.cluster.stack);
    let ended = Session::start(node.arg("--fail-swap-on=false").arg(flag).arg(&path)).finish();
    let is_named = complaints.iter().chain(&path.to_str()).all(|complaint| ended.stderr.contains(complaint));
    assert!(ended.code.is_some_and(|code| code != 0) && is_named, "wanted {complaints:?}: {ended:?}");
    assert!(!ended.stderr.contains("hush-hush"), "{ended:?}");
}

fn a_broken_configuration_is_named_with_its_field_and_cause(scene: &Scene) {
    for (fields, complaint) in [
        ("maxPods: many", ":3:1: maxPods: expected a whole number"),
        ("logging:\n\tformat: json", ":4:1: a tab cannot indent YAML"),
        ("cpuManagerPolicy: static", ":3:1: cpuManagerPolicy: not supported"),
    ] {
        let file = format!("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n{fields}\n");
        assert_refused(scene, "--config", &file, &[complaint]);
    }
}

fn a_broken_kubeconfig_is_named_with_its_field_and_cause(scene: &Scene) {
    let good = std::fs::read_to_string(KUBECONFIG).unwrap();
    let changed = |from, to| good.replace(from, to);
    assert_refused(scene, "--kubeconfig", "users:\n- user: {token: hush-hush\n  name: [", &[]);
    assert_refused(scene, "--kubeconfig", &changed(r#"context": "test""#, r#"context": "gone""#), &["context", "gone"]);
    assert_refused(scene, "--kubeconfig", &changed("cluster.crt", "gone.crt"), &["gone.crt", "No such file"]);
}

fn one_warning_names_the_settings_that_have_no_effect(scene: &Scene) {
    let log = scene.cluster.log();
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("have no effect")).collect();
    let [warning] = warnings[..] else { panic!("{warnings:?}") };
    assert!(warning.contains("volumePluginDir") && warning.contains("protectKernelDefaults"), "{warning}");
    assert!(!warning.contains("maxPods"), "{warning}");
}
