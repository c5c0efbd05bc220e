//! Deletes links, many at a time.
//!
//! Each request to delete waits tens of milliseconds for the kernel, however many links it names. So links are moved
//! to a group, which costs nothing, and the group is deleted.

use std::os::fd::OwnedFd;
use std::sync::Mutex;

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

#[derive(Default)]
pub(crate) struct Removal {
    /// Each link's index, with its pod's namespace: were that to go first, the kernel would be deleting the link
    /// too, and we would wait behind it.
    queue: Mutex<Vec<(u32, OwnedFd)>>,
    turn: Mutex<()>,
}

impl Removal {
    pub(crate) fn enqueue(&self, index: u32, netns: OwnedFd) {
        lock(&self.queue).push((index, netns));
    }

    /// Returns when every link enqueued so far is gone. Those that fail stay for the next call.
    pub(crate) fn flush(&self) -> Result<()> {
        let _turn = lock(&self.turn);
        let links = std::mem::take(&mut *lock(&self.queue));
        let indexes: Vec<_> = links.iter().map(|(index, _)| *index).collect();
        remove(&indexes).inspect_err(|_| lock(&self.queue).extend(links))
    }
}

pub(crate) fn remove_owned_by(owner: &Owner) -> Result<()> {
    let links = Socket::route().and_then(|socket| Ok(Link::all(&socket)?)).step("list links")?;
    let owned = links.iter().filter(|link| link.leads_to_a_pod() && link.mac == Some(owner.mac));
    remove(&owned.map(|link| link.index).collect::<Vec<_>>())
}

fn remove(indexes: &[u32]) -> Result<()> {
    if indexes.is_empty() {
        return Ok(());
    }
    let socket = Socket::route().step("open a netlink socket")?;
    let requests = indexes.iter().map(|index| (RTM_SETLINK, *index)).chain([(RTM_DELLINK, 0)]);
    for (kind, index) in requests {
        match socket.run(Batch::of(kind, 0, &message(index, [LinkAttribute::Group(DOOMED_GROUP)]))) {
            Err(Errno::NODEV) => {}
            done => done.step("delete a pod's link")?,
        }
    }
    Ok(())
}
