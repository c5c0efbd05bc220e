//! Many streams over one socket, and the order in which it all ends.
//!
//! Neither protocol has flow control that Go's clients obey. So each stream has a small buffer, and while one is full
//! the socket is not read.

mod activity;
mod inbox;
mod outbox;
mod stream;

use std::pin::pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::activity::Activity;
use self::inbox::Inbox;
use self::outbox::Outbox;
pub(crate) use self::stream::Stream;
use crate::wire::{Ending, Wire};

/// The most that one frame carries, and that waits for one stream's reader.
pub(crate) const CHUNK_BYTES: usize = 32 * 1024;
/// How long a client gets to close first. Closing on a client that still sends, if only a ping, resets the connection
/// and destroys the output that is on its way.
const LINGER: Duration = Duration::from_secs(15);
/// How long the last frame gets, for a client that has left or is at fault.
const FAREWELL: Duration = Duration::from_secs(1);

/// The streams that the client opens. Once this is dropped they are refused.
pub(crate) type Opened = mpsc::UnboundedReceiver<Stream>;

pub(crate) struct Terms {
    pub(crate) wire: Wire,
    pub(crate) streams: usize,
    pub(crate) idle: Duration,
    /// After this a stream that takes no data is reset.
    pub(crate) stall: Option<Duration>,
    /// How long the session goes on after its client.
    pub(crate) grace: Duration,
}

pub(crate) async fn run<F: Future<Output = ()>>(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    terms: Terms,
    session: impl FnOnce(Opened) -> F,
) {
    let ((from_client, to_client), (decoder, encoder)) = (tokio::io::split(socket), terms.wire.codec());
    let ((outbox, queue), (opener, opened)) = (Outbox::new(), mpsc::unbounded_channel());
    let inbox = Inbox::new(outbox.clone(), opener, terms.streams, terms.stall);
    let (written, activity) = (CancellationToken::new(), Activity::new());

    let conversation = async {
        let (mut session, mut reading) = (pin!(session(opened)), Box::pin(inbox.read(from_client, decoder, &activity)));
        let ending = tokio::select! {
            () = &mut session => Ending::WorkDone,
            ending = &mut reading => ending,
            () = written.cancelled() => Ending::ClientLeft,
        };
        outbox.end(ending);
        if ending == Ending::WorkDone {
            let lingered = async {
                written.cancelled().await;
                sleep(LINGER).await;
            };
            tokio::select! {
                _ = reading => {}
                () = lingered => {}
            }
        } else {
            // This ends every stream's input.
            drop(reading);
            let _ = timeout(terms.grace, session).await;
        }
        let _ = timeout(FAREWELL, written.cancelled()).await;
    };
    tokio::select! {
        () = conversation => {}
        never = queue.write(to_client, encoder, &written, &activity) => match never {},
        () = activity.absent_for(terms.idle) => tracing::debug!("closing a stream that has been idle for {:?}", terms.idle),
    }
}
