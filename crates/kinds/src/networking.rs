//! The `networking.k8s.io` group.

mod ingresses;
mod policies;
mod ranges;

pub(crate) use ingresses::{INGRESS, INGRESS_CLASS};
pub(crate) use policies::POLICY;
pub(crate) use ranges::{IP_ADDRESS, SERVICE_CIDR};
