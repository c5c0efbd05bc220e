//! What a container occupies on the machine besides its processes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minke_cgroups::Cgroup;
use minke_cri::{ContainerConfig, ContainerUser, Mount};
use minke_keeper::protocol::{CONFIG, ImageVolume, Overlay, ROOT};
use minke_keeper::{encode_config, read_config};
use oci_spec::runtime::Spec;

use super::Container;
use crate::images::OpenImage;
use crate::sandbox::{Sandbox, unmount_in_bundle};
use crate::shared::{blocking, make_private_directory, remove_directory};
use crate::{oci, record, selinux};

#[derive(Clone)]
pub(super) struct Bundle {
    /// Holds the OCI configuration, and so the environment's secrets, which stay off the disk.
    pub(super) state: PathBuf,
    pub(super) data: PathBuf,
    pub(super) cgroup: Cgroup,
}

impl Bundle {
    pub(super) fn locate(sandbox: &Sandbox, id: &str) -> Result<Self> {
        Ok(Self {
            state: sandbox.files.directory().join(id),
            data: sandbox.shared.config.data_directory.join(id),
            cgroup: sandbox.cgroup_parent.child(id)?,
        })
    }

    pub(super) fn write(
        &self,
        sandbox: &Sandbox,
        config: &ContainerConfig,
        image: &OpenImage,
        mounted_images: &[ImageVolume],
        target: Option<&Container>,
    ) -> Result<(Overlay, ContainerUser)> {
        let mut overlay = Overlay { layers: image.layers.clone(), scratch: self.data.join("scratch") };
        make_private_directory(&overlay.scratch)?;
        if overlay.layers.is_empty() {
            // An image may have no layers, and an overlay may not.
            overlay.layers.push(self.data.join("empty"));
            make_private_directory(&overlay.layers[0])?;
        }
        if let Some(directory) = sandbox.log_path(&config.log_path).as_deref().and_then(Path::parent) {
            std::fs::create_dir_all(directory).with_context(|| format!("making {}", directory.display()))?;
        }
        let (image_volumes, target_pid) = (&self.make_image_volumes(config, image)?, target.map(Container::pid));
        let (cgroup, labels) = (&self.cgroup, selinux::for_container(config, sandbox)?);
        let labels = labels.as_ref();
        let request =
            oci::Request { sandbox, config, image, image_volumes, mounted_images, labels, cgroup, target_pid };
        let (spec, user) = request.to_spec()?;
        if let Some(label) = labels.and_then(|labels| labels.files.as_deref()) {
            selinux::label_files(label, sandbox, config.mounts.iter().chain(image_volumes))?;
        }
        // Without its parents: if the sandbox has been removed meanwhile, it must stay so.
        std::fs::create_dir(&self.state).context("making the container's bundle")?;
        std::fs::write(self.state.join(CONFIG), encode_config(&spec)?).context("writing the configuration")?;
        Ok((overlay, user))
    }

    pub(super) fn read_spec(&self) -> Result<Spec> {
        read_config(&self.state).context("reading the configuration")
    }

    pub(super) fn read_spec_as_json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&std::fs::read(self.state.join(CONFIG)).context("reading the configuration")?)?)
    }

    /// In one step, since a launcher may be reading it.
    pub(super) fn replace_spec(&self, spec: &Spec) -> Result<()> {
        record::replace(&self.state.join(CONFIG), &encode_config(spec)?)
    }

    /// Each `VOLUME` that the pod mounts nothing on gets a directory, which starts as a copy of the image's.
    fn make_image_volumes(&self, config: &ContainerConfig, image: &OpenImage) -> Result<Vec<Mount>> {
        let declared = image.config.volumes.iter().map(|path| oci::clean_path(path));
        let unclaimed =
            declared.filter(|path| !config.mounts.iter().any(|mount| oci::clean_path(&mount.container_path) == *path));
        let make = |(index, path): (usize, PathBuf)| {
            let directory = self.data.join("volumes").join(index.to_string());
            make_private_directory(&directory)?;
            std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o755))?;
            image
                .view()
                .copy_dir(&path, &directory)
                .with_context(|| format!("filling the volume {}", path.display()))?;
            let (container_path, host_path) = (path.display().to_string(), directory.display().to_string());
            Ok(Mount { container_path, host_path, selinux_relabel: true, ..Default::default() })
        };
        unclaimed.enumerate().map(make).collect()
    }

    /// The record goes first, so that a later process finishes a removal that was cut short.
    pub(super) async fn remove(&self, sandbox: &Sandbox, id: &str) -> Result<()> {
        if sandbox.shared.keeps_records {
            record::remove(&self.state)?;
        }
        let has_mounts = sandbox.handler.is_some() && self.state.join(ROOT).exists();
        if let Some(handler) = sandbox.handler.as_ref().filter(|_| has_mounts) {
            // What matters is removed below, even if the program is no longer installed.
            if let Err(error) = handler.delete(id).await {
                tracing::warn!("removing the container {id}: {error:#}");
            }
        }
        let Self { state, data, cgroup } = self.clone();
        blocking(move || {
            cgroup.kill()?;
            cgroup.remove()?;
            has_mounts.then(|| unmount_in_bundle(&state)).transpose()?;
            remove_directory(&data)?;
            remove_directory(&state)
        })
        .await
    }
}
