//! All the controllers against the API, in one process. The tests play the nodes.

mod deletion;
mod endpoints;
mod nodes;
mod owners;
mod rig;
mod scheduling;
mod storage;
mod upkeep;
mod workloads;
