//! Compiles OCI seccomp profiles to classic BPF, with no C library.
//!
//! A profile means what it does to crun with libseccomp:
//! - The machine's own architecture is always filtered. A call through one that the profile does not list is killed.
//! - A rule whose action is the default has no effect. A call's first rule without conditions overrides its others.
//! - All of a rule's conditions must hold, unless two are on the same argument: then any one is enough.
//! - On 32-bit architectures only the low halves of arguments and values are compared.
//! - A name that an architecture lacks is skipped.
//!
//! Beyond that: when conditional rules overlap, the strictest wins; and a call newer than the tables fails with
//! `ENOSYS` if the default is an error, or if the profile restricts a name that the tables lack.
//!
//! A profile, such as the `default_profile`, becomes a `policy` for each `abi`. `compile` has the `assembler` write it out.

mod abi;
mod assembler;
mod compile;
mod default_profile;
mod error;
mod policy;

pub use assembler::Instruction;
pub use compile::{Filter, compile};
pub use default_profile::default_profile;
pub use error::{Error, Result};
