//! What lets this node and upstream's kubelet take turns under running pods, beyond the paths and labels that they share.

pub(crate) mod files;
mod sizes;
mod static_pods;
