//! Puts layers and a configuration together as an image.

use std::path::Path;

use serde_json::{Value, json};

use super::{Blob, Layer};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// An OCI image for Linux on this machine's architecture.
#[derive(Clone)]
pub struct Image {
    /// Each with its diff ID.
    layers: Vec<(Blob, String)>,
    settings: Value,
    architecture: String,
}

impl Default for Image {
    fn default() -> Self {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "x86" => "386",
            "aarch64" => "arm64",
            other => other,
        };
        Self { layers: Vec::new(), settings: json!({}), architecture: architecture.to_owned() }
    }
}

impl Image {
    pub fn new() -> Self {
        Self::default()
    }

    /// [`Layer::busybox`], with a `PATH`, and `sh` as its command.
    pub fn busybox() -> Self {
        Self::new().layer(Layer::busybox()).config("Env", ["PATH=/bin"]).config("Cmd", ["sh"])
    }

    pub fn layer(self, layer: Layer) -> Self {
        self.raw_layer(layer.blob(), layer.diff_id())
    }

    /// A layer that need not be what it claims to be.
    pub fn raw_layer(mut self, blob: Blob, diff_id: String) -> Self {
        self.layers.push((blob, diff_id));
        self
    }

    /// Sets `Entrypoint`, `Cmd`, `Env`, `User`, `WorkingDir`, `Volumes`, `StopSignal` or the like.
    pub fn config(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.settings[field] = value.into();
        self
    }

    /// As Go names it: `amd64`, `arm64`, `s390x`.
    pub fn architecture(mut self, architecture: &str) -> Self {
        architecture.clone_into(&mut self.architecture);
        self
    }

    pub fn layers(&self) -> impl Iterator<Item = &Blob> {
        self.layers.iter().map(|(blob, _)| blob)
    }

    /// Its digest is the image's ID.
    pub fn config_blob(&self) -> Blob {
        let diff_ids: Vec<_> = self.layers.iter().map(|(_, diff_id)| diff_id).collect();
        let config = json!({
            "architecture": self.architecture,
            "os": "linux",
            "config": self.settings,
            "rootfs": { "type": "layers", "diff_ids": diff_ids },
        });
        Blob::json("application/vnd.oci.image.config.v1+json", &config)
    }

    pub fn manifest(&self) -> Blob {
        let layers: Vec<_> = self.layers().map(Blob::descriptor).collect();
        let config = self.config_blob().descriptor();
        Blob::json(MANIFEST, &json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers }))
    }

    /// A multi-platform index.
    pub fn index(images: &[Self]) -> Blob {
        index_of(images.iter().map(Self::index_entry).collect())
    }

    /// An OCI archive that holds this image under `name`, such as `example.test/app:1`.
    pub fn oci_archive(&self, name: &str) -> Vec<u8> {
        let mut entry = self.index_entry();
        entry["annotations"] = json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name });
        let mut archive = Layer::new().dir("blobs").dir("blobs/sha256");
        for blob in self.layers().chain([&self.config_blob(), &self.manifest()]) {
            archive = archive.file(&format!("blobs/{}", blob.digest().replace(':', "/")), &blob.bytes);
        }
        archive
            .file("index.json", index_of(vec![entry]).bytes)
            .file("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#)
            .tar()
    }

    pub fn write_oci_archive(&self, name: &str, path: impl AsRef<Path>) {
        std::fs::write(path, self.oci_archive(name)).expect("write an OCI archive");
    }

    fn index_entry(&self) -> Value {
        let mut entry = self.manifest().descriptor();
        entry["platform"] = json!({ "os": "linux", "architecture": self.architecture });
        entry
    }
}

fn index_of(manifests: Vec<Value>) -> Blob {
    Blob::json(INDEX, &json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests }))
}
