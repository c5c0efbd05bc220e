//! Passes bytes both ways between a client and a server. It knows neither SPDY nor WebSocket.

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

const BUFFER_BYTES: usize = 64 << 10;
/// How long a client may take to close once the server has.
const CLOSE_LIMIT: Duration = Duration::from_secs(30);

/// The end of one direction is passed on, and the other goes on.
pub(crate) async fn relay(client: impl AsyncRead + AsyncWrite, server: impl AsyncRead + AsyncWrite) {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    let mut input = pin!(async {
        // The command may end before its input does. Closing a socket with unread input would reset it, and could
        // destroy the last output on its way.
        match pump(&mut from_client, &mut to_server).await {
            Err(Broken::Writing) => pump(&mut from_client, &mut tokio::io::sink()).await,
            result => result,
        }
    });
    let mut output = pin!(async {
        if pump(&mut from_server, &mut to_client).await == Err(Broken::Reading) {
            let _ = to_client.shutdown().await;
        }
    });
    tokio::select! {
        result = &mut input => if result.is_ok() {
            output.await;
        },
        () = &mut output => drop(timeout(CLOSE_LIMIT, input).await),
    }
}

#[derive(PartialEq)]
enum Broken {
    Reading,
    Writing,
}

async fn pump(from: &mut (impl AsyncRead + Unpin), to: &mut (impl AsyncWrite + Unpin)) -> Result<(), Broken> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    loop {
        buffer.clear();
        // TLS gives one record at a time. Those that have arrived go on in one write.
        let mut read = Some(from.read_buf(&mut buffer).await);
        while let Some(Ok(1..)) = read {
            read = if buffer.len() < BUFFER_BYTES { from.read_buf(&mut buffer).now_or_never() } else { None };
        }
        if !buffer.is_empty() {
            to.write_all(&buffer).await.and(to.flush().await).map_err(|_| Broken::Writing)?;
        }
        match read {
            None => {}
            // Many clients end their side without telling TLS.
            Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(Broken::Reading),
            Some(_) => return to.shutdown().await.map_err(|_| Broken::Writing),
        }
    }
}
