//! Small OCI images, built in memory.

mod image;
mod layer;
mod registry;

use sha2::{Digest, Sha256};

pub use image::Image;
pub use layer::{Compression, Layer};
pub use registry::{Registry, RegistryOptions};

/// A layer, configuration, manifest or index, as a registry stores it.
#[derive(Clone)]
pub struct Blob {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

impl Blob {
    pub fn json(media_type: &str, value: &serde_json::Value) -> Self {
        Self { media_type: media_type.to_owned(), bytes: value.to_string().into_bytes() }
    }

    /// `sha256:...`
    pub fn digest(&self) -> String {
        digest(&self.bytes)
    }

    pub fn descriptor(&self) -> serde_json::Value {
        serde_json::json!({ "mediaType": self.media_type, "digest": self.digest(), "size": self.bytes.len() })
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
