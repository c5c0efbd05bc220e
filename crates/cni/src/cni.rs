//! The order in which plugins are called, and the promise that every ADD is followed by a DEL.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use crate::chain::{Chain, Object, kind};
use crate::error::{Error, Result};
use crate::plugin::{self, Call, Subject};
use crate::record::{Record, Records};
use crate::{Pod, input, is_name, netns, result};

/// A broken network fails a pod every few seconds, for as long as nobody mends it.
const MAX_ORPHANS: usize = 4096;

#[derive(Clone, Debug)]
pub struct Config {
    pub config_directory: PathBuf,
    /// Searched in this order.
    pub plugin_directories: Vec<PathBuf>,
    /// Must outlive a boot, as the plugins' own records of addresses do.
    pub records_directory: PathBuf,
    /// For one plugin to add or delete one pod.
    pub timeout: Duration,
    pub status_timeout: Duration,
}

impl Config {
    pub fn new(config_directory: PathBuf, plugin_directories: Vec<PathBuf>, records_directory: PathBuf) -> Self {
        let (timeout, status_timeout) = (Duration::from_secs(90), Duration::from_secs(5));
        Self { config_directory, plugin_directories, records_directory, timeout, status_timeout }
    }
}

/// Clones share one state.
#[derive(Clone)]
pub struct Cni(Arc<Inner>);

struct Inner {
    config: Config,
    records: Records,
    /// Calls for one sandbox must not overlap.
    turns: Mutex<HashMap<String, Weak<Turn<()>>>>,
    /// Sandboxes that are gone, and that the plugins have yet to delete.
    orphans: Mutex<BTreeSet<String>>,
    /// The chain that said it was ready, and has not failed since.
    trusted: Mutex<Option<Chain>>,
    /// The warnings about skipped files that were last given.
    skipped: Mutex<Vec<String>>,
}

impl Cni {
    pub fn new(config: Config) -> Self {
        Self(Arc::new(Inner {
            records: Records(config.records_directory.clone()),
            config,
            turns: Mutex::default(),
            orphans: Mutex::default(),
            trusted: Mutex::default(),
            skipped: Mutex::default(),
        }))
    }

    /// Tells why no pod can be added now. While all is well it runs no program.
    pub async fn readiness(&self) -> Result<()> {
        let chain = self.chain()?;
        if chain.is_at_least("1.1.0") && lock(&self.0.trusted).as_ref() != Some(&chain) {
            for plugin in &chain.plugins {
                let input = chain.input(plugin, &Object::new(), None);
                plugin::run(&self.0.config, kind(plugin), Call::Status, &input).await?;
            }
            *lock(&self.0.trusted) = Some(chain);
        }
        Ok(())
    }

    /// Returns at least one address, IPv4 first. After a failure nothing is left for the caller to undo.
    pub async fn add(&self, id: &str, netns: BorrowedFd<'_>, pod: &Pod) -> Result<Vec<IpAddr>> {
        let _turn = self.turn(id).await?;
        let chain = self.chain()?;
        let mut record =
            Record { arguments: pod.arguments(id)?, settings: pod.settings_for(&chain), chain, result: None };
        self.0.records.write(id, &record)?;
        let added = self.run_add(id, netns, &mut record).await;
        input::remove(&self.0.config, id).unwrap_or_else(|error| tracing::warn!("{error}"));
        if added.is_ok() {
            // The plugins work, perhaps for the first time since a boot.
            self.delete_orphans();
        } else {
            *lock(&self.0.trusted) = None;
            let deleted = self.run_delete(id, &record).await;
            let keep_record = deleted.is_err_and(|error| self.remember_orphan(id, &error));
            let cleaned =
                netns::unpin(id).await.and_then(|()| if keep_record { Ok(()) } else { self.0.records.remove(id) });
            cleaned.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        added
    }

    /// Succeeds for a sandbox that is not known. After a failure it can be called again, also by a later process.
    pub async fn delete(&self, id: &str) -> Result<()> {
        let _turn = self.turn(id).await?;
        input::await_release(&self.0.config, id).await?;
        if let Some(record) = self.0.records.read(id)? {
            self.run_delete(id, &record).await?;
        }
        netns::unpin(id).await?;
        self.0.records.remove(id)
    }

    /// Deletes every other sandbox that an earlier process added. That goes on in the background, since after a reboot
    /// the plugins may need an agent that has yet to be started as a pod.
    pub fn keep_only(&self, running: &[&str]) -> Result<()> {
        let others = self.0.records.ids()?.into_iter().filter(|id| !running.contains(&id.as_str()));
        lock(&self.0.orphans).extend(others);
        self.delete_orphans();
        Ok(())
    }

    /// The configuration as it is now, if its programs are installed.
    fn chain(&self) -> Result<Chain> {
        let (chain, skipped) = Chain::first_in(&self.0.config.config_directory)?;
        let skipped: Vec<_> = skipped.iter().map(Error::to_string).collect();
        let earlier = std::mem::replace(&mut *lock(&self.0.skipped), skipped.clone());
        for warning in skipped.iter().filter(|warning| !earlier.contains(warning)) {
            tracing::warn!("{warning}; using the network {:?}", chain.name);
        }
        chain.plugins.iter().try_for_each(|plugin| plugin::find(&self.0.config, kind(plugin)).map(drop))?;
        Ok(chain)
    }

    async fn run_add(&self, id: &str, netns: BorrowedFd<'_>, record: &mut Record) -> Result<Vec<IpAddr>> {
        let path = netns::pin(id, netns)?;
        let subject = Subject { id, netns: Some(&path), arguments: &record.arguments };
        for plugin in &record.chain.plugins {
            let input = record.chain.input(plugin, &record.settings, record.result.as_ref());
            record.result = Some(plugin::run(&self.0.config, kind(plugin), Call::Add(&subject), &input).await?);
        }
        self.0.records.write(id, record)?;
        let addresses = record.result.as_ref().map(result::addresses).filter(|addresses| !addresses.is_empty());
        addresses.ok_or_else(|| Error::NoAddress(record.chain.name.clone()))
    }

    /// One plugin's failure does not spare the others: the first of a chain, which comes last, holds the address.
    async fn run_delete(&self, id: &str, record: &Record) -> Result<()> {
        let path = netns::find(id);
        let subject = Subject { id, netns: path.as_deref(), arguments: &record.arguments };
        let result = record.result.as_ref().filter(|_| record.chain.is_at_least("0.4.0"));
        let mut outcome = Ok(());
        for plugin in record.chain.plugins.iter().rev() {
            let input = record.chain.input(plugin, &record.settings, result);
            let deleted = plugin::run(&self.0.config, kind(plugin), Call::Delete(&subject), &input).await;
            outcome = outcome.and(deleted.map(drop));
        }
        outcome
    }

    /// Tells whether there was room.
    fn remember_orphan(&self, id: &str, error: &Error) -> bool {
        let mut orphans = lock(&self.0.orphans);
        let has_room = orphans.len() < MAX_ORPHANS;
        let plan = if has_room { "trying again once a pod has been added" } else { "giving up" };
        tracing::warn!("cleaning up after sandbox {id}: {error}; {plan}");
        orphans.extend(has_room.then(|| id.to_owned()));
        has_room
    }

    fn delete_orphans(&self) {
        let (cni, orphans) = (self.clone(), std::mem::take(&mut *lock(&self.0.orphans)));
        if !orphans.is_empty() {
            tokio::spawn(async move {
                for id in orphans {
                    if let Err(error) = cni.delete(&id).await {
                        cni.remember_orphan(&id, &error);
                    }
                }
            });
        }
    }

    async fn turn(&self, id: &str) -> Result<OwnedMutexGuard<()>> {
        if !is_name(id) {
            return Err(Error::BadArgument { what: "sandbox id", text: id.to_owned() });
        }
        let turn = {
            let mut turns = lock(&self.0.turns);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(id.to_owned(), Arc::downgrade(&turn));
            turn
        };
        Ok(turn.lock_owned().await)
    }
}

/// No update under these locks can be left half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
