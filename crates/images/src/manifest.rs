//! The JSON documents that describe an image, in their OCI and Docker forms.

mod config;
mod platform;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::digest::Digest;
use crate::{Error, Result};

pub(crate) use config::Blueprint;
pub(crate) use platform::choose;

/// The most that an index, a manifest or a configuration may take.
pub(crate) const MAX_DOCUMENT_BYTES: u64 = 8 << 20;
/// How many indexes may lie between a name and its manifest.
pub(crate) const MAX_NESTING: usize = 4;

/// The media types of [`Document`], as the value of an `Accept` header.
pub(crate) const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";
const CONFIG_TYPES: [&str; 4] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
    // Old registries and builders.
    "application/octet-stream",
    "",
];
const LAYER_TYPE_PREFIXES: [&str; 2] = ["application/vnd.oci.image.layer.", "application/vnd.docker.image.rootfs."];

pub(crate) enum Document {
    Index(Vec<Descriptor>),
    Manifest(Box<Manifest>),
}

pub(crate) struct Manifest {
    pub(crate) config: Descriptor,
    pub(crate) layers: Vec<Descriptor>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub(crate) digest: Digest,
    pub(crate) size: u64,
    #[serde(default)]
    media_type: String,
    artifact_type: Option<String>,
    pub(crate) platform: Option<platform::Platform>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Document {
    /// Goes by the fields that it has, since `mediaType` is optional and servers mislabel it.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            schema_version: Option<u32>,
            artifact_type: Option<String>,
            manifests: Option<Vec<Descriptor>>,
            config: Option<Descriptor>,
            layers: Option<Vec<Descriptor>>,
        }
        let refuse = |message: &str| Err(Error::Refused(message.into()));
        match parse_json("the manifest", bytes)? {
            Fields { schema_version: Some(1), .. } => {
                refuse("it has a Docker schema 1 manifest, which is obsolete; push it again with a current tool")
            }
            Fields { manifests: Some(_), config: Some(_), .. } => refuse("it claims to be both an index and an image"),
            Fields { config: Some(config), layers, artifact_type, .. } => {
                let manifest = Manifest { config, layers: layers.unwrap_or_default() };
                manifest.check_is_image(artifact_type.as_deref())?;
                Ok(Self::Manifest(Box::new(manifest)))
            }
            Fields { manifests, .. } => Ok(Self::Index(manifests.unwrap_or_default())),
        }
    }
}

impl Manifest {
    fn check_is_image(&self, artifact_type: Option<&str>) -> Result<()> {
        let artifact = |kind: &str| Err(Error::Refused(format!("it is not a container image but {kind:?}")));
        if !CONFIG_TYPES.contains(&self.config.media_type.as_str()) {
            return artifact(artifact_type.unwrap_or(&self.config.media_type));
        }
        for Descriptor { media_type, .. } in &self.layers {
            if media_type.ends_with("+encrypted") {
                return Err(Error::Refused("its layers are encrypted, which is not supported".into()));
            }
            if !media_type.is_empty() && !LAYER_TYPE_PREFIXES.iter().any(|prefix| media_type.starts_with(prefix)) {
                return artifact(media_type);
            }
        }
        Ok(())
    }
}

impl Descriptor {
    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// Whether it is an attestation, a signature or the like, which indexes list beside images.
    pub(crate) fn is_attachment(&self) -> bool {
        self.annotation("vnd.docker.reference.type").is_some()
            || self.annotation("io.containerd.manifest.subject").is_some()
            || self.artifact_type.as_deref().is_some_and(|kind| !CONFIG_TYPES.contains(&kind))
            || self.platform.as_ref().is_some_and(|platform| platform.os == "unknown")
    }

    pub(crate) fn check(&self, size: u64, digest: &Digest) -> Result<()> {
        if size != self.size {
            return Err(Error::Refused(format!("corrupt: it has {size} bytes, and should have {}", self.size)));
        }
        self.digest.check(digest)
    }

    pub(crate) fn check_bytes(&self, bytes: &[u8]) -> Result<()> {
        let digest = Digest::of(self.digest.algorithm(), bytes);
        self.check(bytes.len() as u64, &digest).map_err(|error| error.within(&self.digest))
    }
}

pub(crate) fn parse_json<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| Error::Refused(format!("{what} is invalid: {error}")))
}

pub(crate) fn nested_too_deeply() -> Error {
    Error::Refused(format!("its indexes are nested more than {MAX_NESTING} deep"))
}
