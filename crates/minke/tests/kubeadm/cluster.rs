//! The two hosts, and what the steps ask of their cluster.

use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, thread};

use minke_testbed::Kube;
use serde_json::{Value, json};

use crate::host::{self, CONTAINERD, Host, MINKE, SHARED};
use crate::until;

pub(crate) const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kubeadm/files");
pub(crate) const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
pub(crate) const API_ADDRESS: &str = "192.0.2.11";
const SERVICE: &str = "http://10.96.0.80";

pub(crate) struct Cluster {
    /// The control plane.
    pub one: Host,
    /// A worker, with the other runtime.
    pub two: Host,
    api: OnceLock<Kube>,
}

impl Cluster {
    pub(crate) fn of_bare_hosts() -> Self {
        host::make_network();
        let is_reversed = env::var_os("MINKE_TEST_REVERSED").is_some();
        let [first, second] = if is_reversed { [MINKE, CONTAINERD] } else { [CONTAINERD, MINKE] };
        let (one, two) = (Host::start("one", API_ADDRESS, first), Host::start("two", "192.0.2.12", second));
        Self { one, two, api: OnceLock::new() }
    }

    pub(crate) fn hosts(&self) -> [&Host; 2] {
        [&self.one, &self.two]
    }

    pub(crate) fn furnish(&self) {
        let minke = env::var("MINKE_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_minke").into());
        let furnish = |host: &Host, images| {
            let (name, runtime) = (host.name, host.runtime.name);
            host.run(&format!(
                "'{FILES}/furnish' {name} {runtime} '{minke}' \"$MINKE_TEST_KUBEADM_IMAGES\"/{images}.tar"
            ))
        };
        thread::scope(|scope| {
            scope.spawn(|| furnish(&self.one, "*"));
            furnish(&self.two, "{kube-proxy,pause,cni,busybox}");
        });
    }

    /// Also starts what stands in for the administrator who approves serving certificates.
    pub(crate) fn sign_in(&self) {
        self.one.run(&format!("cp /etc/kubernetes/admin.conf ~/.kube/config; cp ~/.kube/config {SHARED}/admin.conf"));
        let api = self.api.get_or_init(|| Kube::from_kubeconfig(format!("{SHARED}/admin.conf"))).clone();
        thread::spawn(move || {
            loop {
                approve_serving_requests(&api);
                thread::sleep(Duration::from_secs(1));
            }
        });
    }

    pub(crate) fn api(&self) -> &Kube {
        self.api.get().unwrap()
    }

    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        self.api().find(path)["items"].as_array().cloned().unwrap_or_default()
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.one.run(&format!("kubectl {arguments}"))
    }

    pub(crate) fn apply(&self, file: &str) {
        let text = fs::read_to_string(format!("{FILES}/{file}")).unwrap();
        self.kubectl(&format!("apply --validate=false -f - <<'END'\n{text}\nEND"));
    }

    pub(crate) fn node(&self, host: &Host) -> Value {
        self.api().find(&format!("/api/v1/nodes/{}", host.name))
    }

    pub(crate) fn until_readiness(&self, host: &Host, wanted: &str) {
        let what = format!("the Node {} to have Ready={wanted}", host.name);
        until(&what, || (readiness(&self.node(host)) == wanted).then_some(()));
    }

    pub(crate) fn ready_web_pod(&self, host: &Host) -> Value {
        let path = format!("/api/v1/pods?labelSelector=app%3Dweb&fieldSelector=spec.nodeName%3D{}", host.name);
        until("a web pod to be ready", || self.list(&path).into_iter().find(|pod| readiness(pod) == "True"))
    }

    /// Each container's pod, id and count of restarts.
    pub(crate) fn containers(&self) -> Vec<String> {
        let of_pod = |pod: &Value| {
            let statuses = pod["status"]["containerStatuses"].as_array().cloned().unwrap_or_default();
            let line = |it: &Value| format!("{} {} {}", pod["metadata"]["name"], it["containerID"], it["restartCount"]);
            statuses.iter().map(line).collect::<Vec<_>>()
        };
        self.list("/api/v1/pods").iter().flat_map(of_pod).collect()
    }

    /// Until twenty requests in a row from this host's web pod are all answered, by just these hosts.
    pub(crate) fn until_service_reaches(&self, from: &Host, wanted: &[&str]) {
        let pod = self.ready_web_pod(from);
        let path = format!("/api/v1/namespaces/default/pods/{}", pod["metadata"]["name"].as_str().unwrap());
        let script =
            format!("for _ in $(seq 20); do timeout 2 wget -qO- {SERVICE} || ! echo failed || break; done | sort -u");
        let what = format!("the Service to lead from {} to {wanted:?}", from.name);
        until(&what, || self.api().exec(&path, &script).lines().eq(wanted.iter().copied()).then_some(()));
    }
}

/// Of a Node or a pod.
pub(crate) fn readiness(object: &Value) -> &str {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == "Ready").and_then(|it| it["status"].as_str()).unwrap_or_default()
}

fn approve_serving_requests(api: &Kube) {
    let mut found = api.find(&format!("{REQUESTS}?fieldSelector=spec.signerName%3Dkubernetes.io%2Fkubelet-serving"));
    let all = found.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    for request in all.filter(|request| request["status"]["conditions"].is_null()) {
        request["status"] = json!({"conditions": [{"type": "Approved", "status": "True"}]});
        let path = format!("{REQUESTS}/{}/approval", request["metadata"]["name"].as_str().unwrap());
        // The next round tries again.
        let _ = api.request("PUT", &path, request);
    }
}
