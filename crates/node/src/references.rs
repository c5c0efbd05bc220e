//! The ConfigMaps and Secrets that a pod names.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};

use crate::objects::ask;
use crate::pod::PodExt;
use crate::{ObjectKind, Objects};

/// An object's keys and their values.
pub(crate) type Data = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference<'a> {
    pub kind: ObjectKind,
    pub name: &'a str,
}

/// A ConfigMap's `binaryData` reaches files, and not variables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Variables,
    Files,
}

impl<'a> Reference<'a> {
    pub(crate) fn config_map(name: &'a str) -> Self {
        Self { kind: ObjectKind::ConfigMap, name }
    }

    pub(crate) fn secret(name: &'a str) -> Self {
        Self { kind: ObjectKind::Secret, name }
    }

    pub(crate) fn lacks(self, pod: &Pod, key: &str) -> String {
        format!("couldn't find key {key} in {:?} {}/{}", self.kind, pod.namespace(), self.name)
    }

    /// An optional object that does not exist has no keys.
    pub(crate) async fn read(
        self,
        objects: &dyn Objects,
        pod: &Pod,
        use_: Use,
        optional: bool,
    ) -> Result<Data, String> {
        let (noun, data) = match self.kind {
            ObjectKind::ConfigMap => {
                let map = ask(objects.config_map(pod.namespace(), self.name)).await;
                let data = |map: &ConfigMap| {
                    let text = map.data.iter().flatten().map(|(key, text)| (key.clone(), text.clone().into_bytes()));
                    let binary = map.binary_data.iter().flatten().filter(|_| use_ == Use::Files);
                    text.chain(binary.map(|(key, bytes)| (key.clone(), bytes.0.clone()))).collect()
                };
                ("configmap", map.map(|map| map.as_deref().map(data)))
            }
            ObjectKind::Secret => {
                let secret = ask(objects.secret(pod.namespace(), self.name)).await;
                let data = |secret: &Secret| {
                    secret.data.iter().flatten().map(|(key, bytes)| (key.clone(), bytes.0.clone())).collect()
                };
                ("secret", secret.map(|secret| secret.as_deref().map(data)))
            }
        };
        match data.map_err(|error| format!("cannot read {noun} {:?}: {error}", self.name))? {
            Some(data) => Ok(data),
            None if optional => Ok(Data::new()),
            None => Err(format!("{noun} {:?} not found", self.name)),
        }
    }
}

pub(crate) fn pull_secrets(pod: &Pod) -> Vec<Reference<'_>> {
    let names = pod.spec().image_pull_secrets.iter().flatten().map(|secret| secret.name.as_str());
    names.filter(|name| !name.is_empty()).map(Reference::secret).collect()
}

/// Those whose change can alter a volume, or let a waiting container start.
pub(crate) fn references(pod: &Pod) -> BTreeSet<Reference<'_>> {
    let mut found: BTreeSet<_> = pull_secrets(pod).into_iter().collect();
    let lasting = pod.containers().map(|each| (&each.env_from, &each.env));
    let ephemeral = pod.spec().ephemeral_containers.iter().flatten().map(|each| (&each.env_from, &each.env));
    for (env_from, env) in lasting.chain(ephemeral) {
        for source in env_from.iter().flatten() {
            found.extend(source.config_map_ref.iter().map(|map| Reference::config_map(&map.name)));
            found.extend(source.secret_ref.iter().map(|secret| Reference::secret(&secret.name)));
        }
        for source in env.iter().flatten().filter_map(|variable| variable.value_from.as_ref()) {
            found.extend(source.config_map_key_ref.iter().map(|map| Reference::config_map(&map.name)));
            found.extend(source.secret_key_ref.iter().map(|secret| Reference::secret(&secret.name)));
        }
    }
    for volume in pod.spec().volumes.iter().flatten() {
        found.extend(volume.config_map.iter().map(|map| Reference::config_map(&map.name)));
        found.extend(volume.secret.iter().filter_map(|secret| secret.secret_name.as_deref()).map(Reference::secret));
        for source in volume.projected.iter().flat_map(|projected| projected.sources.iter().flatten()) {
            found.extend(source.config_map.iter().map(|map| Reference::config_map(&map.name)));
            found.extend(source.secret.iter().map(|secret| Reference::secret(&secret.name)));
        }
    }
    found
}
