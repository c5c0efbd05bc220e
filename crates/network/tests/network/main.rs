//! Pods in real network namespaces, on a throwaway machine.

#![allow(clippy::unwrap_used, reason = "the fixtures are test code too")]

mod firewalls;
mod fixture;
mod forwarding;
mod host_ports;
mod instances;
mod kube_proxy;
mod reachability;
mod restarts;
mod services;
mod trouble;
