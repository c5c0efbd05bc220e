//! The names that a pod knows: its own, those in /etc/hosts, and its name servers.

pub(crate) mod dns;
pub(crate) mod hosts;
