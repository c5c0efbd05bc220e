//! Receives a request, within limits on time and memory.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::Semaphore;
use tonic::Status;

use crate::wire::MAX_MESSAGE_BYTES;

/// Before a message: whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// For all the requests that are on their way in.
const SHARED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;
/// What a request may take without drawing on that, so that large ones never hold up the usual ones.
const OWN_BYTES: usize = 64 << 10;

pub(super) struct Intake(Semaphore);

impl Intake {
    pub(super) fn new() -> Self {
        Self(Semaphore::new(SHARED_BYTES))
    }

    pub(super) async fn receive(&self, body: Incoming) -> Result<Bytes, Status> {
        let late = |_| Err(Status::deadline_exceeded(format!("the request did not arrive within {TIME_LIMIT:?}")));
        tokio::time::timeout(TIME_LIMIT, self.collect(body)).await.unwrap_or_else(late)
    }

    async fn collect(&self, mut body: Incoming) -> Result<Bytes, Status> {
        let busy = |_| Status::resource_exhausted("too many large requests are arriving at once");
        let (mut received, mut share) = (Vec::new(), self.0.try_acquire_many(0).map_err(busy)?);
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|error| Status::cancelled(error.to_string()))?.into_data() else { continue };
            let size = received.len() + data.len();
            if size > MAX_MESSAGE_BYTES + PREFIX_BYTES {
                return Err(Status::resource_exhausted(format!(
                    "a request is at most {} MiB",
                    MAX_MESSAGE_BYTES >> 20
                )));
            }
            if size > OWN_BYTES {
                share.merge(self.0.try_acquire_many(data.len() as u32).map_err(busy)?);
            }
            received.extend_from_slice(&data);
        }
        Ok(received.into())
    }
}
