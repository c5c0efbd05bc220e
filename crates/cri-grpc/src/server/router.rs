//! Finds a call's handler, and decides what becomes of its work when the client hangs up.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use minke_cri::{Error, ErrorKind, Result, Runtime};
use minke_grpc::{Call, Replies, Service, Status};
use prost::Message;
use tokio_util::task::TaskTracker;

use super::unattended::Unattended;
use crate::calls::{GET_CONTAINER_EVENTS, LIST_CONTAINERS, LIST_POD_SANDBOX};
use crate::wire::to_status;

type Handler = Box<dyn Fn(Arc<dyn Runtime>, Bytes) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) enum OnHangUp {
    Abandon,
    Finish,
}

pub(super) struct Router {
    runtime: Arc<dyn Runtime>,
    routes: HashMap<&'static str, (OnHangUp, Handler)>,
    changes: TaskTracker,
    unattended: Unattended,
}

impl Router {
    pub(super) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, routes: HashMap::new(), changes: TaskTracker::new(), unattended: Unattended::new() }
    }

    pub(super) fn on<I: Message + Default + 'static, O: Message + 'static, Work>(
        &mut self,
        call: Call<I, O>,
        on_hang_up: OnHangUp,
        handler: fn(Arc<dyn Runtime>, I) -> Work,
    ) where
        Work: Future<Output = Result<O>> + Send + 'static,
    {
        let handler = move |runtime, request: Bytes| {
            let work = async move {
                let request =
                    I::decode(request).map_err(|error| Error::new(ErrorKind::InvalidArgument, error.to_string()))?;
                Ok(handler(runtime, request).await?.encode_to_vec().into())
            };
            work.boxed()
        };
        self.routes.insert(call.path, (on_hang_up, Box::new(handler)));
    }

    /// Refuses further changes, and waits for those under way.
    pub(super) async fn drain(&self) {
        self.changes.close();
        self.changes.wait().await;
    }

    async fn dispatch(&self, path: &str, request: Bytes) -> Result<Replies> {
        if path == GET_CONTAINER_EVENTS.path {
            let events = self.runtime.events().await?;
            return Ok(events.map_ok(|event| event.encode_to_vec().into()).map_err(to_status).boxed());
        }
        let unknown = || Error::new(ErrorKind::Unimplemented, format!("the runtime does not implement {path}"));
        let (on_hang_up, handler) = self.routes.get(path).ok_or_else(unknown)?;
        if [LIST_POD_SANDBOX.path, LIST_CONTAINERS.path].contains(&path) {
            self.unattended.settle().await;
        }
        let work = handler(self.runtime.clone(), request);
        let answer = match on_hang_up {
            OnHangUp::Abandon => work.await,
            OnHangUp::Finish if self.changes.is_closed() => {
                Err(Error::new(ErrorKind::Unavailable, "the runtime is stopping"))
            }
            OnHangUp::Finish => self
                .unattended
                .attend(self.changes.spawn(work))
                .await
                .unwrap_or_else(|error| Err(Error::new(ErrorKind::Failed, error.to_string()))),
        };
        Ok(stream::iter([Ok(answer?)]).boxed())
    }
}

#[async_trait]
impl Service for Router {
    async fn answer(&self, path: &str, request: Bytes) -> std::result::Result<Replies, Status> {
        self.dispatch(path, request).await.map_err(to_status)
    }
}
