//! The images that a container mounts as volumes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use minke_cri::{ContainerConfig, Mount};
use minke_keeper::protocol::{IMAGE_VOLUME_PREFIX, ImageVolume};

use crate::images::{Images, OpenImage};
use crate::oci::{clean_path, image_of};

/// The kubelet tells this failure from others by its first word.
const FAILURE: &str = "ImageVolumeMountFailed";

#[derive(Default)]
pub(super) struct ImageMounts {
    /// In the order of the configuration's mounts.
    pub(super) volumes: Vec<ImageVolume>,
    /// By id.
    pub(super) images: BTreeMap<String, OpenImage>,
}

impl ImageMounts {
    pub(super) fn open(config: &ContainerConfig, images: &Images, bundle: &Path) -> Result<Self> {
        let mut all = Self::default();
        for mount in &config.mounts {
            let Some(name) = image_of(mount) else { continue };
            all.add(mount, name, images, bundle).context(FAILURE)?;
        }
        Ok(all)
    }

    fn add(&mut self, mount: &Mount, name: &str, images: &Images, bundle: &Path) -> Result<()> {
        let (image, path) = (images.open(name)?, clean_path(&mount.image_sub_path));
        ensure!(image.host_paths().is_empty(), "the built-in image cannot be a volume");
        ensure!(image.view().contains(&path)?, "the image {name} has no {:?}", mount.image_sub_path);
        let source = bundle.join(format!("{IMAGE_VOLUME_PREFIX}{}", self.volumes.len()));
        self.volumes.push(ImageVolume { source, layers: image.layers.clone(), path });
        self.images.insert(image.id.clone(), image);
        Ok(())
    }
}
