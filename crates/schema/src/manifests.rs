//! Reads files of manifests into pods, ConfigMaps and Secrets that are ready to use.

mod admit;
mod document;
mod exported;
mod input;
mod kinds;
mod objects;
mod origin;
mod problem;
mod reader;
mod static_pod;
mod stricter;
mod workload;

use std::path::PathBuf;

pub use document::parse_document;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
pub use objects::read_objects;
pub use origin::Origin;
pub use problem::{Problem, Problems};
use reader::Reader;
pub use static_pod::{parse_static_pod, parse_static_pod_loosely};

/// The objects of a set of files, in the order written: defaulted, valid, and each with a name and a namespace.
#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// At least one. Each has generation 1 and `status.qosClass`, but no UID or creation time.
    pub pods: Vec<Manifest<Pod>>,
    /// The ConfigMaps.
    pub config_maps: Vec<Manifest<ConfigMap>>,
    /// The Secrets, with `stringData` merged into `data`.
    pub secrets: Vec<Manifest<Secret>>,
    /// What was skipped or changed, for the user to see.
    pub notes: Vec<Problem>,
}

/// An object, and where it was written.
#[derive(Clone, Debug)]
pub struct Manifest<T> {
    /// The object.
    pub object: T,
    /// Where it and each of its fields was written.
    pub origin: Origin,
}

/// Reads files, pipes, directories (their `*.yaml`, `*.yml` and `*.json`) and `-` for standard input.
pub fn read(paths: &[PathBuf]) -> Result<Manifests, Problems> {
    let mut reader = Reader::default();
    input::for_each(paths, |name, bytes| reader.add_file(name, bytes.as_deref().map_err(String::as_str)));
    reader.finish()
}

/// As [`read`], for the bytes of one file. Messages call it `name`.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Manifests, Problems> {
    let mut reader = Reader::default();
    reader.add_file(name, Ok(bytes));
    reader.finish()
}
