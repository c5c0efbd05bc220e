//! The Node's status: written when it changes, when somebody has written over it, and otherwise now and then.

use minke_node::{Node, Pressure, Severity};
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::resources::FurtherResources;
use super::volumes::VolumesInUse;
use super::{NodeObject, machine};
use crate::api::{self, Backoff, Client, Echo, Fingerprint};
use crate::health::Health;
use crate::reports::Reports;
use crate::{Config, Offer};

const MAX_NAMES_PER_IMAGE: usize = 5;

pub(crate) struct Publisher<'a> {
    config: &'a Config,
    reports: &'a Reports,
    health: watch::Receiver<Health>,
    pressure: watch::Receiver<Pressure>,
    shutting_down: watch::Receiver<bool>,
    resources: FurtherResources,
    volumes: VolumesInUse,
    machine: Value,
}

struct Condition {
    kind: &'static str,
    holds: bool,
    reason: &'static str,
    message: String,
    /// The reason of the event that tells of a change to this.
    event: &'static str,
}

impl<'a> Publisher<'a> {
    pub(crate) fn new(
        config: &'a Config,
        reports: &'a Reports,
        health: watch::Receiver<Health>,
        pressure: watch::Receiver<Pressure>,
        node: &Node,
    ) -> Self {
        let volumes = VolumesInUse::new(node.volumes_in_use());
        let (shutting_down, resources) = (node.shutting_down(), FurtherResources::of(node));
        Self {
            config,
            reports,
            health,
            pressure,
            shutting_down,
            resources,
            volumes,
            machine: machine::describe(&config.version),
        }
    }

    /// For a Node that is being created.
    pub(crate) fn first(&self) -> Value {
        let mut status = self.wanted(&Value::Null);
        add_times(&mut status, &Value::Null);
        status
    }

    /// `shows_shutdown` is told whether the stored status says that the node is shutting down.
    pub(crate) async fn run(mut self, client: Client, object: &NodeObject, shows_shutdown: &watch::Sender<bool>) {
        let (mut stored, mut echo, mut backoff) = (object.newest.subscribe(), Echo::default(), Backoff::default());
        let (mut report_due, mut told) = (Instant::now(), Vec::new());
        self.tell_of_reboot(&object.existing().await["status"]);
        loop {
            stored.mark_unchanged();
            let node = object.existing().await;
            let is_shutting_down = *self.shutting_down.borrow_and_update();
            self.tell_of_changes(&mut told);
            let mut status = self.wanted(&node["status"]);
            status["volumesInUse"] = self.volumes.wanted(&node["status"]);
            let (shape, wanted) = (status.clone(), Fingerprint::of(&status));
            if report_due <= Instant::now()
                || echo.must_write(wanted, Fingerprint::of(&own_part(&node["status"], &shape)))
            {
                add_times(&mut status, &node["status"]);
                if let Some(Value::Array(addresses)) = status.get_mut("addresses") {
                    addresses.push(json!({"$patch": "replace"}));
                }
                match client.patch(&(object.path() + "/status"), json!({"status": status}).to_string()).await {
                    Ok(node) => {
                        echo.note(wanted, Fingerprint::of(&own_part(&node["status"], &shape)));
                        (report_due, backoff) = (Instant::now() + self.config.status_report_period, Backoff::default());
                        self.volumes.confirm(&node["status"]);
                        object.see(node);
                        self.resources.is_list_stale = false;
                    }
                    Err(error) => {
                        if backoff.has_just_lasted() {
                            tracing::warn!("cannot update the Node's status: {error}");
                        }
                        backoff.wait_after(&error).await;
                        continue;
                    }
                }
            } else {
                self.volumes.confirm(&node["status"]);
            }
            shows_shutdown.send_replace(is_shutting_down);
            tokio::select! {
                Ok(()) = self.shutting_down.changed() => {}
                Ok(()) = self.health.changed() => {}
                Ok(()) = self.pressure.changed() => {}
                Ok(()) = self.resources.offers.changed() => {}
                () = self.volumes.changed() => {}
                Ok(()) = stored.changed() => {}
                () = sleep_until(report_due) => {}
            }
        }
    }

    /// Without any time, so that it is the same until something changes.
    fn wanted(&self, stored: &Value) -> Value {
        let conditions = self.conditions().map(|Condition { kind, holds, reason, message, .. }| {
            json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message})
        });
        let (config, health) = (self.config, self.health.borrow());
        let images = health.images.iter().map(|image| {
            let names: Vec<_> = image.repo_digests.iter().chain(&image.repo_tags).take(MAX_NAMES_PER_IMAGE).collect();
            json!({"names": names, "sizeBytes": image.size})
        });
        let handlers = health.status.runtime_handlers.iter().map(|handler| {
            let has = handler.features.clone().unwrap_or_default();
            let features =
                json!({"recursiveReadOnlyMounts": has.recursive_read_only_mounts, "userNamespaces": has.user_namespaces});
            json!({"name": handler.name, "features": features})
        });
        let [mut capacity, mut allocatable] = [config.capacity, config.allocatable].map(amounts);
        self.resources.add_to([&mut capacity, &mut allocatable], stored);
        let mut status = json!({
            "capacity": capacity,
            "allocatable": allocatable,
            "conditions": conditions,
            "daemonEndpoints": {"kubeletEndpoint": {"Port": config.port}},
            "nodeInfo": self.machine,
            "images": images.collect::<Value>(),
            "runtimeHandlers": handlers.collect::<Value>(),
            "features": health.status.features.as_ref().map(|has| json!({"supplementalGroupsPolicy": has.supplemental_groups_policy})),
        });
        status["nodeInfo"]["containerRuntimeVersion"] = health.version.as_str().into();
        if !config.registration.external_cloud || stored["addresses"].is_null() {
            let own =
                config.addresses.iter().map(|address| json!({"type": "InternalIP", "address": address.to_string()}));
            status["addresses"] = own.chain([json!({"type": "Hostname", "address": config.name})]).collect();
        }
        status
    }

    fn conditions(&self) -> [Condition; 4] {
        let (Pressure { memory, disk, pids, disk_fault }, health) = (*self.pressure.borrow(), self.health.borrow());
        let disk = disk || disk_fault.is_some();
        let disk_message = disk_fault.map_or("kubelet has disk pressure".into(), |fault| fault.to_string());
        let condition = |kind, holds, (reason, event, message): (_, _, &str)| Condition {
            kind,
            holds,
            reason,
            message: message.into(),
            event,
        };
        let shutdown = self.shutting_down.borrow().then(|| "node is shutting down".to_owned());
        let troubles: Vec<_> =
            [&health.runtime_trouble, &health.network_trouble, &shutdown].into_iter().flatten().cloned().collect();
        [
            condition(
                "MemoryPressure",
                memory,
                match memory {
                    true => (
                        "KubeletHasInsufficientMemory",
                        "NodeHasInsufficientMemory",
                        "kubelet has insufficient memory available",
                    ),
                    false => (
                        "KubeletHasSufficientMemory",
                        "NodeHasSufficientMemory",
                        "kubelet has sufficient memory available",
                    ),
                },
            ),
            condition(
                "DiskPressure",
                disk,
                match disk {
                    true => ("KubeletHasDiskPressure", "NodeHasDiskPressure", &disk_message),
                    false => ("KubeletHasNoDiskPressure", "NodeHasNoDiskPressure", "kubelet has no disk pressure"),
                },
            ),
            condition(
                "PIDPressure",
                pids,
                match pids {
                    true => (
                        "KubeletHasInsufficientPID",
                        "NodeHasInsufficientPID",
                        "kubelet has insufficient PID available",
                    ),
                    false => {
                        ("KubeletHasSufficientPID", "NodeHasSufficientPID", "kubelet has sufficient PID available")
                    }
                },
            ),
            match troubles.is_empty() {
                true => condition("Ready", true, ("KubeletReady", "NodeReady", "kubelet is posting ready status")),
                false => condition("Ready", false, ("KubeletNotReady", "NodeNotReady", &troubles.join(", "))),
            },
        ]
    }

    fn tell_of_changes(&self, told: &mut Vec<&'static str>) {
        let conditions = self.conditions();
        for Condition { kind, holds, event, message, .. } in conditions.iter().filter(|it| !told.contains(&it.event)) {
            self.reports.about_the_node(
                Severity::Normal,
                event,
                format!("Node {} status is now: {event}", self.config.name),
            );
            if *kind == "Ready" && !holds {
                tracing::warn!("{message}");
            }
        }
        *told = conditions.map(|condition| condition.event).into();
    }

    fn tell_of_reboot(&self, stored: &Value) {
        let boot = self.machine["bootID"].as_str().unwrap_or_default();
        if stored["nodeInfo"]["bootID"].as_str().is_some_and(|last| !last.is_empty() && last != boot) {
            let message = format!("Node {} has been rebooted, boot id: {boot}", self.config.name);
            self.reports.about_the_node(Severity::Warning, "Rebooted", message);
        }
    }
}

fn amounts(Offer { amounts, pods, has_storage }: Offer) -> Map<String, Value> {
    let bytes = |count: i64| if count % 1024 == 0 { format!("{}Ki", count / 1024) } else { count.to_string() };
    let list = [
        ("cpu", format!("{}m", amounts.milli_cpu)),
        ("memory", bytes(amounts.memory_bytes)),
        ("pods", pods.to_string()),
        ("ephemeral-storage", if has_storage { bytes(amounts.storage_bytes) } else { "0".into() }),
    ];
    list.into_iter().map(|(name, amount)| (name.into(), amount.into())).collect()
}

fn stored_condition<'a>(stored: &'a Value, wanted: &Value) -> &'a Value {
    let mut all = stored["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == wanted["type"]).unwrap_or(&Value::Null)
}

/// What is stored at the places that `wanted` names. Others keep their own conditions and resources beside those.
fn own_part(stored: &Value, wanted: &Value) -> Value {
    let Value::Object(fields) = wanted else { return stored.clone() };
    let own = fields.iter().map(|(key, inner)| match inner {
        Value::Array(conditions) if key == "conditions" => {
            (key.clone(), conditions.iter().map(|each| own_part(stored_condition(stored, each), each)).collect())
        }
        _ => (key.clone(), own_part(&stored[key], inner)),
    });
    Value::Object(own.collect())
}

fn add_times(status: &mut Value, stored: &Value) {
    let now = Value::from(api::now());
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        let before = stored_condition(stored, condition);
        let since = if before["status"] == condition["status"] { &before["lastTransitionTime"] } else { &now };
        (condition["lastTransitionTime"], condition["lastHeartbeatTime"]) = (since.clone(), now.clone());
    }
}
