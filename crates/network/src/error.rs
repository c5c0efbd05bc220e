//! What can go wrong with a pod's network.

use std::io;

use ipnet::Ipv4Net;

use crate::HostPort;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("every address of the pod range {0} is in use; stop some pods or choose a larger range")]
    RangeFull(Ipv4Net),
    #[error("host port {0} is in use by another pod or program; stop that or choose another port")]
    PortInUse(HostPort),
    #[error("cannot open host port {0}: this machine does not have that address")]
    ForeignAddress(HostPort),
    #[error("the `{0}` program is not installed")]
    ProgramMissing(&'static str),
    #[error("{0} failed: {1}")]
    Program(&'static str, String),
    #[error("minke has no nftables table: {0}")]
    NoTable(String),
    #[error("the pod network has been shut down")]
    ShutDown,
    #[error("cannot {step}: {cause}")]
    System { step: String, cause: io::Error },
}

/// Names the step that a system call was for.
pub(crate) trait Step<T> {
    fn step(self, step: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &str) -> Result<T> {
        self.map_err(|cause| Error::System { step: step.to_owned(), cause: cause.into() })
    }
}
