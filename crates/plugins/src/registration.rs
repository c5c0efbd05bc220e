//! One socket's plugin, from the socket's making until it goes.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use minke_grpc::{Channel, describe};
use tokio::net::UnixStream;
use tokio::time::sleep;

use crate::protocol::{GET_INFO, NOTIFY_REGISTRATION_STATUS, PluginInfo, RegistrationStatus};
use crate::{Handler, Plugin, Registry};

const CALL_LIMIT: Duration = Duration::from_secs(10);
/// A socket shows a moment before its plugin listens.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const FIRST_PAUSE_AFTER_A_FAULT: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// Nothing can begin to listen on a socket whose maker has died, so from this pause on it is left alone.
const STALE_AFTER: Duration = Duration::from_secs(15);
const MAX_WARNING_CHARS: usize = 1024;

enum Failure {
    NobodyListens,
    /// It would be the same the next time.
    Refused(String),
    Fault(String),
}

/// Deregisters when it is dropped.
struct Registered {
    handler: Arc<dyn Handler>,
    plugin: Plugin,
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.handler.deregister(&self.plugin);
    }
}

/// To be dropped when the socket goes.
pub(crate) async fn run(registry: Arc<Registry>, socket: PathBuf) {
    let warn = |text: &str| (registry.warn)(text.chars().take(MAX_WARNING_CHARS).collect());
    let (mut pause, mut told) = (FIRST_PAUSE, String::new());
    let _registered = loop {
        match try_once(&registry, &socket).await {
            Ok(registered) => break registered,
            Err(Failure::NobodyListens) if pause >= STALE_AFTER => return,
            Err(Failure::NobodyListens) => {}
            Err(Failure::Refused(why)) => return warn(&why),
            Err(Failure::Fault(why)) => {
                if why != told {
                    warn(&why);
                }
                (pause, told) = (pause.max(FIRST_PAUSE_AFTER_A_FAULT), why);
            }
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    };
    std::future::pending().await
}

async fn try_once(registry: &Registry, socket: &Path) -> Result<Registered, Failure> {
    let (channel, place) = (Channel::new("the plugin", socket), socket.display());
    let PluginInfo { kind, name, endpoint, supported_versions } = match channel.call(GET_INFO, &(), CALL_LIMIT).await {
        Ok(info) => info,
        Err(_) if is_deaf(socket).await => return Err(Failure::NobodyListens),
        Err(status) => {
            return Err(Failure::Fault(format!(
                "the plugin at {place} does not say what it is: {}",
                describe(&status)
            )));
        }
    };
    let not_registered = |why: &str| format!("the plugin {name:?} at {place} is not registered: {why}");
    let notify = async |error: Option<&str>| {
        let status = RegistrationStatus { plugin_registered: error.is_none(), error: error.unwrap_or_default().into() };
        channel.call(NOTIFY_REGISTRATION_STATUS, &status, CALL_LIMIT).await
    };
    let Some(handler) = registry.handlers.get(&*kind).cloned() else {
        let why = match &*kind {
            "DRAPlugin" => "it is a DRAPlugin, and minke does not support dynamic resource allocation".into(),
            _ => format!("minke does not support plugins of the type {kind:?}"),
        };
        let _ = notify(Some(&why)).await;
        return Err(Failure::Refused(not_registered(&why)));
    };
    let endpoint = match endpoint.strip_prefix("unix://").unwrap_or(&endpoint) {
        "" => socket.into(),
        path => path.into(),
    };
    let plugin = Plugin { name: name.clone(), endpoint, versions: supported_versions, socket: socket.into() };
    if let Err(why) = handler.register(&plugin).await {
        let _ = notify(Some(&why)).await;
        return Err(Failure::Fault(not_registered(&why)));
    }
    let registered = Registered { handler, plugin };
    match notify(None).await {
        Ok(()) => Ok(registered),
        Err(status) => Err(Failure::Fault(not_registered(&format!("it cannot be told so: {}", describe(&status))))),
    }
}

async fn is_deaf(socket: &Path) -> bool {
    let is_refusal = |kind| matches!(kind, ErrorKind::ConnectionRefused | ErrorKind::NotFound);
    UnixStream::connect(socket).await.is_err_and(|error| is_refusal(error.kind()))
}
