//! Applies manifests through the API, as `kubectl apply --server-side --force-conflicts` would.
//!
//! One that fails is tried again while others succeed, so they may come in any order.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use minke_client::{Backoff, Client, Error, escaped};
use minke_model::{Json, Status};
use minke_schema::{Manifest, Problem, Problems};
use serde_json::Value;
use tokio::time::{Instant, sleep};

const QUERY: &str = "fieldManager=minke-up&force=true&fieldValidation=Strict";
/// Others are made in these, or of these.
const FIRST: [&str; 2] = ["Namespace", "CustomResourceDefinition"];
/// Long enough for the controllers to furnish a namespace.
const SETTLING: Duration = Duration::from_secs(1);
/// Long enough for an operator among the manifests to be pulled, and to serve its webhook or define its kinds.
const PATIENCE: Duration = Duration::from_secs(600);

/// Those that have yet to be applied.
#[derive(Default)]
pub struct Manifests(Vec<Pending>);

struct Pending {
    manifest: Manifest<Value>,
    failure: Option<Error>,
}

impl Manifests {
    pub fn read(paths: &[PathBuf]) -> Result<Self, Problems> {
        let mut all = minke_schema::read_objects(paths)?;
        all.sort_by_key(|manifest| !FIRST.contains(&manifest.object["kind"].text()));
        Ok(Self(all.into_iter().map(|manifest| Pending { manifest, failure: None }).collect()))
    }

    /// Goes on for as long as it gets anywhere. Returns how many were refused, not counting those that wait for a webhook.
    pub async fn apply(&mut self, client: &Client) -> usize {
        self.persist(client, SETTLING).await;
        let refused = self.0.iter().filter(|pending| !pending.is_waiting()).count();
        self.0.retain(|pending| {
            match pending.is_hopeless() {
                true => tracing::error!("{}", pending.problem("was refused")),
                false => tracing::warn!("{}", pending.problem("was not applied, and will be tried again")),
            }
            !pending.is_hopeless()
        });
        refused
    }

    pub async fn apply_the_rest(mut self, client: &Client) {
        self.persist(client, PATIENCE).await;
        self.0.iter().for_each(|pending| tracing::error!("{}", pending.problem("was given up")));
    }

    async fn persist(&mut self, client: &Client, patience: Duration) {
        let (mut backoff, mut advanced) = (Backoff::default(), Instant::now());
        loop {
            let (count, mut resources) = (self.0.len(), Resources::new());
            for mut pending in std::mem::take(&mut self.0) {
                if !pending.is_hopeless() {
                    pending.failure = apply(client, &pending.manifest, &mut resources).await.err();
                }
                self.0.extend(pending.failure.is_some().then_some(pending));
            }
            if self.0.len() < count {
                (backoff, advanced) = (Backoff::default(), Instant::now());
            }
            if self.0.iter().all(Pending::is_hopeless) || advanced.elapsed() > patience {
                return;
            }
            sleep(backoff.pause()).await;
        }
    }
}

impl Pending {
    /// Only the start of the message counts, since the rest may quote the object.
    fn failed_with(&self, starts: &[&str]) -> bool {
        let Some(Error::Refused { code: 500, message, .. }) = &self.failure else { return false };
        let message = message.trim_start_matches(Status::INTERNAL);
        starts.iter().any(|start| message.starts_with(start))
    }

    fn is_hopeless(&self) -> bool {
        let is_misspelt = self.failed_with(&[Status::PATCH_DOES_NOT_FIT]);
        is_misspelt || matches!(self.failure.as_ref().and_then(Error::code), Some(400 | 405 | 413 | 422))
    }

    fn is_waiting(&self) -> bool {
        self.failed_with(&[Status::WEBHOOK_FAILED, Status::CONVERSION_FAILED])
    }

    fn problem(&self, fate: &str) -> Problem {
        let cause = self.failure.as_ref().map(Error::to_string).unwrap_or_default();
        remark(&self.manifest, &format!("{fate}: {cause}"))
    }
}

fn remark(Manifest { object, origin }: &Manifest<Value>, text: &str) -> Problem {
    origin.problem("", format_args!("{} {:?} {text}", object["kind"].text(), object.name()))
}

/// What discovery has said of each API version, by its path.
type Resources = BTreeMap<String, Value>;

async fn apply(client: &Client, manifest: &Manifest<Value>, resources: &mut Resources) -> Result<(), Error> {
    let path = locate(client, &manifest.object, resources).await?;
    for warning in client.apply(&format!("{path}?{QUERY}"), &manifest.object).await? {
        tracing::warn!("{}", remark(manifest, &format!("has a warning: {warning}")));
    }
    Ok(())
}

async fn locate(client: &Client, object: &Value, resources: &mut Resources) -> Result<String, Error> {
    let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
    let root = match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
    };
    if !resources.contains_key(&root) {
        let served = client.get(&root).await.map(|mut list| list.remove("resources"));
        resources.insert(root.clone(), served.unwrap_or_default());
    }
    let mut served = resources.get(&root).into_iter().flat_map(Json::items);
    let Some(resource) = served.find(|it| it["kind"] == kind && !it["name"].text().contains('/')) else {
        let message = format!("the cluster has no such kind in {api_version}");
        return Err(Error::Refused { code: 404, message, retry_after: Duration::ZERO });
    };
    let namespace = Some(object.namespace()).filter(|name| !name.is_empty()).unwrap_or("default");
    let within =
        if resource["namespaced"] == true { format!("/namespaces/{}", escaped(namespace)) } else { String::new() };
    Ok(format!("{root}{within}/{}/{}", escaped(resource["name"].text()), escaped(object.name())))
}
