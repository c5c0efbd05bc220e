//! What the controllers and a node both call a CSI volume.

use serde::Deserialize;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct VolumeId {
    #[serde(rename = "driverName")]
    pub driver: String,
    #[serde(rename = "volumeHandle")]
    pub handle: String,
}

impl VolumeId {
    pub fn inline(driver: &str, pod_uid: &str, volume: &str) -> Self {
        Self { driver: driver.into(), handle: format!("csi-{}", digest(&[pod_uid, volume])) }
    }

    /// As a Node's status has it.
    pub fn unique_name(&self) -> String {
        format!("kubernetes.io/csi/{}^{}", self.driver, self.handle)
    }

    /// The name of its VolumeAttachment.
    pub fn attachment(&self, node: &str) -> String {
        format!("csi-{}", digest(&[&self.handle, &self.driver, node]))
    }

    /// Stands for its handle in a path.
    pub fn handle_digest(&self) -> String {
        digest(&[&self.handle])
    }
}

fn digest(parts: &[&str]) -> String {
    hex::encode(Sha256::digest(parts.concat()))
}
