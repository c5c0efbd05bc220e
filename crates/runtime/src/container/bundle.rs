//! What a container occupies on the machine besides its processes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minke_cgroups::Cgroup;
use minke_cri::{ContainerConfig, ContainerUser, Mount};
use minke_keeper::protocol::{CONFIG, Overlay};

use crate::images::OpenImage;
use crate::oci;
use crate::sandbox::Sandbox;
use crate::shared::{make_private_directory, remove_directory};

pub(super) struct Bundle {
    /// Holds the OCI configuration, and so the environment's secrets, which stay off the disk.
    pub(super) state: PathBuf,
    pub(super) data: PathBuf,
    pub(super) cgroup: Cgroup,
    pub(super) image: OpenImage,
}

impl Bundle {
    pub(super) fn locate(sandbox: &Sandbox, id: &str, image: OpenImage) -> Result<Self> {
        Ok(Self {
            state: sandbox.files.directory().join(id),
            data: sandbox.shared.config.data_directory.join(id),
            cgroup: sandbox.cgroup_parent.child(id)?,
            image,
        })
    }

    pub(super) fn write(&self, sandbox: &Sandbox, config: &ContainerConfig) -> Result<(Overlay, ContainerUser)> {
        let mut overlay = Overlay { layers: self.image.layers.clone(), scratch: self.data.join("scratch") };
        make_private_directory(&overlay.scratch)?;
        if overlay.layers.is_empty() {
            // An image may have no layers, and an overlay may not.
            overlay.layers.push(self.data.join("empty"));
            make_private_directory(&overlay.layers[0])?;
        }
        if let Some(directory) = sandbox.log_path(&config.log_path).as_deref().and_then(Path::parent) {
            std::fs::create_dir_all(directory).with_context(|| format!("making {}", directory.display()))?;
        }
        let image_volumes = self.make_image_volumes(config)?;
        let request = oci::Request { sandbox, config, image: &self.image, image_volumes, cgroup: &self.cgroup };
        let (spec, user) = request.to_spec()?;
        // Without its parents: if the sandbox has been removed meanwhile, it must stay so.
        std::fs::create_dir(&self.state).context("making the container's bundle")?;
        std::fs::write(self.state.join(CONFIG), serde_json::to_vec(&spec)?).context("writing the configuration")?;
        Ok((overlay, user))
    }

    /// Each `VOLUME` that the pod mounts nothing on gets a directory, which starts as a copy of the image's.
    fn make_image_volumes(&self, config: &ContainerConfig) -> Result<Vec<Mount>> {
        let declared = self.image.config.volumes.iter().map(|path| oci::clean_path(path));
        let unclaimed =
            declared.filter(|path| !config.mounts.iter().any(|mount| oci::clean_path(&mount.container_path) == *path));
        let make = |(index, path): (usize, PathBuf)| {
            let directory = self.data.join("volumes").join(index.to_string());
            make_private_directory(&directory)?;
            std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o755))?;
            self.image
                .view()
                .copy_dir(&path, &directory)
                .with_context(|| format!("filling the volume {}", path.display()))?;
            let (container_path, host_path) = (path.display().to_string(), directory.display().to_string());
            Ok(Mount { container_path, host_path, ..Default::default() })
        };
        unclaimed.enumerate().map(make).collect()
    }

    pub(super) fn remove(&self) -> Result<()> {
        self.cgroup.kill()?;
        self.cgroup.remove()?;
        remove_directory(&self.data)?;
        remove_directory(&self.state)
    }

    /// For when another error is on its way to the caller.
    pub(super) fn discard(&self) {
        if let Err(error) = self.remove() {
            tracing::warn!("cleaning up after a container that could not be created: {error:#}");
        }
    }
}
