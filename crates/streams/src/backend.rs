//! What the server needs of whoever runs the containers.

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;

/// Its text goes to the client.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Ends when the client closes its input.
pub type Input = Box<dyn AsyncRead + Send + Unpin>;

/// A write waits while the client is slow. What was written needs no flush or shutdown.
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// The newest size of the client's terminal. It is `None` until the client tells one, which some never do.
pub type Sizes = watch::Receiver<Option<TerminalSize>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

/// The streams that were asked for.
pub struct Stdio {
    pub stdin: Option<Input>,
    pub stdout: Option<Output>,
    pub stderr: Option<Output>,
    /// Present if a terminal was asked for.
    pub terminal: Option<Sizes>,
}

/// When a client goes, its input ends. Shortly after, the future of its call is dropped, and that must end the work.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// Returns the command's exit code, once all of its output has been written.
    async fn exec(&self, container: &str, command: &[String], stdio: Stdio) -> Result<i32, Failure>;

    /// Returns when the container's output ends, or the client is detached.
    async fn attach(&self, container: &str, stdio: Stdio) -> Result<(), Failure>;

    /// Connects to a port on the sandbox's own loopback interface.
    async fn connect(&self, sandbox: &str, port: u16) -> Result<TcpStream, Failure>;
}
