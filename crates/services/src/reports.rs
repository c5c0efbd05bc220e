//! Tells users how their Services stand, in statuses and events. No rule waits for these writes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use minke_client::{Backoff, Client, Error, escaped};
use minke_model::event::{self, Occurrence};
use minke_model::{Json, time};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::objects::{Key, Service};

/// A Service has it, as False, only while it lacks a port.
pub(crate) const CONDITION: &str = "PortsOpen";
const PORT_IN_USE: &str = "PortInUse";
const SOURCE: &str = "service-controller";
const REFUSALS_SHOWN: usize = 8;
/// Writes that are in flight together share one flush of the disk.
const AT_ONCE: usize = 16;
/// How many complaints are remembered, so that each is made once.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct Standing {
    /// Why it lacks each port that it does.
    pub refusals: Vec<String>,
    pub lacks_balancer_port: bool,
    pub complaints: BTreeSet<String>,
}

pub(crate) struct Report {
    pub key: Key,
    uid: Box<str>,
    version: Box<str>,
    /// A merge patch, or null.
    pub status: Value,
    /// They tell of that patch.
    pub events: Vec<Event>,
    pub complaints: BTreeSet<String>,
}

pub(crate) struct Event {
    is_warning: bool,
    pub reason: &'static str,
    message: String,
}

impl Report {
    /// None if there is nothing to tell.
    pub(crate) fn of(service: &Service, standing: Standing, node: Ipv4Addr) -> Option<Self> {
        let Standing { refusals, lacks_balancer_port, complaints } = standing;
        let (mut status, mut events) = (Value::Null, Vec::new());
        let message = Vec::from_iter(refusals.into_iter().take(REFUSALS_SHOWN)).join("; ");
        let old = service.conditions.iter().find(|it| it["type"] == CONDITION).unwrap_or(&Value::Null);
        if old["message"].text() != message || service.was_refused == message.is_empty() {
            let mut all = Vec::from_iter(service.conditions.iter().filter(|it| it["type"] != CONDITION).cloned());
            if message.is_empty() {
                events.push(Event { is_warning: false, reason: "PortsOpened", message: "It has all its ports".into() });
            } else {
                let since = old.get("lastTransitionTime").filter(|_| service.was_refused).cloned();
                all.push(json!({
                    "type": CONDITION, "status": "False", "reason": PORT_IN_USE, "message": message,
                    "lastTransitionTime": since.unwrap_or_else(time::now),
                }));
                events.push(Event { is_warning: true, reason: PORT_IN_USE, message });
            }
            status.put("conditions", all.into());
        }
        if let Some(balancer) = service.balancer.as_ref().filter(|it| it.is_minkes) {
            // An address at which a port leads to some other program would mislead.
            let ingress = Vec::from_iter((!lacks_balancer_port).then(|| json!({"ip": node, "ipMode": "VIP"})));
            if balancer.ingress != ingress {
                let message = format!("The load balancer is at {node}");
                let event = Event { is_warning: false, reason: "EnsuredLoadBalancer", message };
                events.extend((!lacks_balancer_port).then_some(event));
                status.put("loadBalancer", json!({"ingress": ingress}));
            }
        }
        (!status.is_null() || !complaints.is_empty()).then(|| {
            let (key, uid, version) = (service.key.clone(), service.uid.clone(), service.version.clone());
            Self { key, uid, version, status, events, complaints }
        })
    }

    async fn write_status(&self, client: &Client) -> Result<(), Error> {
        if self.status.is_null() {
            return Ok(());
        }
        let (namespace, name) = self.key.parts();
        let path = format!("/api/v1/namespaces/{}/services/{}/status", escaped(namespace), escaped(name));
        let patch = json!({"metadata": {"resourceVersion": self.version}, "status": self.status});
        match client.merge(&path, &patch).await {
            // The Service has changed, and that brings a new report.
            Err(error) if matches!(error.code(), Some(404 | 409)) => return Ok(()),
            written => written?,
        };
        for event in &self.events {
            self.record(client, event).await;
        }
        Ok(())
    }

    async fn record(&self, client: &Client, Event { is_warning, reason, message }: &Event) {
        let ((namespace, name), now) = (self.key.parts(), Timestamp::now());
        let event = Occurrence {
            name: &event::name(name, now),
            subject: &json!({"apiVersion": "v1", "kind": "Service", "namespace": namespace, "name": name, "uid": self.uid}),
            source: SOURCE,
            is_warning: *is_warning,
            reason,
            message,
            count: 1,
            first: now,
            last: now,
        }
        .to_json();
        if let Err(error) = client.post(&format!("/api/v1/namespaces/{}/events", escaped(namespace)), &event).await {
            // As when its namespace is being deleted.
            tracing::debug!("an event was given up: {error}");
        }
    }
}

/// Holds each Service's latest report until it is written.
#[derive(Default)]
pub(crate) struct Outbox {
    reports: Mutex<BTreeMap<Key, Report>>,
    news: Notify,
}

impl Outbox {
    pub(crate) fn post(&self, reports: impl Iterator<Item = Report>) {
        for report in reports {
            self.reports().insert(report.key.clone(), report);
            self.news.notify_one();
        }
    }

    pub(crate) async fn deliver(&self, client: &Client) {
        let (mut backoff, mut made, hasher) = (Backoff::default(), VecDeque::new(), RandomState::new());
        loop {
            self.news.notified().await;
            let mut reports = std::mem::take(&mut *self.reports());
            for Report { uid, complaints, .. } in reports.values_mut() {
                complaints.retain(|complaint| {
                    let likeness = hasher.hash_one((&uid, complaint));
                    let is_new = !made.contains(&likeness);
                    if is_new {
                        made.truncate(REMEMBERED - 1);
                        made.push_front(likeness);
                    }
                    is_new
                });
            }
            let writes = stream::iter(reports.into_values()).map(|report| write(client, report));
            let failures: Vec<_> = writes.buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
            let Some((first, error)) = failures.first() else {
                backoff = Backoff::default();
                continue;
            };
            if backoff.has_just_lasted() {
                tracing::warn!("cannot write the status of the Service {}, and will go on trying: {error}", first.key);
            }
            backoff.wait_after(error).await;
            for (report, _) in failures {
                self.reports().entry(report.key.clone()).or_insert(report);
            }
            self.news.notify_one();
        }
    }

    fn reports(&self) -> MutexGuard<'_, BTreeMap<Key, Report>> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives the report back if it is to be tried again.
async fn write(client: &Client, mut report: Report) -> Option<(Report, Error)> {
    for message in std::mem::take(&mut report.complaints) {
        report.record(client, &Event { is_warning: true, reason: "Unsupported", message }).await;
    }
    report.write_status(client).await.err().map(|error| (report, error))
}
