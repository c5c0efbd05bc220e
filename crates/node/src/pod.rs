//! Reads a pod without the options that the wire format wraps everything in.

use std::borrow::Cow;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{Container, Pod, PodSecurityContext, PodSpec};
use minke_lifecycle::as_container;

/// A container's name follows.
pub(crate) const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(crate) trait PodExt {
    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    fn uid(&self) -> &str;
    fn spec(&self) -> &PodSpec;

    fn security(&self) -> &PodSecurityContext {
        static NONE: LazyLock<PodSecurityContext> = LazyLock::new(PodSecurityContext::default);
        self.spec().security_context.as_ref().unwrap_or(&NONE)
    }

    /// Init containers and sidecars, then apps.
    fn containers(&self) -> impl Iterator<Item = &Container> {
        self.spec().init_containers.iter().flatten().chain(&self.spec().containers)
    }

    /// The same, then the ephemeral ones.
    fn all_containers(&self) -> impl Iterator<Item = Cow<'_, Container>> {
        let ephemeral = self.spec().ephemeral_containers.iter().flatten().map(as_container);
        self.containers().map(Cow::Borrowed).chain(ephemeral.map(Cow::Owned))
    }

    fn container(&self, name: &str) -> Result<Cow<'_, Container>, String> {
        self.all_containers().find(|each| each.name == name).ok_or_else(|| format!("container {name} not found"))
    }

    /// Those that hold ports and memory for the pod's whole life: sidecars, then apps.
    fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.spec().init_containers.iter().flatten().filter(|init| is_sidecar(init));
        sidecars.chain(&self.spec().containers)
    }

    fn on_host_network(&self) -> bool {
        self.spec().host_network == Some(true)
    }

    /// How the kubelet's messages name a pod.
    fn described(&self) -> String {
        format!("{}_{}({})", self.name(), self.namespace(), self.uid())
    }
}

impl PodExt for Pod {
    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or("default")
    }

    fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    fn spec(&self) -> &PodSpec {
        static NONE: LazyLock<PodSpec> = LazyLock::new(PodSpec::default);
        self.spec.as_ref().unwrap_or(&NONE)
    }
}

pub(crate) fn is_finished(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).is_some_and(minke_model::pod::is_final)
}

pub(crate) fn is_sidecar(init: &Container) -> bool {
    init.restart_policy.as_deref() == Some("Always")
}

/// An empty string in a manifest means the same as none.
pub(crate) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// A pod named `web` in `shop`. Its one container is `main`, unless `spec` has its own.
#[cfg(test)]
pub(crate) fn example(mut spec: serde_json::Value) -> Pod {
    use serde_json::json;
    spec.as_object_mut().unwrap().entry("containers").or_insert(json!([{"name": "main"}]));
    let metadata = json!({"name": "web", "namespace": "shop", "uid": "u1", "labels": {"app": "web"}});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}
