//! The calls and signals of logind's `Manager`, on the system bus.

use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{sleep, timeout};
use zbus::connection::Builder;
use zbus::wire::OwnedVariant;
use zbus::{Connection, Message, MessageStream, OwnedFd};

const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// How often logind is asked whether a shutdown still stands.
const CHECK_PERIOD: Duration = Duration::from_secs(1);

const BUS: &str = "org.freedesktop.DBus";
const NAME: &str = "org.freedesktop.login1";
const PATH: &str = "/org/freedesktop/login1";
const INTERFACE: &str = "org.freedesktop.login1.Manager";
const SIGHUP: i32 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{doing}: {cause}")]
pub(super) struct Error {
    doing: &'static str,
    cause: String,
}

pub(super) struct Manager {
    connection: Connection,
    announcements: MessageStream,
    new_owners: MessageStream,
    /// The last that was acted on. It has logind's unique name, and it outdates the signals that came before it.
    answer: Message,
}

impl Manager {
    /// Also returns whether a shutdown is being prepared.
    pub(super) async fn connect(address: &str) -> Result<(Self, bool), Error> {
        let (connection, announcements, new_owners) = bounded("connecting to the system bus", async {
            let connection = Builder::address(address).build().await?;
            let signals = async |rule: String| {
                MessageStream::for_match_rule(&*format!("type='signal',{rule}"), &connection, None).await
            };
            let announcements =
                signals(format!("sender='{NAME}',path='{PATH}',interface='{INTERFACE}',member='PrepareForShutdown'"))
                    .await?;
            let new_owners = signals(format!("sender='{BUS}',member='NameOwnerChanged',arg0='{NAME}'")).await?;
            Ok((connection, announcements, new_owners))
        })
        .await?;
        let (answer, is_preparing) = ask_if_preparing(&connection).await?;
        Ok((Self { connection, announcements, new_owners, answer }, is_preparing))
    }

    /// Waits for news, and returns whether a shutdown is being prepared now. It fails when logind or the bus has gone.
    pub(super) async fn next_state(&mut self, is_preparing: bool) -> Result<bool, Error> {
        let connection = self.connection.clone();
        tokio::select! {
            biased;
            announced = self.next_announcement() => announced,
            answer = silent_cancellation(&connection), if is_preparing => {
                self.answer = answer?;
                Ok(false)
            }
        }
    }

    /// Waits for `PrepareForShutdown`, which is false when a shutdown has failed.
    async fn next_announcement(&mut self) -> Result<bool, Error> {
        let failure = |cause: String| Error { doing: "listening to logind", cause };
        loop {
            let (signal, is_announcement) = tokio::select! {
                // What logind said before it left comes first.
                biased;
                signal = self.announcements.next() => (signal, true),
                signal = self.new_owners.next() => (signal, false),
            };
            let Some(Ok(signal)) = signal else { return Err(failure("the system bus has gone".into())) };
            if signal.recv_position() < self.answer.recv_position() {
                continue;
            }
            if !is_announcement {
                return Err(failure("it has left the bus".into()));
            }
            // The bus applies no rule to a signal that is addressed to us, and any user may send one.
            if signal.header().sender() == self.answer.header().sender() {
                return signal.body().deserialize().map_err(|error| failure(error.to_string()));
            }
        }
    }

    /// The lock lasts until the descriptor is closed, whatever becomes of the connection.
    pub(super) async fn inhibit(&self) -> Result<OwnedFd, Error> {
        // Administrators look for it under the kubelet's name.
        let request = ("shutdown", "kubelet", "minke needs time to stop pods", "delay");
        bounded("taking an inhibitor lock from logind", async {
            self.connection
                .call_method(Some(NAME), PATH, Some(INTERFACE), "Inhibit", &request)
                .await?
                .body()
                .deserialize()
        })
        .await
    }

    pub(super) async fn longest_delay(&self) -> Result<Duration, Error> {
        bounded("asking logind for InhibitDelayMaxUSec", async {
            let answer = property(&self.connection, "InhibitDelayMaxUSec").await?;
            Ok(Duration::from_micros(u64::try_from(answer.body().deserialize::<OwnedVariant>()?)?))
        })
        .await
    }

    /// Has logind read its configuration again, some time soon.
    pub(super) async fn reload(&self) -> Result<(), Error> {
        let (name, path) = ("org.freedesktop.systemd1", "/org/freedesktop/systemd1");
        let (interface, request) = ("org.freedesktop.systemd1.Manager", ("systemd-logind.service", "main", SIGHUP));
        let call = self.connection.call_method(Some(name), path, Some(interface), "KillUnit", &request);
        bounded("asking systemd to signal it", call).await.map(drop)
    }
}

/// `shutdown -c` ends a delayed shutdown with no signal, and the property that shows it sends none either.
///
/// Only its fall counts, so that a logind which never sets it cannot overrule its own announcement.
async fn silent_cancellation(connection: &Connection) -> Result<Message, Error> {
    let mut was_preparing = false;
    loop {
        let (answer, is_preparing) = ask_if_preparing(connection).await?;
        if std::mem::replace(&mut was_preparing, is_preparing) && !is_preparing {
            return Ok(answer);
        }
        sleep(CHECK_PERIOD).await;
    }
}

async fn ask_if_preparing(connection: &Connection) -> Result<(Message, bool), Error> {
    bounded("asking logind whether the machine is shutting down", async {
        let answer = property(connection, "PreparingForShutdown").await?;
        let is_preparing = bool::try_from(answer.body().deserialize::<OwnedVariant>()?)?;
        Ok((answer, is_preparing))
    })
    .await
}

async fn property(connection: &Connection, name: &str) -> zbus::Result<Message> {
    connection.call_method(Some(NAME), PATH, Some("org.freedesktop.DBus.Properties"), "Get", &(INTERFACE, name)).await
}

async fn bounded<T>(doing: &'static str, call: impl Future<Output = zbus::Result<T>>) -> Result<T, Error> {
    match timeout(ANSWER_LIMIT, call).await {
        Ok(answer) => answer.map_err(|error| Error { doing, cause: error.to_string() }),
        Err(_) => Err(Error { doing, cause: format!("no answer within {ANSWER_LIMIT:?}") }),
    }
}
