//! A thread that has the firewall restored when another program changes it, or the machine's interfaces. It sleeps
//! until then.
//!
//! The kernel tells of every change to nftables. It tells nothing of iptables-legacy, but each program that changes
//! that closes a lock file when it is done.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::Firewall;
use super::accepts::{LEGACY_LOCK_FILE, has_legacy_programs};
use super::tables::{DELETE_ELEMENT, DELETE_RULE, DELETE_TABLE, TABLE_NAME};
use crate::netlink::{self, Attributes, NetfilterMessage, Socket};
use crate::network::lock;
use crate::{GATEWAY, owner};

const NFTABLES_GROUP: u32 = 1 << (7 - 1);
const IPV4_ADDRESS_GROUP: u32 = 1 << (5 - 1);
const IPV4_SETTINGS_GROUP: u32 = 1 << (24 - 1);
const RTM_NEWADDR: u16 = 20;
const RTM_NEWNETCONF: u16 = 80;
const IFA_LOCAL: u16 = 2;
const NETCONFA_IFINDEX: u16 = 1;
const ALL_INTERFACES: u32 = u32::MAX;
/// A reload is many changes. It also bounds the rate of a fight with a program that undoes minke's.
const SETTLING: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Each calls for all the work that those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Damage {
    /// Another firewall has changed, or an interface.
    Surroundings,
    TableTouched,
    /// If there is one now, it is a copy that somebody had saved.
    TableDeleted,
}

#[derive(Default)]
pub(super) struct Watch(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    Unstarted,
    Running(Arc<OwnedFd>, JoinHandle<()>),
    Stopped,
}

impl Watch {
    pub(super) fn start(&self, firewall: Arc<Firewall>) {
        let mut stage = lock(&self.0);
        let start = || -> io::Result<_> {
            let stop = Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?);
            let signal = stop.clone();
            let work = move || run(&firewall, &signal).unwrap_or_else(warn);
            Ok(Stage::Running(stop, thread::Builder::new().name("firewall".into()).spawn(work)?))
        };
        if let Stage::Unstarted = *stage {
            *stage = start().map_err(warn).unwrap_or(Stage::Stopped);
        }
    }

    /// On return it will change nothing more.
    pub(super) fn stop(&self) {
        let stage = mem::replace(&mut *lock(&self.0), Stage::Stopped);
        if let Stage::Running(stop, thread) = stage
            && rustix::io::write(&stop, &1u64.to_ne_bytes()).is_ok()
        {
            let _ = thread.join();
        }
    }
}

fn warn(error: io::Error) {
    tracing::warn!("minke's firewall rules will not be restored if they are removed: {error}");
}

fn run(firewall: &Firewall, stop: &OwnedFd) -> io::Result<()> {
    // A pod is starting just now.
    if wait(stop, &[], Some(SETTLING))? {
        return Ok(());
    }
    let (notices, legacy) = (Socket::netfilter()?, has_legacy_programs().then(LegacyLock::watch).flatten());
    notices.bind(NFTABLES_GROUP)?;
    let interfaces = Socket::route()?;
    interfaces.bind(IPV4_ADDRESS_GROUP | IPV4_SETTINGS_GROUP)?;
    let sources = Vec::from_iter(legacy.iter().map(|it| it.0.as_fd()).chain([notices.as_fd(), interfaces.as_fd()]));
    let news =
        || read(firewall, &notices).max(read_interfaces(&interfaces)).max(legacy.as_ref().and_then(LegacyLock::read));
    // Nothing was listening so far.
    let (mut damage, mut retry) = (Some(Damage::TableTouched), None::<Duration>);
    loop {
        if let Some(found) = damage {
            match firewall.restore(found) {
                Ok(()) => (damage, retry) = (None, None),
                Err(error) => {
                    if retry == Some(FIRST_RETRY) {
                        tracing::warn!("cannot restore minke's firewall rules, and will go on trying: {error}");
                    }
                    retry = Some(retry.map_or(FIRST_RETRY, |last| (last * 2).min(LONGEST_RETRY)));
                }
            }
        }
        if wait(stop, if retry.is_some() { &[] } else { &sources }, retry)? {
            break;
        }
        damage = damage.max(news());
        if damage.is_some() {
            if wait(stop, &[], Some(SETTLING))? {
                break;
            }
            damage = damage.max(news());
        }
    }
    notices.abandon();
    legacy.into_iter().for_each(|legacy| netlink::abandon(legacy.0));
    Ok(())
}

/// Until one of `sources` has news, or the time is up. Returns whether the watch is to stop.
fn wait(stop: &OwnedFd, sources: &[BorrowedFd], limit: Option<Duration>) -> io::Result<bool> {
    let mut all = vec![PollFd::new(stop, PollFlags::IN)];
    all.extend(sources.iter().map(|source| PollFd::new(source, PollFlags::IN)));
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    rustix::io::retry_on_intr(|| poll(&mut all, limit.as_ref()))?;
    Ok(!all[0].revents().is_empty())
}

fn read(firewall: &Firewall, notices: &Socket) -> Option<Damage> {
    let mut damage = None;
    let all_read = notices.drain(|notice| {
        let kind = notice.message_type();
        if kind > DELETE_ELEMENT || firewall.balancer.is_author(notice.port_number()) {
            return;
        }
        let table = NetfilterMessage::attributes(notice.payload()).text(TABLE_NAME).unwrap_or_default();
        damage = damage.max(if table == firewall.table {
            Some(if kind == DELETE_TABLE { Damage::TableDeleted } else { Damage::TableTouched })
        } else {
            (kind <= DELETE_RULE && !table.starts_with(owner::PREFIX)).then_some(Damage::Surroundings)
        });
    });
    damage.max(all_read.err().map(|_| Damage::TableTouched))
}

/// What counts is a new address that is not on a pod's link, and a change of `ip_forward`.
fn read_interfaces(notices: &Socket) -> Option<Damage> {
    let mut has_news = false;
    let all_read = notices.drain(|notice| {
        let after = |header: usize| Attributes(notice.payload().get(header..).unwrap_or_default());
        has_news |= match notice.message_type() {
            RTM_NEWADDR => after(8).address(IFA_LOCAL) != Some(GATEWAY),
            RTM_NEWNETCONF => after(4).number(NETCONFA_IFINDEX) == Some(ALL_INTERFACES),
            _ => false,
        };
    });
    (has_news || all_read.is_err()).then_some(Damage::Surroundings)
}

struct LegacyLock(OwnedFd);

impl LegacyLock {
    fn watch() -> Option<Self> {
        let watch = || -> io::Result<_> {
            let this = Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?);
            inotify::add_watch(&this.0, Path::new(LEGACY_LOCK_FILE).with_file_name(""), WatchFlags::CREATE)?;
            this.watch_the_file();
            Ok(this)
        };
        watch().inspect_err(|error| tracing::warn!("changes to iptables-legacy will go unnoticed: {error}")).ok()
    }

    /// If it is not there, its making will be seen.
    fn watch_the_file(&self) {
        let _ = inotify::add_watch(&self.0, LEGACY_LOCK_FILE, WatchFlags::CLOSE_WRITE | WatchFlags::CLOSE_NOWRITE);
    }

    fn read(&self) -> Option<Damage> {
        let (mut buffer, mut is_used) = ([MaybeUninit::uninit(); 1024], false);
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        while let Ok(event) = events.next() {
            is_used |= event.file_name().is_none_or(|name| LEGACY_LOCK_FILE.as_bytes().ends_with(name.to_bytes()));
        }
        is_used.then(|| self.watch_the_file()).map(|()| Damage::Surroundings)
    }
}
