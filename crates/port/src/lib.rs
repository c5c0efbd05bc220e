//! The node's HTTP ports: the kubelet's API over HTTPS, its read-only part, and the health check.
//!
//! `ports` opens them. A client comes in through `tls`. Its request's `target` is read once, into a
//! `route`, which the `access` checks and the handlers in `routes` both go by. All that the handlers know of the node
//! comes through the `backend`, and `reply` words their answers.

mod access;
mod backend;
mod config;
mod error;
mod ports;
mod reply;
mod route;
mod routes;
mod target;
mod tls;

pub use backend::{Backend, Report, Reports, Reviewer};
pub use config::{Authentication, Authorization, Certificate, Config, Https, TlsVersion};
pub use error::Error;
pub use ports::{Addresses, Ports};
