//! Follows one plugin's list of devices, for as long as it is there.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use minke_grpc::{Answers, Channel, Code, Status, describe};
use prost::Message;
use prost::bytes::Bytes;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::inventory::{Device, Listing, Presence};
use crate::protocol::{DeviceCount, DeviceList, GET_OPTIONS, HEALTHY, LIST_AND_WATCH, Options};
use crate::{Devices, excerpt};

/// A plugin may register just before it listens.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const CONNECT_PAUSE: Duration = Duration::from_millis(100);
/// How long the devices of a plugin that has gone still count in the node's capacity.
const GRACE: Duration = Duration::from_secs(5 * 60);
/// A first list that takes longer is warned of.
const LIST_PATIENCE: Duration = Duration::from_secs(10);
/// Of the lists that come within this time only the last counts, and only so many bytes of them are read.
const LIST_PERIOD: Duration = Duration::from_millis(500);
const BYTES_PER_PERIOD: usize = 2 << 20;
/// What a list counts as at the least.
const MIN_LIST_BYTES: usize = 256;
/// Some plugins offer a GPU's memory as many small devices.
const MAX_DEVICES: usize = 200_000;
const MAX_ID_BYTES: usize = 1024;
const MAX_NUMA_NODES: usize = 64;
const MAX_RESOURCES: usize = 1024;

pub(crate) struct Plugin {
    pub resource: String,
    pub channel: Channel,
    pub options: Options,
}

/// Makes the plugin at `socket` the one of its resource, in place of any other.
pub(crate) async fn connect(devices: &Arc<Devices>, resource: &str, socket: &Path) -> Result<(), String> {
    let (channel, deadline) = (Channel::new("the plugin", socket), Instant::now() + CONNECT_LIMIT);
    let options = loop {
        match channel.call(GET_OPTIONS, &(), CONNECT_LIMIT).await {
            Err(status) if status.code() == Code::Unavailable && Instant::now() < deadline => {
                sleep(CONNECT_PAUSE).await
            }
            answer => break answer.map_err(|it| format!("GetDevicePluginOptions: {}", excerpt(describe(&it))))?,
        }
    };
    let plugin = Arc::new(Plugin { resource: resource.into(), channel, options });
    devices.change(|inventory| {
        if inventory.resources.len() >= MAX_RESOURCES && !inventory.resources.contains_key(resource) {
            return Err(format!("the node has {MAX_RESOURCES} resources already"));
        }
        let entry = inventory.resources.entry(resource.into()).or_default();
        (entry.presence, entry.plugin) = (Presence::Awaited, Some(plugin.clone()));
        entry.follower = Some(AbortOnDropHandle::new(tokio::spawn(follow(devices.clone(), plugin))));
        tracing::info!("the device plugin of {resource} has registered, at {}", socket.display());
        Ok(())
    })
}

/// For when the plugin at `socket` has said that it is going.
pub(crate) fn disconnect(devices: &Arc<Devices>, resource: &str, socket: &Path) {
    devices.change(|inventory| {
        if let Some(entry) = inventory.resources.get_mut(resource).filter(|entry| entry.presence != Presence::Gone)
            && let Some(plugin) = entry.plugin.clone().filter(|plugin| plugin.channel.socket() == socket)
        {
            entry.presence = Presence::Awaited;
            entry.follower = Some(start_grace(devices, resource, Some(plugin)));
        }
    });
}

/// Gives the plugins of an earlier node their time to register again.
pub(crate) fn await_all(devices: &Arc<Devices>) {
    for (name, resource) in &mut devices.inventory().resources {
        resource.follower.get_or_insert_with(|| start_grace(devices, name, None));
    }
}

fn start_grace(devices: &Arc<Devices>, resource: &str, last: Option<Arc<Plugin>>) -> AbortOnDropHandle<()> {
    let (devices, resource) = (devices.clone(), resource.to_owned());
    AbortOnDropHandle::new(tokio::spawn(async move { give_up_later(&devices, &resource, last.as_ref()).await }))
}

async fn give_up_later(devices: &Arc<Devices>, resource: &str, last: Option<&Arc<Plugin>>) {
    sleep(GRACE).await;
    update(devices, resource, last, Presence::Gone, Some(Listing::new()));
}

/// It does nothing if another plugin has registered since.
fn update(devices: &Arc<Devices>, name: &str, of: Option<&Arc<Plugin>>, presence: Presence, listing: Option<Listing>) {
    let is_new_listing = devices.change(|inventory| {
        let resource = inventory.resources.get_mut(name);
        let resource = resource.filter(|it| it.plugin.as_ref().map(Arc::as_ptr) == of.map(Arc::as_ptr))?;
        resource.presence = presence;
        listing.map(|listing| resource.devices = listing)
    });
    if is_new_listing.is_some() {
        devices.save_soon();
    }
}

async fn follow(devices: Arc<Devices>, plugin: Arc<Plugin>) {
    let resource = &plugin.resource;
    let Err(ending) = take_lists(&devices, &plugin).await;
    update(&devices, resource, Some(&plugin), Presence::Awaited, None);
    (devices.warn)(format!("the device plugin of {resource} has gone: {}", excerpt(describe(&ending))));
    give_up_later(&devices, resource, Some(&plugin)).await;
}

async fn take_lists(devices: &Arc<Devices>, plugin: &Arc<Plugin>) -> Result<std::convert::Infallible, Status> {
    let warn = |fault: &str| (devices.warn)(format!("the device plugin of {} {fault}", plugin.resource));
    let opening = async {
        let mut lists = plugin.channel.connection().await?.stream(LIST_AND_WATCH, ()).await?;
        Ok::<_, Status>((next(&mut lists).await?, lists))
    };
    let late = || warn(&format!("has not listed its devices within {LIST_PATIENCE:?}"));
    let (mut list, mut lists) = crate::allocation::noting_delay(opening, LIST_PATIENCE, late).await?;
    let mut told = None;
    loop {
        let (listing, fault) = read(list);
        if fault != told {
            fault.iter().for_each(|fault| warn(fault));
            told = fault;
        }
        let is_known = (devices.inventory().resources.get(&plugin.resource))
            .is_some_and(|known| known.presence == Presence::Serving && known.devices == listing);
        if !is_known {
            update(devices, &plugin.resource, Some(plugin), Presence::Serving, Some(listing));
        }
        list = newest(&mut lists, Instant::now() + LIST_PERIOD).await?;
    }
}

/// The next list, or one that overtakes it before `due`.
async fn newest(lists: &mut Answers<DeviceList>, due: Instant) -> Result<Bytes, Status> {
    let mut list = next(lists).await?;
    let mut bytes = list.len();
    while bytes < BYTES_PER_PERIOD
        && let Ok(newer) = timeout_at(due, next(lists)).await
    {
        list = newer?;
        bytes += list.len().max(MIN_LIST_BYTES);
    }
    sleep_until(due).await;
    Ok(list)
}

async fn next(lists: &mut Answers<DeviceList>) -> Result<Bytes, Status> {
    lists.next_encoded().await?.ok_or_else(|| Status::unavailable("it has ended its list of devices"))
}

/// What can be used of a list, and what is wrong with the rest.
fn read(list: Bytes) -> (Listing, Option<String>) {
    let decoded = DeviceCount::decode(list.clone())
        .and_then(|count| (count.devices.len() <= MAX_DEVICES).then(|| DeviceList::decode(list)).transpose());
    let listed = match decoded {
        Ok(Some(list)) => list.devices,
        Ok(None) => return (Listing::new(), Some(format!("lists over {MAX_DEVICES} devices, so none is used"))),
        Err(error) => return (Listing::new(), Some(format!("has sent a broken list, so no device is used: {error}"))),
    };
    let (mut listing, mut fault) = (Listing::new(), None);
    for device in listed {
        let is_healthy = device.health == HEALTHY;
        if device.id.is_empty() || device.id.len() > MAX_ID_BYTES {
            fault.get_or_insert_with(|| {
                format!("lists an id that is empty or over {MAX_ID_BYTES} bytes, which is not used")
            });
        } else if let Some(twin) = listing.get_mut(&device.id) {
            twin.is_healthy &= is_healthy;
            fault.get_or_insert_with(|| format!("lists the id {:?} twice, which counts once", device.id));
        } else {
            let nodes = device.topology.unwrap_or_default().nodes;
            let numa_nodes = nodes.into_iter().filter(|node| *node >= 0).take(MAX_NUMA_NODES).collect();
            listing.insert(device.id, Device { is_healthy, numa_nodes });
        }
    }
    (listing, fault)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::ListedDevice;
    use crate::{Config, Supply};

    #[tokio::test(start_paused = true)]
    async fn a_plugin_is_awaited_for_five_minutes_and_its_pods_keep_their_devices() {
        let directory = tempfile::tempdir().unwrap();
        let (plugin_directory, checkpoint_directory) = (directory.path().into(), directory.path().into());
        let devices = Devices::open(Config { plugin_directory, checkpoint_directory, yields: false }, drop);
        devices.recover("pod", "main", [("a.test/gpu".into(), vec!["0".into()])].into());
        sleep(Duration::from_secs(299)).await;
        assert_eq!(devices.supply("a.test/gpu"), Some(Supply::Awaited));
        sleep(Duration::from_secs(2)).await;
        assert_eq!(devices.supply("a.test/gpu"), Some(Supply::Devices(0)));
        assert_eq!(devices.holders(), ["pod"]);
    }

    #[test]
    fn a_list_that_lies_yields_what_is_sound_in_it() {
        let listed = [("a", HEALTHY), ("b", HEALTHY), ("b", "Unhealthy"), ("", HEALTHY), ("c", "healthy")];
        let devices = listed.map(|(id, health)| ListedDevice { id: id.into(), health: health.into(), topology: None });
        let (listing, fault) = read(DeviceList { devices: devices.into() }.encode_to_vec().into());
        let health: Vec<_> = listing.iter().map(|(id, device)| (id.as_str(), device.is_healthy)).collect();
        assert_eq!(health, [("a", true), ("b", false), ("c", false)]);
        assert_eq!(fault.unwrap(), "lists the id \"b\" twice, which counts once");

        let endless = DeviceCount { devices: vec![(); MAX_DEVICES + 1] }.encode_to_vec();
        for (list, cause) in [(endless, "over 200000 devices"), (vec![0xff; 3], "broken")] {
            let (listing, fault) = read(list.into());
            assert!(listing.is_empty() && fault.unwrap().contains(cause));
        }
    }
}
