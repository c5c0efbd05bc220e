//! A service that is a handler for each call, over some shared state.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, Stream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use prost::Message;
use tonic::Status;

use crate::calls::Call;
use crate::server::{Replies, Service};

type Handler<State> = Box<dyn Fn(Arc<State>, Bytes) -> BoxFuture<'static, Result<Replies, Status>> + Send + Sync>;

/// A handler's work is dropped if its client hangs up. Any other call is `Unimplemented`.
pub struct Router<State> {
    state: Arc<State>,
    routes: HashMap<&'static str, Handler<State>>,
}

impl<State: Send + Sync + 'static> Router<State> {
    pub fn new(state: Arc<State>) -> Self {
        Self { state, routes: HashMap::new() }
    }

    pub fn on<I, O, Work>(mut self, call: Call<I, O>, handler: fn(Arc<State>, I) -> Work) -> Self
    where
        I: Message + Default + 'static,
        O: Message + 'static,
        Work: Future<Output = Result<O, Status>> + Send + 'static,
    {
        let handler = move |state, request| {
            let work = async move {
                let answer: Bytes = handler(state, decode(request)?).await?.encode_to_vec().into();
                Ok(stream::iter([Ok(answer)]).boxed())
            };
            work.boxed()
        };
        self.routes.insert(call.path, Box::new(handler));
        self
    }

    /// For a call with any number of answers.
    pub fn on_stream<I, O, Answers>(mut self, call: Call<I, O>, handler: fn(Arc<State>, I) -> Answers) -> Self
    where
        I: Message + Default + 'static,
        O: Message + 'static,
        Answers: Stream<Item = Result<O, Status>> + Send + 'static,
    {
        let encode = |answer: O| Bytes::from(answer.encode_to_vec());
        let handler =
            move |state, request| async move { Ok(handler(state, decode(request)?).map_ok(encode).boxed()) }.boxed();
        self.routes.insert(call.path, Box::new(handler));
        self
    }
}

#[async_trait]
impl<State: Send + Sync + 'static> Service for Router<State> {
    async fn answer(&self, path: &str, request: Bytes) -> Result<Replies, Status> {
        let handler = self.routes.get(path).ok_or_else(|| Status::unimplemented(format!("there is no {path} here")))?;
        handler(self.state.clone(), request).await
    }
}

fn decode<T: Message + Default>(request: Bytes) -> Result<T, Status> {
    T::decode(request).map_err(|error| Status::invalid_argument(error.to_string()))
}
