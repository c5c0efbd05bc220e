//! Deletes links, many at a time.
//!
//! A request to delete waits tens of milliseconds for the kernel, however many links it names, and a process cannot
//! exit meanwhile. A link whose namespace ends is gone in about one, and a kernel worker does the waiting. So that
//! comes first, and the links that are still there shortly after are put in a group and deleted with one request.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use netlink_packet_route::link::LinkAttribute;
use rustix::io::Errno;

use super::query::{Link, message};
use super::{RTM_DELLINK, RTM_SETLINK};
use crate::error::{Result, Step};
use crate::netlink::{Batch, Socket};
use crate::network::lock;
use crate::owner::Owner;

/// All instances share it, since any of them may delete a link that another is done with.
const DOOMED_GROUP: u32 = u32::from_be_bytes(*b"mink");
/// How long a link gets to go with its namespace.
const GRACE: Duration = Duration::from_millis(8);
const LOOK_EVERY: Duration = Duration::from_micros(250);

#[derive(Default)]
pub(crate) struct Removal {
    /// The links' indexes.
    queue: Mutex<Vec<u32>>,
    turn: Mutex<()>,
}

impl Removal {
    pub(crate) fn enqueue(&self, index: u32) {
        lock(&self.queue).push(index);
    }

    /// Returns when every link enqueued so far is gone. Those that fail stay for the next call.
    pub(crate) fn flush(&self) -> Result<()> {
        let _turn = lock(&self.turn);
        let indexes = std::mem::take(&mut *lock(&self.queue));
        remove(&indexes, GRACE).inspect_err(|_| lock(&self.queue).extend(indexes))
    }
}

pub(crate) fn remove_owned_by(owner: &Owner, spared: impl Fn(u32) -> bool) -> Result<()> {
    let links = Socket::route().and_then(|socket| Ok(Link::all(&socket)?)).step("list links")?;
    let owned = links.iter().filter(|link| link.leads_to_a_pod() && link.mac == Some(owner.mac) && !spared(link.index));
    remove(&owned.map(|link| link.index).collect::<Vec<_>>(), Duration::ZERO)
}

fn remove(indexes: &[u32], grace: Duration) -> Result<()> {
    if indexes.is_empty() {
        return Ok(());
    }
    let socket = Socket::route().step("open a netlink socket")?;
    // Tells whether there was any such link. It waits out a deletion in progress, so the routes are gone too if not.
    let request =
        |kind, index| match socket.run(Batch::of(kind, 0, &message(index, [LinkAttribute::Group(DOOMED_GROUP)]))) {
            Err(Errno::NODEV) => Ok(false),
            done => done.map(|()| true).step("delete a pod's link"),
        };
    let deadline = Instant::now() + grace;
    let mut any_left = false;
    for index in indexes {
        while request(RTM_SETLINK, *index)? {
            if Instant::now() >= deadline {
                any_left = true;
                break;
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
    if any_left {
        request(RTM_DELLINK, 0)?;
    }
    Ok(())
}
