//! Finds the ConfigMaps and Secrets that a pod would have, if only they were in its namespace.

use k8s_openapi::api::core::v1::{Container, PodSpec, Volume};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use minke_node::ObjectKind::{self, ConfigMap, Secret};
use minke_schema::{Manifests, Origin, Problem};

/// One for each field that names such an object.
pub(super) fn out_of_reach(manifests: &Manifests) -> Vec<Problem> {
    let mut problems = Vec::new();
    for pod in &manifests.pods {
        let own = namespace(&pod.object.metadata);
        for Reference { kind, name, field } in pod.object.spec.iter().flat_map(references) {
            let mut namesakes = objects(manifests, kind);
            namesakes.retain(|(metadata, _)| metadata.name.as_deref() == Some(name));
            if let Some((metadata, origin)) = namesakes.first()
                && namesakes.iter().all(|(metadata, _)| namespace(metadata) != own)
            {
                let (other, file) = (namespace(metadata), origin.file());
                let cause = format!(
                    "the {kind:?} {name:?} in {file} is in namespace {other:?}, so this pod in {own:?} cannot use it"
                );
                problems.push(pod.origin.problem(&field, cause));
            }
        }
    }
    problems
}

fn objects(manifests: &Manifests, kind: ObjectKind) -> Vec<(&ObjectMeta, &Origin)> {
    match kind {
        ConfigMap => manifests.config_maps.iter().map(|map| (&map.object.metadata, &map.origin)).collect(),
        Secret => manifests.secrets.iter().map(|secret| (&secret.object.metadata, &secret.origin)).collect(),
    }
}

fn namespace(metadata: &ObjectMeta) -> &str {
    metadata.namespace.as_deref().unwrap_or("default")
}

struct Reference<'a> {
    kind: ObjectKind,
    name: &'a str,
    field: String,
}

#[derive(Default)]
struct References<'a>(Vec<Reference<'a>>);

fn references(spec: &PodSpec) -> Vec<Reference<'_>> {
    let mut found = References::default();
    for (at, container) in items("spec.initContainers", spec.init_containers.as_deref()) {
        found.container(&at, container);
    }
    for (at, container) in items("spec.containers", Some(&spec.containers)) {
        found.container(&at, container);
    }
    for (at, volume) in items("spec.volumes", spec.volumes.as_deref()) {
        found.volume(&at, volume);
    }
    for (at, secret) in items("spec.imagePullSecrets", spec.image_pull_secrets.as_deref()) {
        found.add(Secret, &at, "name", Some(&secret.name));
    }
    found.0
}

impl<'a> References<'a> {
    fn container(&mut self, at: &str, container: &'a Container) {
        for (at, source) in items(&format!("{at}.envFrom"), container.env_from.as_deref()) {
            self.add(ConfigMap, &at, "configMapRef.name", source.config_map_ref.as_ref().map(|it| &it.name));
            self.add(Secret, &at, "secretRef.name", source.secret_ref.as_ref().map(|it| &it.name));
        }
        for (at, variable) in items(&format!("{at}.env"), container.env.as_deref()) {
            let (at, Some(source)) = (at + ".valueFrom", &variable.value_from) else { continue };
            self.add(ConfigMap, &at, "configMapKeyRef.name", source.config_map_key_ref.as_ref().map(|it| &it.name));
            self.add(Secret, &at, "secretKeyRef.name", source.secret_key_ref.as_ref().map(|it| &it.name));
        }
    }

    fn volume(&mut self, at: &str, volume: &'a Volume) {
        self.add(ConfigMap, at, "configMap.name", volume.config_map.as_ref().map(|it| &it.name));
        self.add(Secret, at, "secret.secretName", volume.secret.as_ref().and_then(|it| it.secret_name.as_ref()));
        let sources = volume.projected.as_ref().and_then(|projected| projected.sources.as_deref());
        for (at, source) in items(&format!("{at}.projected.sources"), sources) {
            self.add(ConfigMap, &at, "configMap.name", source.config_map.as_ref().map(|it| &it.name));
            self.add(Secret, &at, "secret.name", source.secret.as_ref().map(|it| &it.name));
        }
    }

    fn add(&mut self, kind: ObjectKind, at: &str, field: &str, name: Option<&'a String>) {
        self.0.extend(name.map(|name| Reference { kind, name, field: format!("{at}.{field}") }));
    }
}

/// Each with its own path.
fn items<'a, T>(path: &str, list: Option<&'a [T]>) -> impl Iterator<Item = (String, &'a T)> {
    list.into_iter().flatten().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
}
