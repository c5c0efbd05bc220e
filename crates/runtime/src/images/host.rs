//! The built-in image: the host's programs and libraries, read-only, over an otherwise empty root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use minke_images::{Config, Image};

use crate::shared::{make_private_directory, remove_directory};

/// The `.invalid` domain is reserved, so no registry can ever serve this name.
pub const HOST_IMAGE: &str = "minke.invalid/host";

/// Each is mounted if the host has it, or copied if it is a link, as /bin is on most systems.
const PROGRAM_DIRECTORIES: [&str; 7] = ["usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"];
/// Without these, some programs and libraries in those directories cannot be found.
const INDEXES: [&str; 2] = ["/etc/alternatives", "/etc/ld.so.cache"];

const DIRECTORIES: [(&str, u32); 6] =
    [("etc", 0o755), ("root", 0o700), ("run", 0o755), ("tmp", 0o1777), ("var", 0o755), ("var/tmp", 0o1777)];
const FILES: [(&str, &str); 2] = [
    ("etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"),
    ("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
];

pub(super) struct HostImage {
    pub(super) mounts: Vec<PathBuf>,
}

pub fn is_host_image(name: &str) -> bool {
    matches!(name.strip_prefix(HOST_IMAGE), Some("" | ":latest"))
}

pub(super) fn describe(layer: &Path) -> Image {
    Image {
        id: HOST_IMAGE.to_owned(),
        tags: vec![format!("{HOST_IMAGE}:latest")],
        config: Config { cmd: vec!["sh".to_owned()], ..Config::default() },
        layers: vec![layer.to_owned()],
        ..Image::default()
    }
}

impl HostImage {
    /// A layer that is there is left alone, since an earlier process's containers may run on it.
    pub(super) fn create(layer: &Path) -> Result<Self> {
        if !layer.exists() {
            let draft = layer.with_extension("new");
            remove_directory(&draft)?;
            make_private_directory(&draft)?;
            Self::fill(&draft)
                .and_then(|()| fs::rename(&draft, layer))
                .with_context(|| format!("making the built-in image in {}", layer.display()))?;
        }
        // They are not flushed, so a power cut can leave them empty.
        for (path, text) in FILES.map(|(name, text)| (layer.join(name), text)) {
            if !fs::read(&path).is_ok_and(|kept| kept.starts_with(b"root:")) {
                fs::write(&path, text).with_context(|| format!("mending {}", path.display()))?;
            }
        }
        let directories = PROGRAM_DIRECTORIES.into_iter().map(|name| Path::new("/").join(name));
        let mounts = directories.filter(|path| !path.is_symlink()).chain(INDEXES.map(PathBuf::from));
        Ok(Self { mounts: mounts.filter(|path| path.exists()).collect() })
    }

    fn fill(layer: &Path) -> std::io::Result<()> {
        for (name, mode) in DIRECTORIES {
            fs::create_dir(layer.join(name))?;
            fs::set_permissions(layer.join(name), Permissions::from_mode(mode))?;
        }
        for (name, text) in FILES {
            fs::write(layer.join(name), text)?;
            fs::set_permissions(layer.join(name), Permissions::from_mode(0o644))?;
        }
        for name in PROGRAM_DIRECTORIES {
            if let Ok(target) = fs::read_link(Path::new("/").join(name)) {
                symlink(target, layer.join(name))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_a_power_cut_emptied_is_written_again() {
        let directory = tempfile::tempdir().unwrap();
        let layer = directory.path().join("layer");
        HostImage::create(&layer).unwrap();
        fs::write(layer.join("etc/passwd"), "").unwrap();
        HostImage::create(&layer).unwrap();
        assert!(fs::read_to_string(layer.join("etc/passwd")).unwrap().contains("nobody"));
    }
}
