//! The node's end of the socket. It needs nothing but the node, and costs nothing until somebody asks.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use minke_daemon::Socket;
use minke_node::Node;
use minke_node::explanation::{Explanation, VERSION};
use serde_json::Value;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::choice::choose;
use crate::protocol::{Answer, MAX_QUESTION_BYTES, Question, SOCKET, SOCKET_VARIABLE, TIME_LIMIT};

/// Further clients wait their turn.
const MAX_CLIENTS: usize = 8;
/// After an error such as running out of descriptors, which would otherwise come again at once.
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

/// Dropping it removes the socket.
#[derive(Default)]
pub struct Server {
    node: Arc<OnceLock<Arc<Node>>>,
    _serving: Option<(JoinSet<()>, Socket)>,
}

impl Server {
    /// Call it before there is a node, since one that is slow to start is just when somebody asks. Pods can do without
    /// it, so a failure is only a warning.
    pub fn start() -> Self {
        let path = std::env::var_os(SOCKET_VARIABLE).filter(|path| !path.is_empty());
        Self::at(&path.map_or(SOCKET.into(), PathBuf::from)).unwrap_or_else(|error| {
            tracing::warn!("`minke why` will not work: {error:#}; {SOCKET_VARIABLE} can name another place");
            Self::default()
        })
    }

    fn at(path: &Path) -> Result<Self> {
        let (socket, node, mut task) = (Socket::bind(path)?, Arc::default(), JoinSet::new());
        task.spawn(serve(socket.listener()?, Arc::clone(&node)));
        Ok(Self { node, _serving: Some((task, socket)) })
    }

    /// The first node stands.
    pub fn answer_for(&self, node: Arc<Node>) {
        self.node.get_or_init(|| node);
    }
}

async fn serve(listener: UnixListener, node: Arc<OnceLock<Arc<Node>>>) {
    let mut clients = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if clients.len() < MAX_CLIENTS => match accepted {
                Ok((stream, _)) => drop(clients.spawn(tokio::time::timeout(TIME_LIMIT, converse(stream, node.clone())))),
                Err(error) => {
                    tracing::warn!("cannot accept a client of `minke why`: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
            // A client that hung up or stalled has only itself to tell.
            Some(_) = clients.join_next() => {}
        }
    }
}

async fn converse(mut stream: UnixStream, node: Arc<OnceLock<Arc<Node>>>) -> io::Result<()> {
    let mut line = Vec::new();
    BufReader::new((&mut stream).take(MAX_QUESTION_BYTES)).read_until(b'\n', &mut line).await?;
    // The socket's mode sees to this too, unless somebody has changed it.
    let answer = match stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw() {
        true => explain(&line, node.get().map(Arc::as_ref)),
        false => Err("the node answers only root".into()),
    };
    let answer = answer.map(Box::new).map_or_else(Answer::Error, Answer::Explanation);
    stream.write_all(&serde_json::to_vec(&answer)?).await
}

fn explain(line: &[u8], node: Option<&Node>) -> Result<Explanation, String> {
    let unreadable = |error| format!("the node cannot read the question: {error}");
    let question: Value = serde_json::from_slice(line).map_err(unreadable)?;
    if question["version"] != VERSION {
        return Err(format!(
            "the node is minke {}, and answers in version {VERSION}, not {}: ask with the binary that it runs",
            env!("CARGO_PKG_VERSION"),
            question["version"],
        ));
    }
    let question: Question = serde_json::from_value(question).map_err(unreadable)?;
    let node = node.ok_or("the node is starting, and has yet to hear from its container runtime")?;
    let known = node.known_pods();
    node.explain(&choose(&known, &question)?.uid).ok_or_else(|| format!("the pod {} has just gone", question.pod))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    async fn answer_to(path: &Path, question: &[u8]) -> String {
        let (mut stream, mut answer) = (UnixStream::connect(path).await.unwrap(), String::new());
        stream.write_all(question).await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }

    #[tokio::test]
    async fn the_socket_is_its_owners_alone_and_says_what_is_wrong_with_a_question() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("why.sock");
        // As a node that was killed leaves it.
        drop(UnixListener::bind(&path).unwrap());
        let server = Server::at(&path).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(Server::at(&path).is_err_and(|error| format!("{error:#}").contains("another program serves there")));

        for (question, expected) in [
            ("{\"version\":1,\"pod\":\"web\"}\n", "{\"error\":\"the node is starting"),
            ("{\"version\":2,\"pods\":[]}\n", "answers in version 1, not 2"),
            ("hello\n", "cannot read the question"),
            (&" ".repeat(MAX_QUESTION_BYTES as usize), "cannot read the question"),
        ] {
            let answer = answer_to(&path, question.as_bytes()).await;
            assert!(answer.contains(expected), "{answer}");
        }
        drop(server);
        assert!(!path.exists());
    }

    #[tokio::test(start_paused = true)]
    async fn clients_that_say_nothing_are_hung_up_on_to_make_way() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("why.sock");
        let (_server, began) = (Server::at(&path).unwrap(), tokio::time::Instant::now());
        // These calls do not yield, so no time passes between them.
        let connect = || std::os::unix::net::UnixStream::connect(&path).unwrap();
        let (_silent, last) = ([(); MAX_CLIENTS].map(|()| connect()), connect());
        rustix::io::write(&last, b"\n").unwrap();
        last.set_nonblocking(true).unwrap();
        assert_eq!(UnixStream::from_std(last).unwrap().read_u8().await.unwrap(), b'{');
        assert!(began.elapsed() >= TIME_LIMIT);
    }
}
