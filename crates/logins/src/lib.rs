//! The registry logins for an image.
//!
//! They come from `docker`'s files, in a Secret or on the node, and from `providers`, which are programs that the node
//! runs. Both say by a `scope` which images a login is for.

mod docker;
mod providers;
mod scope;

pub use docker::{logins_in_secret, logins_of_node};
pub use providers::{Account, Provider, TokenRules};
