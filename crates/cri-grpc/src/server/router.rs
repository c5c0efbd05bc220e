//! Finds a call's handler, and decides what becomes of its work when the client hangs up.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use http_body_util::Full;
use hyper::body::Incoming;
use minke_cri::{Error, ErrorKind, Result, Runtime};
use prost::Message;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::{Request, Response, Status};

use super::intake::Intake;
use super::unattended::Unattended;
use crate::calls::{Call, GET_CONTAINER_EVENTS, LIST_CONTAINERS, LIST_POD_SANDBOX};
use crate::wire::{Encoded, MAX_MESSAGE_BYTES, to_status};

type Answers = BoxStream<'static, std::result::Result<Bytes, Status>>;
type Handler = Box<dyn Fn(Arc<dyn Runtime>, Bytes) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) enum OnHangUp {
    Abandon,
    Finish,
}

pub(super) struct Router {
    runtime: Arc<dyn Runtime>,
    routes: HashMap<&'static str, (OnHangUp, Handler)>,
    intake: Intake,
    changes: TaskTracker,
    unattended: Unattended,
}

impl Router {
    pub(super) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self {
            runtime,
            routes: HashMap::new(),
            intake: Intake::new(),
            changes: TaskTracker::new(),
            unattended: Unattended::new(),
        }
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

    pub(super) async fn answer(&self, request: http::Request<Incoming>) -> http::Response<Body> {
        let (head, body) = request.into_parts();
        let body = match self.intake.receive(body).await {
            Ok(body) => Full::new(body),
            Err(status) => return status.into_http(),
        };
        let (uri, this) = (head.uri.clone(), self);
        let path = uri.path();
        let service = tower::service_fn(|request: Request<Bytes>| async move {
            let answers = this.dispatch(path, request.into_inner()).await;
            answers.inspect_err(|error| tracing::debug!("{path}: {error}")).map(Response::new).map_err(to_status)
        });
        let mut grpc =
            Grpc::new(Encoded).apply_max_message_size_config(Some(MAX_MESSAGE_BYTES), Some(MAX_MESSAGE_BYTES));
        // On the wire, a call with one answer is a stream of one.
        grpc.server_streaming(service, http::Request::from_parts(head, body)).await
    }

    async fn dispatch(&self, path: &str, request: Bytes) -> Result<Answers> {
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
