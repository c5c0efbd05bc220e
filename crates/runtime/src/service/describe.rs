//! What the runtime says of itself, and what a verbose status adds. The JSON has the keys that tools look for.

use std::collections::BTreeMap;

use anyhow::Result;
use minke_cri::{self as cri, NamespaceMode, RuntimeCondition};
use serde_json::{Value, json};

use crate::container::Container;
use crate::handler::Features;
use crate::sandbox::Sandbox;
use crate::shared::Shared;

/// The only one that a kubelet accepts.
const KUBELET_API_VERSION: &str = "0.1.0";

pub(super) fn version(name: &str) -> cri::VersionResponse {
    cri::VersionResponse {
        version: KUBELET_API_VERSION.to_owned(),
        runtime_name: name.to_owned(),
        runtime_version: env!("CARGO_PKG_VERSION").to_owned(),
        runtime_api_version: "v1".to_owned(),
    }
}

pub(super) async fn status(shared: &Shared) -> cri::StatusResponse {
    let config = &shared.config;
    let ready = RuntimeCondition { r#type: RuntimeCondition::RUNTIME_READY.into(), status: true, ..Default::default() };
    let handler = |(name, Features { recursive_read_only, user_namespaces })| cri::RuntimeHandler {
        name,
        features: Some(cri::RuntimeHandlerFeatures {
            recursive_read_only_mounts: recursive_read_only,
            user_namespaces,
        }),
    };
    let programs: BTreeMap<_, _> = config.handlers.iter().map(|(name, path)| (name, path.to_string_lossy())).collect();
    let settings = json!({
        "stateDir": config.state_directory.to_string_lossy(),
        "dataDir": config.data_directory.to_string_lossy(),
        "handlers": programs,
    });
    cri::StatusResponse {
        status: Some(cri::RuntimeStatus { conditions: vec![ready, config.network.condition().await] }),
        info: [("config".to_owned(), settings.to_string())].into(),
        runtime_handlers: shared.handlers.list().await.into_iter().map(handler).collect(),
        features: Some(cri::RuntimeFeatures { supplemental_groups_policy: true }),
    }
}

pub(super) fn container(container: &Container) -> Result<BTreeMap<String, String>> {
    Ok(info(&json!({
        "sandboxID": container.sandbox.id,
        "pid": container.pid(),
        "runtimeHandler": container.sandbox.handler_name(),
        "snapshotter": "overlayfs",
        "runtimeSpec": container.spec_as_json()?,
    })))
}

/// The process is the keeper, which is in the pod's network, IPC and UTS namespaces.
pub(super) fn sandbox(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let (modes, is_ready) = (sandbox.namespaces(), sandbox.is_ready());
    let own = [("network", "net", modes.network()), ("uts", "uts", modes.network()), ("ipc", "ipc", modes.ipc())]
        .into_iter()
        .filter(|(_, _, mode)| *mode != NamespaceMode::Node)
        .map(|(kind, file, _)| (kind, sandbox.keeper.namespace(file)));
    let own = own.chain(sandbox.users.map(|_| ("user", sandbox.files.user_namespace())));
    let all = own.chain(sandbox.shared_pid_namespace().map(|path| ("pid", path))).filter(|_| is_ready);
    let namespaces: Vec<_> = all.map(|(kind, path)| json!({ "type": kind, "path": path.to_string_lossy() })).collect();
    info(&json!({
        "pid": if is_ready { sandbox.keeper.pid() } else { 0 },
        "processStatus": if is_ready { "running" } else { "deleted" },
        "netNamespaceClosed": !is_ready,
        "runtimeHandler": sandbox.handler_name(),
        "cgroupParent": sandbox.cgroup_parent.path(),
        "runtimeSpec": { "linux": { "namespaces": namespaces } },
    }))
}

fn info(object: &Value) -> BTreeMap<String, String> {
    [("info".to_owned(), object.to_string())].into()
}
