//! Leads Services' addresses and ports to their endpoints, and is their load balancer. It is a plain client of the API.
//!
//! ```text
//! Services, EndpointSlices ─► objects ─► wishes ─► model ─┬─► changed frontends ─► network ─► the kernel
//!                                                         └─► reports ─► statuses and events
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `objects` | the little that is kept of a Service and of a slice, as typed values |
//! | `wishes` | the frontends that one Service asks for, and what it asks that cannot be done |
//! | `model` | which Service has which frontend, and what a change to an object changes |
//! | `ports`, `health` | the sockets that hold ports of the machine, and the answers to health checks |
//! | `reports` | tells users how their Services stand |
//! | `follow` | runs the rest |

mod follow;
mod health;
mod model;
mod objects;
mod ports;
mod reports;
mod wishes;

use std::net::Ipv4Addr;

pub use follow::run;
use minke_network::Ipv4Net;

pub struct Config {
    pub node_name: String,
    /// The address of every load balancer.
    pub node_address: Ipv4Addr,
    pub service_range: Ipv4Net,
    pub pod_range: Ipv4Net,
    /// TCP ports that no Service may have, though nothing may be listening there yet.
    pub own_ports: Vec<u16>,
}
