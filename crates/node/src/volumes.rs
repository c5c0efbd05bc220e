//! Brings a pod's volumes into line with its spec and with the objects that they show.

pub(crate) mod external;
mod images;
pub(crate) mod mounts;
mod projection;
mod shown;
mod tokens;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::{EmptyDirVolumeSource, Pod, Volume};
use minke_schema::Quantity;
use minke_volumes::{Files, Medium};

use crate::context::PodContext;
use crate::kubelet::files::mark_empty_dir_ready;
use crate::pod::PodExt;
use crate::resources::pod_limit;
use projection::Projection;
pub(crate) use tokens::Tokens;

/// The volumes that are set up, by name, with the files that the node last wrote to each.
pub(crate) type Mounted = HashMap<String, Option<Files>>;

/// Sets up what is missing and updates what is stale. One volume's failure holds back no other.
pub(crate) async fn sync(context: &PodContext) -> Result<(), String> {
    // Held throughout, so that an older reading of an object never overwrites a newer one.
    let mut mounted = context.mounted.lock().await;
    let mut failures = Vec::new();
    let (outside, own): (Vec<_>, Vec<_>) = in_use(&context.pod).into_iter().partition(|it| external::is_external(it));
    for volume in own {
        if let Err(cause) = sync_one(context, volume, &mut mounted).await {
            failures.push(format!("MountVolume.SetUp failed for volume {:?} : {cause}", volume.name));
        }
    }
    if !outside.is_empty() {
        failures.extend(external::sync(context, &outside, &mut mounted).await);
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("; ")) }
}

/// Takes over the volumes that an earlier process set up, so that their modes and owners are not set again.
pub(crate) async fn adopt(context: &PodContext) {
    let is_there = |volume: &&Volume| match external::is_external(volume) {
        true => external::adopt(context, volume),
        // A path of the host may be on a server that has stopped answering.
        false => volume.host_path.is_some() || host_path(context, volume).exists(),
    };
    let found = in_use(&context.pod).into_iter().filter(is_there);
    context.mounted.lock().await.extend(found.map(|volume| (volume.name.clone(), None)));
}

fn in_use(pod: &Pod) -> Vec<&Volume> {
    let containers: Vec<_> = pod.all_containers().collect();
    let mounts = || containers.iter().flat_map(|container| container.volume_mounts.iter().flatten());
    let devices = || containers.iter().flat_map(|container| container.volume_devices.iter().flatten());
    let used: HashSet<_> = mounts().map(|mount| &mount.name).chain(devices().map(|device| &device.name)).collect();
    // The node makes nothing for an image volume.
    let volumes = pod.spec().volumes.iter().flatten().filter(|volume| volume.image.is_none());
    volumes.filter(|volume| used.contains(&volume.name)).collect()
}

/// Unmounts and deletes all that [`sync`] and the containers' subPaths have made.
pub(crate) async fn release(context: &PodContext) -> io::Result<()> {
    let mut mounted = context.mounted.lock().await;
    context.tokens.clear();
    mounted.clear();
    external::release(context).await.map_err(io::Error::other)?;
    if context.pod.spec().volumes.as_ref().is_none_or(Vec::is_empty) {
        return Ok(());
    }
    context.blocking.wait().await;
    let roots = context.paths.volume_roots();
    context.blocking(move || roots.iter().try_for_each(|root| minke_volumes::remove_tree(root))).await
}

async fn sync_one(context: &PodContext, volume: &Volume, mounted: &mut Mounted) -> Result<(), String> {
    let projection = Projection::of(context, volume).await?;
    let is_new = match mounted.get(&volume.name) {
        Some(written) if written.as_ref() == projection.as_ref().map(|projection| &projection.files) => return Ok(()),
        written => written.is_none(),
    };
    let is_unknown = matches!(mounted.get(&volume.name), Some(None));
    // An update that fails may have gone through all the same, so what was written before no longer counts.
    mounted.entry(volume.name.clone()).and_modify(|written| *written = None);
    let (files, left_out) = projection.map(|Projection { files, left_out }| (files, left_out)).unzip();
    let (path, medium) = (host_path(context, volume), medium(context, volume)?);
    let host_path_type = volume.host_path.as_ref().map(|source| source.type_.clone().unwrap_or_default());
    let group = context.pod.security().fs_group.and_then(|group| u32::try_from(group).ok());
    let (paths, empty_dir) = (context.paths.clone(), volume.empty_dir.is_some().then(|| volume.name.clone()));
    let written = context.blocking(move || {
        paths.create()?;
        match host_path_type {
            Some(type_) => minke_volumes::check_host_path(&path, &type_)?,
            None if is_new => minke_volumes::make_directory(&path, medium, group)?,
            None => {}
        }
        empty_dir.iter().try_for_each(|name| mark_empty_dir_ready(&paths, name))?;
        // A program that watches its files should not notice that the node has restarted.
        let mut outdated = files.iter().filter(|files| !(is_unknown && shown::has_exactly(&path, files)));
        outdated.try_for_each(|files| minke_volumes::write_files(&path, files, group))?;
        Ok(files)
    });
    mounted.insert(volume.name.clone(), written.await.map_err(|error| error.to_string())?);
    if let Some(left_out) = left_out.filter(|left_out| is_new && !left_out.is_empty()) {
        let message = format!("volume {:?} lacks {}: there is no API server", volume.name, left_out.join(" and "));
        context.warn(None, "NoServiceAccountToken", message);
    }
    Ok(())
}

/// Of any but an external one.
fn host_path(context: &PodContext, volume: &Volume) -> PathBuf {
    let plugin = match volume {
        Volume { host_path: Some(source), .. } => return source.path.clone().into(),
        Volume { config_map: Some(_), .. } => "configmap",
        Volume { secret: Some(_), .. } => "secret",
        Volume { downward_api: Some(_), .. } => "downward-api",
        Volume { projected: Some(_), .. } => "projected",
        _ => "empty-dir",
    };
    context.paths.volume(plugin, &volume.name)
}

/// Whether the node writes the volume's files, which containers may then only read.
fn is_projected(volume: &Volume) -> bool {
    volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.downward_api.is_some()
        || volume.projected.is_some()
}

fn medium(context: &PodContext, volume: &Volume) -> Result<Medium, String> {
    let named = volume.empty_dir.as_ref().and_then(|source| source.medium.as_deref());
    if let Some(size) = named.and_then(|medium| crate::huge_pages::page_size(&context.pod, medium)) {
        return Ok(Medium::HugePages { page_bytes: size? });
    }
    let size_limit = match &volume.empty_dir {
        Some(EmptyDirVolumeSource { medium: Some(medium), size_limit }) if medium == "Memory" => size_limit,
        // What may hold a secret never touches the disk.
        _ if is_projected(volume) && volume.config_map.is_none() => return Ok(Medium::Memory { bytes: None }),
        _ => return Ok(Medium::Disk),
    };
    let size_limit = size_limit.as_ref().and_then(|limit| Quantity::try_from(limit).ok());
    let bounds = [size_limit, pod_limit(&context.pod, "memory"), context.node.config.capacity.of("memory")];
    let bytes = bounds.into_iter().flatten().map(Quantity::value).filter(|bytes| *bytes > 0).min();
    Ok(Medium::Memory { bytes: bytes.map(i64::unsigned_abs) })
}
