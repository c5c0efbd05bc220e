//! The server's side of Kubernetes' exec, attach and port-forward, over SPDY/3.1 and WebSocket. It knows neither CRI
//! nor pods: a `backend` does the work of each `request`, within `limits`.
//!
//! ```text
//! server      hands out URLs, and agrees on a protocol with whoever comes to one
//! wire        turns each protocol's bytes into the same events, and back; no I/O
//! connection  carries many streams over one socket, in bounded memory
//! session     gives the streams their meaning: a command's, or forwarded connections
//! ```

mod backend;
mod connection;
mod limits;
mod request;
mod server;
mod session;
mod wire;

pub use backend::{Backend, Failure, Input, Output, Sizes, Stdio, TerminalSize};
pub use limits::Limits;
pub use request::{Error, Request, Wanted};
pub use server::Server;
