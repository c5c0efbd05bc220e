//! The drivers that have registered.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use minke_plugins::{Handler, Plugin};
use tokio::sync::watch;

use crate::Driver;

pub const PLUGIN_KIND: &str = "CSIPlugin";

/// A driver and the pods that use it often start together.
const TIME_TO_REGISTER: Duration = Duration::from_secs(5);
const MAX_NAME_BYTES: usize = 63;
const MAX_NODE_ID_BYTES: usize = 256;

/// By name. During a rolling update a name has two, of which the last serves. One that has left has none.
pub type Registered = BTreeMap<String, Vec<Arc<Driver>>>;

#[derive(Default)]
pub struct Drivers(watch::Sender<Registered>);

impl Drivers {
    pub fn get(&self, name: &str) -> Option<Arc<Driver>> {
        self.0.borrow().get(name)?.last().cloned()
    }

    /// The same, but it waits a little for one that is not there.
    pub async fn find(&self, name: &str) -> Result<Arc<Driver>, String> {
        let mut table = self.0.subscribe();
        let has_come = table.wait_for(|table| table.get(name).is_some_and(|all| !all.is_empty()));
        drop(tokio::time::timeout(TIME_TO_REGISTER, has_come).await);
        self.get(name).ok_or_else(|| format!("driver name {name} not found in the list of registered CSI drivers"))
    }

    /// Follows each name that has registered since the start.
    pub fn subscribe(&self) -> watch::Receiver<Registered> {
        self.0.subscribe()
    }
}

#[async_trait]
impl Handler for Drivers {
    async fn register(&self, plugin: &Plugin) -> Result<(), String> {
        if !is_driver_name(&plugin.name) {
            return Err(format!("a CSI driver's name has up to {MAX_NAME_BYTES} letters, digits, dashes and dots"));
        }
        if !plugin.versions.iter().any(|version| version.trim_start_matches('v').split('.').next() == Some("1")) {
            return Err(format!("none of the versions {:?} is supported, only CSI 1.x", plugin.versions));
        }
        let driver = Driver::introduce(plugin).await?;
        if !(1..=MAX_NODE_ID_BYTES).contains(&driver.info.node_id.len()) {
            return Err(format!("NodeGetInfo must give a node id, of up to {MAX_NODE_ID_BYTES} bytes"));
        }
        self.0.send_modify(|table| table.entry(plugin.name.clone()).or_default().push(Arc::new(driver)));
        Ok(())
    }

    fn deregister(&self, plugin: &Plugin) {
        self.0.send_modify(|table| {
            table.entry(plugin.name.clone()).or_default().retain(|driver| driver.socket != plugin.socket);
        });
    }
}

/// It becomes part of paths.
fn is_driver_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "-.".contains(each))
}
