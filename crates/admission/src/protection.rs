//! The finalizers that keep a claim or a volume while it is in use. A controller takes them off.

use minke_model::Json;
use serde_json::Value;

pub(crate) const OF_CLAIM: &str = "kubernetes.io/pvc-protection";
pub(crate) const OF_VOLUME: &str = "kubernetes.io/pv-protection";

pub(crate) fn add(object: &mut Value, finalizer: &str) {
    let finalizers = object.at("metadata").at("finalizers");
    if finalizers.texts().all(|each| each != finalizer) {
        finalizers.push(finalizer);
    }
}
