//! Finds the plugins that announce themselves by a socket in one directory, and registers them.
//!
//! The `registry` follows the `sockets` there. Each has a task of its own for its `registration`, so a plugin that
//! hangs holds up no other. That asks the plugin what it is, by the `protocol`, and gives it to its kind's [`Handler`].

pub mod protocol;
mod registration;
mod registry;
mod sockets;

use std::path::PathBuf;

use async_trait::async_trait;
pub use registry::Registry;

/// Under the node's root directory.
pub const DIRECTORY: &str = "plugins_registry";

/// What a plugin has said of itself. None of it has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plugin {
    pub name: String,
    /// The socket of its own service.
    pub endpoint: PathBuf,
    pub versions: Vec<String>,
    /// The socket that announces it. During a rolling update two of them have one name.
    pub socket: PathBuf,
}

/// Takes the plugins of one kind.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// The plugin is told of an error, and is tried again later. The future is dropped if the socket goes.
    async fn register(&self, plugin: &Plugin) -> Result<(), String>;

    /// Follows each `register` that succeeded, once that socket has gone or been replaced.
    fn deregister(&self, plugin: &Plugin);
}
