//! Sends large bodies. Only a few are in memory at once, and none for long, however slowly its client reads.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::stream;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, VARY};
use http::{HeaderMap, HeaderValue};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::reply::{self, Refusal, Reply};

const MAX_AT_ONCE: usize = 16;
/// For each of three steps: the wait for a turn, the making and the sending.
const STEP_LIMIT: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 32 << 10;

pub(crate) struct Downloads(Arc<Semaphore>);

impl Downloads {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(MAX_AT_ONCE)))
    }

    pub(super) async fn send(
        &self,
        headers: &HeaderMap,
        content_type: &'static str,
        make: impl Future<Output = Result<Vec<u8>, Refusal>>,
    ) -> Result<Reply, Refusal> {
        let turn = timeout(STEP_LIMIT, self.0.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Refusal::too_many("reports are being sent"))?;
        let late = |_| Refusal::failed(format_args!("the report was not ready within {STEP_LIMIT:?}"));
        let mut body = timeout(STEP_LIMIT, make).await.map_err(late)??;
        let is_compressed = accepts_gzip(headers);
        if is_compressed {
            body = spawn_blocking(move || gzip(&body)).await.map_err(Refusal::failed)?.map_err(Refusal::failed)?;
        }

        let (sender, mut chunks) = mpsc::channel(1);
        let mut reply = reply::streamed(content_type, stream::poll_fn(move |context| chunks.poll_recv(context)));
        reply.headers_mut().insert(CONTENT_LENGTH, body.len().into());
        reply.headers_mut().insert(VARY, ACCEPT_ENCODING.into());
        reply.headers_mut().extend(is_compressed.then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
        tokio::spawn(timeout(STEP_LIMIT, async move {
            let _turn = turn;
            // Copies, since a slice that the client does not take would keep the whole body.
            for chunk in body.chunks(CHUNK_BYTES) {
                sender.send(Ok(Bytes::copy_from_slice(chunk))).await.ok()?;
            }
            Some(())
        }));
        Ok(reply)
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let codings = headers.get_all(ACCEPT_ENCODING).iter().flat_map(HeaderValue::to_str).flat_map(|all| all.split(','));
    codings.map(|coding| coding.split_once(';').unwrap_or((coding, ""))).any(|(name, weight)| {
        let is_refused = weight.trim().strip_prefix("q=0").is_some_and(|rest| rest.trim_matches(['.', '0']).is_empty());
        name.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

fn gzip(body: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(body)?;
    encoder.finish()
}
