//! The inventory on disk, in the kubelet's file and format, so that either can take over the other's pods.

mod checksum;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minke_files::{Flush, PRIVATE, replace_by_way_of};
use minke_model::formats::is_extended_resource;
use prost::Message;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::inventory::{Grant, Inventory, Presence};
use crate::protocol::Equipment;

pub(crate) const FILE: &str = "kubelet_internal_checkpoint";
/// The kubelet passes over names that start with a dot.
const DRAFT: &str = ".minke-checkpoint";
/// Stands for the NUMA node of a device that has none.
const NO_NUMA_NODE: i64 = -1;

pub(crate) struct Checkpoint {
    directory: PathBuf,
    /// The version of the inventory that is on the disk. Whoever writes holds the lock.
    saved: Mutex<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Stored {
    data: Data,
    checksum: u64,
}

/// Each `Option` is a value that Go may leave nil, which its checksum tells from an empty one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Data {
    pod_device_entries: Option<Vec<Entry>>,
    /// The healthy ones, by resource.
    registered_devices: Option<BTreeMap<String, Option<Vec<String>>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    #[serde(rename = "PodUID")]
    pod: String,
    container_name: String,
    resource_name: String,
    /// By NUMA node.
    #[serde(rename = "DeviceIDs")]
    ids: Option<BTreeMap<i64, Option<Vec<String>>>>,
    #[serde(rename = "AllocResp")]
    equipment: Option<Base64>,
}

struct Base64(Vec<u8>);

impl Checkpoint {
    pub(crate) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), saved: Mutex::default() }
    }

    pub(crate) fn load(&self, warn: &dyn Fn(String)) -> Inventory {
        let path = self.directory.join(FILE);
        let warn = |fault: String| warn(format!("the record of pods' devices, {}, {fault}", path.display()));
        match fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Stored>(&json)?)) {
            Ok(Stored { data, checksum }) => {
                let is_sound = checksum == checksum::of(&data);
                if !is_sound {
                    warn("has a wrong checksum: the pods keep their devices, and the plugins are asked again".into());
                }
                data.into_inventory(is_sound)
            }
            Err(error) => {
                if error.kind() != io::ErrorKind::NotFound {
                    warn(format!("cannot be read, so only the containers that minke made keep theirs: {error}"));
                }
                Inventory::default()
            }
        }
    }

    /// Writes the inventory as it is once any earlier write has ended, unless that wrote the same. It blocks.
    pub(crate) fn save<'a>(&self, inventory: impl FnOnce() -> MutexGuard<'a, Inventory>) -> Result<(), String> {
        let mut saved = self.saved.lock().unwrap_or_else(PoisonError::into_inner);
        let (version, data) = match inventory() {
            inventory if inventory.version == *saved => return Ok(()),
            inventory => (inventory.version, Data::of(&inventory)),
        };
        self.write(data).map_err(|error| format!("cannot write {}: {error}", self.directory.join(FILE).display()))?;
        *saved = version;
        Ok(())
    }

    fn write(&self, data: Data) -> io::Result<()> {
        let json = serde_json::to_vec(&Stored { checksum: checksum::of(&data), data })?;
        DirBuilder::new().recursive(true).mode(0o750).create(&self.directory)?;
        replace_by_way_of(&self.directory.join(DRAFT), &self.directory.join(FILE), &json, PRIVATE, Flush::Contents)
    }
}

impl Data {
    fn of(inventory: &Inventory) -> Self {
        let grants = inventory.grants.iter().flat_map(|(pod, grants)| grants.iter().map(move |grant| (pod, grant)));
        let given = grants.filter(|(_, grant)| grant.is_given());
        let entries: Vec<_> = given.map(|(pod, grant)| Entry::of(pod, grant)).collect();
        let registered = inventory.resources.iter().filter(|(_, resource)| resource.presence != Presence::Gone);
        let registered =
            registered.map(|(name, it)| (name.clone(), Some(it.healthy().map(|(id, _)| id.clone()).collect())));
        Self {
            pod_device_entries: Some(entries).filter(|all| !all.is_empty()),
            registered_devices: Some(registered.collect()),
        }
    }

    fn into_inventory(self, is_sound: bool) -> Inventory {
        let mut inventory = Inventory::default();
        for entry in self.pod_device_entries.into_iter().flatten() {
            let mut devices = BTreeMap::<_, Vec<_>>::new();
            for (node, ids) in entry.ids.into_iter().flatten() {
                for id in ids.into_iter().flatten() {
                    devices.entry(id).or_default().extend((node != NO_NUMA_NODE).then_some(node));
                }
            }
            let encoded = entry.equipment.filter(|_| is_sound);
            let equipment = encoded.and_then(|Base64(bytes)| Equipment::decode(&*bytes).ok()).map(Arc::new);
            let (container, resource) = (entry.container_name, entry.resource_name);
            let grant = Grant { container, resource, devices, equipment, is_recovered: true };
            inventory.grants.entry(entry.pod).or_default().push(grant);
        }
        let granted = inventory.grants.values().flatten().map(|grant| grant.resource.clone());
        let names = self.registered_devices.unwrap_or_default().into_keys().chain(granted);
        inventory.resources =
            names.filter(|name| is_extended_resource(name)).map(|name| (name, Default::default())).collect();
        inventory
    }
}

impl Entry {
    fn of(pod: &str, grant: &Grant) -> Self {
        let equipment = grant.equipment.as_ref().map(|equipment| Base64(equipment.encode_to_vec()));
        let mut ids = BTreeMap::<_, Option<Vec<_>>>::new();
        for (id, nodes) in &grant.devices {
            for node in if nodes.is_empty() { &[NO_NUMA_NODE] } else { nodes.as_slice() } {
                ids.entry(*node).or_default().get_or_insert_default().push(id.clone());
            }
        }
        let (container_name, resource_name) = (grant.container.clone(), grant.resource.clone());
        Self { pod: pod.into(), container_name, resource_name, ids: Some(ids), equipment }
    }
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::Value;

    use super::*;

    /// As the kubelet 1.34 wrote it.
    const SAMPLE: &str = include_str!("checkpoint/sample.json");

    /// What is read from a file with this text and written again, and the warnings.
    fn rewritten(text: &str) -> (Value, Vec<String>) {
        let directory = tempfile::tempdir().unwrap();
        let (checkpoint, path, warnings) =
            (Checkpoint::new(directory.path()), directory.path().join(FILE), RefCell::new(Vec::new()));
        fs::write(&path, text).unwrap();
        let inventory = checkpoint.load(&|warning| warnings.borrow_mut().push(warning));
        let inventory = Mutex::new(Inventory { version: 1, ..inventory });
        checkpoint.save(|| inventory.lock().unwrap()).unwrap();
        (serde_json::from_slice(&fs::read(path).unwrap()).unwrap(), warnings.into_inner())
    }

    #[test]
    fn the_kubelets_file_is_read_and_written_as_it_is() {
        let (sample, (ours, warnings)) = (serde_json::from_str::<Value>(SAMPLE).unwrap(), rewritten(SAMPLE));
        assert_eq!(warnings, [""; 0]);
        assert_eq!(ours["Data"]["PodDeviceEntries"], sample["Data"]["PodDeviceEntries"]);
        assert_eq!(rewritten(&ours.to_string()), (ours, Vec::new()));
    }

    #[test]
    fn a_damaged_file_is_warned_of_and_its_pods_keep_their_devices_but_not_their_equipment() {
        let (ours, warnings) = rewritten(&SAMPLE.replace("830532070", "1"));
        assert!(warnings[0].contains("wrong checksum"), "{warnings:?}");
        let mut expected = serde_json::from_str::<Value>(SAMPLE).unwrap()["Data"]["PodDeviceEntries"].take();
        expected[0]["AllocResp"] = Value::Null;
        assert_eq!(ours["Data"]["PodDeviceEntries"], expected);
        assert_eq!(rewritten(&ours.to_string()), (ours, Vec::new()));

        let (ours, warnings) = rewritten(&SAMPLE[..99]);
        assert!(warnings[0].contains("cannot be read") && ours["Data"]["PodDeviceEntries"].is_null(), "{warnings:?}");
    }
}
