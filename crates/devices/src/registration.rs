//! The two ways in which a plugin announces itself: by a call at the node's socket, or through the plugin registry.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use minke_grpc::{Router, Status};
use minke_model::formats::is_extended_resource;
use minke_plugins::{Handler, Plugin};
use tokio::net::{UnixListener, UnixStream};

use crate::protocol::{REGISTER, Registration, VERSION};
use crate::{Devices, checkpoint, excerpt, plugin};

pub(crate) const SOCKET: &str = "kubelet.sock";

struct ByRegistry(Arc<Devices>);

impl Devices {
    /// Takes registrations at the node's socket. It returns only if it cannot.
    pub async fn serve_plugins(self: Arc<Self>) {
        let directory = &self.config.plugin_directory;
        if self.config.yields && UnixStream::connect(directory.join(SOCKET)).await.is_ok() {
            return tracing::info!(
                "another node has this machine's device plugins: it serves in {}",
                directory.display()
            );
        }
        match listen_anew(directory) {
            Ok(listener) => {
                let router = Router::new(self.clone()).on(REGISTER, register);
                minke_grpc::serve(listener, Arc::new(router), std::future::pending()).await;
            }
            Err(error) => (self.warn)(format!("no device plugin can register in {}: {error}", directory.display())),
        }
    }

    /// For the registry's plugins of the type `DevicePlugin`.
    pub fn handler(self: Arc<Self>) -> Arc<dyn Handler> {
        Arc::new(ByRegistry(self))
    }
}

/// A plugin registers again when its own socket goes, or when the node's is made.
fn listen_anew(directory: &Path) -> io::Result<UnixListener> {
    DirBuilder::new().recursive(true).mode(0o750).create(directory)?;
    for socket in sockets(directory) {
        // Its plugin may have removed it first.
        let _ = fs::remove_file(socket);
    }
    minke_grpc::listen(&directory.join(SOCKET))
}

/// Removes what a node that `yields` has left in the plugins' directory, and the directory if nothing else is there.
pub fn vacate(directory: &Path) {
    if directory.join(checkpoint::FILE).exists() {
        return;
    }
    let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    let is_stale = |socket: &PathBuf| std::os::unix::net::UnixStream::connect(socket).is_err_and(is_refused);
    // Whatever stays is another's.
    sockets(directory).into_iter().filter(is_stale).for_each(|socket| drop(fs::remove_file(socket)));
    let _ = directory.ancestors().take(2).try_for_each(fs::remove_dir);
}

fn sockets(directory: &Path) -> Vec<PathBuf> {
    let is_socket = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_socket());
    fs::read_dir(directory).into_iter().flatten().flatten().filter(is_socket).map(|entry| entry.path()).collect()
}

async fn register(devices: Arc<Devices>, request: Registration) -> Result<(), Status> {
    let Registration { version, endpoint, resource } = request;
    let attempt = async {
        check(&resource, &[version])?;
        let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir | Component::RootDir);
        let name = Path::new(endpoint.trim_start_matches('/'));
        if name.file_name().is_none() || !name.components().all(is_plain) {
            return Err(format!("its endpoint {:?} is not a socket in the plugins' directory", excerpt(&endpoint)));
        }
        plugin::connect(&devices, &resource, &devices.config.plugin_directory.join(name)).await
    };
    attempt.await.map_err(|cause| {
        let message = format!("the device plugin of {:?} is not registered: {cause}", excerpt(&resource));
        (devices.warn)(message.clone());
        Status::unknown(message)
    })
}

fn check(resource: &str, versions: &[String]) -> Result<(), String> {
    if !versions.iter().any(|version| version == VERSION) {
        return Err(format!("it speaks {:?}, and the node only {VERSION}", excerpt(&versions.join(", "))));
    }
    match is_extended_resource(resource) {
        true => Ok(()),
        false => Err("a resource's name must be DOMAIN/NAME, with a domain outside kubernetes.io".into()),
    }
}

#[async_trait]
impl Handler for ByRegistry {
    async fn register(&self, plugin: &Plugin) -> Result<(), String> {
        check(&plugin.name, &plugin.versions)?;
        plugin::connect(&self.0, &plugin.name, &plugin.endpoint).await
    }

    fn deregister(&self, plugin: &Plugin) {
        plugin::disconnect(&self.0, &plugin.name, &plugin.endpoint);
    }
}
