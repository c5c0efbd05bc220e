//! An image in the store.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// `sha256:` and the hash of the image's configuration.
    pub id: String,
    /// Full names, such as `docker.io/library/alpine:3`.
    pub tags: Vec<String>,
    /// Full names of the form `repository@digest`.
    pub digests: Vec<String>,
    /// Bytes of configuration and layers as they were transferred, so usually compressed.
    pub size: u64,
    /// Whether it came from an archive, and so may be nowhere else.
    pub is_imported: bool,
    pub config: Config,
    /// Lower directories for overlayfs, bottom first; there may be none. They are all different and have one parent
    /// directory, and relative to it the longest list fits in the options of one `mount` call.
    pub layers: Vec<PathBuf>,
}

/// How an image asks to be run. What it does not say is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    /// `user` or `user:group`, by name or number.
    pub user: String,
    /// `NAME=value` pairs.
    pub env: Vec<String>,
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
    pub working_dir: String,
    pub stop_signal: String,
    /// Paths in the container, sorted.
    pub volumes: Vec<String>,
}
