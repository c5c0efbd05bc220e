//! Exec, attach and port-forward: hands out the stream server's URLs, and is that server's way to the containers.

mod attach;
mod exec;
mod input;
mod ports;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use minke_cri::{AttachRequest, ExecRequest, PortForwardRequest};
use minke_streams::{Backend, Failure, Output, Request, Server, Stdio, Wanted};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::container::Container;
use crate::error::invalid;
use crate::sandbox::Sandbox;
use crate::service::Index;

pub(crate) struct Streams {
    pods: Arc<Pods>,
    /// Started by the first request, so a runtime that serves no stream opens no port. Its task ends with this.
    server: OnceCell<(Server, JoinSet<()>)>,
}

struct Pods {
    sandboxes: Index<Sandbox>,
    containers: Index<Container>,
}

impl Streams {
    pub(crate) fn new(sandboxes: Index<Sandbox>, containers: Index<Container>) -> Self {
        Self { pods: Arc::new(Pods { sandboxes, containers }), server: OnceCell::new() }
    }

    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        self.pods.clone()
    }

    pub(crate) async fn exec_url(&self, request: &ExecRequest) -> Result<String> {
        let &ExecRequest { stdin, stdout, stderr, tty, .. } = request;
        let (container, command) = (self.running(&request.container_id)?, request.cmd.clone());
        self.url(Request::Exec { container, command, wanted: Wanted { stdin, stdout, stderr, tty } }).await
    }

    pub(crate) async fn attach_url(&self, request: &AttachRequest) -> Result<String> {
        let &AttachRequest { stdin, stdout, stderr, tty, .. } = request;
        let container = self.running(&request.container_id)?;
        self.url(Request::Attach { container, wanted: Wanted { stdin, stdout, stderr, tty } }).await
    }

    pub(crate) async fn port_forward_url(&self, request: &PortForwardRequest) -> Result<String> {
        let sandbox = self.pods.sandboxes.get(&request.pod_sandbox_id)?;
        ensure!(sandbox.is_ready(), "the sandbox has stopped");
        let port = |number: &i32| u16::try_from(*number).map_err(|_| invalid(format!("{number} is not a port")));
        let ports = request.port.iter().map(port).collect::<Result<_>>()?;
        self.url(Request::PortForward { sandbox: sandbox.id.clone(), ports }).await
    }

    /// Returns the whole id.
    fn running(&self, id: &str) -> Result<String> {
        let container = self.pods.containers.get(id)?;
        container.ensure_running().map(|()| container.id.clone())
    }

    async fn url(&self, request: Request) -> Result<String> {
        let start = || async {
            let server = Server::new(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)?;
            let (serving, backend, mut task) = (server.clone(), self.backend(), JoinSet::new());
            task.spawn(async move {
                serving.serve(backend).await;
            });
            anyhow::Ok((server, task))
        };
        let (server, _) = self.server.get_or_try_init(start).await.context("starting the stream server")?;
        server.url(request).map_err(|error| match error {
            minke_streams::Error::Invalid(_) => invalid(error.to_string()),
            _ => error.into(),
        })
    }
}

#[async_trait]
impl Backend for Pods {
    async fn exec(&self, container: &str, command: &[String], stdio: Stdio) -> Result<i32, Failure> {
        exec::serve(&*self.containers.get(container)?, command, stdio).await.map_err(failure)
    }

    async fn attach(&self, container: &str, stdio: Stdio) -> Result<(), Failure> {
        attach::serve(&*self.containers.get(container)?, stdio).await.map_err(failure)
    }

    async fn connect(&self, sandbox: &str, port: u16) -> Result<TcpStream, Failure> {
        ports::connect(&*self.sandboxes.get(sandbox)?, port).await.map_err(failure)
    }
}

fn failure(error: anyhow::Error) -> Failure {
    format!("{error:#}").into()
}

/// An output that the client did not ask for is still read.
fn or_discard(output: Option<Output>) -> Output {
    output.unwrap_or_else(|| Box::new(tokio::io::sink()))
}
