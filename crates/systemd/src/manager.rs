//! The calls of systemd's `Manager`, and the wait for the jobs that they queue.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use zbus::wire::OwnedObjectPath;
use zbus::{Message, Variant};

use crate::connection::Connection;
use crate::incoming::Incoming;
use crate::{Error, Result};

/// systemd answers nobody while it reloads, which takes seconds on a machine with many units.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How long a systemd that has hung up, as it does when it executes itself again, is waited for.
const ABSENCE_LIMIT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(10);

const PATH: &str = "/org/freedesktop/systemd1";
const INTERFACE: &str = "org.freedesktop.systemd1.Manager";
const UNIT_EXISTS: &str = "org.freedesktop.systemd1.UnitExists";
const NO_SUCH_UNIT: &str = "org.freedesktop.systemd1.NoSuchUnit";
/// A queued job that conflicts with ours gives way.
const MODE: &str = "replace";

pub(crate) type Property = (&'static str, Variant<'static>);

pub(crate) struct Manager<'a> {
    connection: Connection,
    unit: &'a str,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("{message} ({name})")]
    Refused { name: String, message: String },
    #[error("its job ended as {0:?}; the journal may say why")]
    Job(String),
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error(transparent)]
    Wire(#[from] zbus::Error),
}

type Outcome<T> = std::result::Result<T, Failure>;

impl Manager<'_> {
    /// Does `work` on a connection of its own, and again on another if that one breaks.
    pub(crate) fn with(unit: &str, action: &'static str, work: impl Fn(&mut Manager<'_>) -> Outcome<()>) -> Result<()> {
        use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, Interrupted, NotFound, UnexpectedEof};
        let (deadline, mut pause) = (Instant::now() + TIME_LIMIT, FIRST_RETRY);
        let cause = loop {
            let opened = Connection::open(deadline).map_err(Failure::from);
            match opened.and_then(|connection| work(&mut Manager { connection, unit })) {
                Ok(()) => return Ok(()),
                Err(Failure::Socket(error)) => match error.kind() {
                    ErrorKind::TimedOut | ErrorKind::WouldBlock => break format!("no answer within {TIME_LIMIT:?}"),
                    BrokenPipe | ConnectionRefused | ConnectionReset | Interrupted | NotFound | UnexpectedEof
                        if pause < ABSENCE_LIMIT / 2 => {}
                    _ => break format!("it cannot be reached: {error}"),
                },
                Err(failure) => break failure.to_string(),
            }
            std::thread::sleep(pause);
            pause *= 2;
        };
        Err(Error::Systemd { action, unit: unit.into(), cause })
    }

    /// Makes the unit and starts it. False if there is one of that name, which is left as it is.
    pub(crate) fn start_new(&mut self, properties: &[Property]) -> Outcome<bool> {
        let no_others: &[(&str, &[Property])] = &[];
        match self.run_job(call("StartTransientUnit").build(&(self.unit, MODE, properties, no_others))?) {
            Err(Failure::Refused { name, .. }) if name == UNIT_EXISTS => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// It does nothing to a unit that is active.
    pub(crate) fn start(&mut self) -> Outcome<()> {
        self.run_job(call("StartUnit").build(&(self.unit, MODE))?)
    }

    /// It is fine if there is no such unit.
    pub(crate) fn stop(&mut self) -> Outcome<()> {
        match self.run_job(call("StopUnit").build(&(self.unit, MODE))?) {
            Err(Failure::Refused { name, .. }) if name == NO_SUCH_UNIT => Ok(()),
            outcome => outcome,
        }
    }

    pub(crate) fn set(&mut self, properties: &[Property]) -> Outcome<()> {
        let until_reboot = true;
        self.ask(&call("SetUnitProperties").build(&(self.unit, until_reboot, properties))?).map(drop)
    }

    /// systemd answers before it runs the job, so the signal of its end is never among those that `ask` passes over.
    fn run_job(&mut self, call: Message) -> Outcome<()> {
        let job: OwnedObjectPath = self.ask(&call)?.body()?;
        loop {
            let message = self.connection.receive()?;
            if message.member.as_deref() == Some("JobRemoved") {
                let (_, ended, _, result): (u32, OwnedObjectPath, String, String) = message.body()?;
                if ended == job {
                    return if result == "done" { Ok(()) } else { Err(Failure::Job(result)) };
                }
            }
        }
    }

    fn ask(&mut self, call: &Message) -> Outcome<Incoming> {
        self.connection.send(call)?;
        let serial = Some(call.primary_header().serial_num());
        let answer = loop {
            let message = self.connection.receive()?;
            if message.answers == serial {
                break message;
            }
        };
        match answer.error.clone() {
            Some(name) => Err(Failure::Refused { name, message: answer.body().unwrap_or_default() }),
            None => Ok(answer),
        }
    }
}

fn call(method: &'static str) -> zbus::message::Builder<'static> {
    Message::method_call(PATH, method).interface(INTERFACE).destination("org.freedesktop.systemd1")
}
