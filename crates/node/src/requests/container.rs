//! A container's configuration.

use std::collections::BTreeMap;
use std::path::Path;

use k8s_openapi::api::core::v1::{Container, Pod};
use minke_cri::{ContainerConfig, ContainerMetadata, ImageSpec, KeyValue, LinuxContainerConfig, NamespaceMode};

use super::sandbox::users_of;
use super::{
    GRACE_ANNOTATION, HASH_ANNOTATION, PORTS_ANNOTATION, PRE_STOP_ANNOTATION, SIDECAR_ANNOTATION, container_hash,
    pod_labels, security,
};
use crate::actions::Live;
use crate::admission::check_ephemeral;
use crate::context::PodContext;
use crate::environment::Environment;
use crate::environment::expansion::expand_all;
use crate::layout::relative_log;
use crate::pod::{PodExt, given, is_sidecar};
use crate::resources::container_resources;
use crate::volumes::mounts::{own_file_mount, volume_devices, volume_mounts};
use crate::{devices, termination_message, volumes};

const HOSTS: &str = "/etc/hosts";

/// An error here is what a pod's status calls `CreateContainerConfigError`.
pub(crate) async fn container_config(
    context: &PodContext,
    name: &str,
    attempt: u32,
    image: ImageSpec,
    live: &Live,
) -> Result<ContainerConfig, String> {
    let (node, pod) = (&*context.node, &*context.pod);
    let container = &*pod.container(name)?;
    // An orphan's outline has no image, and no command, mounts or security context either.
    if container.image.is_none() {
        return Err("the pod no longer exists, so nothing says how to run the container".into());
    }
    if pod.containers().all(|lasting| lasting.name != name) {
        // It came after admission, and after the volumes were set up.
        check_ephemeral(pod, container)?;
        volumes::sync(context).await?;
    }
    let details = async {
        let found = context.node.ask(node.runtime.image_status(&image)).await.map_err(|error| error.message)?;
        found.ok_or_else(|| format!("image {} is no longer on the node", image.user_specified_image))
    };
    let mut security_context = security::security_context(&node.config, pod, container, details).await?;
    let users = live.sandbox.as_ref().and_then(|sandbox| users_of(&sandbox.config));
    security_context.namespace_options.get_or_insert_default().userns_options = users.cloned();
    if let Some(namespaces) = &mut security_context.namespace_options
        && namespaces.pid() == NamespaceMode::Container
        && let Some(target) = target(pod, name, live)?
    {
        (namespaces.pid, namespaces.target_id) = (NamespaceMode::Target.into(), target.into());
    }
    let environment = Environment::of(container, context.downward(live.pod_ips()), &*node.objects);
    let mut environment = context.unless_ending(environment).await?;
    let equipment = Box::pin(devices::equipment(context, name)).await?;
    environment.set_missing(&equipment.variables)?;
    let expanded =
        |texts: &Option<Vec<_>>| expand_all(texts.as_deref().unwrap_or_default(), |name| environment.get(name));
    let (command, args) = (expanded(&container.command)?, expanded(&container.args)?);

    let mut mounts = volume_mounts(context, container, &environment).await?;
    for group in volumes::external::groups(context) {
        if !security_context.supplemental_groups.contains(&group) {
            security_context.supplemental_groups.push(group);
        }
    }
    if mounts.iter().all(|mount| Path::new(&mount.container_path) != Path::new(HOSTS)) {
        mounts.push(own_file_mount(&context.paths.hosts(), HOSTS));
    }
    if let Some(inside) = given(&container.termination_message_path) {
        let file = context.paths.termination_log(&container.name, attempt);
        termination_message::create_file(&file)
            .map_err(|error| format!("cannot create {}: {error}", file.display()))?;
        mounts.push(own_file_mount(&file, inside));
    }
    if let Some(users) = users {
        // A runtime maps the ids of an image as it does those of the root.
        for mount in mounts.iter_mut().filter(|mount| mount.image.is_none()) {
            (mount.uid_mappings, mount.gid_mappings) = (users.uids.clone(), users.gids.clone());
        }
    }

    let mut labels = pod_labels(pod);
    labels.insert("io.kubernetes.container.name".into(), container.name.clone());
    let mut config = ContainerConfig {
        metadata: Some(ContainerMetadata { name: container.name.clone(), attempt }),
        annotations: annotations(pod, container, attempt, &image.user_specified_image),
        image: Some(image),
        command,
        args,
        working_dir: container.working_dir.clone().unwrap_or_default(),
        envs: environment.into_variables().map(|(key, value)| KeyValue { key, value }).collect(),
        mounts,
        devices: volume_devices(context, container).await?,
        labels,
        log_path: relative_log(&container.name, attempt),
        stdin: container.stdin == Some(true),
        stdin_once: container.stdin_once == Some(true),
        tty: container.tty == Some(true),
        linux: Some(LinuxContainerConfig {
            resources: Some(container_resources(&node.config, node.cgroups.v2(), pod, container)),
            security_context: Some(security_context),
        }),
        ..Default::default()
    };
    devices::install(context, name, equipment, &mut config);
    Ok(config)
}

/// Whose processes an ephemeral container shares. It has to be running.
fn target<'a>(pod: &Pod, name: &str, live: &'a Live) -> Result<Option<&'a str>, String> {
    let mut ephemeral = pod.spec().ephemeral_containers.iter().flatten();
    let Some(target) = ephemeral.find(|each| each.name == name).and_then(|it| given(&it.target_container_name)) else {
        return Ok(None);
    };
    Ok(Some(&live.run_of(target).ok_or_else(|| format!("the target container {target} is not running"))?.id))
}

/// Enough to stop the container properly without its spec.
fn annotations(pod: &Pod, container: &Container, attempt: u32, image: &str) -> BTreeMap<String, String> {
    let pre_stop = container.lifecycle.as_ref().and_then(|hooks| hooks.pre_stop.as_ref());
    let seconds = |seconds: Option<i64>| seconds.map(|seconds| seconds.to_string());
    let mut inits = pod.spec().init_containers.iter().flatten();
    let sidecar_place = inits.position(|init| init.name == container.name && is_sidecar(init));
    [
        (SIDECAR_ANNOTATION, sidecar_place.map(|place| place.to_string())),
        (HASH_ANNOTATION, Some(container_hash(&container.name, image))),
        ("io.kubernetes.container.restartCount", Some(attempt.to_string())),
        ("io.kubernetes.container.terminationMessagePath", container.termination_message_path.clone()),
        ("io.kubernetes.container.terminationMessagePolicy", container.termination_message_policy.clone()),
        (PRE_STOP_ANNOTATION, pre_stop.and_then(|hook| serde_json::to_string(hook).ok())),
        (PORTS_ANNOTATION, container.ports.as_ref().and_then(|ports| serde_json::to_string(ports).ok())),
        ("io.kubernetes.pod.deletionGracePeriod", seconds(pod.metadata.deletion_grace_period_seconds)),
        (GRACE_ANNOTATION, seconds(pod.spec().termination_grace_period_seconds)),
    ]
    .into_iter()
    .filter_map(|(key, value)| Some((key.to_owned(), value?)))
    .collect()
}
