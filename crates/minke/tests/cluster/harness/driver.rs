//! A case's own CSI driver, and its claims. The driver runs in this process, and outlives the case for its pods' sake.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::{fs, thread};

use minke_folder_driver::Options;
use serde_json::{Value, json};

use super::control_plane::ADMIN_KUBECONFIG;
use super::{NODE, Scene, api, merge, wait_for, wait_until};

pub(crate) struct Driver<'a> {
    scene: &'a Scene<'a>,
    pub(crate) options: Options,
    thread: Option<JoinHandle<()>>,
}

impl<'a> Driver<'a> {
    /// `spec` is its CSIDriver's.
    pub(crate) fn start(scene: &'a Scene, spec: Value) -> Self {
        Self::that_can(scene, "stage,stats,expand,multi-writer", spec)
    }

    pub(crate) fn that_can(scene: &'a Scene, can: &str, spec: Value) -> Self {
        let name = format!("{}.test", scene.namespace);
        api::create("/apis/storage.k8s.io/v1/csidrivers", json!({"metadata": {"name": name}, "spec": spec}));
        let options = Options {
            name,
            node: NODE.into(),
            root_dir: if scene.cluster.stack.is_solo { "/var/lib/minke/up/node" } else { "/var/lib/kubelet" }.into(),
            store: scene.directory.join("store"),
            kubeconfig: Some(ADMIN_KUBECONFIG.into()),
            can: can.split(',').map(String::from).collect(),
        };
        let mut driver = Self { scene, options, thread: None };
        driver.revive();
        driver.listed();
        driver
    }

    /// Waits for the end of the last one, if there was one.
    pub(crate) fn revive(&mut self) {
        self.thread.take().into_iter().for_each(|thread| thread.join().unwrap());
        let options = self.options.clone();
        self.thread = Some(thread::spawn(move || {
            let threads = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            threads.block_on(minke_folder_driver::run(options)).unwrap();
        }));
    }

    /// Waits for its entry in the CSINode.
    pub(crate) fn listed(&self) -> Value {
        wait_for("the driver to be in the CSINode", || self.entry())
    }

    pub(crate) fn entry(&self) -> Option<Value> {
        let csi_node = api::find(&format!("/apis/storage.k8s.io/v1/csinodes/{NODE}"))?;
        csi_node["spec"]["drivers"].as_array()?.iter().find(|entry| entry["name"] == self.options.name).cloned()
    }

    /// As [`claim`], of a volume whose handle is `name`.
    pub(crate) fn claim(&self, name: &str, more: Value) -> Value {
        let mut spec = json!({"csi": {"driver": self.options.name, "volumeHandle": name}});
        merge(&mut spec, more);
        claim(self.scene, name, spec)
    }

    pub(crate) fn folder(&self, handle: &str) -> PathBuf {
        self.options.store.join("volumes").join(handle)
    }

    /// An empty one is none.
    pub(crate) fn set_fault(&self, handle: &str, call: &str, fault: &str) {
        self.scene.write(&format!("store/faults/{handle}.Node{call}Volume"), fault);
    }

    /// Such as those of `Stage`.
    pub(crate) fn calls(&self, call: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.options.store.join("calls")).unwrap_or_default();
        let all = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        all.filter(|each| each["call"] == format!("Node{call}Volume")).collect()
    }

    #[track_caller]
    pub(crate) fn until_called(&self, call: &str, handle: &str) -> Value {
        wait_for(&format!("a {call} of {handle}"), || self.calls(call).into_iter().find(|it| it["handle"] == handle))
    }

    pub(crate) fn is_in_use(&self, handle: &str) -> bool {
        let name = format!("\"kubernetes.io/csi/{}^{handle}\"", self.options.name);
        self.scene.node()["status"]["volumesInUse"].to_string().contains(&name)
    }

    /// It must be unmounted by then.
    #[track_caller]
    pub(crate) fn until_free(&self, handle: &str) {
        wait_until(&format!("the volume {handle} to be free"), || !self.is_in_use(handle));
        assert!(!is_mounted(&format!("/{}/store/volumes/{handle}", self.scene.namespace)));
    }
}

/// Makes a volume with that spec, and a claim that is bound to it. Returns what a pod names it by.
pub(crate) fn claim(scene: &Scene, name: &str, mut spec: Value) -> Value {
    let (volume, size) = (format!("{}-{name}", scene.namespace), json!({"storage": "1Gi"}));
    let here = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}]);
    merge(&mut spec, json!({"capacity": size, "nodeAffinity": {"required": {"nodeSelectorTerms": here}}}));
    for (field, default) in [("accessModes", json!(["ReadWriteOnce"])), ("storageClassName", json!(""))] {
        spec.as_object_mut().unwrap().entry(field).or_insert(default);
    }
    let wish = json!({
        "accessModes": spec["accessModes"], "volumeMode": spec["volumeMode"], "volumeName": volume,
        "storageClassName": spec["storageClassName"], "resources": {"requests": size},
    });
    let made = api::create(&scene.path("persistentvolumeclaims"), json!({"metadata": {"name": name}, "spec": wish}));
    spec["claimRef"] = json!({"namespace": scene.namespace, "name": name, "uid": made["metadata"]["uid"]});
    api::create("/api/v1/persistentvolumes", json!({"metadata": {"name": volume}, "spec": spec}));
    let path = scene.path(&format!("persistentvolumeclaims/{name}"));
    wait_until("the claim to be bound", || api::get(&path)["status"]["phase"] == "Bound");
    json!({"persistentVolumeClaim": {"claimName": name}})
}

/// Whether any mount has this in its source or its place.
pub(crate) fn is_mounted(text: &str) -> bool {
    fs::read_to_string("/proc/self/mountinfo").unwrap().contains(text)
}
