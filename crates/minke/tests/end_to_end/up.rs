//! `minke up` and the commands around it, with no configuration file. What a cluster does is in `tests/cluster`.

mod backups;
mod defaults;
mod files;
mod imports;
mod kubeconfigs;
mod manifests;
mod names;
mod network;
mod refusals;
mod services;
mod stopping;
mod storage;
mod workloads;

use std::fs;

use minke_testbed::{Image, Kube, isolated, wait_until};
use serde_json::{Value, json};

use crate::harness::{BUSYBOX, Run, Transcript, import, minke};

const DATA: &str = "/var/lib/minke";
const PODS: &str = "/api/v1/namespaces/default/pods";
/// Each pod has it as `/shared`.
const SHARED: &str = "/var/lib/shared";
/// It notes its start and its stop signal in a file named after the pod.
const NOTING: &str =
    "trap 'echo stop >>/shared/$HOSTNAME; exit' TERM; echo start >>/shared/$HOSTNAME; sleep inf & wait";

/// Runs `body` on a throwaway machine that has [`BUSYBOX`].
fn with_image(body: impl FnOnce()) {
    isolated(|| {
        import(BUSYBOX, &Image::busybox());
        body();
    });
}

/// Runs a command to its end. Its arguments are split at spaces.
#[track_caller]
fn command(line: &str) -> Transcript {
    answering(line, "")
}

#[track_caller]
fn answering(line: &str, input: &str) -> Transcript {
    Run::of(minke(&Vec::from_iter(line.split_whitespace())), input.as_bytes()).finish()
}

/// A `minke up` that has said that it is ready. It is killed when dropped.
struct Cluster {
    process: Run,
    api: Kube,
}

impl Cluster {
    #[track_caller]
    fn up(flags: &str) -> Self {
        let mut process = Run::of(minke(&Vec::from_iter(["up"].into_iter().chain(flags.split_whitespace()))), b"");
        process.wait_for("minke is up");
        let data = flags.split_whitespace().find_map(|flag| flag.strip_prefix("--data-dir=")).unwrap_or(DATA);
        Self { process, api: Kube::from_kubeconfig(format!("{data}/admin.conf")) }
    }

    /// Starts a pod that runs [`NOTING`], with these fields laid over its own.
    #[track_caller]
    fn start(&self, name: &str, more: Value) -> Value {
        fs::create_dir_all(SHARED).unwrap();
        let mounts = json!([{"name": "shared", "mountPath": "/shared"}]);
        let container =
            json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", NOTING], "volumeMounts": mounts});
        let spec = json!({"containers": [container], "volumes": [{"name": "shared", "hostPath": {"path": SHARED}}]});
        let mut pod = json!({"metadata": {"name": name}, "spec": spec});
        for (part, fields) in more.as_object().unwrap() {
            pod[part].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
        self.api.call("POST", PODS, &pod);
        wait_until("the pod's script to start", || notes(name) == "start");
        self.until_ready(name)
    }

    /// Null if there is none.
    fn pod(&self, name: &str) -> Value {
        self.api.find(&format!("{PODS}/{name}"))
    }

    #[track_caller]
    fn until_ready(&self, name: &str) -> Value {
        wait_until(&format!("the pod {name} to be ready"), || {
            self.pod(name)["status"]["containerStatuses"][0]["ready"] == true
        });
        self.pod(name)
    }

    #[track_caller]
    fn exec(&self, name: &str, script: &str) -> String {
        self.api.exec(&format!("{PODS}/{name}"), script).trim_end().into()
    }

    /// There must be just one.
    #[track_caller]
    fn node(&self) -> Value {
        let nodes = self.api.find("/api/v1/nodes");
        let [node] = &nodes["items"].as_array().unwrap()[..] else { panic!("{nodes}") };
        node.clone()
    }
}

/// What the pod has noted, as in `start stop start`.
fn notes(pod: &str) -> String {
    fs::read_to_string(format!("{SHARED}/{pod}")).unwrap_or_default().trim_end().replace('\n', " ")
}

fn exists(path: &str) -> bool {
    fs::exists(path).unwrap()
}
