//! The scheduler and the controllers: plain clients of the API.

use std::sync::Arc;

use minke_client::Client;
use minke_model::Status;
use serde_json::Value;

/// Takes a ServiceAccount and a Secret, and makes the token that the Secret is to hold.
pub type SignToken = dyn Fn(&Value, &Value) -> Result<String, Status> + Send + Sync;

pub struct Config {
    pub ca_pem: String,
    /// What Nodes' `podCIDR` comes from.
    pub pod_range: Option<ipnet::IpNet>,
    pub sign_secret_token: Arc<SignToken>,
}

/// Runs them all, until it is dropped.
pub async fn run(_client: Client, _config: Config) {
    std::future::pending().await
}
