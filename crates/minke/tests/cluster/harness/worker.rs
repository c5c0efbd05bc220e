//! The node and the runtime, minke's or upstream's. Both kinds of node get the same flags and files.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};

use super::daemon::Daemon;
use super::machine::write;
use super::stack::{minke, tool, tools};
use super::{Authority, NODE, NODE_IP, Stack, control_plane, merge};

pub(crate) const KUBECONFIG: &str = "/etc/kubernetes/node.conf";
pub(crate) const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub(crate) const CLUSTER_DNS: &str = "10.96.0.10";
pub(crate) const LOG_FILES: usize = 4;
/// A handler for a RuntimeClass. It is crun, behind a script that notes each call in `HANDLER_LOG`.
pub(crate) const HANDLER: &str = "noted";
pub(crate) const HANDLER_LOG: &str = "/var/log/handler.log";

const HANDLER_PROGRAM: &str = "/var/lib/handler";
pub(crate) const CONFIG: &str = "/etc/kubernetes/config.yaml";
const DROP_INS: &str = "/etc/kubernetes/config.d";
const CNI_CONFIG: &str = "/etc/cni/net.d/10-test.conflist";

/// Where a runtime's pods get their network.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Network {
    /// minke's own, or for containerd a bridge.
    Usual,
    /// From CNI plugins, which have no configuration until `Network::install_cni`.
    AwaitingCni,
    Cni,
}

impl Network {
    pub(crate) fn install_cni() {
        let bridge = json!({"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
                            "ipam": {"type": "host-local", "subnet": "10.245.0.0/24"}});
        write(CNI_CONFIG, json!({"cniVersion": "1.0.0", "name": "test", "plugins": [bridge]}).to_string());
    }
}

/// How often the node and the runtime do their periodic work.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// As they do by default, for measuring them.
    Usual,
    /// So often that no case waits long.
    Hurried,
}

pub(crate) fn configure(stack: Stack, authority: &Authority, sandbox_image: &str, pace: Pace) {
    let identity = authority.issue(&format!("system:node:{NODE}"), "system:nodes");
    authority.write_kubeconfig(KUBECONFIG, &identity);
    fs::create_dir_all(MANIFESTS).unwrap();
    let mut config = json!({
        "containerRuntimeEndpoint": format!("unix://{}", socket(stack)),
        "authentication": {"x509": {"clientCAFile": authority.path}},
        "tlsCertFile": identity.certificate, "tlsPrivateKeyFile": identity.key,
        "staticPodPath": MANIFESTS, "clusterDomain": "cluster.test", "clusterDNS": [CLUSTER_DNS],
        "healthzPort": 10248, "maxPods": 200, "kubeReserved": {"cpu": "100m"}, "systemReserved": {"memory": "200Mi"},
        "allowedUnsafeSysctls": ["net.core.somaxconn"],
        // Whatever the real machine is like, the node is to start, evict nothing and change nothing there.
        "failSwapOn": false, "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
        "protectKernelDefaults": true, "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        // No limit on calls or pulls holds it up.
        "registryPullQPS": 0, "serializeImagePulls": false,
        "kubeAPIQPS": 500, "kubeAPIBurst": 500, "eventRecordQPS": 500, "eventBurst": 500,
    });
    if pace == Pace::Hurried {
        let hurried = json!({
            "containerLogMaxSize": "64Ki", "containerLogMaxFiles": LOG_FILES, "containerLogMonitorInterval": "3s",
            "nodeLeaseDurationSeconds": 8, "nodeStatusUpdateFrequency": "1s", "nodeStatusReportFrequency": "5m",
            "syncFrequency": "3s", "fileCheckFrequency": "1s", "volumeStatsAggPeriod": "1s",
            "featureGates": {"KubeletCrashLoopBackOffMax": true},
            "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
        });
        merge(&mut config, hurried);
    }
    write_config(CONFIG, config);

    let crun = tools().map_or("crun".into(), |tools| format!("{tools}/crun"));
    write(HANDLER_PROGRAM, format!("#!/bin/sh\necho \"$*\" >>{HANDLER_LOG}\nexec '{crun}' \"$@\"\n"));
    fs::set_permissions(HANDLER_PROGRAM, fs::Permissions::from_mode(0o755)).unwrap();
    let stats_period = if pace == Pace::Hurried { 3 } else { 10 };
    let containerd = format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{sandbox_image}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        stats_collect_period = {stats_period}
        cni.bin_dir = "/usr/lib/cni"
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
        runc = {{ runtime_type = "io.containerd.runc.v2", options = {{ BinaryName = "{crun}" }} }}
        {HANDLER} = {{ runtime_type = "io.containerd.runc.v2", options = {{ BinaryName = "{HANDLER_PROGRAM}" }} }}
        "#
    );
    write("/etc/containerd/config.toml", containerd);
}

pub(crate) fn start_runtime(stack: Stack, network: Network) -> Daemon {
    launch_runtime(stack, network).until("the runtime's socket", || UnixStream::connect(socket(stack)).is_ok())
}

pub(crate) fn launch_runtime(stack: Stack, network: Network) -> Daemon {
    match network {
        Network::Usual if !stack.minke_runtime => Network::install_cni(),
        Network::Cni => Network::install_cni(),
        _ => drop(fs::remove_file(CNI_CONFIG)),
    }
    let mut command = if stack.minke_runtime { minke("runtime") } else { tool("containerd") };
    if stack.minke_runtime {
        command.arg(format!("--runtime-handler={HANDLER}={HANDLER_PROGRAM}"));
        command.args((network != Network::Usual).then_some("--network=cni"));
    }
    Daemon::start("runtime", &mut command)
}

/// `changes` are laid over the usual configuration, as a drop-in.
pub(super) fn start_node(stack: Stack, changes: Value) -> Daemon {
    launch_node(stack, changes).until("the node's port", || TcpStream::connect((NODE_IP, 10250)).is_ok())
}

/// `changes` are to the configuration file, but for `flags`, which is a list of further flags.
pub(crate) fn launch_node(stack: Stack, mut changes: Value) -> Daemon {
    let flags = changes.as_object_mut().and_then(|changes| changes.remove("flags")).unwrap_or_default();
    write_config(&format!("{DROP_INS}/case.conf"), changes);
    let mut command = if stack.is_solo { control_plane::minke_command("up") } else { node_command(stack) };
    match stack.is_solo {
        true => command.args([&format!("--runtime-handler={HANDLER}={HANDLER_PROGRAM}"), "--"]),
        false => command.args(["--kubeconfig", KUBECONFIG, "--node-ip", &NODE_IP.to_string()]),
    };
    command.args(["--config", CONFIG, "--config-dir", DROP_INS, "--node-labels=example.test/rack=7"]);
    command.args(flags.as_array().into_iter().flatten().filter_map(Value::as_str));
    Daemon::start("node", &mut command)
}

pub(crate) fn node_command(stack: Stack) -> Command {
    if stack.minke_node { minke("node") } else { tool("kubelet") }
}

fn write_config(path: &str, mut config: Value) {
    merge(&mut config, json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}));
    write(path, format!("{config:#}"));
}

fn socket(stack: Stack) -> &'static str {
    if stack.minke_runtime { "/run/minke/cri.sock" } else { "/run/containerd/containerd.sock" }
}
