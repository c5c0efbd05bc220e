//! Calls to one driver. Every error names it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use minke_grpc::{Call, Channel, Code, describe};
use minke_plugins::Plugin;
use prost::Message;

use crate::protocol::{AccessMode, Capability, GET_CAPABILITIES, GET_INFO, NodeInfo};

const CALL_LIMIT: Duration = Duration::from_secs(120);
const MAX_MESSAGE_CHARS: usize = 1024;

pub struct Driver {
    pub name: String,
    /// What it said of this node when it registered.
    pub info: NodeInfo,
    /// The socket that announces it.
    pub(crate) socket: PathBuf,
    endpoint: PathBuf,
}

#[derive(Debug)]
pub struct Error {
    pub code: Code,
    message: String,
}

pub struct Capabilities(Vec<i32>);

impl Driver {
    pub(crate) async fn introduce(plugin: &Plugin) -> Result<Self, Error> {
        let Plugin { name, endpoint, socket, .. } = plugin.clone();
        let driver = Self { name, info: NodeInfo::default(), socket, endpoint };
        Ok(Self { info: driver.call(GET_INFO, &()).await?, ..driver })
    }

    /// Each has a connection of its own: calls are rare, and one that hangs then has nothing to hold up.
    pub async fn call<I: Message, O: Message + Default>(&self, call: Call<I, O>, request: &I) -> Result<O, Error> {
        let name = Path::new(call.path).file_name().unwrap_or_default().display();
        Channel::new("it", &self.endpoint).call(call, request, CALL_LIMIT).await.map_err(|status| {
            let (code, said) = (status.code(), String::from_iter(describe(&status).chars().take(MAX_MESSAGE_CHARS)));
            let message =
                format!("{name} of the CSI driver {} failed: rpc error: code = {code:?} desc = {said}", self.name);
            Error { code, message }
        })
    }

    /// They are not kept, since a driver can be replaced behind the socket that announces it.
    pub async fn capabilities(&self) -> Result<Capabilities, Error> {
        let list = self.call(GET_CAPABILITIES, &()).await?;
        Ok(Capabilities(list.capabilities.into_iter().filter_map(|each| each.rpc).collect()))
    }
}

impl Capabilities {
    pub fn has(&self, capability: Capability) -> bool {
        self.0.contains(&capability.into())
    }

    /// For one of Kubernetes' access modes.
    pub fn access_mode(&self, mode: &str) -> AccessMode {
        match mode {
            "ReadOnlyMany" => AccessMode::MultiNodeReaderOnly,
            "ReadWriteMany" => AccessMode::MultiNodeMultiWriter,
            _ if !self.has(Capability::SingleNodeMultiWriter) => AccessMode::SingleNodeWriter,
            "ReadWriteOncePod" => AccessMode::SingleNodeSingleWriter,
            _ => AccessMode::SingleNodeMultiWriter,
        }
    }
}

impl Error {
    /// Whether the call is over, and has failed. After any other error the driver may yet do what it was asked.
    pub fn is_final(&self) -> bool {
        use Code::{Aborted, Cancelled, DeadlineExceeded, ResourceExhausted, Unavailable};
        !matches!(self.code, Aborted | Cancelled | DeadlineExceeded | ResourceExhausted | Unavailable)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.message
    }
}
