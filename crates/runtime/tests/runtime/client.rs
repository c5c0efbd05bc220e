//! The client's side of an exec or an attach.

use minke_streams::{Input, Output, Stdio, TerminalSize};
use minke_testbed::patience;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::harness::{Daemon, sh};

pub(crate) struct Client<'a> {
    daemon: &'a Daemon,
    stdin: Option<DuplexStream>,
    stdout: DuplexStream,
    stderr: DuplexStream,
    sizes: watch::Sender<Option<TerminalSize>>,
    session: JoinHandle<Result<i32, String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum With {
    Output,
    Input,
    /// Of 100 columns and 30 rows.
    Terminal,
}

/// What was left to read, and the exit code or the failure.
#[derive(Debug, PartialEq)]
pub(crate) struct Ending(pub(crate) String, pub(crate) String, pub(crate) Result<i32, String>);

impl<'a> Client<'a> {
    pub(crate) fn exec(daemon: &'a Daemon, id: &str, script: &str, with: With) -> Self {
        Self::open(daemon, id, Some(sh(script)), with)
    }

    pub(crate) fn attach(daemon: &'a Daemon, id: &str, with: With) -> Self {
        Self::open(daemon, id, None, with)
    }

    fn open(daemon: &'a Daemon, id: &str, command: Option<Vec<String>>, with: With) -> Self {
        let [(stdin, input), (stdout, output), (stderr, errors)] = [(); 3].map(|()| duplex(64 << 10));
        let sizes = watch::Sender::new(Some(TerminalSize { columns: 100, rows: 30 }));
        let stdio = Stdio {
            stdin: (with != With::Output).then(|| Box::new(input) as Input),
            stdout: Some(Box::new(output)),
            stderr: (with != With::Terminal).then(|| Box::new(errors) as Output),
            terminal: (with == With::Terminal).then(|| sizes.subscribe()),
        };
        let (backend, id) = (daemon.cri.streams(), id.to_owned());
        let session = daemon.tasks.spawn(async move {
            let ended = match command {
                Some(command) => backend.exec(&id, &command, stdio).await,
                None => backend.attach(&id, stdio).await.map(|()| 0),
            };
            ended.map_err(|failure| failure.to_string())
        });
        Self { daemon, stdin: Some(stdin), stdout, stderr, sizes, session }
    }

    pub(crate) fn send(&mut self, text: &str) -> &mut Self {
        self.daemon.wait(self.stdin.as_mut().unwrap().write_all(text.as_bytes())).unwrap();
        self
    }

    pub(crate) fn close_input(&mut self) -> &mut Self {
        self.stdin = None;
        self
    }

    pub(crate) fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.sizes.send_replace(Some(TerminalSize { columns, rows }));
        self
    }

    /// Reads stdout up to the end of `text`.
    pub(crate) fn expect(&mut self, text: &str) -> &mut Self {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let read = self.daemon.tasks.block_on(async { timeout(patience(), self.stdout.read_u8()).await });
            let Ok(Ok(byte)) = read else { panic!("no {text:?} in {:?}", String::from_utf8_lossy(&seen)) };
            seen.push(byte);
        }
        self
    }

    pub(crate) fn finish(&mut self) -> Ending {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let reading = async {
            tokio::try_join!(self.stdout.read_to_string(&mut stdout), self.stderr.read_to_string(&mut stderr))
        };
        self.daemon.wait(reading).unwrap();
        Ending(stdout, stderr, self.daemon.wait(&mut self.session).unwrap())
    }
}

/// As a client that vanishes.
impl Drop for Client<'_> {
    fn drop(&mut self) {
        self.session.abort();
    }
}
