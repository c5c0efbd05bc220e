//! Gives pods addresses, routes, outbound NAT and host ports, and balances connections. It knows no Kubernetes objects.
//!
//! Each pod gets one routed veth, made by netlink ([`links`]). Each instance of minke has one nftables table
//! ([`firewall`]). Instances share a machine and a range without talking to each other: the kernel refuses a second
//! link for one address, and a second socket for one host port.
//!
//! | Module | Also has |
//! |---|---|
//! | `network` | one instance: the order in which links, rules and ports come and go |
//! | `frontends`, `ports` | where connections come in and are sent on; the sockets that reserve host ports |
//! | `host`, `home` | facts about the machine's own network; the address at which pods reach it |
//! | `owner` | how an instance marks what is its own, so that another can sweep it |
//! | `netlink` | a small blocking client |

mod error;
mod firewall;
mod frontends;
mod home;
mod host;
mod links;
mod netlink;
mod network;
mod owner;
mod ports;

pub use error::{Error, Result};
pub use firewall::inspection;
pub use frontends::{Frontend, MAX_ENDPOINTS, Routing};
pub use home::{Home, set_home};
pub use host::{clash_with, host_address, is_local};
pub use ipnet::Ipv4Net;
pub use links::{GATEWAY, raise_loopback};
pub use network::{Attachment, Config, DEFAULT_RANGE, Network};
pub use ports::{HostPort, Protocol};
