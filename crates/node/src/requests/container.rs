//! A container's configuration.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::api::core::v1::{Container, Pod};
use minke_cri::{ContainerConfig, ContainerMetadata, ImageSpec, KeyValue, LinuxContainerConfig};

use super::{pod_labels, security};
use crate::calls::ask;
use crate::context::PodContext;
use crate::environment::Environment;
use crate::environment::expansion::expand_all;
use crate::layout::relative_log;
use crate::pod::{PodExt, given};
use crate::resources::container_resources;
use crate::termination_message;
use crate::volumes::mounts::{plain_mount, volume_mounts};

const HOSTS: &str = "/etc/hosts";

/// An error here is what a pod's status calls `CreateContainerConfigError`.
pub(crate) async fn container_config(
    context: &PodContext,
    name: &str,
    attempt: u32,
    image: ImageSpec,
    pod_ips: &[String],
) -> Result<ContainerConfig, String> {
    let (node, pod) = (&*context.node, &*context.pod);
    let container = pod.container(name)?;
    let details = async {
        let found = ask(node.runtime.image_status(&image)).await.map_err(|error| error.message)?;
        found.ok_or_else(|| format!("image {} is no longer on the node", image.user_specified_image))
    };
    let security_context = security::security_context(&node.config, pod, container, details).await?;
    let environment = Environment::of(container, context.downward(pod_ips), &*node.objects).await?;
    let expanded =
        |texts: &Option<Vec<_>>| expand_all(texts.as_deref().unwrap_or_default(), |name| environment.get(name));
    let (command, args) = (expanded(&container.command)?, expanded(&container.args)?);

    let mut mounts = volume_mounts(context, container, &environment).await?;
    if mounts.iter().all(|mount| Path::new(&mount.container_path) != Path::new(HOSTS)) {
        mounts.push(plain_mount(&context.paths.hosts(), HOSTS));
    }
    if let Some(inside) = given(&container.termination_message_path) {
        let file = context.paths.termination_log(&container.name, attempt);
        termination_message::create_file(&file)
            .map_err(|error| format!("cannot create {}: {error}", file.display()))?;
        mounts.push(plain_mount(&file, inside));
    }

    let mut labels = pod_labels(pod);
    labels.insert("io.kubernetes.container.name".into(), container.name.clone());
    Ok(ContainerConfig {
        metadata: Some(ContainerMetadata { name: container.name.clone(), attempt }),
        image: Some(image),
        command,
        args,
        working_dir: container.working_dir.clone().unwrap_or_default(),
        envs: environment.into_variables().map(|(key, value)| KeyValue { key, value }).collect(),
        mounts,
        labels,
        annotations: annotations(pod, container, attempt),
        log_path: relative_log(&container.name, attempt),
        stdin: container.stdin == Some(true),
        stdin_once: container.stdin_once == Some(true),
        tty: container.tty == Some(true),
        linux: Some(LinuxContainerConfig {
            resources: Some(container_resources(&node.config, node.cgroup_version, pod, container)),
            security_context: Some(security_context),
        }),
        ..Default::default()
    })
}

/// Enough to stop the container properly without its spec.
fn annotations(pod: &Pod, container: &Container, attempt: u32) -> BTreeMap<String, String> {
    let pre_stop = container.lifecycle.as_ref().and_then(|hooks| hooks.pre_stop.as_ref());
    [
        ("container.restartCount", Some(attempt.to_string())),
        ("container.terminationMessagePath", container.termination_message_path.clone()),
        ("container.terminationMessagePolicy", container.termination_message_policy.clone()),
        ("container.preStopHandler", pre_stop.and_then(|hook| serde_json::to_string(hook).ok())),
        ("container.ports", container.ports.as_ref().and_then(|ports| serde_json::to_string(ports).ok())),
        ("pod.deletionGracePeriod", pod.metadata.deletion_grace_period_seconds.map(|seconds| seconds.to_string())),
        ("pod.terminationGracePeriod", pod.spec().termination_grace_period_seconds.map(|seconds| seconds.to_string())),
    ]
    .into_iter()
    .filter_map(|(key, value)| Some((format!("io.kubernetes.{key}"), value?)))
    .collect()
}
