//! The run's source of pods: manifests, checked in full before anything starts.

mod namespaces;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use minke_node::{LocalObjects, Treatment};
use minke_schema::Manifest;

use crate::terminal;

pub(super) struct Input {
    pub(super) pods: Vec<Arc<Pod>>,
    pub(super) objects: LocalObjects,
}

/// Prints every note, warning and error. `None` means that there was an error.
pub(super) fn read(paths: &[PathBuf], node_name: &str) -> Result<Option<Input>> {
    let manifests = match minke_schema::read(paths) {
        Ok(manifests) => manifests,
        Err(problems) => {
            problems.to_string().lines().for_each(terminal::error);
            return Ok(None);
        }
    };
    manifests.notes.iter().for_each(terminal::note);
    namespaces::out_of_reach(&manifests).iter().for_each(terminal::warning);
    if manifests.pods.iter().map(count_refusals).sum::<usize>() > 0 {
        return Ok(None);
    }
    let objects = LocalObjects::default();
    manifests.config_maps.into_iter().for_each(|map| objects.put_config_map(map.object));
    manifests.secrets.into_iter().for_each(|secret| objects.put_secret(secret.object));
    let pods = manifests.pods.into_iter().map(|pod| bind(pod.object, node_name)).collect::<Result<_>>()?;
    Ok(Some(Input { pods, objects }))
}

/// Says what the node cannot honour, while there is still a file and a line to point to.
fn count_refusals(pod: &Manifest<Pod>) -> usize {
    let findings = minke_node::unsupported(&pod.object);
    for finding in &findings {
        let problem = pod.origin.problem(&finding.field, &finding.cause);
        match finding.treatment {
            Treatment::Refuse => terminal::error(problem),
            Treatment::Warn => terminal::warning(problem),
        }
    }
    findings.iter().filter(|finding| finding.treatment == Treatment::Refuse).count()
}

/// Adds what an API server and a scheduler would.
fn bind(mut pod: Pod, node_name: &str) -> Result<Arc<Pod>> {
    pod.metadata.uid = Some(minke_model::uid());
    pod.metadata.creation_timestamp = Some(Time(jiff::Timestamp::now()));
    pod.spec.get_or_insert_default().node_name = Some(node_name.to_owned());
    Ok(Arc::new(pod))
}
