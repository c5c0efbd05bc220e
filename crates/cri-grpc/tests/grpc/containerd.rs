//! containerd on a throwaway machine, with pods on the host's network.

mod calls;
mod exits;

use std::collections::BTreeMap;
use std::fs;
use std::process::{Child, Command};

use minke_cri::*;
use minke_cri_grpc::Client;
use minke_testbed::{Image, Registry, isolated, require_tool};
use rustix::process::{Pid, Signal, kill_process};

use crate::{run, until};

const ENDPOINT: &str = "unix:///run/containerd/containerd.sock";
const LOG: &str = "/tmp/containerd.log";

struct Machine {
    containerd: Child,
    client: Client,
    image: ImageSpec,
    _registry: Registry,
}

struct Pod {
    id: String,
    config: PodSandboxConfig,
}

/// `wrapper` is a command that runs containerd.
fn with_containerd_under(wrapper: &[&str], test: impl AsyncFnOnce(&mut Machine)) {
    isolated(|| {
        let registry = Registry::start();
        let name = registry.push("busybox:1", &Image::busybox().config("Cmd", ["sleep", "1000"]));
        let config = format!(
            r#"version = 2
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{name}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
            containerd.runtimes.runc.options.BinaryName = {:?}"#,
            require_tool("runc", "runc")
        );
        fs::write("/tmp/containerd.toml", config).unwrap();
        run(async {
            let containerd = start_containerd(wrapper);
            until(async || Client::connect(ENDPOINT, "").await.is_ok()).await;
            let client = Client::connect(ENDPOINT, "").await.unwrap();
            let image = spec(&name);
            client.pull_image(&image, None).await.unwrap();
            test(&mut Machine { containerd, client, image, _registry: registry }).await;
        });
    });
}

fn with_containerd(test: impl AsyncFnOnce(&mut Machine)) {
    with_containerd_under(&[], test);
}

fn start_containerd(wrapper: &[&str]) -> Child {
    let log = fs::File::options().create(true).append(true).open(LOG).unwrap();
    let mut command = Command::new("env");
    command.args(wrapper).arg(require_tool("containerd", "containerd"));
    command.args(["--config=/tmp/containerd.toml", "--log-level=trace"]).stderr(log).spawn().unwrap()
}

fn spec(name: &str) -> ImageSpec {
    ImageSpec { image: name.into(), ..Default::default() }
}

fn labels(name: &str) -> BTreeMap<String, String> {
    [("name".into(), name.into())].into()
}

fn namespaces() -> Option<NamespaceOption> {
    let (network, pid) = (NamespaceMode::Node.into(), NamespaceMode::Container.into());
    Some(NamespaceOption { network, pid, ..Default::default() })
}

fn pid_in(info: BTreeMap<String, String>) -> i32 {
    serde_json::from_str::<serde_json::Value>(&info["info"]).unwrap()["pid"].as_i64().unwrap() as i32
}

fn kill(pid: i32) {
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

impl Machine {
    async fn pod(&self, name: &str) -> Pod {
        let security = LinuxSandboxSecurityContext { namespace_options: namespaces(), ..Default::default() };
        let config = PodSandboxConfig {
            metadata: Some(PodSandboxMetadata { name: name.into(), uid: name.into(), ..Default::default() }),
            labels: labels(name),
            linux: Some(LinuxPodSandboxConfig { security_context: Some(security), ..Default::default() }),
            ..Default::default()
        };
        Pod { id: self.client.run_pod_sandbox(&config, "").await.unwrap(), config }
    }

    async fn create(&self, pod: &Pod, name: &str, command: &[&str]) -> String {
        let security = LinuxContainerSecurityContext { namespace_options: namespaces(), ..Default::default() };
        let config = ContainerConfig {
            metadata: Some(ContainerMetadata { name: name.into(), attempt: 0 }),
            image: Some(self.image.clone()),
            command: command.iter().map(|word| word.to_string()).collect(),
            labels: labels(name),
            linux: Some(LinuxContainerConfig { security_context: Some(security), resources: None }),
            ..Default::default()
        };
        self.client.create_container(&pod.id, &config, &pod.config).await.unwrap()
    }

    async fn start(&self, pod: &Pod, name: &str, script: &str) -> String {
        let id = self.create(pod, name, &["sh", "-c", script]).await;
        self.client.start_container(&id).await.unwrap();
        id
    }

    async fn exec(&self, id: &str, script: &str, timeout: Option<std::time::Duration>) -> Result<ExecSyncResponse> {
        self.client.exec_sync(id, &["sh", "-c", script].map(String::from), timeout).await
    }
}
