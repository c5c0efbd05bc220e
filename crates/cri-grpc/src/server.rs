//! Serves a runtime as CRI's two gRPC services.

mod router;
mod routes;
mod unattended;

use std::sync::Arc;
use std::time::Duration;

use minke_cri::Runtime;
use tokio::net::UnixListener;

use self::router::Router;

/// How long the changes under way get at the end.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

/// Serves whoever can connect, until `stop`. Then it lets the changes under way finish, and hangs up.
pub async fn serve(listener: UnixListener, runtime: Arc<dyn Runtime>, stop: impl Future<Output = ()>) {
    let router = Arc::new(routes::all(Router::new(runtime)));
    let mut connections = minke_grpc::serve(listener, router.clone(), stop).await;
    if tokio::time::timeout(DRAIN_LIMIT, router.drain()).await.is_err() {
        tracing::warn!("some calls had not finished after {DRAIN_LIMIT:?}");
    }
    connections.shutdown().await;
}
