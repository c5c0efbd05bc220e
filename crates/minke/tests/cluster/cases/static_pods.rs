//! Pods from files on the node, and their mirrors in the API.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Case, IDLE, MANIFESTS, NODE, Pod, Scene, api, case, condition, wait_until};

pub(super) const CASES: &[Case] = &[
    case!(a_static_pod_follows_its_file),
    case!(a_deleted_mirror_comes_back_and_its_pod_runs_on),
    case!(a_broken_manifest_stops_no_pod).needs_minke_node(),
];

/// A file in the node's directory of manifests. It is removed when dropped.
pub(super) struct Manifest<'a> {
    scene: &'a Scene<'a>,
    name: &'a str,
    path: PathBuf,
}

impl<'a> Manifest<'a> {
    pub(super) fn new(scene: &'a Scene, name: &'a str) -> Self {
        Self { scene, name, path: format!("{MANIFESTS}/{}-{name}.json", scene.namespace).into() }
    }

    pub(super) fn text(&self, word: &str) -> String {
        let draft = self.scene.pod(self.name, &format!("echo {word}; {IDLE}"));
        format!("{:#}", draft.spec(json!({"terminationGracePeriodSeconds": 1})).manifest)
    }

    pub(super) fn write(&self, text: &str) {
        self.scene.write(self.path.to_str().unwrap(), text);
    }

    /// Writes a pod that logs `word`, and returns its mirror once that is ready.
    #[track_caller]
    pub(super) fn run(&self, word: &str) -> Pod<'a> {
        self.write(&self.text(word));
        let mirror = self.scene.pod_named(&format!("{}-{NODE}", self.name));
        mirror.until("to be ready with the new script", |pod| {
            pod["spec"].to_string().contains(word) && condition(pod, "Ready")["status"] == "True"
        });
        mirror.until_logged(word);
        mirror
    }
}

impl Drop for Manifest<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn annotation(pod: &Value, name: &str) -> String {
    pod["metadata"]["annotations"][format!("kubernetes.io/config.{name}")].as_str().unwrap().into()
}

fn a_static_pod_follows_its_file(scene: &Scene) {
    let manifest = Manifest::new(scene, "web");
    let first = manifest.run("first-word").get();
    assert_eq!([annotation(&first, "source"), annotation(&first, "mirror")], ["file", &annotation(&first, "hash")]);
    let uid = &scene.node()["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": NODE, "uid": uid, "controller": true});
    assert_eq!(first["metadata"]["ownerReferences"], json!([owner]));

    let mirror = manifest.run("second-word");
    assert_ne!(annotation(&mirror.get(), "hash"), annotation(&first, "hash"));
    drop(manifest);
    mirror.until_gone();
    wait_until("its process to end", || mirror.process().is_none());
}

fn a_deleted_mirror_comes_back_and_its_pod_runs_on(scene: &Scene) {
    let manifest = Manifest::new(scene, "web");
    let mirror = manifest.run("first-word");
    let (uid, process) = (mirror.uid(), mirror.until_process());
    api::delete(&mirror.path(""));
    mirror.until("to be made again", |pod| pod["metadata"]["uid"] != uid && pod["status"]["phase"] == "Running");
    assert_eq!(mirror.process(), Some(process));
}

fn a_broken_manifest_stops_no_pod(scene: &Scene) {
    let (manifest, other) = (Manifest::new(scene, "web"), Manifest::new(scene, "other"));
    let mirror = manifest.run("first-word");
    let before = (mirror.uid(), mirror.until_process());
    let good = manifest.text("second-word");
    for (broken, complaint) in [
        (good.replace("command", "comand"), "spec.containers[0].comand: unknown field"),
        (good[..good.len() / 2].into(), "invalid JSON"),
        (String::new(), "empty"),
    ] {
        manifest.write(&broken);
        let is_it = |line: &str| line.contains(manifest.path.to_str().unwrap()) && line.contains(complaint);
        wait_until(&format!("{complaint:?} in the node's log"), || scene.cluster.log().lines().any(is_it));
    }
    other.run("other-word");
    assert_eq!((mirror.uid(), mirror.until_process()), before);
    manifest.run("third-word");
}
