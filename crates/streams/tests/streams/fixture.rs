//! The server under test, and what stands in for containers.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use minke_streams::{Backend, Failure, Limits, Request, Server, Stdio, Wanted};
use minke_testbed::{patience, wait_until};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// The backend refuses it without trying.
pub(crate) const CLOSED_PORT: u16 = 1;

pub(crate) struct Node {
    pub(crate) server: Server,
    pub(crate) backend: Arc<Scripted>,
    _runtime: tokio::runtime::Runtime,
}

impl Node {
    pub(crate) fn start() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits { setup: 2 * patience(), stall: 2 * patience(), ..Limits::default() };
        change(&mut limits);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let (server, backend) = (Server::with_limits(listener, limits).unwrap(), Arc::new(Scripted::default()));
        let (serving, shared) = (server.clone(), backend.clone());
        runtime.spawn(async move { serving.serve(shared).await });
        Self { server, backend, _runtime: runtime }
    }

    /// `streams` has a letter for each that is wanted: `i`, `o`, `e` and `t`.
    pub(crate) fn exec(&self, command: &str, streams: &str) -> String {
        let command = command.split(' ').map(String::from).collect();
        self.server.url(Request::Exec { container: "box".into(), command, wanted: wanted(streams) }).unwrap()
    }

    pub(crate) fn forward(&self, ports: &[u16]) -> String {
        self.server.url(Request::PortForward { sandbox: "pod".into(), ports: ports.to_vec() }).unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for_commands(&self, count: usize) {
        wait_until(&format!("{count} commands to be running"), || self.backend.running.load(SeqCst) == count);
    }
}

pub(crate) fn wanted(streams: &str) -> Wanted {
    let [stdin, stdout, stderr, tty] = ['i', 'o', 'e', 't'].map(|letter| streams.contains(letter));
    Wanted { stdin, stdout, stderr, tty }
}

#[derive(Default)]
pub(crate) struct Scripted {
    running: AtomicUsize,
    /// What `sponge` last read.
    pub(crate) absorbed: Mutex<Vec<u8>>,
    pub(crate) flooded: AtomicUsize,
}

struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

#[async_trait]
impl Backend for Scripted {
    async fn exec(&self, _: &str, command: &[String], stdio: Stdio) -> Result<i32, Failure> {
        self.running.fetch_add(1, SeqCst);
        let _running = Running(&self.running);
        let Stdio { stdin, mut stdout, stderr, terminal } = stdio;
        match command[0].as_str() {
            "exit" => return Ok(command[1].parse()?),
            "hang" => std::future::pending().await,
            // Reads all, then writes it back, and its length as an error.
            "sponge" => {
                let mut bytes = Vec::new();
                stdin.unwrap().read_to_end(&mut bytes).await?;
                self.absorbed.lock().unwrap().clone_from(&bytes);
                stdout.unwrap().write_all(&bytes).await?;
                stderr.unwrap().write_all(bytes.len().to_string().as_bytes()).await?;
            }
            "head" => drop(tokio::io::copy(&mut stdin.unwrap().take(command[1].parse()?), &mut stdout.unwrap()).await?),
            "flood" => {
                for _ in 0..FLOOD_BYTES / 4096 {
                    stdout.as_mut().unwrap().write_all(&[0; 4096]).await?;
                    self.flooded.fetch_add(4096, SeqCst);
                }
            }
            "sizes" => {
                let mut sizes = terminal.unwrap();
                while sizes.changed().await.is_ok() {
                    let size = sizes.borrow_and_update().unwrap();
                    stdout.as_mut().unwrap().write_all(format!("{}x{}", size.columns, size.rows).as_bytes()).await?;
                }
            }
            other => return Err(format!("{other} is not installed").into()),
        }
        Ok(0)
    }

    async fn attach(&self, container: &str, stdio: Stdio) -> Result<(), Failure> {
        Ok(stdio.stdout.ok_or("it has stopped")?.write_all(container.as_bytes()).await?)
    }

    async fn connect(&self, _: &str, port: u16) -> Result<tokio::net::TcpStream, Failure> {
        if port == CLOSED_PORT {
            return Err("connection refused".into());
        }
        Ok(tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?)
    }
}

/// More than all the buffers of the kernel on the way.
pub(crate) const FLOOD_BYTES: usize = 256 << 20;

pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A server in the pod.
pub(crate) fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub(crate) fn accept(listener: &TcpListener) -> TcpStream {
    patient(listener.accept().unwrap().0)
}

fn patient(socket: TcpStream) -> TcpStream {
    socket.set_read_timeout(Some(patience())).unwrap();
    socket.set_write_timeout(Some(patience())).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

/// Returns the URL's path too.
pub(crate) fn dial(url: &str) -> (TcpStream, String) {
    let (address, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    (patient(TcpStream::connect(address).unwrap()), format!("/{path}"))
}

/// Returns the head of the response, in lower case.
pub(crate) fn request(method: &str, url: &str, headers: &str) -> (TcpStream, String) {
    let ((mut socket, path), mut head) = (dial(url), String::new());
    socket.write_all(format!("{method} {path} HTTP/1.1\r\nHost: node\r\n{headers}\r\n").as_bytes()).unwrap();
    while !head.ends_with("\r\n\r\n") {
        let mut byte = [0];
        socket.read_exact(&mut byte).unwrap();
        head.push(byte[0].to_ascii_lowercase().into());
    }
    (socket, head)
}
