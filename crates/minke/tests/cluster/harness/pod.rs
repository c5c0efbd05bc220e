//! Pods, as JSON.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{NODE, Scene, api, wait_for, wait_until};

/// A script that does nothing, and ends when it is asked to.
pub(crate) const IDLE: &str = "trap exit TERM; sleep inf & wait";

/// A pod that has not been made yet.
pub(crate) struct Draft<'a> {
    scene: &'a Scene<'a>,
    pub(crate) manifest: Value,
}

pub(crate) struct Pod<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(crate) name: String,
}

impl<'a> Draft<'a> {
    pub(super) fn new(scene: &'a Scene, name: &str, script: &str) -> Self {
        let Scene { namespace, directory, cluster } = scene;
        let manifest = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace},
            "spec": {
                "containers": [{
                    "name": "main", "image": cluster.image,
                    // The script's name is how `Pod::process` finds it.
                    "command": ["sh", "-c", script, format!("{namespace}/{name}")],
                    "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
                }],
                "volumes": [{"name": "shared", "hostPath": {"path": directory}}],
                "automountServiceAccountToken": false,
            },
        });
        Self { scene, manifest }
    }

    pub(crate) fn spec(mut self, more: Value) -> Self {
        merge(&mut self.manifest["spec"], more);
        self
    }

    pub(crate) fn container(mut self, more: Value) -> Self {
        merge(&mut self.manifest["spec"]["containers"][0], more);
        self
    }

    /// Adds a volume, which the container has at `/NAME`.
    pub(crate) fn volume(self, name: &str, mut source: Value) -> Self {
        source["name"] = name.into();
        let mount = json!({"name": name, "mountPath": format!("/{name}")});
        self.spec(json!({"volumes": [source]})).container(json!({"volumeMounts": [mount]}))
    }

    /// Goes round the scheduler, so that the node alone judges it.
    pub(crate) fn bound(self) -> Self {
        self.spec(json!({"nodeName": NODE}))
    }

    #[track_caller]
    pub(crate) fn create(self) -> Pod<'a> {
        let pod = self.scene.pod_named(self.manifest["metadata"]["name"].as_str().unwrap());
        api::create(&self.scene.path("pods"), self.manifest);
        pod
    }

    /// Makes it, and waits until it is ready.
    #[track_caller]
    pub(crate) fn start(self) -> Pod<'a> {
        let pod = self.create();
        pod.until_ready();
        pod
    }

    pub(crate) fn never_restarted(self) -> Self {
        self.spec(json!({"restartPolicy": "Never"}))
    }

    /// Makes it to run once, with its output kept for `Pod::output`.
    ///
    /// That goes to a file, since on a busy machine containerd can lose what a container logs just before it ends.
    #[track_caller]
    pub(crate) fn once(mut self) -> Pod<'a> {
        if let Some(Value::String(script)) = self.manifest.pointer_mut("/spec/containers/0/command/2") {
            script.insert_str(0, "exec >/shared/${0#*/}.out; ");
        }
        self.never_restarted().create()
    }
}

impl Pod<'_> {
    /// Its API path, followed by `rest`.
    pub(crate) fn path(&self, rest: &str) -> String {
        self.scene.path(&format!("pods/{}{rest}", self.name))
    }

    #[track_caller]
    pub(crate) fn get(&self) -> Value {
        api::get(&self.path(""))
    }

    pub(crate) fn uid(&self) -> String {
        self.get()["metadata"]["uid"].as_str().unwrap().into()
    }

    /// The status of the first container.
    pub(crate) fn container(&self) -> Value {
        self.get()["status"]["containerStatuses"][0].clone()
    }

    #[track_caller]
    pub(crate) fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("the pod {} {what}", self.name), || api::find(&self.path("")).filter(&holds))
    }

    /// As `until`, for the status of the first container.
    #[track_caller]
    pub(crate) fn until_container(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.until(what, |pod| holds(&pod["status"]["containerStatuses"][0]))["status"]["containerStatuses"][0].take()
    }

    #[track_caller]
    pub(crate) fn until_ready(&self) -> Value {
        let pod = self.until("to be ready", |pod| condition(pod, "Ready")["status"] == "True" || has_ended(pod));
        assert!(!has_ended(&pod), "the pod {} ended", self.name);
        pod
    }

    /// Waits for its end, which must be in this phase.
    #[track_caller]
    pub(crate) fn until_phase(&self, phase: &str) -> Value {
        let pod = self.until("to end", has_ended);
        assert_eq!(pod["status"]["phase"], phase, "the phase of the pod {}", self.name);
        pod
    }

    #[track_caller]
    pub(crate) fn until_gone(&self) {
        wait_until(&format!("the pod {} to be gone", self.name), || api::find(&self.path("")).is_none());
    }

    /// Waits for it to succeed, and returns its output.
    #[track_caller]
    pub(crate) fn output(&self) -> String {
        self.until_phase("Succeeded");
        fs::read_to_string(self.scene.directory.join(format!("{}.out", self.name))).unwrap()
    }

    /// Waits for `text` in its log, and returns the log.
    #[track_caller]
    pub(crate) fn until_logged(&self, text: &str) -> String {
        let log = || api::try_text(&self.path("/log")).filter(|log| log.contains(text));
        wait_for(&format!("{text:?} in the log of the pod {}", self.name), log)
    }

    pub(crate) fn events(&self, reason: &str) -> Vec<Value> {
        api::list(&self.scene.path(&format!("events?fieldSelector=involvedObject.name={},reason={reason}", self.name)))
    }

    #[track_caller]
    pub(crate) fn until_event(&self, reason: &str) -> Value {
        wait_for(&format!("a {reason} event of the pod {}", self.name), || self.events(reason).into_iter().next())
    }

    #[track_caller]
    pub(crate) fn exec(&self, script: &str) -> String {
        api::client().exec(&self.path(""), script)
    }

    pub(crate) fn delete(&self, grace_seconds: u32) {
        api::delete(&self.path(&format!("?gracePeriodSeconds={grace_seconds}")));
    }

    /// The first container's first process, as its directory in `/proc`.
    pub(crate) fn process(&self) -> Option<PathBuf> {
        let name = self.name.trim_end_matches(&format!("-{NODE}"));
        let marker = format!("\0{}/{name}\0", self.scene.namespace);
        let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let mut processes = pids.map(|pid: u32| PathBuf::from(format!("/proc/{pid}")));
        processes.find(|process| fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.ends_with(&marker)))
    }

    /// A runtime may call a container running just before its program is.
    #[track_caller]
    pub(crate) fn until_process(&self) -> PathBuf {
        wait_for(&format!("the process of the pod {}", self.name), || self.process())
    }

    /// The id of its keeper, or of containerd's shim.
    #[track_caller]
    pub(crate) fn keeper(&self) -> u32 {
        let status = fs::read_to_string(self.until_process().join("status")).unwrap();
        let parent = status.split_whitespace().skip_while(|word| *word != "PPid:").nth(1).unwrap();
        let name = fs::read_to_string(format!("/proc/{parent}/comm")).unwrap();
        assert!(["minke-keeper", "containerd-shim"].contains(&name.trim()), "the pod's parent is {name}");
        parent.parse().unwrap()
    }

    /// The directory of the first container's log files.
    pub(crate) fn log_directory(&self) -> PathBuf {
        format!("/var/log/pods/{}_{}_{}/main", self.scene.namespace, self.name, self.uid()).into()
    }
}

/// A condition of a pod or a node. Null if it has none of that type.
pub(crate) fn condition<'v>(object: &'v Value, kind: &str) -> &'v Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Objects are merged, and lists are joined.
pub(crate) fn merge(target: &mut Value, more: Value) {
    match (target, more) {
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (target, more) => *target = more,
    }
}

fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}
