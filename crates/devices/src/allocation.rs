//! Chooses a pod's devices, and has their plugins ready them. It all runs in the pod's own task, and may be dropped at
//! any point: what has been set aside stays the pod's until it is released.

mod choice;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use minke_grpc::{Call, Code, Status, describe};
use prost::Message;
use tokio::time::{timeout, timeout_at};

use crate::inventory::{Grant, Inventory};
use crate::plugin::Plugin;
use crate::protocol::{ALLOCATE, Equipment, Ids, IdsByContainer, PRE_START_CONTAINER};
use crate::{Devices, excerpt};

const ALLOCATE_LIMIT: Duration = Duration::from_secs(120);
/// The API states it.
const PRE_START_LIMIT: Duration = Duration::from_secs(30);
/// A pod that waits for longer than this is told what for.
const PATIENCE: Duration = Duration::from_secs(5);
/// After the node's start. Until a plugin has registered, nothing says whether it wants `PreStartContainer`.
const TIME_TO_REGISTER: Duration = Duration::from_secs(10);
const MAX_EQUIPMENT_BYTES: usize = 1 << 20;

/// What one container asks for of one resource.
#[derive(Clone, Debug)]
pub struct Want {
    pub container: String,
    pub resource: String,
    pub count: usize,
    /// Whether it ends before the next container starts, which may then have its devices.
    pub is_passing: bool,
}

pub struct Demand<'a> {
    /// Its uid.
    pub pod: &'a str,
    /// In the order in which the containers start. Those for resources that are no plugin's are passed over.
    pub wants: Vec<Want>,
    /// Is told what takes long, and what went wrong to no lasting harm.
    pub remark: &'a (dyn Fn(String) + Sync),
}

/// Each names the resource.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// The plugin has said no, or something senseless.
    Refused(String),
    /// Another try may go better.
    Passing(String),
}

impl Devices {
    /// Gives devices to all of a pod's containers, while none of them runs. It waits for plugins and for free devices.
    ///
    /// Those that the pod has already stay its own, unless they are no longer healthy.
    pub async fn allocate(self: &Arc<Self>, demand: &Demand<'_>) -> Result<(), Failure> {
        // In order, so that no two pods each hold what the other waits for.
        for resource in self.resources_of(demand, None) {
            self.until(demand, |inventory| serving(inventory, resource)).await;
            self.drop_if_ailing(demand.pod, resource);
            let wants: Vec<_> = demand.wants.iter().filter(|want| want.resource == resource).collect();
            self.grant(demand, resource, &wants).await?;
        }
        Ok(())
    }

    /// What one container is to be made with. Call it for each of its runs.
    pub async fn equip(self: &Arc<Self>, demand: &Demand<'_>, container: &str) -> Result<Equipment, Failure> {
        let mut all = Equipment::default();
        for resource in self.resources_of(demand, Some(container)) {
            let held = |container: &str| self.inventory().grant(demand.pod, container, resource).cloned();
            if held(container).is_none_or(|grant| grant.equipment.is_none()) {
                let counts = |want: &&Want| want.container == container || held(&want.container).is_some();
                let wants: Vec<_> = demand.wants.iter().filter(|it| it.resource == resource).filter(counts).collect();
                self.grant(demand, resource, &wants).await?;
            }
            let lost = || Failure::Passing(format!("the devices of {resource} have been released"));
            let grant = held(container).ok_or_else(lost)?;
            self.pre_start(demand, &grant).await?;
            all.add(grant.equipment.as_ref().ok_or_else(lost)?);
        }
        Ok(all)
    }

    /// The ids of a container's devices, by resource.
    pub fn ids_of(&self, pod: &str, container: &str) -> BTreeMap<String, Vec<String>> {
        let inventory = self.inventory();
        let grants = inventory.grants_of(pod).iter().filter(|grant| grant.container == container);
        grants.map(|grant| (grant.resource.clone(), grant.ids())).collect()
    }

    fn resources_of<'a>(&self, demand: &'a Demand<'_>, container: Option<&str>) -> BTreeSet<&'a str> {
        let inventory = self.inventory();
        let wants = demand.wants.iter().filter(|want| container.is_none_or(|name| want.container == name));
        wants.map(|want| want.resource.as_str()).filter(|name| inventory.resources.contains_key(*name)).collect()
    }

    fn drop_if_ailing(&self, pod: &str, name: &str) {
        self.change(|Inventory { resources, grants, .. }| {
            let Some((resource, grants)) = resources.get(name).zip(grants.get_mut(pod)) else { return };
            let mut ids = grants.iter().filter(|grant| grant.resource == name).flat_map(|grant| grant.devices.keys());
            if resource.serving_plugin().is_some() && !ids.all(|id| resource.is_healthy(id)) {
                grants.retain(|grant| grant.resource != name);
            }
        });
    }

    /// On success every one of `wants` has its devices and their equipment, also on the disk.
    async fn grant(self: &Arc<Self>, demand: &Demand<'_>, resource: &str, wants: &[&Want]) -> Result<(), Failure> {
        self.set_aside(demand, resource, wants).await;
        for Want { container, .. } in wants {
            let grant = self.inventory().grant(demand.pod, container, resource).cloned();
            let Some(grant) = grant.filter(|grant| grant.equipment.is_none()) else { continue };
            let plugin = self.until(demand, |inventory| serving(inventory, resource)).await;
            let request = IdsByContainer { containers: vec![Ids { ids: grant.ids() }] };
            let answer = ask(demand, &plugin, ALLOCATE, &request, ALLOCATE_LIMIT).await?;
            let senseless =
                |fault| Failure::Refused(format!("the device plugin of {resource} answers Allocate with {fault}"));
            let equipment = Arc::new(only_sound_one(answer.containers).map_err(senseless)?);
            self.change(|inventory| {
                let grants = inventory.grants.get_mut(demand.pod).into_iter().flatten();
                for grant in grants.filter(|grant| grant.container == *container && grant.resource == resource) {
                    grant.equipment = Some(equipment.clone());
                }
            });
        }
        self.save()
            .await
            .map_err(|error| Failure::Passing(format!("the devices of {resource} cannot be given: {error}")))
    }

    async fn pre_start(&self, demand: &Demand<'_>, grant: &Grant) -> Result<(), Failure> {
        let resource = grant.resource.as_str();
        let options = |inventory: &Inventory| {
            let plugin = inventory.resources.get(resource).and_then(|it| it.plugin.as_ref());
            plugin.map(|plugin| plugin.options).ok_or_else(|| away(resource))
        };
        let options = timeout_at(self.opened + TIME_TO_REGISTER, self.until(demand, options)).await;
        if options.is_ok_and(|options| options.needs_pre_start) {
            let plugin = self.until(demand, |inventory| serving(inventory, resource)).await;
            if plugin.options.needs_pre_start {
                ask(demand, &plugin, PRE_START_CONTAINER, &Ids { ids: grant.ids() }, PRE_START_LIMIT).await?;
            }
        }
        Ok(())
    }

    /// Looks at each change, until `look` has found something. Its error says what is being waited for.
    async fn until<T>(&self, demand: &Demand<'_>, look: impl Fn(&Inventory) -> Result<T, String>) -> T {
        let (due, mut told) = (tokio::time::Instant::now() + PATIENCE, None);
        loop {
            let mut changed = pin!(self.changed.notified());
            let found = look(&self.inventory());
            let obstacle = match found {
                Ok(found) => return found,
                Err(obstacle) => obstacle,
            };
            if told.as_ref() != Some(&obstacle) {
                if tokio::time::Instant::now() < due && timeout_at(due, &mut changed).await.is_ok() {
                    continue;
                }
                (demand.remark)(told.insert(obstacle).clone());
            }
            changed.await;
        }
    }
}

fn serving(inventory: &Inventory, resource: &str) -> Result<Arc<Plugin>, String> {
    inventory.resources.get(resource).and_then(|it| it.serving_plugin()).ok_or_else(|| away(resource))
}

fn away(resource: &str) -> String {
    format!("waiting for the device plugin of {resource} to register and list its devices")
}

async fn ask<I: Message, O: Message + Default>(
    demand: &Demand<'_>,
    plugin: &Plugin,
    call: Call<I, O>,
    request: &I,
    limit: Duration,
) -> Result<O, Failure> {
    let (name, resource) = (call.path.rsplit('/').next().unwrap_or_default(), &plugin.resource);
    let late =
        || (demand.remark)(format!("the device plugin of {resource} has not answered {name} within {PATIENCE:?}"));
    let failure = |status: Status| {
        let message = format!("the device plugin of {resource} has failed {name}: {}", excerpt(describe(&status)));
        match status.code() {
            Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled => Failure::Passing(message),
            _ => Failure::Refused(message),
        }
    };
    noting_delay(plugin.channel.call(call, request, limit), PATIENCE, late).await.map_err(failure)
}

/// Calls `late` if the work takes longer than `patience`, and goes on waiting.
pub(crate) async fn noting_delay<T>(work: impl Future<Output = T>, patience: Duration, late: impl FnOnce()) -> T {
    let mut work = pin!(work);
    if let Ok(result) = timeout(patience, &mut work).await {
        return result;
    }
    late();
    work.await
}

fn only_sound_one(answers: Vec<Equipment>) -> Result<Equipment, String> {
    let [equipment] =
        <[_; 1]>::try_from(answers).map_err(|all| format!("{} responses for one container", all.len()))?;
    if equipment.encoded_len() > MAX_EQUIPMENT_BYTES {
        return Err(format!("over {} MiB", MAX_EQUIPMENT_BYTES >> 20));
    }
    let is_garbled =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains('\0') || value.contains('\0');
    if let Some((name, _)) = equipment.variables.iter().find(is_garbled) {
        return Err(format!("the variable {:?}, which no program can have", excerpt(name)));
    }
    let mut on_host =
        equipment.mounts.iter().map(|it| &it.host_path).chain(equipment.nodes.iter().map(|it| &it.host_path));
    if let Some(path) = on_host.find(|path| !path.starts_with('/')) {
        return Err(format!("the host path {:?}, which is not absolute", excerpt(path)));
    }
    match equipment.mounts.iter().any(|mount| mount.container_path.is_empty()) {
        true => Err("a mount that has no path in the container".into()),
        false => Ok(equipment),
    }
}

impl Equipment {
    /// Where two plugins set one thing, the first stands.
    fn add(&mut self, more: &Self) {
        fn add_new<T: Clone>(all: &mut Vec<T>, more: &[T], key: fn(&T) -> &String) {
            let mut taken: BTreeSet<_> = all.iter().map(key).cloned().collect();
            all.extend(more.iter().filter(|each| key(each).is_empty() || taken.insert(key(each).clone())).cloned());
        }
        for (all, more) in [(&mut self.variables, &more.variables), (&mut self.annotations, &more.annotations)] {
            for (name, value) in more {
                all.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        add_new(&mut self.mounts, &more.mounts, |mount| &mount.container_path);
        add_new(&mut self.nodes, &more.nodes, |node| &node.container_path);
        add_new(&mut self.cdi_names, &more.cdi_names, |name| name);
    }
}
