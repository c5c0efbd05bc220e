//! A server with a scripted runtime behind it.

mod calls;
mod frames;
mod scripted;

use std::path::PathBuf;
use std::sync::Arc;

use minke_cri_grpc::{Client, serve};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::scripted::Scripted;

struct Served {
    runtime: Arc<Scripted>,
    client: Client,
    socket: PathBuf,
    stop: CancellationToken,
    server: JoinHandle<()>,
    _directory: TempDir,
}

impl Served {
    async fn start() -> Self {
        let (directory, runtime, stop) =
            (tempfile::tempdir().unwrap(), Arc::new(Scripted::new()), CancellationToken::new());
        let socket = directory.path().join("cri.sock");
        let server =
            tokio::spawn(serve(UnixListener::bind(&socket).unwrap(), runtime.clone(), stop.clone().cancelled_owned()));
        let client = Client::connect(socket.to_str().unwrap(), "").await.unwrap();
        Self { runtime, client, socket, stop, server, _directory: directory }
    }
}
