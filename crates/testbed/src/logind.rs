//! A private D-Bus, and a stand-in for systemd-logind on it.

use std::io::{BufRead, BufReader, PipeReader};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::StreamExt;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;
use zbus::connection::Builder;
use zbus::message::Type;
use zbus::{Connection, Fd, Message, Variant};

use crate::require_tool;

const PATH: &str = "/org/freedesktop/login1";
const INTERFACE: &str = "org.freedesktop.login1.Manager";

/// A real `dbus-daemon` that starts no service. It is killed when dropped.
pub struct Bus {
    daemon: Child,
    _config: NamedTempFile,
}

impl Bus {
    pub fn start(socket: &Path) -> Self {
        let config = NamedTempFile::new().expect("make a file");
        let policy = r#"<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>"#;
        let text = format!("<busconfig><listen>{}</listen>{policy}</busconfig>", Self::address(socket));
        std::fs::write(&config, text).expect("write the bus's configuration");
        std::fs::create_dir_all(socket.parent().expect("a directory")).expect("make the socket's directory");
        let mut command = Command::new(require_tool("dbus-daemon", "dbus-daemon"));
        command.args(["--nofork", "--print-address", "--config-file"]).arg(config.path());
        let mut daemon = command.stdout(Stdio::piped()).spawn().expect("start dbus-daemon");
        let printed = BufReader::new(daemon.stdout.take().expect("a pipe")).lines().next();
        assert!(printed.is_some(), "dbus-daemon did not start");
        Self { daemon, _config: config }
    }

    pub fn address(socket: &Path) -> String {
        format!("unix:path={}", socket.display())
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

/// What the stand-in answers with.
#[derive(Default)]
pub struct LogindState {
    pub is_preparing: bool,
    /// How often it has been asked for that.
    pub times_asked: usize,
    pub longest_delay: Duration,
    /// Where it finds a new `InhibitDelayMaxSec` when systemd is asked to send it SIGHUP.
    pub drop_in: Option<PathBuf>,
    /// The other end of each lock that it has granted.
    pub locks: Vec<PipeReader>,
}

/// It also answers for systemd. It has a thread of its own, so use it outside any async runtime.
pub struct Logind {
    connection: Connection,
    state: Arc<Mutex<LogindState>>,
    /// Like logind it does one thing at a time, so no answer comes between a change and its signal.
    turn: Arc<tokio::sync::Mutex<()>>,
    threads: Runtime,
}

impl Logind {
    pub fn start(socket: &Path, state: LogindState) -> Self {
        let threads = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let (threads, state) = (threads.expect("start a thread"), Arc::new(Mutex::new(state)));
        let named =
            Builder::address(&*Bus::address(socket)).name("org.freedesktop.systemd1").name("org.freedesktop.login1");
        let mut messages = threads.block_on(named.build_message_stream()).expect("join the bus");
        let connection = Connection::from(&messages);
        let turn = Arc::new(tokio::sync::Mutex::new(()));
        let (replier, shared, turns) = (connection.clone(), state.clone(), turn.clone());
        threads.spawn(async move {
            while let Some(Ok(message)) = messages.next().await {
                if message.message_type() == Type::MethodCall {
                    let _turn = turns.lock().await;
                    let answer = shared.lock().expect("the state").answer(&message).expect("a well-formed call");
                    let _ = replier.send(&answer).await;
                }
            }
        });
        Self { connection, state, turn, threads }
    }

    pub fn state(&self) -> MutexGuard<'_, LogindState> {
        self.state.lock().expect("the state")
    }

    /// Announces a shutdown, or its cancellation.
    pub fn prepare_for_shutdown(&self, is_preparing: bool) {
        let _turn = self.turn.blocking_lock();
        self.state().is_preparing = is_preparing;
        let signal = self.connection.emit_signal(None::<&str>, PATH, INTERFACE, "PrepareForShutdown", &is_preparing);
        self.threads.block_on(signal).expect("send a signal");
    }

    /// Has a client that is not logind send that signal straight to each other client, and waits until the bus has it.
    pub fn announce_as_a_stranger(&self, socket: &Path) {
        let sent: zbus::Result<_> = self.threads.block_on(async {
            let stranger = Builder::address(&*Bus::address(socket)).build().await?;
            let bus = Some("org.freedesktop.DBus");
            let names = async || stranger.call_method(bus, "/", bus, "ListNames", &()).await;
            for name in names().await?.body().deserialize::<Vec<String>>()?.iter().filter(|name| name.starts_with(':'))
            {
                stranger.emit_signal(Some(&**name), PATH, INTERFACE, "PrepareForShutdown", &true).await?;
            }
            names().await
        });
        sent.expect("send the signals");
    }

    /// For each lock that it has granted, whether that is still held.
    pub fn locks(&self) -> Vec<bool> {
        self.state().locks.iter().map(is_held).collect()
    }
}

fn is_held(lock: &PipeReader) -> bool {
    poll(&mut [PollFd::new(lock, PollFlags::IN)], Some(&Timespec::default())).expect("poll a pipe") == 0
}

impl LogindState {
    fn answer(&mut self, call: &Message) -> zbus::Result<Message> {
        let (header, body) = (call.header(), call.body());
        let (reply, refusal) = (Message::method_return(&header), |name| Message::error(&header, name).build(&""));
        match header.member().map(|member| member.as_str()) {
            Some("Get") => match body.deserialize()? {
                (INTERFACE, "PreparingForShutdown") => {
                    self.times_asked += 1;
                    reply.build(&Variant::from(self.is_preparing))
                }
                (INTERFACE, "InhibitDelayMaxUSec") => {
                    reply.build(&Variant::from(self.longest_delay.as_micros() as u64))
                }
                _ => refusal("org.freedesktop.DBus.Error.UnknownProperty"),
            },
            Some("Inhibit") if self.is_preparing => refusal("org.freedesktop.login1.OperationInProgress"),
            Some("Inhibit") => {
                let (what, _, _, mode): (&str, &str, &str, &str) = body.deserialize()?;
                assert_eq!((what, mode), ("shutdown", "delay"));
                let (ours, theirs) = std::io::pipe()?;
                self.locks.push(ours);
                reply.build(&Fd::from(OwnedFd::from(theirs)))
            }
            Some("KillUnit") => {
                assert_eq!(body.deserialize::<(&str, &str, i32)>()?, ("systemd-logind.service", "main", 1));
                let text =
                    self.drop_in.as_ref().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
                if let Some((_, seconds)) = text.split_once("\n[Login]\nInhibitDelayMaxSec=") {
                    self.longest_delay = Duration::from_secs(seconds.trim().parse().expect("a number of seconds"));
                }
                reply.build(&())
            }
            _ => refusal("org.freedesktop.DBus.Error.UnknownMethod"),
        }
    }
}
