//! `metrics.k8s.io`. Each request reads the nodes' `/metrics/resource`, so nothing runs while nobody asks.

mod readings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use minke_model::{Json, Status, Verb, time};
use minke_schema::Quantity;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use self::readings::{History, MIN_WINDOW, Usage, Usages};
use crate::call::Call;
use crate::objects::Filter;
use crate::reply::{Form, Reply};
use crate::request::{ListOptions, Request};
use crate::server::Server;
use crate::{Result, proxy};

const NODE_LIMIT: Duration = Duration::from_secs(10);
const NODES_AT_ONCE: usize = 16;

/// The last readings of each node, for the next request to take a rate from.
#[derive(Default)]
pub(crate) struct Histories(Mutex<BTreeMap<String, History>>);

pub(crate) fn serves(call: &Call) -> bool {
    call.kind.group == "metrics.k8s.io" && call.kind.schema.is_none()
}

pub(crate) async fn answer(call: &Call<'_>, verb: Verb, request: Request) -> Result<Reply> {
    let form = Form::negotiate(request.headers(), &call.query)?;
    let filter = Filter::new(call, &ListOptions::read(&call.query, false)?)?;
    // The plurals are those of what is measured.
    let subjects = call.server.store().list(&call.kind.plural, &call.target.namespace);
    let subjects = Vec::from_iter(subjects.iter().filter(|it| filter.may_match(it)).map(|it| outline(it.value())));
    let nodes = BTreeSet::from_iter(subjects.iter().map(|(node, _)| node.clone()).filter(|node| !node.is_empty()));

    let asked =
        stream::iter(nodes).map(|node| async { (timeout(NODE_LIMIT, measure(call.server, &node)).await, node) });
    let (mut asked, mut measured) = (asked.buffer_unordered(NODES_AT_ONCE), BTreeMap::new());
    while let Some((usages, node)) = asked.next().await {
        match usages.unwrap_or_else(|_| Err(Status::unavailable("it did not answer in time"))) {
            Ok(usages) => drop(measured.insert(node, usages)),
            Err(error) => call.findings.warn(format_args!("the node {node} cannot be measured: {}", error.message)),
        }
    }
    let mut items = subjects.into_iter().filter_map(|(node, metadata)| {
        let mut metrics = describe(metadata, measured.get(&node)?)?;
        metrics.put("apiVersion", call.kind.api_version().into());
        metrics.put("kind", call.kind.kind.as_str().into());
        Some(metrics.to_string().into())
    });
    match verb {
        Verb::Get => Ok(form.object(200, &call.kind, items.next().ok_or_else(|| call.not_found())?)),
        _ => Ok(form.list(call.kind.clone(), json!({}), items.collect())),
    }
}

/// Of a node or a pod: the node that measures it, if any, and the metadata of its metrics.
fn outline(subject: Value) -> (String, Value) {
    let node = if subject.namespace().is_empty() { subject.name() } else { subject["spec"]["nodeName"].text() };
    let mut metadata = json!({"creationTimestamp": time::now()});
    ["name", "namespace", "labels"].iter().for_each(|field| metadata.put(field, subject["metadata"][field].clone()));
    (node.into(), metadata)
}

/// A rate takes two readings, so what has no recent one is read again after a moment.
async fn measure(server: &Server, node: &str) -> Result<Usages> {
    let read = || async {
        let page = proxy::read_from_node(server, node, "/metrics/resource").await?;
        let mut histories = server.histories.0.lock().unwrap_or_else(PoisonError::into_inner);
        histories.retain(|node, _| server.store().get(&minke_store::Key::new("nodes", "", node)).is_some());
        Ok::<_, Status>(histories.entry(node.into()).or_default().add(&String::from_utf8_lossy(&page)))
    };
    let (usages, is_complete) = read().await?;
    if is_complete {
        return Ok(usages);
    }
    sleep(MIN_WINDOW).await;
    Ok(read().await?.0)
}

/// `None` if nothing of it runs.
fn describe(metadata: Value, usages: &Usages) -> Option<Value> {
    let is_pod = !metadata["namespace"].is_null();
    let subject = ["namespace", "name"].map(|field| if is_pod { metadata[field].text().into() } else { String::new() });
    let parts = usages.get(&subject)?;
    let (_, oldest) = parts.iter().min_by_key(|(_, usage)| usage.at_millis)?;
    let mut metrics = json!({
        "metadata": metadata,
        "timestamp": time::write(Timestamp::from_millisecond(oldest.at_millis).ok()?),
        "window": format!("{}s", oldest.window.as_secs_f64()),
    });
    if is_pod {
        metrics.put("containers", parts.iter().map(|(name, it)| json!({"name": name, "usage": amounts(it)})).collect());
    } else {
        metrics.put("usage", amounts(oldest));
    }
    Some(metrics)
}

fn amounts(usage: &Usage) -> Value {
    let canonical = |text: String| text.parse().unwrap_or(Quantity::ZERO).to_string();
    json!({"cpu": canonical(format!("{}n", usage.nano_cores)), "memory": canonical(format!("{}Ki", usage.bytes >> 10))})
}
