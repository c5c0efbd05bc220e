//! A small CSI driver for tests. Its volumes are folders and image files in a store, which several nodes can share.
//!
//! ```text
//! STORE/volumes/HANDLE         a volume, made when it is first used; a block volume is HANDLE.img
//! STORE/attached/HANDLE        a link that names the node of a volume that only one may have
//! STORE/calls                  a line of JSON for each call about a volume
//! STORE/faults/HANDLE.CALL     makes that call `hang` until the file goes, `fail`, `lie` or `crash`
//! ```
//!
//! It announces itself, serves the `node` calls, and with a kubeconfig is its own `attacher`. It provisions nothing.

mod attacher;
mod node;

use std::error::Error;
use std::fs;
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use minke_grpc::{Router, listen, serve};
use minke_plugins::protocol::{GET_INFO, NOTIFY_REGISTRATION_STATUS, PluginInfo};
pub use node::loop_device;

pub type Failure = Box<dyn Error + Send + Sync>;

/// A CSI driver for tests, whose volumes are folders and image files
#[derive(Clone, Parser)]
pub struct Options {
    #[arg(long, default_value = "folders.minke.test")]
    pub name: String,
    /// The node's name
    #[arg(long, env = "NODE_NAME")]
    pub node: String,
    /// The node's --root-dir, at the same path and with Bidirectional propagation if this is a pod
    #[arg(long, default_value = "/var/lib/kubelet")]
    pub root_dir: PathBuf,
    /// Holds the volumes
    #[arg(long)]
    pub store: PathBuf,
    /// Attaches volumes, as a user who may read PersistentVolumes, and read and patch VolumeAttachments and their status
    #[arg(long)]
    pub kubeconfig: Option<PathBuf>,
    /// Any of stage, stats, expand, multi-writer and mount-group
    #[arg(long, value_delimiter = ',', default_value = "stage,stats,expand,multi-writer")]
    pub can: Vec<String>,
}

/// It returns `Ok` when it is told to crash, and leaves its sockets as a crash would.
pub async fn run(options: Options) -> Result<(), Failure> {
    let home = options.root_dir.join("plugins").join(&options.name);
    let [volumes, attached, faults] = ["volumes", "attached", "faults"].map(|name| options.store.join(name));
    [&home, &volumes, &attached, &faults].into_iter().try_for_each(fs::create_dir_all)?;
    let info = PluginInfo {
        kind: minke_csi::PLUGIN_KIND.into(),
        name: options.name.clone(),
        endpoint: home.join("csi.sock").display().to_string(),
        supported_versions: vec!["1.0.0".into()],
    };
    let driver = Arc::new(node::Driver::new(options.clone()));
    let calls = serve(listen(info.endpoint.as_ref())?, Arc::new(node::router(driver.clone())), pending());
    let registration = Router::new(Arc::new(info))
        .on(GET_INFO, |info, ()| async move { Ok(PluginInfo::clone(&info)) })
        .on(NOTIFY_REGISTRATION_STATUS, |info, status| async move {
            if !status.plugin_registered {
                eprintln!("{} is not registered: {}", info.name, status.error);
            }
            Ok(())
        });
    let socket = options.root_dir.join(minke_plugins::DIRECTORY).join(format!("{}-reg.sock", options.name));
    tokio::select! {
        _ = calls => Ok(()),
        _ = serve(listen(&socket)?, Arc::new(registration), pending()) => Ok(()),
        () = driver.crashed.cancelled() => Ok(()),
        Err(error) = attacher::run(&options) => Err(error),
    }
}
