//! A container's volume mounts, as the runtime is told of them.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, Volume, VolumeMount};
use minke_cri::{Device, Mount, MountPropagation};

use super::external::{self, Place};
use crate::context::PodContext;
use crate::environment::Environment;
use crate::environment::expansion::expand;
use crate::pod::{PodExt, given};

/// The volumes must be set up. Each subPath is resolved and pinned anew.
pub(crate) async fn volume_mounts(
    context: &PodContext,
    container: &Container,
    environment: &Environment,
) -> Result<Vec<Mount>, String> {
    let mut mounts = Vec::new();
    for (index, mount) in container.volume_mounts.iter().flatten().enumerate() {
        let volume = context.pod.spec().volumes.iter().flatten().find(|volume| volume.name == mount.name);
        let volume = volume.ok_or_else(|| format!("cannot find volume {:?} to mount", mount.name))?;
        if let Some(source) = &volume.image {
            let sub_path = sub_path(mount, environment)?;
            mounts.push(super::images::mount(context, source, sub_path, &mount.mount_path).await?);
            continue;
        }
        let Place { name, path: mut source } = match external::is_external(volume) {
            true => external::place(context, volume).await?,
            false => Place { name: volume.name.clone(), path: super::host_path(context, volume) },
        };
        let selinux_relabel = may_relabel(context, volume, &source);
        if let Some(sub_path) = sub_path(mount, environment)? {
            let whole = std::mem::replace(&mut source, context.paths.sub_path(&name, &container.name, index));
            let (target, shown) = (source.clone(), format!("{sub_path:?}"));
            let bound = context.blocking(move || minke_volumes::bind_sub_path(&whole, &sub_path, &target));
            let bound = external::unless_stuck(context, volume, bound).await;
            bound.map_err(|error| {
                let (volume, container) = (&mount.name, &container.name);
                format!(
                    "failed to prepare subPath {shown} for volumeMount {volume:?} of container {container:?}: {error}"
                )
            })?;
        }
        let propagation = match mount.mount_propagation.as_deref() {
            Some("HostToContainer") => MountPropagation::HostToContainer,
            Some("Bidirectional") => MountPropagation::Bidirectional,
            _ => MountPropagation::Private,
        };
        let is_possible = context.node.config.runtime_features.recursive_read_only;
        let recursive = match mount.recursive_read_only.as_deref() {
            Some("Enabled") if !is_possible => {
                return Err(format!("volume {:?} asks for recursiveReadOnly, which the runtime lacks", mount.name));
            }
            Some("Enabled" | "IfPossible") => is_possible,
            _ => false,
        };
        mounts.push(Mount {
            readonly: mount.read_only == Some(true) || super::is_projected(volume) || external::is_read_only(volume),
            recursive_read_only: recursive && mount.read_only == Some(true),
            propagation: propagation.into(),
            selinux_relabel,
            ..plain_mount(&source, &mount.mount_path)
        });
    }
    Ok(mounts)
}

/// The block volumes that a container has.
pub(crate) async fn volume_devices(context: &PodContext, container: &Container) -> Result<Vec<Device>, String> {
    let mut devices = Vec::new();
    for device in container.volume_devices.iter().flatten() {
        let mut volumes = context.pod.spec().volumes.iter().flatten();
        let volume = volumes.find(|volume| volume.name == device.name && external::is_external(volume));
        let volume = volume.ok_or_else(|| format!("cannot find a claim {:?} to pass as a device", device.name))?;
        devices.push(Device {
            container_path: device.device_path.clone(),
            host_path: external::place(context, volume).await?.path.to_string_lossy().into(),
            permissions: if external::is_read_only(volume) { "r" } else { "mrw" }.into(),
        });
    }
    Ok(devices)
}

/// Not what is the host's or a file server's, nor what the pod may only read of a volume that outlasts it.
fn may_relabel(context: &PodContext, volume: &Volume, source: &Path) -> bool {
    minke_lsm::selinux::is_enabled()
        && volume.host_path.is_none()
        && !external::is_read_only(volume)
        && source.starts_with(&context.paths.root)
        && !source.starts_with(context.paths.volume("nfs", ""))
}

/// Of a file that the node has made for the pod.
pub(crate) fn own_file_mount(host_path: &Path, container_path: &str) -> Mount {
    Mount { selinux_relabel: minke_lsm::selinux::is_enabled(), ..plain_mount(host_path, container_path) }
}

pub(super) fn plain_mount(host_path: &Path, container_path: &str) -> Mount {
    Mount {
        container_path: Path::new("/").join(container_path).to_string_lossy().into(),
        host_path: host_path.to_string_lossy().into(),
        ..Mount::default()
    }
}

fn sub_path(mount: &VolumeMount, environment: &Environment) -> Result<Option<PathBuf>, String> {
    let Some(expression) = given(&mount.sub_path_expr) else { return Ok(given(&mount.sub_path).map(PathBuf::from)) };
    // An empty value would quietly mount more of the volume than was meant.
    let mut missing = Vec::new();
    let path = expand(expression, |name| {
        let value = environment.get(name).filter(|value| !value.is_empty());
        missing.extend(value.is_none().then(|| name.to_owned()));
        value
    })?;
    if missing.is_empty() { Ok(Some(path.into())) } else { Err(format!("missing value for {}", missing.join(", "))) }
}
