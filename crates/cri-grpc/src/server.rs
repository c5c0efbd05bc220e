//! Serves a runtime as CRI's two gRPC services.

mod authority;
mod intake;
mod router;
mod routes;
mod unattended;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use minke_cri::Runtime;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use self::authority::PlainAuthority;
use self::router::Router;

/// On one connection. Each container that is stopping holds a call, as does each probe.
const MAX_CALLS: u32 = 4096;
/// After running out of descriptors, say.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long the changes under way get at the end.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

/// Serves whoever can connect, until `stop`. Then it lets the changes under way finish, and hangs up.
pub async fn serve(listener: UnixListener, runtime: Arc<dyn Runtime>, stop: impl Future<Output = ()>) {
    let router = Arc::new(routes::all(Router::new(runtime)));
    let mut connections = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, router.clone()))),
                Err(error) => {
                    tracing::warn!("cannot accept a CRI connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    if tokio::time::timeout(DRAIN_LIMIT, router.drain()).await.is_err() {
        tracing::warn!("some calls had not finished after {DRAIN_LIMIT:?}");
    }
    connections.shutdown().await;
}

async fn converse(stream: UnixStream, router: Arc<Router>) {
    let service = service_fn(move |request| {
        let router = router.clone();
        async move { Ok::<_, Infallible>(router.answer(request).await) }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // A client that gives up all its calls at once is not one to hang up on.
    builder
        .max_concurrent_streams(MAX_CALLS)
        .max_pending_accept_reset_streams(MAX_CALLS as usize)
        .auto_date_header(false);
    if let Err(error) = builder.serve_connection(TokioIo::new(PlainAuthority::new(stream)), service).await {
        tracing::debug!("a CRI connection broke: {error}");
    }
}
