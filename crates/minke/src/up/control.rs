//! The root-only socket of `minke up`. A client sends one word on a line, and reads the answer up to the end.
//!
//! | Word | Answer |
//! |---|---|
//! | `status` | a [`Report`], as JSON |
//! | `down` | `stopped` once the pods have; the process then ends |
//! | `exit` | none; the process ends, and its pods go on |

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use minke_model::Json;
use minke_store::Store;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::tenancy::state_directory;
use crate::control_plane::Charter;
use crate::daemon::Socket;
use crate::layout::Layout;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// After an error such as running out of descriptors, which would otherwise come again at once.
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);
const MAX_WORD_BYTES: u64 = 16;
const STOPPED: &[u8] = b"stopped";

/// In the order in which they are reached.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Files,
    Node,
    Registration,
    Namespace,
    Manifests,
    Ready,
    Stopping,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Report {
    pub version: String,
    pub pid: u32,
    pub data: PathBuf,
    /// Why it is not ready, if it is not.
    pub obstacle: Option<String>,
    /// What there is to say of each part, in order.
    pub parts: Vec<(String, String)>,
}

pub(super) struct Cluster {
    pub store: Store,
    pub charter: Charter,
    pub addresses: Vec<SocketAddr>,
}

struct Shared {
    data: PathBuf,
    cluster: OnceLock<Cluster>,
    stage: watch::Sender<Stage>,
    exit: Notify,
    /// The clients that wait for the pods to stop.
    waiting: Mutex<Vec<UnixStream>>,
}

/// Dropping it removes the socket.
pub(super) struct Server {
    shared: Arc<Shared>,
    _serving: (JoinSet<()>, Socket),
}

fn path() -> PathBuf {
    state_directory().join("control.sock")
}

impl Server {
    pub(super) fn start(layout: &Layout) -> Result<Self> {
        let (socket, mut task) = (Socket::bind(&path())?, JoinSet::new());
        let shared = Arc::new(Shared {
            data: layout.root.clone(),
            cluster: OnceLock::new(),
            stage: watch::Sender::new(Stage::Files),
            exit: Notify::new(),
            waiting: Mutex::default(),
        });
        task.spawn(shared.clone().serve(socket.listener()?));
        Ok(Self { shared, _serving: (task, socket) })
    }

    pub(super) fn answer_for(&self, cluster: Cluster) {
        self.shared.cluster.get_or_init(|| cluster);
    }

    pub(super) fn reach(&self, stage: Stage) {
        self.shared.stage.send_modify(|known| *known = if stage > *known { stage } else { *known });
    }

    pub(super) async fn asked_to_exit(&self) {
        self.shared.exit.notified().await;
    }

    /// Waits for a stage, or a later one.
    pub(super) fn reached(&self, wanted: Stage) -> impl Future<Output = ()> + use<> {
        let mut stage = self.shared.stage.subscribe();
        async move { drop(stage.wait_for(|stage| *stage >= wanted).await) }
    }

    pub(super) async fn confirm_down(&self) {
        let waiting = std::mem::take(&mut *self.shared.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        for mut client in waiting {
            // One that has hung up finds out for itself.
            let _ = client.write_all(STOPPED).await;
            hold_until_the_end(client);
        }
    }
}

/// The client then reads the end of its answer only when this process has ended, however long its disk keeps it, and so
/// finds the locks free.
fn hold_until_the_end(client: UnixStream) {
    std::mem::forget(client);
}

impl Shared {
    /// One at a time: only root can connect, and no answer has to be waited for here.
    async fn serve(self: Arc<Self>, listener: UnixListener) {
        loop {
            match listener.accept().await {
                Ok((client, _)) => drop(timeout(TIME_LIMIT, self.converse(client)).await),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            }
        }
    }

    async fn converse(&self, mut client: UnixStream) -> Result<()> {
        let mut word = String::new();
        BufReader::new((&mut client).take(MAX_WORD_BYTES)).read_line(&mut word).await?;
        match word.trim() {
            "status" => client.write_all(&serde_json::to_vec(&self.report())?).await?,
            "down" => {
                self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(client);
                self.stage.send_replace(Stage::Stopping);
            }
            "exit" => {
                hold_until_the_end(client);
                self.exit.notify_one();
            }
            _ => {}
        }
        Ok(())
    }

    fn report(&self) -> Report {
        let (node_trouble, parts) = self.cluster.get().map(Cluster::describe).unwrap_or_default();
        let obstacle = match *self.stage.borrow() {
            Stage::Files => Some("it is opening its store, and adopting its pods".into()),
            Stage::Node | Stage::Registration => node_trouble.or(Some("its node is starting".into())),
            Stage::Namespace => Some("the namespace default has no service account yet".into()),
            Stage::Manifests => Some("it is applying its manifests".into()),
            Stage::Ready => node_trouble,
            Stage::Stopping => Some("it is stopping its pods".into()),
        };
        let (version, pid) = (env!("CARGO_PKG_VERSION").into(), std::process::id());
        Report { version, pid, data: self.data.clone(), obstacle, parts }
    }
}

impl Cluster {
    /// Why the node is not ready, if it is not, and the report's parts.
    fn describe(&self) -> (Option<String>, Vec<(String, String)>) {
        let Charter { node_name, pod_range, service_range, .. } = &self.charter;
        let node = self.store.read("nodes", "", node_name).unwrap_or_default();
        let trouble = match node.condition("Ready") {
            ready if ready["status"] == "True" => None,
            ready if ready.is_null() => Some("its Node is not registered".into()),
            ready => Some(format!("its node is not ready: {}", ready["message"].text())),
        };
        let holding = node["status"]["conditions"].items().iter().filter(|condition| condition["status"] == "True");
        let address = node["status"]["addresses"][0]["address"].as_str();
        let node = [node_name.as_str()].into_iter().chain(address).chain(holding.map(|it| it["type"].text()));
        let mut phases = BTreeMap::<String, usize>::new();
        for pod in self.store.list("pods", "") {
            *phases.entry(pod.value()["status"]["phase"].text().into()).or_default() += 1;
        }
        let parts = [
            ("API", self.addresses.iter().map(|address| format!("https://{address}")).collect()),
            ("Node", node.map(String::from).collect()),
            ("Pods", phases.iter().map(|(phase, count)| format!("{count} {phase}")).collect()),
            ("Ranges", vec![format!("{pod_range} for pods"), format!("{service_range} for Services")]),
        ];
        let text = |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
        let failure = self.store.failure().map(|error| ("Trouble".into(), format!("the last write failed: {error}")));
        (trouble, parts.map(|(name, items)| (name.into(), text(items))).into_iter().chain(failure).collect())
    }
}

/// The id of the process that serves, if one does. It is 0 for one in another PID namespace.
pub(crate) fn running() -> Option<i32> {
    let stream = std::os::unix::net::UnixStream::connect(path()).ok()?;
    Some(rustix::net::sockopt::socket_peercred(&stream).map_or(0, |peer| peer.pid.as_raw_pid()))
}

/// `None` if nothing serves.
pub(crate) fn status() -> Result<Option<Report>> {
    let answer = ask("status", Some(TIME_LIMIT))?;
    if answer.is_empty() {
        Ok(None)
    } else {
        serde_json::from_slice(&answer).context("reading the answer of `minke up`")
    }
}

/// Returns whether a running `minke up` has stopped its pods. That has its own time limit.
pub(crate) fn down() -> Result<bool> {
    Ok(status()?.is_some() && ask("down", None)? == STOPPED)
}

pub(crate) fn exit() -> Result<()> {
    ask("exit", Some(TIME_LIMIT)).map(drop)
}

/// The answer is empty if nothing serves, or if that ends first.
fn ask(word: &str, limit: Option<Duration>) -> Result<Vec<u8>> {
    use std::io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, WouldBlock};
    let mut answer = Vec::new();
    let asked = std::os::unix::net::UnixStream::connect(path()).and_then(|mut stream| {
        stream.set_read_timeout(limit)?;
        stream.write_all(format!("{word}\n").as_bytes())?;
        stream.read_to_end(&mut answer)
    });
    match asked.as_ref().map_err(std::io::Error::kind) {
        Ok(_) | Err(NotFound | ConnectionRefused | ConnectionReset | BrokenPipe) => Ok(answer),
        Err(WouldBlock) => anyhow::bail!("`minke up`, process {}, does not answer", running().unwrap_or(0)),
        Err(_) => asked.map(|_| answer).with_context(|| format!("asking at {}", path().display())),
    }
}
