//! Pulls, imports and stores container images.
//!
//! `pull` (from a `registry` or its mirrors) and `import` are the two sources of images. Both read `manifest`s, hand
//! each layer's bytes to `layer`, which makes an overlayfs lower directory of them, and commit the result to the
//! `store`. `view` reads a stack of such directories without mounting it.
//!
//! | Module | Also has |
//! |---|---|
//! | `reference`, `digest` | the names of images and of their parts |
//! | `image` | one that is in the store |
//! | `archive`, `attributes` | a tar stream, and what it says of each file |
//! | `credentials` | what proves to a registry who is pulling |
//! | `progress` | reports, for whoever draws the bars |

mod archive;
mod attributes;
mod credentials;
mod digest;
mod error;
mod image;
mod import;
mod layer;
mod manifest;
mod progress;
mod pull;
mod reference;
mod registry;
mod store;
mod view;

pub use credentials::Credentials;
pub use error::{Error, Result};
pub use image::{Config, Image};
pub use progress::Progress;
pub use reference::Reference;
pub use registry::Mirror;
pub use registry::user::User;
pub use store::{Lease, Removed, Store};
pub use view::MergedView;
