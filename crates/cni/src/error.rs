//! What can go wrong between a pod and its plugins.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no CNI configuration in {0}; install a network plugin, such as Calico or flannel")]
    NoConfiguration(PathBuf),
    #[error("{file} is not a CNI configuration: {cause}")]
    BadConfiguration { file: PathBuf, cause: String },
    #[error("the CNI plugin {plugin:?} is not installed in {directories}")]
    PluginMissing { plugin: String, directories: String },
    #[error("the CNI plugin {plugin:?} failed to {verb}: {cause}")]
    PluginFailed { plugin: String, verb: &'static str, cause: String },
    #[error("the CNI network {0:?} gave the pod no address")]
    NoAddress(String),
    #[error("the {what} {text:?} cannot be passed to a CNI plugin")]
    BadArgument { what: &'static str, text: String },
    #[error("cannot {step} {path}: {cause}")]
    System { step: &'static str, path: PathBuf, cause: io::Error },
}

/// Names the step that a system call was for.
pub(crate) trait Step<T> {
    fn step(self, step: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::System { step, path: path.to_owned(), cause: cause.into() })
    }
}
