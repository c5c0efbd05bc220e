//! How long the certificates have left, in the gauges that alerts on the kubelet's go by.

use std::path::Path;

use crate::now;
use crate::request::Role;
use crate::store::Store;

/// In Prometheus' text format. A certificate that has not been issued yet has `+Inf`.
pub fn time_to_live(directory: &Path, role: Role) -> String {
    let word = if let Role::Client = role { "client" } else { "server" };
    let (name, noun) = (format!("kubelet_certificate_manager_{word}_ttl_seconds"), role.noun());
    let held = Store::new(directory, role).current();
    let left = held.map_or("+Inf".into(), |held| (i128::from(held.end) - i128::from(now())).to_string());
    format!("# HELP {name} Seconds until the {noun} expires.\n# TYPE {name} gauge\n{name} {left}\n")
}
