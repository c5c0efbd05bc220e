//! A runtime in another process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use minke_cri::{ErrorKind, Runtime};
use minke_settings::Settings;

/// A runtime that is not there is tried again after this, doubling up to the second.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

pub(super) async fn connect(settings: &Settings) -> Result<Arc<dyn Runtime>> {
    let given = &settings.runtime;
    let (socket, image_socket) = (given.socket.to_string_lossy(), given.image_socket.to_string_lossy());
    let connected = patiently(|| minke_cri_grpc::Client::connect(&socket, &image_socket)).await;
    let runtime = connected.with_context(|| format!("connecting to the container runtime at {socket}"))?;
    // Making a sandbox takes in the network's set-up, so the node's own limit is the one that should strike.
    let runtime = runtime.with_call_limit(given.request_timeout.saturating_mul(2));
    Ok(Arc::new(runtime))
}

/// Waits for a runtime that is not there. At boot, the two start side by side.
pub(super) async fn patiently<T, Call: Future<Output = minke_cri::Result<T>>>(
    call: impl Fn() -> Call,
) -> minke_cri::Result<T> {
    let mut wait = FIRST_RETRY;
    loop {
        match call().await {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                if wait < LONGEST_RETRY && wait * 2 >= LONGEST_RETRY {
                    tracing::warn!("waiting for the container runtime (containerRuntimeEndpoint): {error}");
                    crate::daemon::notify_status("waiting for the container runtime");
                }
                tokio::time::sleep(wait).await;
                wait = LONGEST_RETRY.min(wait * 2);
            }
            result => return result,
        }
    }
}
