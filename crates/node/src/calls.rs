//! Time limits on calls to the runtime.

use std::time::Duration;

use minke_cri::{Error, ErrorKind, Result};
use tokio::sync::oneshot;

use crate::context::NodeContext;

/// For a call that may be abandoned: a question, a pull, an exec or a container's stop.
pub(crate) async fn within<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| Err(Error::new(ErrorKind::Unavailable, format!("the runtime did not answer within {limit:?}")));
    tokio::time::timeout(limit, call).await.unwrap_or_else(silent)
}

impl NodeContext {
    pub(crate) async fn ask<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.config.call_limit, call).await
    }

    /// For a call that changes something. It runs to its end even when nobody waits for it any longer.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let task = tokio::spawn(call);
        self.ask(async { task.await.map_err(|error| Error::new(ErrorKind::Failed, error.to_string()))? }).await
    }

    /// For a call that returns the id of something new. If it comes too late to be known by anyone, `undo` gets it.
    pub(crate) async fn make<Undo: Future<Output = Result<()>> + Send>(
        &self,
        call: impl Future<Output = Result<String>> + Send + 'static,
        undo: impl FnOnce(String) -> Undo + Send + 'static,
    ) -> Result<String> {
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            if let Err(Ok(id)) = sender.send(call.await)
                && let Err(error) = undo(id.clone()).await
            {
                tracing::warn!("cannot remove {id}, which the runtime made too late: {error}");
            }
        });
        self.ask(async {
            receiver.await.map_err(|_| Error::new(ErrorKind::Failed, "the call to the runtime panicked"))?
        })
        .await
    }
}
