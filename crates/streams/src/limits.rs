//! How much of everything, and for how long, clients may have.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// URLs that are handed out and neither used nor expired.
    pub urls: usize,
    pub url_lifetime: Duration,
    /// Connections that have yet to show a URL. One more closes the oldest, so these cannot keep a client out.
    pub handshakes: usize,
    pub sessions: usize,
    /// Of one session. A forwarded connection takes two.
    pub streams: usize,
    /// For a client to send its request, and again to open the streams that belong together.
    pub setup: Duration,
    /// For a session with no traffic either way.
    pub idle: Duration,
    /// For a forwarded connection that takes no data, and so holds up the others. It is less than the 30 s for which
    /// kubectl waits to open a new one.
    pub stall: Duration,
    /// For a command to finish with the input of a client that has gone. Before version 5 of the WebSocket protocol,
    /// going is the only way to end the input.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            urls: 1000,
            url_lifetime: Duration::from_secs(60),
            handshakes: 256,
            sessions: 1000,
            streams: 1024,
            setup: Duration::from_secs(30),
            idle: Duration::from_secs(4 * 3600),
            stall: Duration::from_secs(15),
            grace: Duration::from_secs(2),
        }
    }
}
