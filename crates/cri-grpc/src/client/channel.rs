//! Calls to a runtime's socket, with CRI's errors and limits on time.

use std::path::PathBuf;
use std::time::Duration;

use minke_cri::{Error, ErrorKind, Result};
use minke_grpc::{Call, Connection};
use prost::Message;

use crate::wire::to_error;

const DEFAULT_CALL_LIMIT: Duration = Duration::from_secs(240);

/// The socket that an endpoint names: `unix://PATH`, or just the path.
pub fn socket_path(endpoint: &str) -> Result<PathBuf> {
    let path = endpoint.strip_prefix("unix://").unwrap_or(endpoint);
    if path.is_empty() || path.contains("://") {
        let message = format!("the endpoint {endpoint:?} is not a Unix socket: write unix:///PATH");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(path.into())
}

#[derive(Clone)]
pub(super) struct Channel {
    grpc: minke_grpc::Channel,
    pub call_limit: Duration,
}

impl Channel {
    pub(super) fn new(endpoint: &str) -> Result<Self> {
        let grpc = minke_grpc::Channel::new("the runtime", &socket_path(endpoint)?);
        Ok(Self { grpc, call_limit: DEFAULT_CALL_LIMIT })
    }

    pub(super) async fn call<I: Message, O: Message + Default>(&self, call: Call<I, O>, request: I) -> Result<O> {
        self.slow_call(call, request, Some(Duration::ZERO)).await
    }

    /// For work that may rightly take as long as `work`, or any time at all.
    pub(super) async fn slow_call<I: Message, O: Message + Default>(
        &self,
        call: Call<I, O>,
        request: I,
        work: Option<Duration>,
    ) -> Result<O> {
        let limit = work.map_or(Duration::MAX, |work| work.saturating_add(self.call_limit));
        let answer = tokio::time::timeout(limit, self.grpc.call_untimed(call, &request)).await;
        answer.map_err(|_| self.silent(limit))?.map_err(to_error)
    }

    pub(super) async fn connection(&self) -> Result<Connection> {
        self.grpc.connection().await.map_err(to_error)
    }

    fn silent(&self, limit: Duration) -> Error {
        let socket = self.grpc.socket().display();
        Error::new(ErrorKind::Unavailable, format!("cannot reach the runtime at {socket}: no answer within {limit:?}"))
    }
}
