//! Serves HTTP, within limits that no client can stretch. It knows nothing of what is served.
//!
//! | Module | Does |
//! |---|---|
//! | `listener`, `seats` | accepts connections, and bounds their number |
//! | `connection`, `socket` | TLS, HTTP/1 and HTTP/2 on one connection |
//! | `relay` | passes an upgraded connection's bytes both ways |

mod connection;
mod listener;
mod relay;
mod seats;
mod socket;

pub use connection::{Body, Client, Site};
pub use listener::Listener;
