//! systemd-logind as a source: its `PrepareForShutdown` signal, under an inhibitor lock.

mod limit;
mod manager;

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::sleep;

use self::manager::{Error, Manager};
use crate::{Delay, News, Source};

const BUS_VARIABLE: &str = "DBUS_SYSTEM_BUS_ADDRESS";
const USUAL_BUS: &str = "/var/run/dbus/system_bus_socket";
/// A bus or a logind that is not there is tried again after this, doubling up to the second.
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

pub struct Logind {
    /// A D-Bus address.
    pub bus: String,
    /// The file that is written if logind allows too short a delay.
    pub drop_in: PathBuf,
}

impl Logind {
    pub fn of_this_machine() -> Self {
        Self {
            bus: std::env::var(BUS_VARIABLE).unwrap_or_else(|_| format!("unix:path={USUAL_BUS}")),
            // The last by name wins, and Ubuntu's `unattended-upgrades-logind-maxdelay.conf` comes after any number.
            drop_in: "/etc/systemd/logind.conf.d/zz-minke.conf".into(),
        }
    }

    /// Whether the machine has a system bus, or systemd to start one.
    pub fn is_likely() -> bool {
        std::env::var_os(BUS_VARIABLE).is_some()
            || [USUAL_BUS, "/run/systemd/system"].map(Path::new).iter().any(|it| it.exists())
    }

    /// Follows one logind over one connection, until either ends.
    async fn attend(
        &self,
        wanted: Duration,
        news: &mpsc::Sender<News>,
        retry: &mut Duration,
    ) -> Result<Infallible, Error> {
        let (mut manager, mut is_preparing) = Manager::connect(&self.bus).await?;
        loop {
            // logind grants no lock while it is preparing.
            if is_preparing {
                let _ = news.send(News::ShuttingDown).await;
            } else {
                let _ = news.send(News::Running).await;
                let lock = Box::new(manager.inhibit().await?);
                let (longest, obstacle) = limit::raise(&manager, &self.drop_in, wanted).await?;
                let _ = news.send(News::Delay(Delay { lock, longest, obstacle })).await;
            }
            *retry = FIRST_RETRY;
            is_preparing = manager.next_state(is_preparing).await?;
        }
    }
}

impl Source for Logind {
    async fn follow(self, wanted: Duration, news: mpsc::Sender<News>) {
        let mut retry = FIRST_RETRY;
        loop {
            let Err(error) = self.attend(wanted, &news, &mut retry).await;
            if news.send(News::Trouble(error.to_string())).await.is_err() {
                return;
            }
            sleep(retry).await;
            retry = LONGEST_RETRY.min(retry * 2);
        }
    }
}
