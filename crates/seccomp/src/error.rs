//! Why a profile is refused.

use oci_spec::runtime::LinuxSeccompAction;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the seccomp profile uses {0}, which needs a notification listener; minke has none")]
    NeedsListener(String),
    #[error("the seccomp profile gives an errno to {0}; only SCMP_ACT_ERRNO and SCMP_ACT_TRACE take one")]
    ErrnoNotTaken(LinuxSeccompAction),
    #[error("the seccomp profile gives the errno {0}, which does not fit in 16 bits")]
    ErrnoTooLarge(u32),
    #[error("the seccomp profile has a condition on argument {0}; arguments are numbered 0 to 5")]
    NoSuchArgument(usize),
    #[error("the seccomp profile needs more than the kernel's {0} instructions; use fewer argument conditions")]
    TooLarge(usize),
    #[error("minke cannot filter system calls on {}", std::env::consts::ARCH)]
    UnknownMachine,
}
