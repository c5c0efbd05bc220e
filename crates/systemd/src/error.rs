//! What can go wrong.

pub type Result<T> = std::result::Result<T, Error>;

/// Each message is complete.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cgroups(#[from] minke_cgroups::Error),
    #[error("{0:?} is not the name of a systemd slice")]
    NotASlice(String),
    #[error("systemd did not {action} {unit}: {cause}")]
    Systemd { action: &'static str, unit: String, cause: String },
}
